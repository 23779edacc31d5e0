//! A decision holds only for the state against which it was assessed.

use anyhow::Result;
use pawl_control::{
    Decision, FieldChange, Status,
    op::{Apply, Arm, Reject, Rollback},
};

use crate::conformance::bench::{Bench, same};

cases! {
    "rollback" {
        spending_policy: a_rollback_restores_the_value_and_advances_the_version,
        access_control: only_an_applied_change_rolls_back_and_only_once,
    }
    "stale baselines" {
        access_control: a_change_to_another_field_makes_a_proposal_stale,
        content_publication: a_value_that_went_away_and_back_revives_no_proposal,
        spending_policy: a_value_that_went_away_and_back_revives_no_rollback,
        content_publication: a_stale_proposal_can_be_rejected_and_made_afresh,
    }
}

fn a_rollback_restores_the_value_and_advances_the_version(b: &Bench<'_>) -> Result<()> {
    let id = b.change("purchase_limit", 399.99)?;
    b.arm(&id, Decision::Rollback)?;
    let moved = b.ok(Rollback(&id))?.fields;
    same("what moved", moved, [FieldChange::new("purchase_limit", 399.99, 250)])?;
    same("the values", b.state()?.values(), b.adapter.initial_values())?;
    b.has_status(&id, Status::RolledBack)?;
    b.is_at_version(2)
}

fn only_an_applied_change_rolls_back_and_only_once(b: &Bench<'_>) -> Result<()> {
    let id = b.armed("session_minutes", 120)?;
    b.refuses(Arm(&id, Decision::Rollback), "NOT_FOUND")?;
    b.ok(Apply(&id))?;
    b.arm(&id, Decision::Rollback)?;
    b.ok(Rollback(&id))?;
    b.refuses(Arm(&id, Decision::Rollback), "NOT_FOUND")?;
    b.refuses(Arm(&id, Decision::Apply), "NOT_FOUND")
}

fn a_change_to_another_field_makes_a_proposal_stale(b: &Bench<'_>) -> Result<()> {
    // Each is allowed alone; together they break the rule on guests' sessions.
    let long_sessions = b.propose("session_minutes", 600)?;
    b.change("guest_access", true)?;
    b.arm(&long_sessions, Decision::Apply)?;
    b.answers(Apply(&long_sessions), "STALE_BASELINE")?;
    b.holds("session_minutes", 60)
}

fn a_value_that_went_away_and_back_revives_no_proposal(b: &Bench<'_>) -> Result<()> {
    let id = b.propose("visibility", "public")?;
    b.change("visibility", "partners")?;
    b.change("visibility", "internal")?;
    b.arm(&id, Decision::Apply)?;
    b.answers(Apply(&id), "STALE_BASELINE")?;
    b.holds("visibility", "internal")
}

fn a_value_that_went_away_and_back_revives_no_rollback(b: &Bench<'_>) -> Result<()> {
    let id = b.change("monthly_budget", 6_000)?;
    b.change("monthly_budget", 7_000)?;
    b.change("monthly_budget", 6_000)?;
    b.arm(&id, Decision::Rollback)?;
    b.answers(Rollback(&id), "STALE_BASELINE")?;
    b.is_unarmed()?;
    b.holds("monthly_budget", 6_000)
}

fn a_stale_proposal_can_be_rejected_and_made_afresh(b: &Bench<'_>) -> Result<()> {
    let id = b.propose("embargo_hours", 24)?;
    b.change("embargo_hours", 48)?;
    b.arm(&id, Decision::Apply)?;
    b.answers(Apply(&id), "STALE_BASELINE")?;
    b.has_status(&id, Status::Pending)?;

    b.arm(&id, Decision::Reject)?;
    b.ok(Reject(&id))?;
    b.change("embargo_hours", 24)?;
    b.is_at_version(2)
}
