//! Digests and timestamps.

use pawl_receipts::{Atom, Digest, Timestamp, canonical_json};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

#[test]
fn keys_sort_by_utf16_and_numbers_have_one_spelling() {
    let text = r#"{"\ufb01":1e2,"\ud83d\ude42":-0.0,"a":[1e21,0.0000001,"\u001f\u007f\n"]}"#;
    let value: Value = serde_json::from_str(text).unwrap();
    let canonical = String::from_utf8(canonical_json(&value).unwrap()).unwrap();
    assert_eq!(canonical, "{\"a\":[1e+21,1e-7,\"\\u001f\u{7f}\\n\"],\"🙂\":0,\"ﬁ\":100}");
}

#[test]
fn a_digest_has_one_spelling() {
    let text = "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a";
    assert_eq!(Digest::of(&json!({})).unwrap().to_string(), text);
    assert_eq!(text.parse(), Ok(Digest::of_bytes(b"{}")));
    for bad in [&text.to_uppercase(), &text[1..], &format!("{text}0"), &"é".repeat(32)] {
        assert!(bad.parse::<Digest>().is_err(), "{bad}");
    }
}

#[test]
fn only_real_instants_in_one_spelling_are_timestamps() {
    assert_eq!(
        "2024-02-29T23:59:59.999Z".parse::<Timestamp>().unwrap().unix_ms(),
        1_709_251_199_999
    );
    for bad in [
        "",
        "2026-02-29T00:00:00.000Z",
        "2026-13-01T00:00:00.000Z",
        "2026-01-01T24:00:00.000Z",
        "2016-12-31T23:59:60.000Z",
        "2026-01-01T00:00:00Z",
        "2026-01-01t00:00:00.000z",
        "2026-01-01T00:00:00.000+00:00",
    ] {
        assert!(bad.parse::<Timestamp>().is_err(), "{bad}");
    }
    for outside in [i64::MIN, FIRST - 1, LAST + 1, i64::MAX] {
        assert!(Timestamp::from_unix_ms(outside).is_err(), "{outside}");
    }
}

const FIRST: i64 = -62_167_219_200_000;
const LAST: i64 = 253_402_300_799_999;

fn text() -> impl Strategy<Value = String> {
    let character = prop_oneof![any::<char>(), proptest::char::range('\0', '\u{7f}')];
    proptest::collection::vec(character, 0..6).prop_map(String::from_iter)
}

fn member() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1000..1000).prop_map(Value::from),
        text().prop_map(Value::from),
    ]
}

/// JSON whose objects are written in the order of their lists.
#[derive(Debug, Clone)]
enum Unsorted {
    Leaf(Value),
    Array(Vec<Unsorted>),
    Object(Vec<(String, Unsorted)>),
}

impl serde::Serialize for Unsorted {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Leaf(value) => value.serialize(to),
            Self::Array(items) => items.serialize(to),
            Self::Object(members) => {
                to.collect_map(members.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}

fn document() -> impl Strategy<Value = Unsorted> {
    let leaf = prop_oneof![member(), any::<u64>().prop_map(Value::from)].prop_map(Unsorted::Leaf);
    leaf.prop_recursive(4, 40, 6, |inner| {
        let key = prop_oneof![text(), "[a !\"\\\\\n\u{e000}\u{10000}]{0,3}"];
        let members =
            proptest::collection::btree_map(key, inner.clone(), 0..6).prop_map(Vec::from_iter);
        prop_oneof![
            proptest::collection::vec(inner, 0..4).prop_map(Unsorted::Array),
            members.prop_shuffle().prop_map(Unsorted::Object),
        ]
    })
}

#[test]
fn an_object_that_repeats_a_key_has_no_canonical_form() {
    let member = ("a".to_owned(), Unsorted::Leaf(Value::Null));
    assert!(canonical_json(&Unsorted::Object(vec![member.clone(), member])).is_err());
}

#[test]
fn raw_json_is_made_canonical_and_a_numeric_key_is_not_rounded() {
    let raw =
        serde_json::value::RawValue::from_string(r#"{ "b": 1.0, "a": [1e2] }"#.into()).unwrap();
    let map = std::collections::BTreeMap::from([(u64::MAX, raw)]);
    assert_eq!(canonical_json(&map).unwrap(), br#"{"18446744073709551615":{"a":[100],"b":1}}"#);
}

fn atom(value: &Value) -> Atom<'_> {
    match value {
        Value::Bool(flag) => Atom::Bool(*flag),
        Value::String(text) => Atom::Text(text),
        Value::Object(object)
            if object.keys().all(|key| key.bytes().all(|it| it.is_ascii_alphanumeric())) =>
        {
            Atom::Object(object.iter().rev().map(|(key, it)| (key.as_str(), atom(it))).collect())
        }
        Value::Array(_) | Value::Object(_) => Atom::Json(value.clone()),
        other => other.as_f64().map_or(Atom::Null, Atom::Number),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8785), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn the_canonical_form_is_that_of_an_independent_implementation(document in document()) {
        prop_assert_eq!(canonical_json(&document).unwrap(), serde_json_canonicalizer::to_vec(&document).unwrap());
    }

    #[test]
    fn a_value_and_its_atom_have_the_digest_of_that_form(document in document()) {
        let digest = Digest::of_bytes(&serde_json_canonicalizer::to_vec(&document).unwrap());
        let document = serde_json::to_value(document).unwrap();
        prop_assert_eq!(Digest::of_json(&document), digest);
        prop_assert_eq!(Digest::of_atom(atom(&document)), digest);
        prop_assert_eq!(Digest::of_json(&atom(&document).into()), digest);
    }

    #[test]
    fn the_flat_path_agrees_with_the_general_one(
        object in proptest::collection::btree_map("[a-c_]{0,3}", member(), 4),
        turn in 0..4usize,
    ) {
        let mut members: Vec<_> = object.iter().map(|(key, value)| (key.as_str(), atom(value))).collect();
        members.rotate_left(turn);
        let members: [_; 4] = members.try_into().unwrap();
        prop_assert_eq!(Digest::of_flat(members), Digest::of(&object).unwrap());
    }

    #[test]
    fn a_timestamp_reads_back_from_its_text(unix_ms in FIRST..=LAST) {
        let timestamp = Timestamp::from_unix_ms(unix_ms).unwrap();
        prop_assert_eq!(timestamp.as_str().parse(), Ok(timestamp));
    }
}
