//! Races, stale baselines, clocks and transactions.
#![allow(clippy::unwrap_used)]

mod common;

use std::{
    cell::Cell,
    sync::{Barrier, Mutex},
    thread,
};

use common::*;
use pawl_control::{
    Cause,
    Decision::{Apply, Reject, Rollback},
    ManualClock, Proposal, Recorder, Workbench,
    json::Call,
    op,
};
use pawl_receipts::{Entry, Verifier};
use serde_json::json;

/// What each of 16 threads got, sorted.
fn race(run: impl Fn(usize, &Barrier) -> &'static str + Sync) -> Vec<&'static str> {
    let (run, barrier) = (&run, &Barrier::new(16));
    let mut codes = thread::scope(|scope| {
        let threads = Vec::from_iter((0..16).map(|n| scope.spawn(move || run(n, barrier))));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    codes.sort_by_key(|code| *code != "OK");
    codes
}

#[test]
fn of_sixteen_prepared_applies_one_commits() {
    let mut bench = bench();
    let id = propose(&mut bench, 20);
    bench.arm(&id, Apply).unwrap().unwrap();
    let bench = Mutex::new(bench);
    let codes = race(|_, barrier| {
        let transaction = bench.lock().unwrap().prepare(op::Apply(&id)).unwrap();
        barrier.wait();
        assert!(transaction.answer().is_ok());
        code(bench.lock().unwrap().commit(transaction))
    });
    assert_eq!((codes[0], &codes[1..]), ("OK", &["STALE_AUTHORITY_STATE"; 15][..]));
    let bench = bench.into_inner().unwrap();
    assert_eq!((bench.policy_version(), bench.recorder().rows().len()), (1, 3));
}

#[test]
fn of_sixteen_opposed_decisions_one_wins() {
    let mut bench = bench();
    let id = propose(&mut bench, 20);
    let choices = [Apply, Reject].map(|decision| (decision, digest(&bench, &id, decision)));
    let bench = Mutex::new(bench);
    let codes = race(|n, barrier| {
        let (decision, digest) = choices[n % 2];
        barrier.wait();
        code(bench.lock().unwrap().decide(&id, decision, digest, &n.to_string()))
    });
    assert_eq!((codes[0], &codes[1..]), ("OK", &["NOT_FOUND"; 15][..]));
    let bench = bench.into_inner().unwrap();
    let winner: usize = bench.change(&id).unwrap().decided_by().unwrap().parse().unwrap();
    assert!(bench.values().is("workers", [20, 10][winner % 2]));
    assert_eq!(Verifier::new().verify(bench.recorder().rows()).unwrap().count(), 17);
}

#[test]
fn a_value_that_goes_away_and_returns_revives_no_proposal() {
    let mut bench = bench();
    let old = propose(&mut bench, 30);
    bench.arm(&old, Apply).unwrap().unwrap();
    let prepared = bench.prepare(op::Apply(&old)).unwrap();
    set(&mut bench, 20);
    set(&mut bench, 10);

    assert_eq!(code(bench.commit(prepared)), "STALE_AUTHORITY_STATE");
    assert_eq!(code(bench.apply(&old)), "STALE_BASELINE", "with the arm from before");
    assert_eq!(code(bench.apply(&old)), "USER_ACTIVATION_REQUIRED", "which is now spent");
    bench.arm(&old, Apply).unwrap().unwrap();
    assert_eq!(code(bench.run(Call::apply(&json!({ "id": old })))), "STALE_BASELINE");
    let retry = bench.propose(Proposal::new("r0", "workers", 30, "Load.")).unwrap().unwrap();
    assert_eq!((retry.replayed, &retry.id), (true, &old));
    bench.arm(&old, Apply).unwrap().unwrap();
    assert_eq!(code(bench.commit(bench.prepare(op::Apply(&old)).unwrap())), "STALE_BASELINE");
    assert_eq!(decide(&mut bench, &old, Apply), "STALE_BASELINE");

    assert!(bench.values().is("workers", 10));
    assert_eq!(decide(&mut bench, &old, Reject), "OK");
}

#[test]
fn a_value_that_goes_away_and_returns_revives_no_rollback() {
    let mut bench = bench();
    let [first, ..] = [20, 30, 20].map(|workers| set(&mut bench, workers));
    assert_eq!(decide(&mut bench, &first, Rollback), "STALE_BASELINE");
}

#[test]
fn a_failing_recorder_commits_nothing() {
    struct Disk<'a>(&'a Cell<bool>);
    impl Recorder for Disk<'_> {
        fn record(&mut self, _: Entry) -> Result<(), Cause> {
            if self.0.get() { Err("full".into()) } else { Ok(()) }
        }
    }
    let full = Cell::new(false);
    let mut bench = Workbench::new(adapter(), host(&clock())).with_recorder(Disk(&full));
    let id = propose(&mut bench, 20);
    bench.arm(&id, Apply).unwrap().unwrap();
    let before = bench.snapshot().unwrap();

    full.set(true);
    let other = build(pawl_control::Adapter::builder("pool").field(workers(40)));
    let codes = [
        code(bench.apply(&id)),
        code(bench.propose(Proposal::new("new", "workers", 30, "Load."))),
        code(bench.reject("unknown")),
        code(bench.rebase(other)),
    ];
    assert_eq!(codes, ["RECORDER_FAILED"; 4]);
    assert_eq!(bench.snapshot().unwrap(), before);
    full.set(false);
    assert_eq!(code(bench.apply(&id)), "OK");
}

#[test]
fn a_transaction_commits_only_on_its_own_workbench() {
    let (mut mine, mut twin) = (bench(), bench());
    let transaction = mine.prepare(op::SetGoal("Scale up.")).unwrap();
    assert_eq!(code(twin.commit(transaction.clone())), "STALE_AUTHORITY_STATE");
    assert_eq!((twin.snapshot().unwrap().goal(), twin.recorder().rows().len()), ("", 0));
    assert_eq!(code(mine.commit(transaction.clone())), "OK");
    assert_eq!(code(mine.commit(transaction)), "STALE_AUTHORITY_STATE");
}

#[test]
fn a_transaction_that_changes_nothing_always_commits() {
    let mut bench = bench();
    let refusal = bench.prepare(op::Apply("c-9")).unwrap();
    set(&mut bench, 20);
    assert_eq!(code(bench.commit(refusal)), "NOT_FOUND");
    assert!(bench.values().is("workers", 20));
}

#[test]
fn expiry_is_written_as_javascript_writes_it_across_the_wall_range() {
    let clock = ManualClock::new(0.0);
    let mut bench = Workbench::new(adapter(), host(&clock));
    let id = propose(&mut bench, 20);
    // The texts are `new Date(ms).toISOString()`.
    for (ms, text) in [
        (8_640_000_000_000_000_i64, "+275760-09-13T00:00:00.000Z"),
        (253_402_300_800_000, "+010000-01-01T00:00:00.000Z"),
        (253_402_300_799_999, "9999-12-31T23:59:59.999Z"),
        (951_782_400_000, "2000-02-29T00:00:00.000Z"),
        (0, "1970-01-01T00:00:00.000Z"),
        (-1, "1969-12-31T23:59:59.999Z"),
        (-62_167_219_200_000, "0000-01-01T00:00:00.000Z"),
        (-62_167_219_200_001, "-000001-12-31T23:59:59.999Z"),
        (-8_639_999_999_970_000, "-271821-04-20T00:00:30.000Z"),
    ] {
        clock.set((ms - 15_000) as f64, 0.0);
        assert_eq!(bench.arm(&id, Apply).unwrap().unwrap().expires_at(), text);
    }
    for wall in [8.64e15 - 14_999.0, -8.64e15 + 14_999.0, f64::NAN] {
        clock.set(wall, 0.0);
        assert_eq!(code(bench.arm(&id, Apply)), "INVALID_WALL_CLOCK");
    }
}
