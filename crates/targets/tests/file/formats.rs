//! YAML, `.env` and JSON with comments, as people write them.

use super::*;

fn text(initial: &str) -> Field {
    Field::text("v", 0..=60, initial)
}

#[track_caller]
fn written(name: &str, before: &str, field: Field, value: impl Into<Scalar>) -> String {
    let (request, after) = change(name, before, field, "v", value);
    assert_eq!(request.status, Status::Done, "{before}: {:?}", request.detail);
    after
}

#[test]
fn a_string_that_either_version_of_yaml_could_take_for_something_else_is_quoted() {
    let typed = "1.10 no NO y off ~ null 010 0o17 0x1F 0b11 1_000 0_x1F 0b-1 1e3 1:30 .5 .inf -1 2026-12-28 << = * &a !t";
    for value in typed.split(' ').chain(["", "a: b", "a #b", "a, b", " a", "[a]", "$(x)"]) {
        assert_eq!(written("a.yaml", "v: a\n", text("a"), value), format!("v: \"{value}\"\n"));
    }
    for value in ["1.2.3", "500m", "v1.10", "/var/log", "eu west", "nginx@sha256"] {
        assert_eq!(
            written("a.yml", "v: a # why\n", text("a"), value),
            format!("v: {value} # why\n")
        );
    }
}

#[test]
fn a_value_keeps_its_style() {
    let on = || Field::boolean("v", true);
    let half = || Field::number("v", 0.0..=1e30, 0.5);
    for (name, before, field, value, after) in [
        ("a.yaml", "v: 'a'", text("a"), Scalar::from("it's"), "v: 'it''s'"),
        ("a.yaml", "v: 'a'", text("a"), "a\n\u{85}".into(), "v: \"a\\n\\u0085\""),
        ("a.yaml", "v: \"a\n  b\" # c", text("a b"), "no".into(), "v: \"no\" # c"),
        ("a.yaml", "v: nginx:1.25", text("nginx:1.25"), "nginx:1.27".into(), "v: nginx:1.27"),
        ("a.yaml", "v: On", on(), false.into(), "v: Off"),
        ("a.yaml", "v: 0.5", half(), 2.into(), "v: 2.0"),
        ("a.yaml", "v: 0.5", half(), 1e-7.into(), "v: 0.0000001"),
        ("a.yaml", "v: &unused 16", sixteen(), 7.into(), "v: &unused 7"),
        (
            "a.yaml",
            "b: &b {v: 1}\n<<: *b\nv: 16",
            sixteen(),
            7.into(),
            "b: &b {v: 1}\n<<: *b\nv: 7",
        ),
        ("a.yaml", "w: 1\n---\nv: 0x10\n...\n", sixteen(), 7.into(), "w: 1\n---\nv: 7\n...\n"),
        (".env", "v=a", text("a"), "$(x)".into(), "v='$(x)'"),
        (".env", "export v=\"a\" # c", text("a"), "b c".into(), "export v=\"b c\" # c"),
        (".env", "v='a'", text("a"), "it's $5".into(), "v=\"it's \\$5\""),
        (".env.production", "v=\r\nw=1", text(""), "1.10".into(), "v=1.10\r\nw=1"),
        ("app.env", "v=1", on(), false.into(), "v=0"),
        ("app.env", "v=\"True\"", on(), false.into(), "v=\"False\""),
        ("app.env", "w='\nv=1\n'\nv='16'", sixteen(), 7.into(), "w='\nv=1\n'\nv='7'"),
        (
            "a.jsonc",
            "{/* \"v\": 1 */ \"v\": 16, // é\n}",
            sixteen(),
            7.into(),
            "{/* \"v\": 1 */ \"v\": 7, // é\n}",
        ),
    ] {
        assert_eq!(written(name, before, field, value), after);
    }
}

#[test]
fn what_cannot_be_edited_safely_fails_with_its_cause() {
    for (name, before, at, field, why) in [
        ("a.yaml", "a: &x 16\nv: *x", "v", sixteen(), "at line 2, it is an alias"),
        ("a.yaml", "v: &x 16\nw: *x", "v", sixteen(), "an alias refers to it"),
        ("a.yaml", "a: &x {v: 16}\nb: [*x]", "a.v", sixteen(), "an alias refers to it"),
        ("a.yaml", "a: &x {v: 16}\nb: *x", "b.v", sixteen(), "behind an alias"),
        ("a.yaml", "a: &x {v: 16}\nb:\n  <<: *x", "b.v", sixteen(), "merge key"),
        ("a.yaml", "v: 16\nv: 16", "v", sixteen(), "line 2 has a key for the second time"),
        ("a.yaml", "a: {v: 16}\na: {w: 1}", "a.v", sixteen(), "for the second time"),
        ("a.yaml", "v: 16\n---\nv: 16", "v", sixteen(), "more than one document"),
        ("a.yaml", "v: !secret 16", "v", sixteen(), "has a tag"),
        ("a.yaml", "k: &k v\nv: 16\n*k : 1", "v", sixteen(), "line 3 has an alias as a key"),
        ("a.yaml", "v: 16\n<<: {v: 1}", "v", sixteen(), "merge key after it"),
        ("a.yaml", "<<: {w: 1}\na: {w: 16}", "a.v", sixteen(), "no such key"),
        ("a.json", "{\"a.v\": 16}", "a.v", sixteen(), "a key that has a dot goes in quotes"),
        ("a.yaml", "v: 16e0", "v", sixteen(), "do not agree"),
        (".env", "A=it's\nv=16\nB=it's", "v", sixteen(), "line 1 leaves a quote"),
        (".env", "\nA=--x=\"\nv=16\n\"", "v", sixteen(), "line 2 leaves a quote"),
        (".env", "A=$(cat <<E\n)\nv=16\nE\n)", "v", sixteen(), "line 1 leaves a quote"),
        (".env", "A=\"$(echo \"\nv=16\n\")\"", "v", sixteen(), "line 1 leaves a quote"),
        (".env", "A=$( # )\necho \"\nv=16\n\")", "v", sixteen(), "line 1 leaves a quote"),
        (".env", "A=1 \\\nv=16", "v", sixteen(), "line 1 leaves a quote"),
        (".env", "v=16\nexport A=1 v=9", "v", sixteen(), "line 2 sets it too"),
        (".env", "v=16\nA=1;v+=9", "v", sixteen(), "line 2 sets it too"),
        ("a.yaml", "v: 016", "v", sixteen(), "do not agree"),
        ("a.yaml", "v:\nw: 1", "v", sixteen(), "it is null"),
        ("a.yaml", "v: [16]", "v", sixteen(), "not a boolean, a number or a string"),
        ("a.yaml", "v: 1.10", "v", text("1.10"), "put it in quotes"),
        ("a.yaml", "v: |\n  a\n", "v", text("a\n"), "it is a block"),
        ("a.yaml", "v: a\n  b\n", "v", text("a b"), "several lines"),
        (".env", "v=16\nv=16", "v", sixteen(), "at line 2, it is set a second time"),
        (".env", "v=16\nv = 17", "v", sixteen(), "set a second time"),
        (".env", "v = 16", "v", sixteen(), "no spaces around the ="),
        (".env", "V=16", "v", sixteen(), "no such key, but it has V"),
        (".env", "v=a b", "v", text("a b"), "put it all in quotes"),
        (".env", "v=\"$HOME\"", "v", text("$HOME"), "a shell would compute it"),
        (".env", "v=a", "v", text("a"), "a line break or a control character"),
    ] {
        let value =
            if field.initial().as_str().is_some() { "b\nW=1".into() } else { Scalar::from(7) };
        let (request, after) = change(name, before, field, at, value);
        assert_eq!((request.status, after.as_str()), (Status::Failed, before));
        assert!(request.detail.as_ref().unwrap().contains(why), "{before}: {:?}", request.detail);
    }
}

#[test]
fn a_file_that_is_broken_as_a_whole_is_named_by_its_line_and_never_quoted() {
    let long = format!("v: 16\n#{}", " ".repeat(2 << 20));
    let deep = format!("w: {}\nv: 16", "[".repeat(100_000));
    for (name, before, why) in [
        ("a.yaml", "v: 16\nsecret: [a\nw: 1", "not valid YAML at line 3"),
        ("a.yaml", "v: 16\n\0secret", "NUL"),
        ("a.yaml", &long, "over 2 MiB"),
        (".env", "w=secret\rv=16", "carriage return"),
        ("a.yaml", &deep, "not valid YAML at line 1"),
        (".env", "v=16\nw='secret", "the quote at line 2 is never closed"),
        ("a.json", "// secret\n{\"v\": 16,,}", "not valid JSON"),
        ("a.json", "{\"v\": 16} /* secret", "not valid JSON"),
    ] {
        let (request, after) = change(name, before, sixteen(), "v", 7);
        let detail = request.detail.unwrap();
        assert!(detail.contains(why) && !detail.contains("secret") && after == before, "{detail}");
    }
}
