//! What policy forbids, and what happens when policy itself goes wrong.

use std::panic::resume_unwind;

use anyhow::Result;
use pawl_control::{
    Assessment, Cause, Risk, Scalar, Status, Values, json,
    op::{Apply, SetGoal},
};
use serde_json::json;

use crate::conformance::bench::{Bench, proposal, same};

cases! {
    "hard denials" {
        content_publication: review_cannot_be_switched_off,
        access_control: a_denial_follows_the_value_of_another_field,
        spending_policy: the_budget_stops_exactly_at_its_ceiling,
    }
    "no ambient effects" {
        content_publication: only_an_apply_moves_a_value,
    }
    "direct assessment" {
        spending_policy: a_direct_assessment_agrees_and_leaves_no_trace,
        access_control: a_direct_assessment_checks_all_of_its_input,
    }
    "sparse evaluator output" {
        content_publication: an_incomplete_assessment_admits_nothing,
    }
    "evaluator failure" {
        spending_policy: a_policy_that_fails_admits_nothing,
        access_control: a_policy_that_panics_leaves_the_workbench_usable,
    }
}

fn review_cannot_be_switched_off(b: &Bench<'_>) -> Result<()> {
    b.denies("review_required", false, "REVIEW_REQUIRED")?;
    let state = json::snapshot(&b.state()?);
    same("the last decision", &state["last_decision"]["reason"], "POLICY_DENIED")
}

fn a_denial_follows_the_value_of_another_field(b: &Bench<'_>) -> Result<()> {
    b.propose("session_minutes", 481)?;
    b.change("guest_access", true)?;
    b.denies("session_minutes", 481, "GUEST_SESSION_TOO_LONG")
}

fn the_budget_stops_exactly_at_its_ceiling(b: &Bench<'_>) -> Result<()> {
    b.change("monthly_budget", 50_000)?;
    b.denies("monthly_budget", 50_001, "BUDGET_CEILING")
}

fn only_an_apply_moves_a_value(b: &Bench<'_>) -> Result<()> {
    b.ok(SetGoal("Make the article public."))?;
    let id = b.armed("visibility", "public")?;
    b.clock.advance(1_000.0);
    same("the values", b.state()?.values(), b.adapter.initial_values())?;
    b.is_at_version(0)?;
    b.has_status(&id, Status::Pending)?;

    b.ok(Apply(&id))?;
    let expected = b.adapter.initial_values().clone().with("visibility", "public");
    same("the values", b.state()?.values(), &expected)?;
    b.is_at_version(1)
}

fn a_direct_assessment_agrees_and_leaves_no_trace(b: &Bench<'_>) -> Result<()> {
    let direct = b.unchanged("the state after an assessment", || {
        Ok(b.adapter.assess("purchase_limit", &250.into(), &600.into(), b.state()?.values())?)
    })?;
    same("the risk", direct.risk(), Risk::High)?;
    same("the assessment", b.ok(proposal("r", "purchase_limit", 600))?.assessment, direct)
}

fn a_direct_assessment_checks_all_of_its_input(b: &Bench<'_>) -> Result<()> {
    let fault = |field, previous: Scalar, proposed: i32, values: &Values| {
        b.adapter.assess(field, &previous, &proposed.into(), values).err().map(|it| it.code())
    };
    let (field, whole) = ("session_minutes", b.state()?.values().clone());
    let bad_state = Some("INVALID_POLICY_STATE");
    same("good input", fault(field, 60.into(), 30, &whole), None)?;
    same("an unknown field", fault("owner", 60.into(), 30, &whole), bad_state)?;
    for values in [
        Values::from_iter([(field, 60)]),
        whole.clone().with("owner", "me"),
        whole.clone().with("guest_access", "yes"),
    ] {
        same(&format!("{values:?}"), fault(field, 60.into(), 30, &values), bad_state)?;
    }
    same("the previous value", fault(field, "60".into(), 30, &whole), Some("INVALID_VALUE_TYPE"))?;
    same("the proposed value", fault(field, 60.into(), 4, &whole), Some("VALUE_OUT_OF_RANGE"))
}

/// A workbench whose policy answers with `answer` for any real change to `field`.
fn with_policy_for<'a>(
    b: &Bench<'a>,
    field: &'static str,
    answer: impl Fn() -> Result<Assessment, Cause> + Send + Sync + 'static,
) -> Result<Bench<'a>> {
    b.with_adapter(b.catalog().try_policy(move |change| {
        if change.field == field && change.proposed != change.previous {
            return answer();
        }
        Ok(Assessment::allow(Risk::Low, "Harmless."))
    })?)
}

fn an_incomplete_assessment_admits_nothing(b: &Bench<'_>) -> Result<()> {
    let giving =
        |reasons| json!({ "allowed": true, "code": "OK", "risk": "low", "reasons": reasons });
    let answering = |result| with_policy_for(b, "visibility", move || json::assessment(&result));
    for result in [
        giving(json!(["First.", null, "Third."])),
        giving(json!([])),
        giving(json!([""])),
        json!({ "allowed": true }),
    ] {
        answering(result)?
            .refuses(proposal("r", "visibility", "public"), "POLICY_EVALUATION_FAILED")?;
    }
    answering(giving(json!(["Complete."])))?.propose("visibility", "public").map(drop)
}

fn a_policy_that_fails_admits_nothing(b: &Bench<'_>) -> Result<()> {
    let b = with_policy_for(b, "merchants", || Err("the list of merchants is missing".into()))?;
    b.refuses(proposal("r", "merchants", "any"), "POLICY_EVALUATION_FAILED")?;
    // The request id was not used up.
    b.ok(proposal("r", "monthly_budget", 6_000)).map(drop)
}

fn a_policy_that_panics_leaves_the_workbench_usable(b: &Bench<'_>) -> Result<()> {
    // This unwinds as a panic does, without the hook that prints.
    let b = with_policy_for(b, "guest_access", || resume_unwind(Box::new("a broken policy")))?;
    b.refuses(proposal("r", "guest_access", true), "POLICY_EVALUATION_FAILED")?;
    b.change("session_minutes", 30)?;
    b.holds("session_minutes", 30)
}
