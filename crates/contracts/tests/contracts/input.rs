//! The limits, and what only bytes can show.

use pawl_contracts::{
    wire::{Measure, from_value},
    *,
};
use serde_json::{Value, json};

use crate::samples::*;

fn import(bytes: impl AsRef<[u8]>) -> Result<Artifact, ImportError> {
    Importer::new().import_bytes(bytes.as_ref())
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]))
}

/// The values and the UTF-16 units of a document, counted naively.
fn tally(value: &Value) -> (usize, usize) {
    let units = |text: &str| text.encode_utf16().count();
    let add = |sum: (usize, usize), (key, value): (&str, &Value)| {
        let inner = tally(value);
        (sum.0 + inner.0, sum.1 + inner.1 + units(key))
    };
    match value {
        Value::String(text) => (1, units(text)),
        Value::Array(items) => items.iter().map(|item| ("", item)).fold((1, 0), add),
        Value::Object(members) => members.iter().map(|(k, v)| (k.as_str(), v)).fold((1, 0), add),
        _ => (1, 0),
    }
}

#[test]
fn each_json_bound_is_exact_for_bytes_values_and_typed_artifacts() {
    let (values, units) = tally(&carrying(Value::Null));
    for (past, want) in [(0, &[][..]), (1, &["input-limit"])] {
        for data in [
            nested(MAX_DEPTH - 3 + past),
            json!(vec![0; MAX_VALUES - values + past]),
            json!("€".repeat(MAX_TEXT_UNITS - units + past)),
            json!({ "🦀": "a".repeat(MAX_TEXT_UNITS - units - 2 + past) }),
        ] {
            let input = carrying(data);
            assert_eq!(faults(import(input.to_string())), want);
            assert_eq!(faults(Importer::new().import_value(&input)), want);
            assert_eq!(faults(input.size().check()), want);
        }
    }
    for artifact in all() {
        assert_eq!(artifact.size(), json!(artifact).size());
    }
}

#[test]
fn the_byte_limit_admits_a_full_artifact_spelled_in_escapes() {
    let (_, units) = tally(&carrying(Value::Null));
    let escapes = r"\u0061".repeat(MAX_TEXT_UNITS - units);
    let mut bytes = carrying(json!("@")).to_string().replace('@', &escapes).into_bytes();
    bytes.resize(MAX_BYTES, b' ');
    assert!(import(&bytes).is_ok());
    bytes.push(b' ');
    assert_eq!(faults(import(&bytes)), ["input-limit"]);
    assert_eq!(faults(import(vec![0; 1 << 30])), ["input-limit"]);
}

#[test]
fn nesting_of_a_hundred_thousand_is_refused_without_following_it() {
    assert_eq!(faults(import("[".repeat(100_000))), ["input-limit"]);
    assert_eq!(faults(import(r#"{"a":"#.repeat(100_000))), ["input-limit"]);
    // Dropping it would recurse.
    let deep = std::mem::ManuallyDrop::new(nested(100_000));
    assert_eq!(faults(Importer::new().import_value(&deep)), ["input-limit"]);
    assert_eq!(faults(Extension::optional("a:b", "1", &deep)), ["input-limit"]);
    assert!(<Artifact as serde::Deserialize>::deserialize(&*deep).is_err());
}

#[test]
fn a_repeated_key_is_refused_wherever_it_is_and_however_it_is_spelled() {
    let text = carrying(json!([{ "n": 1 }])).to_string();
    for (member, again, path) in [
        (r#""kind":"decision""#, r#""kind":"decision""#, "kind"),
        (r#""id":"origin""#, r#""\u0069d":"other""#, "sourceRef.id"),
        (r#""n":1"#, r#""n":1"#, "extensions.0.data.0.n"),
    ] {
        let doubled = text.replace(member, &format!("{member},{again}"));
        assert_eq!(faults(import(doubled)), [format!("invalid-structure {path}")]);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for artifact in all() {
        let text = serde_json::to_string_pretty(&artifact).unwrap().replace('\n', "\r\n");
        assert_eq!(import(format!("\u{feff}{text}\r\n")).unwrap(), artifact);
    }
}

#[test]
fn text_that_is_not_utf8_or_not_json_is_refused_by_name() {
    for (bytes, cause) in [
        (&b"{\"id\": \"caf\xe9\"}"[..], "UTF-8"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
        (b"{}\n{}", "trailing characters at line 2"),
        (b"", "EOF"),
    ] {
        let message = import(bytes).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn errors_are_few_short_and_safe_to_print() {
    let mut input = carrying(Value::Null);
    input["id"] = "x".repeat(100_000).into();
    input["sourceRef"]["\u{1b}".repeat(100_000)] = 1.into();
    input["evidence"] = json!(vec![0; 100]);
    let error = from_value::<Artifact>(&input).unwrap_err();
    assert_eq!(error.faults().len(), 32);
    assert_eq!(
        error.faults()[0].to_string(),
        "invalid-structure at id: expected a string of 1 to 512 characters, \
         found a string of length 100000"
    );
    assert!(error.to_string().len() < 4096 && !error.to_string().contains('\u{1b}'));
}

#[test]
fn extension_data_keeps_keys_that_are_special_elsewhere() {
    let input = carrying(json!({ "__proto__": { "": 1 }, "$serde_json::private::RawValue": "2" }));
    assert_eq!(json!(import(input.to_string()).unwrap()), input);
}
