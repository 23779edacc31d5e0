//! Decide, restore, adopt and rebase.
#![allow(clippy::unwrap_used)]

mod common;

use common::*;
use pawl_control::{
    Adapter,
    Decision::{Apply, Reject, Rollback},
    Digest, FieldChange, Proposal, Scalar, Status, Values, Workbench,
};
use pawl_receipts::Chain;
use serde_json::{Value, json};

#[track_caller]
fn assert_receipt(bench: &Workbench<Chain>, tool: &str, input: Value, data: Value) {
    let row = bench.recorder().rows().last().unwrap();
    assert_eq!((row.tool(), row.result_ok()), (tool, true));
    assert_eq!(row.input_digest(), Digest::of_json(&input));
    assert_eq!(row.result_digest(), Digest::of_json(&json!({ "ok": true, "data": data })));
}

fn observed(field: &str, value: impl Into<Scalar>) -> Values {
    Values::default().with(field, value)
}

#[test]
fn decide_needs_no_arm_and_records_its_actor() {
    let mut bench = bench();
    let id = propose(&mut bench, 20);
    let digest = digest(&bench, &id, Apply);
    assert_eq!(code(bench.decide(&id, Apply, digest, "lead")), "OK");
    assert_eq!(bench.change(&id).unwrap().decided_by(), Some("lead"));
    assert_receipt(
        &bench,
        "decide",
        json!({ "id": id, "operation": "apply_change", "digest": digest, "actor": "lead" }),
        json!({ "id": id, "applied": true, "field": "workers", "before": 10, "after": 20, "policy_version": 1, "count": 1 }),
    );
}

#[test]
fn a_refused_decide_changes_nothing_and_has_a_receipt() {
    let mut bench = bench();
    let id = propose(&mut bench, 20);
    let right = bench.arm(&id, Apply).unwrap().unwrap().binding_digest;
    let before = bench.snapshot().unwrap();
    for (id, decision, actor, reason) in [
        (&*id, Reject, "lead", "ARM_CONTENT_MISMATCH"),
        (&id, Rollback, "lead", "NOT_FOUND"),
        (&id, Apply, "", "INVALID_INPUT"),
        (&id, Apply, &"é".repeat(513), "INVALID_INPUT"),
        ("c-9", Apply, "lead", "NOT_FOUND"),
    ] {
        assert_eq!(code(bench.decide(id, decision, right, actor)), reason);
        assert_eq!(bench.recorder().rows().last().unwrap().reason(), Some(reason));
        assert_eq!(bench.snapshot().unwrap(), before);
    }
    assert_eq!(code(bench.decide(&id, Apply, right, &"é".repeat(512))), "OK");
}

#[test]
fn decide_drops_only_an_arm_on_its_own_change() {
    let mut bench = bench();
    let [armed, other] = [20, 30].map(|workers| propose(&mut bench, workers));
    bench.arm(&armed, Apply).unwrap().unwrap();
    assert_eq!(decide(&mut bench, &other, Reject), "OK");
    assert!(bench.snapshot().unwrap().armed().is_some());
    assert_eq!(decide(&mut bench, &armed, Reject), "OK");
    assert!(bench.snapshot().unwrap().armed().is_none());
}

#[test]
fn restore_takes_an_apply_back_once() {
    let mut bench = bench();
    let waiting = propose(&mut bench, 30);
    let id = set(&mut bench, 20);
    assert_eq!(code(bench.restore(&id)), "OK");
    let fields = json!([{ "field": "workers", "before": 20, "after": 10 }]);
    let data = json!({ "id": id, "restored": true, "fields": fields, "policy_version": 2 });
    assert_receipt(&bench, "restore", json!({ "id": id }), data);
    assert!(bench.values().is("workers", 10));
    assert_eq!(bench.change(&id).unwrap().status(), Status::Restored);
    for id in [&*id, &waiting, "c-9"] {
        assert_eq!(code(bench.restore(id)), "NOT_FOUND");
    }
    assert_eq!(code(bench.arm(&id, Rollback)), "NOT_FOUND");
    assert_eq!(decide(&mut bench, &waiting, Apply), "STALE_BASELINE");
}

#[test]
fn a_restored_rollback_needs_a_new_approval() {
    let mut bench = bench();
    let id = set(&mut bench, 20);
    let used = digest(&bench, &id, Rollback);
    assert_eq!(decide(&mut bench, &id, Rollback), "OK");
    assert_eq!(code(bench.restore(&id)), "OK");
    assert!(bench.values().is("workers", 20));
    assert_eq!(code(bench.restore(&id)), "STALE_BASELINE", "a repeat must not undo the apply too");
    assert_eq!(code(bench.decide(&id, Rollback, used, "lead")), "ARM_CONTENT_MISMATCH");
    assert_eq!(decide(&mut bench, &id, Rollback), "OK");
}

#[test]
fn restore_is_refused_once_any_value_has_moved() {
    let mut bench = bench();
    let [first, last] = [20, 30].map(|workers| set(&mut bench, workers));
    assert_eq!(code(bench.restore(&first)), "STALE_BASELINE");
    assert_eq!(code(bench.adopt(&observed("paused", true))), "OK");
    assert_eq!(code(bench.restore(&last)), "STALE_BASELINE");
}

#[test]
fn restore_survives_a_rebase_only_if_the_old_value_still_fits() {
    for (most, expected) in [(40, "OK"), (39, "VALUE_OUT_OF_RANGE")] {
        let mut bench = bench();
        let [_, id] = [40, 20].map(|workers| set(&mut bench, workers));
        assert_eq!(code(bench.rebase(build(Adapter::builder("pool").field(workers(most))))), "OK");
        assert_eq!(code(bench.restore(&id)), expected);
    }
}

#[test]
fn adopt_takes_what_policy_would_deny_and_stales_what_waits() {
    let mut bench = bench();
    let waiting = propose(&mut bench, 20);
    let seen = observed("workers", 99).with("paused", false);
    assert_eq!(bench.adopt(&seen).unwrap().unwrap().fields, [FieldChange::new("workers", 10, 99)]);
    let fields = json!([{ "field": "workers", "before": 10, "after": 99 }]);
    let data = json!({ "adopted": true, "fields": fields, "policy_version": 1 });
    assert_receipt(&bench, "adopt", json!({ "values": { "workers": 99, "paused": false } }), data);
    assert_eq!(code(bench.adopt(&observed("workers", 10))), "OK");
    assert_eq!(decide(&mut bench, &waiting, Apply), "STALE_BASELINE");
}

#[test]
fn adopt_takes_all_or_nothing() {
    let mut bench = bench();
    let before = bench.snapshot().unwrap();
    for (seen, reason) in [
        (Values::default(), "INVALID_INPUT"),
        (observed("workers", 10), "NO_EFFECT"),
        (observed("paused", true).with("workers", 101), "VALUE_OUT_OF_RANGE"),
        (observed("paused", true).with("workers", f64::NAN), "INVALID_VALUE_TYPE"),
        (observed("paused", true).with("zone", 1), "UNKNOWN_FIELD"),
    ] {
        assert_eq!(code(bench.adopt(&seen)), reason);
        assert_eq!(bench.snapshot().unwrap(), before);
    }
}

#[test]
fn rebase_keeps_values_and_requests_and_stales_what_waits() {
    let mut bench = bench();
    let applied = set(&mut bench, 20);
    let waiting = propose(&mut bench, 30);
    let next = build(Adapter::builder("pool").field(workers(40)).field(switch("drained")));
    assert_eq!(code(bench.rebase(next.clone())), "OK");
    let data = json!({ "rebased": true, "added": ["drained"], "removed": ["paused"], "policy_version": 2 });
    assert_receipt(&bench, "rebase", json!({ "fingerprint": next.fingerprint() }), data);
    assert_eq!(*bench.values(), observed("workers", 20).with("drained", false));
    assert_eq!(decide(&mut bench, &waiting, Apply), "STALE_BASELINE");
    assert_eq!(decide(&mut bench, &applied, Rollback), "STALE_BASELINE");
    assert_eq!(
        code(bench.propose(Proposal::new("r0", "drained", true, "Why."))),
        "IDEMPOTENCY_CONFLICT"
    );
    assert_eq!(code(bench.propose(Proposal::new("new", "drained", true, "Why."))), "OK");
}

#[test]
fn a_refused_rebase_keeps_the_old_adapter() {
    let mut bench = bench();
    set(&mut bench, 20);
    let before = bench.snapshot().unwrap();
    for (scenario, most, reason) in
        [("pool", 19, "INVALID_POLICY_STATE"), ("fleet", 100, "ADAPTER_CHANGED")]
    {
        assert_eq!(
            code(bench.rebase(build(Adapter::builder(scenario).field(workers(most))))),
            reason
        );
        assert_eq!(bench.snapshot().unwrap(), before);
        assert_eq!(bench.adapter().fingerprint(), adapter().fingerprint());
    }
}
