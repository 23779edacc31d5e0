//! Typed loop steps, each beside parsing the state that it starts from into a `Value`.
#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use pawl_loop::{Event, LoopState, advance};
use serde_json::Value;

/// A kind of event, and the phase that it leads to in the recorded case that is timed.
const STEPS: [(&str, &str); 7] = [
    ("begin", "awaiting-decision"),
    ("decision", "awaiting-authorization"),
    ("authorization", "awaiting-reservation"),
    ("reservation", "awaiting-dispatch"),
    ("observation", "stopped"),
    ("recover", "awaiting-reconciliation"),
    ("retry", "awaiting-authorization"),
];

fn step(criterion: &mut Criterion) {
    let lines = xtask::vectors::read("loop-transitions").unwrap();
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (kind, phase) in STEPS {
        let fits = |case: &&Value| {
            let next = &case["expect"]["state"];
            let held = next["disposition"].as_str().is_some_and(|it| it != "proceed");
            case["event"]["kind"] == kind && next["phase"] == phase && !held
        };
        let case = cases.iter().find(fits).unwrap();
        let bytes = serde_json::to_vec(&case["state"]).unwrap();
        // Read apart, state and event share no pointer, so their bindings are compared in full.
        let state = LoopState::from_json(&bytes).unwrap();
        let event: Event = serde_json::from_value(case["event"].clone()).unwrap();
        let mut group = criterion.benchmark_group(format!("step/{kind}"));
        group.bench_function("parse", |bencher| {
            bencher.iter(|| serde_json::from_slice::<Value>(black_box(&bytes)).unwrap())
        });
        group.bench_function("step", |bencher| {
            bencher.iter(|| advance(black_box(&state), event.clone()).unwrap())
        });
    }
}

criterion_group!(benches, step);
criterion_main!(benches);
