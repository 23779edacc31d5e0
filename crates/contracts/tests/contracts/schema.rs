//! The JSON Schema is fresh, and says of structure what the reader says.

use std::{env, fs, sync::LazyLock};

use jsonschema::Validator;
use pawl_contracts::{Artifact, Digest, ExtensionId, Timestamp, json_schema};
use proptest::prelude::*;
use serde_json::json;

use crate::properties::{nearly_valid, seeded};

static SCHEMA: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::draft202012::new(&json_schema()).unwrap());

#[test]
fn the_schema_file_is_fresh() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schema/trusted-agent-0.1.0.json");
    let mut schema = json_schema();
    // Another crate of the build may have turned `preserve_order` on.
    schema.sort_all_objects();
    let fresh = format!("{schema:#}\n");
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(path, &fresh).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == fresh, "stale: run again with UPDATE_SCHEMA=1");
    assert_eq!(json_schema()["$id"], "urn:dpf:trusted-agent:0.1.0");
}

fn agree<T: std::str::FromStr>(name: &str, texts: impl IntoIterator<Item = String>) {
    let schema = jsonschema::draft202012::new(&json_schema()["$defs"][name]).unwrap();
    for text in texts {
        assert_eq!(schema.is_valid(&json!(text)), text.parse::<T>().is_ok(), "{text:?}");
    }
}

/// `text` with each character in turn dropped, and replaced by each other one.
fn misspellings(text: &str) -> impl Iterator<Item = String> {
    (0..text.len()).flat_map(move |at| {
        let others = ('\0'..='\u{7f}').chain(['é', '٣']).map(String::from).chain([String::new()]);
        others.map(move |other| format!("{}{other}{}", &text[..at], &text[at + 1..]))
    })
}

#[test]
fn each_pattern_admits_what_its_reader_admits() {
    let leap_days = (0..=9999).map(|year| format!("{year:04}-02-29T00:00:00Z"));
    let days = (0..14 * 33).map(|n| format!("2030-{:02}-{:02}T00:00:00Z", n / 33, n % 33));
    agree::<Timestamp>("Timestamp", leap_days.chain(days));
    agree::<Timestamp>("Timestamp", misspellings("2030-10-20T23:50:50.1+23:50"));
    agree::<Digest>("Digest", misspellings(&format!("sha256:{}", "a".repeat(64))));
    agree::<ExtensionId>("ExtensionId", misspellings("a:b").chain(misspellings("ab:cd")));
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn schema_and_reader_agree_on_structure(input in nearly_valid()) {
        prop_assert_eq!(SCHEMA.is_valid(&input), serde_json::from_value::<Artifact>(input).is_ok());
    }
}
