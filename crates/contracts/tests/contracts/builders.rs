//! Values made in Rust, and through `Deserialize`, pass the same checks as imported ones.

use pawl_contracts::*;
use serde_json::{from_str, from_value, json};

use crate::samples::*;

#[test]
fn what_is_built_imports_as_itself() {
    let importer = Importer::new().now(NOON.parse().unwrap());
    for artifact in all() {
        let bytes = serde_json::to_vec(&artifact).unwrap();
        assert_eq!(importer.import_bytes(&bytes).unwrap(), artifact);
        assert_eq!(serde_json::from_slice::<Artifact>(&bytes).unwrap(), artifact);
        assert_eq!(json!(artifact)["kind"], artifact.kind());
    }
}

#[test]
fn a_builder_reports_every_fault_of_structure_and_then_those_of_meaning() {
    assert_eq!(
        faults(work().id("").stop_conditions(["fine", ""]).build()),
        ["invalid-structure id", "invalid-structure stopConditions.1"]
    );
    let stray = stage().next(["nowhere"]).capability_ids(["push", "pull"]).build().unwrap();
    assert_eq!(
        faults(work().stages([stray]).gpp(false).build()),
        [
            "invalid-semantics stages.0.next.0",
            "invalid-semantics stages.0.capabilityIds.1",
            "invalid-semantics gpp"
        ]
    );
}

#[test]
fn a_mandatory_extension_builds_but_needs_its_exact_validator_to_pass() {
    let extension = Extension::required("ops:window", "2", &json!(5)).unwrap();
    let artifact = decision().extensions([extension]).build().unwrap().into();
    let with = |version, most: u64| {
        let fits = move |data: &serde_json::Value| match data.as_u64() {
            Some(hours) if hours <= most => Ok(()),
            _ => Err("too long".into()),
        };
        faults(Importer::new().validator("ops:window", version, fits).check(&artifact))
    };
    assert!(with("2", 5).is_empty());
    assert_eq!(with("2", 4), ["invalid-semantics extensions.0"]);
    assert_eq!(with("2.0", 5), ["unsupported-extension extensions.0"]);
}

#[test]
fn deserialize_skips_no_bound() {
    assert!(from_str::<Reference>(r#"["a", "1"]"#).is_err());
    assert!(from_str::<Reference>(r#"{"id": "a", "version": "1", "digest": null}"#).is_err());
    assert!(from_str::<Reference>(r#"{"id": "a", "id": "a", "version": "1"}"#).is_err());
    assert!(from_str::<Scope>(r#"{"wsid": null}"#).is_err());
    assert!(from_value::<Id>(json!("é".repeat(512))).is_ok());
    assert!(from_value::<Id>(json!("é".repeat(513))).is_err());
    assert!(from_value::<Decision>(carrying(json!(vec![0; MAX_VALUES]))).is_err());
    let limits = |steps| {
        from_str::<Limits>(&format!(r#"{{"steps": {steps}, "attempts": 1, "reconciliations": 1}}"#))
    };
    assert_eq!(limits("2.0").unwrap().steps(), 2);
    for steps in ["0", "-1", "2.5", "10001", "4294967298", "\"2\""] {
        assert!(limits(steps).is_err(), "{steps}");
    }
}

#[test]
fn a_timestamp_keeps_its_spelling_and_drops_what_is_finer_than_a_millisecond() {
    let at = |text: &str| text.parse::<Timestamp>().unwrap();
    let east = at("1970-01-01T01:30:00.0129+01:30");
    assert_eq!((east.unix_ms(), east.as_str()), (12, "1970-01-01T01:30:00.0129+01:30"));
    assert_ne!(east, Timestamp::from_unix_ms(12).unwrap());
    assert_eq!(at("1969-12-31T22:59:59.9-01:00").unix_ms(), -100);
    assert_eq!(Timestamp::from_unix_ms(-100).unwrap(), at("1969-12-31T23:59:59.900Z"));
    assert!(Timestamp::from_unix_ms(at("0000-01-01T00:00:00Z").unix_ms() - 1).is_err());
    assert!(Timestamp::from_unix_ms(i64::MAX).is_err());
}
