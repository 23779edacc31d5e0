//! Importing each kind of artifact from bytes, beside parsing the same bytes into a `Value`.
#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use pawl_contracts::Importer;
use serde_json::Value;

/// Recorded cases: one ordinary artifact of each kind, and two with a list at its bound.
const CASES: [&str; 7] = [
    "a valid work",
    "a valid profile",
    "a valid qualification",
    "a valid decision",
    "a valid receipt",
    "64 stages",
    "128 evidence references",
];

fn import(criterion: &mut Criterion) {
    let lines = xtask::vectors::read("artifact-cases").unwrap();
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let importer = Importer::new().now("2026-11-03T09:00:00Z".parse().unwrap());
    for name in CASES {
        // A `Value` sorts its keys. That is not the order the importer tries first, so it is not flattered.
        let case = cases.iter().find(|case| case["name"] == name).unwrap();
        let bytes = serde_json::to_vec(&case["input"]).unwrap();
        let mut group =
            criterion.benchmark_group(format!("import/{}", name.trim_start_matches("a valid ")));
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        group.bench_function("parse", |bencher| {
            bencher.iter(|| serde_json::from_slice::<Value>(black_box(&bytes)).unwrap())
        });
        group.bench_function("import", |bencher| {
            bencher.iter(|| importer.import_bytes(black_box(&bytes)).unwrap())
        });
    }
}

criterion_group!(benches, import);
criterion_main!(benches);
