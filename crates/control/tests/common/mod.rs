//! A small domain on a manual clock, with change ids `c-1`, `c-2` and so on.
#![allow(dead_code, reason = "each test file uses its own share")]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pawl_control::{
    Adapter, AdapterBuilder, Answer, Assessment, Decision, Digest, Error, Field, Host, ManualClock,
    Proposal, Recorder, Risk, Text, Workbench,
};
use pawl_receipts::Chain;

pub fn workers(most: i64) -> Field {
    Field::integer("workers", 1..=most, 10).describe("Workers", "Jobs that run at once.")
}

pub fn switch(name: &str) -> Field {
    Field::boolean(name, false).describe("Switch", "On or off.")
}

pub fn build(builder: AdapterBuilder) -> Adapter {
    let adapter = builder.policy(|change| match change.exceeds(50) {
        true => Assessment::deny("TOO_MANY", Risk::High, "Too many."),
        false => Assessment::allow(Risk::Low, "Fine."),
    });
    adapter.unwrap()
}

pub fn adapter() -> Adapter {
    build(Adapter::builder("pool").field(workers(100)).field(switch("paused")))
}

pub fn clock() -> ManualClock {
    ManualClock::new(1_700_000_000_000.0)
}

pub fn host(clock: &ManualClock) -> Host {
    let drawn = AtomicU64::new(1);
    Host::new(clock.clone(), move || drawn.fetch_add(1, Relaxed).to_string())
}

pub fn bench() -> Workbench<Chain> {
    Workbench::new(adapter(), host(&clock())).with_receipts()
}

pub fn propose(bench: &mut Workbench<impl Recorder>, workers: i32) -> Text {
    let request = format!("r{}", bench.snapshot().unwrap().request_count());
    bench.propose(Proposal::new(&request, "workers", workers, "Load.")).unwrap().unwrap().id
}

pub fn digest(bench: &Workbench<impl Recorder>, id: &str, decision: Decision) -> Digest {
    bench.change(id).unwrap().binding_digest(decision).unwrap()
}

/// Decides with the right digest, and gives `OK` or the refusal's code.
pub fn decide(bench: &mut Workbench<impl Recorder>, id: &str, decision: Decision) -> &'static str {
    code(bench.decide(id, decision, digest(bench, id, decision), "lead"))
}

pub fn set(bench: &mut Workbench<impl Recorder>, workers: i32) -> Text {
    let id = propose(bench, workers);
    assert_eq!(decide(bench, &id, Decision::Apply), "OK");
    id
}

/// `OK`, or the code of the refusal or the error.
pub fn code<T>(result: Result<Answer<T>, Error>) -> &'static str {
    match result {
        Ok(Ok(_)) => "OK",
        Ok(Err(refusal)) => refusal.code(),
        Err(error) => error.code(),
    }
}
