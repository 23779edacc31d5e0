//! No bytes make a reader panic, and whatever one accepts reads back the same once written.
//!
//! An input is one document, or a state and an event with a tab between them.
#![no_main]

use std::fmt::Debug;

use pawl_contracts::Importer;
use pawl_loop::{Event, LoopState, Step, json};
use pawl_receipts::{Receipt, Verifier};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match bytes.iter().position(|&byte| byte == b'\t') {
        Some(tab) => step(&bytes[..tab], &bytes[tab + 1..]),
        None => document(bytes),
    }
});

fn document(bytes: &[u8]) {
    let importer = Importer::new();
    if let Ok(artifact) = importer.import_bytes(bytes) {
        assert_eq!(importer.import_bytes(&round_trip(&artifact)), Ok(artifact.clone()));
        assert_whole(bytes, &artifact);
    }
    if let Ok(step) = json::create(bytes, &importer) {
        round_trip_step(&step);
    }
    if let Ok(receipt) = Verifier::new().push_json(bytes) {
        assert_eq!(Verifier::new().push_json(&round_trip(&receipt)).unwrap(), receipt);
    }
    // A new verifier accepts only the first row of a chain.
    if let Ok(receipt) = serde_json::from_slice::<Receipt>(bytes) {
        round_trip(&receipt);
    }
}

fn step(state: &[u8], event: &[u8]) {
    if let Ok(read) = LoopState::from_json(state) {
        round_trip(&read);
        assert_whole(state, &read);
    }
    if let Ok(read) = Event::from_json(event) {
        round_trip(&read);
        assert_whole(event, &read);
    }
    if let Ok(step) = json::advance(state, event) {
        round_trip_step(&step);
    }
}

fn round_trip_step(step: &Step) {
    round_trip(&step.next);
    round_trip(&step.commands);
}

fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> Vec<u8> {
    let written = serde_json::to_vec(value).unwrap();
    assert_eq!(&serde_json::from_slice::<T>(&written).unwrap(), value);
    written
}

/// Reading `bytes` as `read` lost nothing and added nothing.
fn assert_whole(bytes: &[u8], read: &impl Serialize) {
    fn same(a: &Value, b: &Value) -> bool {
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
            (Value::Array(a), Value::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
            }
            (Value::Object(a), Value::Object(b)) => {
                a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(a, b))
            }
            _ => a == b,
        }
    }

    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let (given, written) = (serde_json::from_slice(text).unwrap(), serde_json::json!(read));
    assert!(same(&given, &written), "{given} came back as {written}");
}
