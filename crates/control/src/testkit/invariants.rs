//! The engine's promises, each tried on a new session of the adapter.

use pawl_receipts::Verifier;

use super::{
    Trial, Verdict,
    rig::{Bench, Rig, answered, ensure, granted, refused, token},
    samples,
};
use crate::{
    Decision::{Apply, Reject, Rollback},
    Digest, Error, Proposal, Refusal, op,
};

type Invariant = fn(&Rig<'_>) -> Trial;

pub(super) const ALL: &[(&str, Invariant)] = &[
    ("invalid proposals change nothing", invalid_proposals),
    ("a denial is remembered and queues nothing", denial),
    ("a request id is bound to its payload", retry),
    ("nothing is decided without an arm", unarmed),
    ("an arm covers one decision on one change", arm_scope),
    ("an arm is over at its deadline", arm_deadline),
    ("a decision is bound to the content", content_binding),
    ("apply and rollback move one field, once", apply_and_roll_back),
    ("a rejection is final and moves nothing", rejection),
    ("a proposal stays stale when its value returns", stale_baseline),
    ("of two prepared decisions one commits", prepared_race),
    ("the session limits hold", session_limits),
    ("every answer has a receipt", receipts),
];

fn untouched(bench: &Bench) -> Trial {
    let initial = bench.adapter().initial_values();
    ensure(bench.values() == initial && bench.policy_version() == 0, "the values moved")
}

fn invalid_proposals(rig: &Rig<'_>) -> Trial {
    let (mut bench, limits) = (rig.bench(), rig.adapter.limits());
    let before = answered(bench.snapshot())?;
    let (long_id, long_rationale) =
        ("x".repeat(limits.request_id + 1), "x".repeat(limits.rationale + 1));
    refused(bench.propose(Proposal::new("0", "No such field", true, "x")), "UNKNOWN_FIELD")?;
    for field in rig.adapter.fields() {
        for (value, code) in samples::invalid(field) {
            refused(bench.propose(Proposal::new("0", field.name(), value, "x")), code)?;
        }
        for (id, rationale, code) in [
            (long_id.as_str(), "x", "INVALID_INPUT"),
            ("0", " ", "INVALID_INPUT"),
            ("0", &long_rationale, "INPUT_TOO_LONG"),
            ("0", "x", "NO_EFFECT"),
        ] {
            let proposal = Proposal::new(id, field.name(), field.initial().clone(), rationale);
            refused(bench.propose(proposal), code)?;
        }
    }
    ensure(answered(bench.snapshot())? == before, "a refusal changed the state")
}

fn denial(rig: &Rig<'_>) -> Trial {
    let (mut bench, proposal) = (rig.bench(), rig.denied()?.proposal("0"));
    refused(bench.propose(proposal.clone()), "POLICY_DENIED")?;
    let again = answered(bench.propose(proposal))?;
    ensure(
        matches!(again, Err(Refusal::PolicyDenied { replayed: true, .. })),
        "it was not replayed",
    )?;
    ensure(answered(bench.snapshot())?.changes().is_empty(), "a denied change was queued")?;
    untouched(&bench)
}

fn retry(rig: &Rig<'_>) -> Trial {
    let (mut bench, [id]) = rig.pending()?;
    let (before, proposal) = (answered(bench.snapshot())?, rig.allowed()?.proposal("0"));
    let again = granted(bench.propose(proposal.clone()))?;
    ensure(again.replayed && again.id == id, "the retry got another answer")?;
    refused(bench.propose(Proposal { rationale: "y", ..proposal }), "IDEMPOTENCY_CONFLICT")?;
    ensure(answered(bench.snapshot())? == before, "a retry changed the state")
}

fn unarmed(rig: &Rig<'_>) -> Trial {
    let (mut bench, [id]) = rig.pending()?;
    refused(bench.apply(&id), "USER_ACTIVATION_REQUIRED")?;
    refused(bench.reject(&id), "USER_ACTIVATION_REQUIRED")?;
    untouched(&bench)?;
    granted(bench.arm(&id, Apply))?;
    granted(bench.apply(&id))?;
    refused(bench.rollback(&id), "USER_ACTIVATION_REQUIRED")
}

fn arm_scope(rig: &Rig<'_>) -> Trial {
    let (mut bench, [armed, other]) = rig.pending()?;
    granted(bench.arm(&armed, Reject))?;
    refused(bench.reject(&other), "ARM_ID_MISMATCH")?;
    refused(bench.apply(&armed), "ARM_OPERATION_MISMATCH")?;
    granted(bench.reject(&armed))?;
    refused(bench.reject(&other), "USER_ACTIVATION_REQUIRED")
}

fn arm_deadline(rig: &Rig<'_>) -> Trial {
    let (mut bench, [id]) = rig.pending()?;
    granted(bench.arm(&id, Apply))?;
    rig.clock.advance(14_999.0);
    ensure(answered(bench.prepare(op::Apply(&id)))?.answer().is_ok(), "the arm ended early")?;
    rig.clock.advance(1.0);
    refused(bench.apply(&id), "USER_ACTIVATION_REQUIRED")
}

fn content_binding(rig: &Rig<'_>) -> Trial {
    let (mut bench, [id, other]) = rig.pending()?;
    let to_reject = granted(bench.arm(&id, Reject))?.binding_digest;
    let of_other = granted(bench.arm(&other, Apply))?.binding_digest;
    for digest in [Digest::ZERO, to_reject, of_other] {
        refused(bench.decide(&id, Apply, digest, "kit"), "ARM_CONTENT_MISMATCH")?;
    }
    granted(bench.decide(&id, Reject, to_reject, "kit"))?;
    untouched(&bench)
}

fn apply_and_roll_back(rig: &Rig<'_>) -> Trial {
    let (mut bench, [id]) = rig.pending()?;
    let (initial, change) = (rig.adapter.initial_values(), rig.allowed()?);
    let expected = initial.clone().with(change.field.name(), change.value.clone());
    granted(bench.arm(&id, Apply))?;
    granted(bench.apply(&id))?;
    refused(bench.apply(&id), "NOT_FOUND")?;
    ensure(*bench.values() == expected && bench.policy_version() == 1, "apply left a wrong state")?;
    granted(bench.arm(&id, Rollback))?;
    granted(bench.rollback(&id))?;
    refused(bench.rollback(&id), "NOT_FOUND")?;
    ensure(bench.values() == initial && bench.policy_version() == 2, "rollback left a wrong state")
}

fn rejection(rig: &Rig<'_>) -> Trial {
    let (mut bench, [id]) = rig.pending()?;
    granted(bench.arm(&id, Reject))?;
    granted(bench.reject(&id))?;
    refused(bench.arm(&id, Apply), "NOT_FOUND")?;
    untouched(&bench)
}

fn stale_baseline(rig: &Rig<'_>) -> Trial {
    let (mut bench, [old, new]) = rig.pending()?;
    granted(bench.arm(&new, Apply))?;
    granted(bench.apply(&new))?;
    granted(bench.arm(&new, Rollback))?;
    granted(bench.rollback(&new))?;
    granted(bench.arm(&old, Apply))?;
    refused(bench.apply(&old), "STALE_BASELINE")?;
    refused(bench.apply(&old), "USER_ACTIVATION_REQUIRED")
}

fn prepared_race(rig: &Rig<'_>) -> Trial {
    let (mut bench, [id]) = rig.pending()?;
    granted(bench.arm(&id, Apply))?;
    let first = answered(bench.prepare(op::Apply(&id)))?;
    let second = answered(bench.prepare(op::Apply(&id)))?;
    untouched(&bench)?;
    granted(bench.commit(first))?;
    ensure(matches!(bench.commit(second), Err(Error::StaleAuthorityState)), "both committed")
}

fn session_limits(rig: &Rig<'_>) -> Trial {
    let (mut bench, limits) = (rig.limited_bench(), rig.adapter.limits());
    let (change, room) = (rig.allowed()?, limits.requests.min(limits.items));
    let longest_id = rig.adapter.id_prefix().len() + token(room - 1).len();
    if token(room).len() > limits.request_id || longest_id > limits.id {
        return Err(Verdict::untried("ids run out before the session does"));
    }
    for n in 0..room {
        granted(bench.propose(change.proposal(&token(n))))?;
    }
    let code = if room == limits.requests { "SESSION_REQUEST_LIMIT" } else { "SESSION_ITEM_LIMIT" };
    refused(bench.propose(change.proposal(&token(room))), code)?;
    granted(bench.propose(change.proposal(&token(0)))).map(drop)
}

fn receipts(rig: &Rig<'_>) -> Trial {
    let (mut bench, goal) = (rig.bench(), "x".repeat(rig.adapter.limits().goal));
    granted(bench.set_goal(&goal))?;
    refused(bench.set_goal(&(goal + "x")), "INVALID_GOAL")?;
    refused(bench.apply("0"), "NOT_FOUND")?;
    answered(bench.snapshot())?;
    let chain = bench.recorder();
    let said = chain.rows().iter().map(|row| (row.tool(), row.reason()));
    let expected =
        [("set_goal", None), ("set_goal", Some("INVALID_GOAL")), ("apply", Some("NOT_FOUND"))];
    ensure(said.eq(expected), "the receipts do not match the answers")?;
    ensure(
        Verifier::ending_at(chain.checkpoint()).verify(chain.rows()).is_ok(),
        "the chain is broken",
    )
}

/// For an adapter whose fields move together.
pub(super) fn several_fields(rig: &Rig<'_>) -> Trial {
    let untried = || Verdict::untried("the policy allowed no change of two fields that was tried");
    let (mut bench, pair) = (rig.bench(), rig.pair.clone().ok_or_else(untried)?);
    let initial = rig.adapter.initial_values();
    let expected = initial.clone().with_changes(&rig.adapter.difference(initial, &pair));
    let id = granted(bench.propose(Proposal::values("0", expected.clone(), "x")))?.id;
    untouched(&bench)?;
    granted(bench.arm(&id, Apply))?;
    let moved = granted(bench.apply(&id))?.fields.len();
    let is_whole = moved == 2 && *bench.values() == expected && bench.policy_version() == 1;
    ensure(is_whole, "apply did not move both fields in one step")?;
    granted(bench.arm(&id, Rollback))?;
    granted(bench.rollback(&id))?;
    ensure(bench.values() == initial, "rollback did not put both fields back")
}
