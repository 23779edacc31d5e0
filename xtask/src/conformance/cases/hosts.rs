//! What the host supplies, and the transitions that only the host makes.

use anyhow::{Context, Result};
use pawl_control::{
    Assessment, Clock, Decision, Field, FieldChange, Host, Risk, Status, Values,
    op::{Adopt, Apply, Arm, Decide, Restore},
};

use crate::conformance::bench::{Bench, START_MS, host, proposal, same};

cases! {
    "runtime capabilities" {
        access_control: a_bad_clock_reading_commits_nothing_and_keeps_the_arm,
        content_publication: a_date_that_does_not_exist_commits_nothing,
    }
    "generated ids" {
        spending_policy: a_generated_id_must_be_a_token_within_its_limit,
        content_publication: a_generated_id_is_never_used_twice,
    }
    "host transitions" {
        access_control: decide_needs_the_digest_that_the_person_saw,
        spending_policy: restore_takes_back_only_the_latest_change,
        access_control: adopt_takes_observed_values_without_asking_policy,
        content_publication: rebase_keeps_values_and_makes_proposals_stale,
    }
}

fn a_bad_clock_reading_commits_nothing_and_keeps_the_arm(b: &Bench<'_>) -> Result<()> {
    let id = b.armed("guest_access", true)?;
    for (wall, monotonic, code) in [
        (f64::NAN, 0.0, "INVALID_WALL_CLOCK"),
        (8.64e15, 0.0, "INVALID_WALL_CLOCK"),
        (START_MS, f64::INFINITY, "INVALID_MONOTONIC_CLOCK"),
    ] {
        b.unchanged("the state after a clock error", || {
            b.clock.set(wall, monotonic);
            b.fails(Arm(&id, Decision::Reject), code)?;
            b.fails(Apply(&id), code)?;
            b.clock.set(START_MS, 0.0);
            Ok(())
        })?;
    }
    b.ok(Apply(&id)).map(drop)
}

/// A stopped clock that gives this text as the date.
struct Dated(&'static str);

impl Clock for Dated {
    fn wall_ms(&self) -> f64 {
        START_MS
    }

    fn monotonic_ms(&self) -> f64 {
        0.0
    }

    fn origin(&self) -> u64 {
        0
    }

    fn iso(&self) -> Option<String> {
        Some(self.0.into())
    }
}

fn a_date_that_does_not_exist_commits_nothing(b: &Bench<'_>) -> Result<()> {
    for date in ["2026-02-29T00:00:00.000Z", "2026-01-01T00:00:00Z", "today"] {
        let b = b.with_host(host(Dated(date)))?;
        b.unchanged(date, || b.fails(proposal("r", "visibility", "public"), "INVALID_ISO_CLOCK"))?;
    }
    let leap_day = b.with_host(host(Dated("2028-02-29T00:00:00.000Z")))?;
    leap_day.propose("visibility", "public").map(drop)
}

fn a_generated_id_must_be_a_token_within_its_limit(b: &Bench<'_>) -> Result<()> {
    let drawing = |id: String| b.with_host(Host::new(b.clock.clone(), move || id.clone()));
    let room = b.adapter.limits().id - b.adapter.id_prefix().len();
    for id in ["two words".into(), "naïve".into(), "x".repeat(room + 1)] {
        drawing(id)?.refuses(proposal("r", "merchants", "any"), "INVALID_GENERATED_ID")?;
    }
    drawing("x".repeat(room))?.propose("merchants", "any").map(drop)
}

fn a_generated_id_is_never_used_twice(b: &Bench<'_>) -> Result<()> {
    let b = b.with_host(Host::new(b.clock.clone(), || "same".into()))?;
    let id = b.armed("visibility", "partners")?;
    b.refuses(proposal("r", "embargo_hours", 24), "GENERATED_ID_COLLISION")?;
    b.ok(Apply(&id))?;
    b.refuses(proposal("r", "embargo_hours", 24), "GENERATED_ID_COLLISION")
}

fn decide_needs_the_digest_that_the_person_saw(b: &Bench<'_>) -> Result<()> {
    let id = b.propose("guest_access", true)?;
    let state = b.state()?;
    let apply_having_seen = |decision| {
        let digest = state.changes().first().and_then(|change| change.binding_digest(decision));
        let digest = digest.context("expected a pending change with a digest, got none")?;
        anyhow::Ok(Decide::new(&id, Decision::Apply, digest, "reviewer"))
    };
    b.refuses(apply_having_seen(Decision::Reject)?, "ARM_CONTENT_MISMATCH")?;
    b.ok(apply_having_seen(Decision::Apply)?)?;
    b.refuses(apply_having_seen(Decision::Apply)?, "NOT_FOUND")?;
    b.holds("guest_access", true)?;
    let after = b.state()?;
    same("who decided", after.changes().first().and_then(|it| it.decided_by()), Some("reviewer"))
}

fn restore_takes_back_only_the_latest_change(b: &Bench<'_>) -> Result<()> {
    let earlier = b.change("merchants", "domestic")?;
    let latest = b.change("monthly_budget", 6_000)?;
    b.refuses(Restore(&earlier), "STALE_BASELINE")?;
    b.ok(Restore(&latest))?;
    b.holds("monthly_budget", 5_000)?;
    b.has_status(&latest, Status::Restored)?;
    b.is_at_version(3)?;
    b.refuses(Restore(&latest), "NOT_FOUND")
}

fn adopt_takes_observed_values_without_asking_policy(b: &Bench<'_>) -> Result<()> {
    let id = b.armed("guest_access", true)?;
    b.refuses(Adopt(&Values::from_iter([("session_minutes", 0)])), "VALUE_OUT_OF_RANGE")?;
    let observed = Values::from_iter([("mfa_required", false)]);
    let moved = b.ok(Adopt(&observed))?.fields;
    same("what moved", moved, [FieldChange::new("mfa_required", true, false)])?;
    b.refuses(Adopt(&observed), "NO_EFFECT")?;
    b.answers(Apply(&id), "STALE_BASELINE").map(drop)
}

fn rebase_keeps_values_and_makes_proposals_stale(b: &Bench<'_>) -> Result<()> {
    b.change("visibility", "partners")?;
    let id = b.propose("embargo_hours", 24)?;
    let wider = b
        .catalog()
        .field(Field::boolean("comments", true).describe("Comments", "Readers may reply."))
        .policy(|_| Assessment::allow(Risk::Low, "Harmless."))?;

    let mut moved = b.twin()?;
    let added = moved.session.rebase(wider, b.host())??.added;
    same("the new fields", Vec::from_iter(added.iter().map(|name| &**name)), ["comments"])?;
    moved.holds("visibility", "partners")?;
    moved.holds("comments", true)?;
    moved.arm(&id, Decision::Apply)?;
    moved.answers(Apply(&id), "STALE_BASELINE").map(drop)
}
