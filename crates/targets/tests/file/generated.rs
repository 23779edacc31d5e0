//! Generated files, edited by us and read back by parsers that share no code with ours.

use std::process::Command;

use proptest::{collection::vec, sample::select};
use serde_json::{Value, json};

use super::*;

/// Stands for the value that is edited.
const HOLE: char = '\u{1}';

/// How a value is written at first, its field, and the value that it is to take.
#[derive(Debug, Clone)]
struct Edit {
    old: String,
    field: Field,
    new: Scalar,
}

fn edits(quotes: &'static [&'static str], text: &'static str) -> impl Strategy<Value = Edit> {
    let edit = |old: &str, field, new| Edit { old: old.into(), field, new };
    let tricky = select(
        &["1.10", "no", "$(x)", "`x`", "a\\", "'", "\"", "#", "~", "", "é 🦀", "1e3", "x: y"][..],
    );
    let texts = prop_oneof![text.boxed(), "[a-z0-9:._+-]{1,5}", tricky.prop_map(String::from)];
    let texts = (select(quotes), texts.prop_filter("it must change", |new| new != "old"));
    prop_oneof![
        1 => (-99..16_i32).prop_map(move |new| edit("16", sixteen(), new.into())),
        1 => (-1e12..0.0).prop_map(move |new: f64| edit("0.5", Field::number("v", -1e12..=1.0, 0.5), new.into())),
        1 => Just(edit("true", Field::boolean("v", true), false.into())),
        6 => texts.prop_map(move |(quote, new)| edit(&format!("{quote}old{quote}"), Field::text("v", 0..=20, "old"), new.into())),
    ]
}

/// The file before and after the edit, of which only the bytes in the hole may differ.
fn edited(name: &str, layout: &str, at: &str, Edit { old, field, new }: Edit) -> [String; 2] {
    let before = layout.replace(HOLE, &old);
    let (request, after) = change(name, &before, field, at, new);
    assert_eq!(request.status, Status::Done, "{before}\n{:?}", request.detail);
    let (start, end) = layout.split_once(HOLE).unwrap();
    assert!(after.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)), "{after}");
    [before, after]
}

/// Whether two documents differ in nothing but that the second has `new` at the place.
fn differ_only_in(mut before: Value, after: &Value, at: &str, new: &Scalar) -> bool {
    let pointer = format!("/{}", at.replace('.', "/"));
    let found = after.pointer(&pointer).unwrap();
    *before.pointer_mut(&pointer).unwrap() = found.clone();
    Scalar::from_json(found).as_ref() == Some(new) && before == *after
}

/// `KEY` is a key of its own each time.
fn numbered(entries: &[&str], first: usize) -> String {
    entries.iter().zip(first..).map(|(entry, n)| entry.replace("KEY", &format!("k{n}"))).collect()
}

const YAML_ENTRIES: &[&str] = &[
    "# café 🦀 v: 1\n",
    "\n",
    "KEY: {v: 16, 'é': [1, \"ü\"]} # ß\n",
    "KEY: |\n  v: 16\n  naïve\n",
    "KEY: >-\n  folded é\n\n  text\n",
    "KEY: 'it''s é'\n",
    "KEY: \"a\\\"\n  é\"\n",
    "KEY: plain é\n  and more\n",
    "KEY:\n- v: 1\n- - 2\n",
    "KEY: &KEY {v: 1}\nKEY_again: *KEY\n",
    "? KEY\n: ~\n",
];
const YAML_PLACES: &[(&str, &str)] = &[
    ("v", "v: \u{1}\n"),
    ("v", "\"v\"  :   \u{1}   # é\n"),
    ("v", "v:\n  \u{1}\n"),
    ("é.v", "é:\n    w: ü\n    v: \u{1}\n    x: 1\n"),
    ("a.1.v", "a:\n- v: 16\n- w: é\n  v: \u{1}\n"),
    ("a.v", "a: {é: 1, v: \u{1}, w: 2}\n"),
    ("a.1", "a: [é, \u{1}]\n"),
];
const JSON_ENTRIES: &[&str] = &[
    "// \"v\": 1, café\n",
    "/* } é\n \"v\": 2 */",
    "\"KEY\": \"// no comment, /* nor this \\\" ,}\",\n",
    "\"KEY\" /* c */ : [1, {\"v\": 16,}, /* c */ ],",
    "\t\"KEY\": {} , ",
];
const JSON_PLACES: &[(&str, &str)] = &[
    ("v", "\"v\":\u{1},"),
    ("v", "\"v\": /* é */ \u{1} /* c */, // d\n"),
    ("a.1.v", "\"a\": [0, // c\n {\"v\": \u{1}},],"),
];
const ENV_ENTRIES: &[&str] = &[
    "# V=1 it's café\n",
    "\n",
    "KEY=plain # V=2\n",
    "export KEY='a\nV=3\né'\n",
    "KEY=\"say \\\"é\\\"\nV=4\"\n",
    "KEY=${HOME}/x\n",
    "KEY=\n",
    "KEY=$(echo \"it's (a)\" 'b')`echo c`\n",
    "V_KEY=1\n",
];
const ENV_PLACES: &[&str] = &["V=\u{1}\n", "export V=\u{1} # é\n", "  V=\u{1}  \n"];

/// Every variable that a shell has once it has sourced `text`.
fn sourced(text: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(".env"), text).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-ec", "set -a; . ./.env; unset PWD; exec env -0"])
        .env_clear()
        .current_dir(&folder);
    let output = shell.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{text}: {output:?}");
    let variables = String::from_utf8(output.stdout).unwrap();
    variables.split_terminator('\0').map(|variable| variable.split_once('=').unwrap()).collect()
}

fn around(entries: &'static [&'static str]) -> impl Strategy<Value = (String, String)> {
    let some = || vec(select(entries), 0..5);
    (some(), some()).prop_map(|(start, end)| (numbered(&start, 0), numbered(&end, 10)))
}

fn saved(text: String, [crlf, mark]: [bool; 2]) -> String {
    let text = if crlf { text.replace('\n', "\r\n") } else { text };
    if mark { format!("\u{feff}{text}") } else { text }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

    #[test]
    fn libyaml_finds_the_new_value_and_nothing_else_changed(
        (start, end) in around(YAML_ENTRIES), (at, place) in select(YAML_PLACES), edit in edits(&["", "'", "\""], "(?s).{0,8}"), how: [bool; 2],
    ) {
        let new = edit.new.clone();
        let texts = edited("a.yaml", &saved(format!("{start}{place}{end}"), how), at, edit);
        let [before, after] = texts.each_ref().map(|text| serde_norway::from_str(text.trim_start_matches('\u{feff}')).unwrap());
        prop_assert!(differ_only_in(before, &after, at, &new), "{}", texts[1]);
    }

    #[test]
    fn a_reader_of_json5_finds_the_new_value_and_nothing_else_changed(
        (start, end) in around(JSON_ENTRIES), (at, place) in select(JSON_PLACES), edit in edits(&["\""], "(?s).{0,8}"), how: [bool; 2],
    ) {
        let new = edit.new.clone();
        let texts = edited("a.jsonc", &saved(format!("// é\n{{{start}{place}{end}}}\n"), how), at, edit);
        let [before, after] = texts.each_ref().map(|text| json5::from_str(text).unwrap());
        prop_assert!(differ_only_in(before, &after, at, &new), "{}", texts[1]);
    }

    #[test]
    fn a_shell_finds_the_new_value_and_nothing_else_changed(
        (start, end) in around(ENV_ENTRIES), place in select(ENV_PLACES), edit in edits(&["", "'", "\""], "[ -~\té🦀]{0,8}"),
    ) {
        let new = edit.new.as_str().map_or_else(|| edit.new.to_string(), String::from);
        let [mut before, after] = edited(".env", &format!("{start}{place}{end}"), "V", edit).map(|text| sourced(&text));
        before["V"] = json!(new);
        prop_assert_eq!(before, after);
    }
}
