//! Seeded properties, over valid artifacts with a few things changed.

use pawl_contracts::{Artifact, Importer};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use crate::samples::{all, carrying};

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn any_json() -> impl Strategy<Value = Value> + Clone {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        vec(any::<char>(), 0..30).prop_map(|text| String::from_iter(text).into()),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let key = any::<char>().prop_map(String::from);
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(key, inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        pointers(member, format!("{at}/{key}"), found);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{at}/{index}"), found);
    }
    found.push(at);
}

/// A sample in which one value is replaced, or resized to lie at or just past some bound.
pub fn nearly_valid() -> impl Strategy<Value = Value> {
    let sizes = vec![0, 1, 2, 3, 4, 32, 33, 64, 65, 100, 101, 128, 129, 512, 513, 4096, 4097];
    let samples = select(all().map(|artifact| json!(artifact)).to_vec());
    let other = prop::option::weighted(0.3, any_json());
    (samples, any::<Index>(), select(sizes), other).prop_map(|(mut input, place, size, other)| {
        let mut places = Vec::new();
        pointers(&input, String::new(), &mut places);
        let value = input.pointer_mut(place.get::<String>(&places)).unwrap();
        match (other, value) {
            (Some(other), value) => *value = other,
            (None, Value::String(text)) => *text = "🦀".repeat(size),
            (None, Value::Array(items)) => {
                items.resize(size.min(129), items.first().cloned().unwrap_or_default());
            }
            (None, Value::Object(members)) => match members.keys().nth(size % 20).cloned() {
                Some(key) => drop(members.remove(&key)),
                None => drop(members.insert("extra".into(), 1.into())),
            },
            (None, value) => *value = size.into(),
        }
        input
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn every_way_in_agrees_and_what_is_accepted_round_trips_whole(input in nearly_valid()) {
        let importer = Importer::new();
        let outcome = importer.import_bytes(input.to_string().as_bytes());
        prop_assert_eq!(&outcome, &importer.import_value(&input));
        match serde_json::from_value::<Artifact>(input.clone()) {
            Ok(typed) => {
                prop_assert_eq!(json!(typed), input);
                prop_assert_eq!(importer.check(&typed).map(|()| typed), outcome);
            }
            Err(_) => prop_assert!(outcome.is_err()),
        }
    }

    #[test]
    fn any_extension_data_round_trips_whole(data in any_json()) {
        let input = carrying(data);
        let artifact = Importer::new().import_bytes(input.to_string().as_bytes()).unwrap();
        prop_assert_eq!(json!(artifact), input);
    }

    #[test]
    fn no_bytes_cause_a_panic_or_a_refusal_without_a_reason(
        artifact in select(all().to_vec()),
        edits in vec((any::<Index>(), 0..4_usize, vec(any::<u8>(), 0..3)), 1..4),
    ) {
        let mut bytes = serde_json::to_vec(&artifact).unwrap();
        for (place, cut, insert) in edits {
            let at = place.index(bytes.len() - cut);
            bytes.splice(at..at + cut, insert);
        }
        match Importer::new().import_bytes(&bytes) {
            Ok(artifact) => prop_assert_eq!(Importer::new().import_value(&json!(artifact)), Ok(artifact)),
            Err(error) => prop_assert!((1..=32).contains(&error.faults().len())),
        }
    }
}
