//! A request id is bound to its payload, and to its workbench.

use anyhow::Result;
use pawl_control::{Decision, Host, Proposal, Refusal, op::Apply};

use crate::conformance::bench::{Bench, proposal, same};

cases! {
    "retries" {
        spending_policy: an_exact_retry_gets_the_first_answer_even_after_the_apply,
        content_publication: a_retry_with_another_payload_is_a_conflict,
        access_control: a_denied_request_id_cannot_carry_another_proposal,
    }
    "prototype-like request ids" {
        content_publication: names_of_object_members_are_ordinary_request_ids,
    }
    "instance isolation" {
        spending_policy: workbenches_share_no_values_changes_or_request_ids,
        access_control: an_arm_is_good_only_on_its_own_workbench,
    }
}

fn an_exact_retry_gets_the_first_answer_even_after_the_apply(b: &Bench<'_>) -> Result<()> {
    let ask = || b.ok(proposal("r", "monthly_budget", 6_000));
    let first = ask()?;
    same("the first answer is a replay", first.replayed, false)?;
    b.arm(&first.id, Decision::Apply)?;
    b.ok(Apply(&first.id))?;
    let again = b.unchanged("the state after a retry", ask)?;
    same(
        "the retry",
        (again.id, again.assessment, again.replayed),
        (first.id, first.assessment, true),
    )
}

fn a_retry_with_another_payload_is_a_conflict(b: &Bench<'_>) -> Result<()> {
    b.ok(proposal("r", "visibility", "partners"))?;
    b.refuses(proposal("r", "visibility", "public"), "IDEMPOTENCY_CONFLICT")?;
    b.refuses(proposal("r", "headline", "partners"), "IDEMPOTENCY_CONFLICT")?;
    b.refuses(Proposal::new("r", "visibility", "partners", "Other words."), "IDEMPOTENCY_CONFLICT")
}

fn a_denied_request_id_cannot_carry_another_proposal(b: &Bench<'_>) -> Result<()> {
    let ask = || b.answers(proposal("r", "default_role", "admin"), "POLICY_DENIED");
    ask()?;
    b.refuses(proposal("r", "default_role", "editor"), "IDEMPOTENCY_CONFLICT")?;
    let again = b.unchanged("the state after a retry", ask)?;
    same(
        "the retry is a replay",
        matches!(again, Refusal::PolicyDenied { replayed: true, .. }),
        true,
    )
}

fn names_of_object_members_are_ordinary_request_ids(b: &Bench<'_>) -> Result<()> {
    for id in ["__proto__", "constructor", "toString", "hasOwnProperty"] {
        let first = b.ok(proposal(id, "headline", id))?;
        let again = b.ok(proposal(id, "headline", id))?;
        same(id, (first.replayed, again.replayed, again.id), (false, true, first.id))?;
        b.refuses(Apply(id), "NOT_FOUND")?;
    }
    same("the remembered requests", b.state()?.request_count(), 4)
}

fn workbenches_share_no_values_changes_or_request_ids(b: &Bench<'_>) -> Result<()> {
    let other = b.with_host(b.host())?;
    let id = other.unchanged("the other workbench", || {
        b.change("merchants", "domestic")?;
        Ok(b.ok(proposal("r", "monthly_budget", 6_000))?.id)
    })?;
    other.refuses(Apply(&id), "NOT_FOUND")?;
    let own = other.ok(proposal("r", "monthly_budget", 7_000))?;
    same("the other's first answer is a replay", own.replayed, false)
}

fn an_arm_is_good_only_on_its_own_workbench(b: &Bench<'_>) -> Result<()> {
    let open = || b.with_host(Host::new(b.clock.clone(), || "same".into()));
    let (ours, theirs) = (open()?, open()?);
    let id = ours.armed("guest_access", true)?;
    same("their change's id", &theirs.propose("guest_access", true)?, &id)?;
    theirs.refuses(Apply(&id), "USER_ACTIVATION_REQUIRED")?;
    ours.ok(Apply(&id))?;
    theirs.holds("guest_access", false)
}
