//! One arm permits one decision on one change, once and for a short time.

use std::{sync::Barrier, thread};

use anyhow::{Result, anyhow};
use pawl_control::{
    Decision, Status,
    op::{Apply, Reject, Rollback},
};

use crate::conformance::bench::{Bench, START_MS, same};

cases! {
    "unarmed and wrong operation" {
        content_publication: no_decision_is_made_without_an_arm,
        access_control: an_arm_for_one_decision_permits_no_other,
        spending_policy: a_new_arm_replaces_the_old_one,
    }
    "arm expiry" {
        access_control: an_arm_is_over_at_its_deadline,
        spending_policy: the_wall_clock_neither_ends_nor_extends_an_arm,
    }
    "arm spending" {
        content_publication: each_decision_spends_its_arm,
        spending_policy: a_stale_refusal_spends_the_arm,
    }
    "parallel apply" {
        access_control: of_sixteen_racing_applies_exactly_one_wins,
    }
}

fn no_decision_is_made_without_an_arm(b: &Bench<'_>) -> Result<()> {
    let applied = b.change("headline", "Spring prices")?;
    let pending = b.propose("visibility", "public")?;
    b.refuses(Apply(&pending), "USER_ACTIVATION_REQUIRED")?;
    b.refuses(Reject(&pending), "USER_ACTIVATION_REQUIRED")?;
    b.refuses(Rollback(&applied), "USER_ACTIVATION_REQUIRED")
}

fn an_arm_for_one_decision_permits_no_other(b: &Bench<'_>) -> Result<()> {
    let id = b.propose("guest_access", true)?;
    b.arm(&id, Decision::Reject)?;
    b.refuses(Apply(&id), "ARM_OPERATION_MISMATCH")?;
    b.ok(Reject(&id))?;
    b.has_status(&id, Status::Rejected)?;
    b.holds("guest_access", false)
}

fn a_new_arm_replaces_the_old_one(b: &Bench<'_>) -> Result<()> {
    let old = b.armed("merchants", "any")?;
    let new = b.armed("monthly_budget", 6_000)?;
    b.refuses(Apply(&old), "ARM_ID_MISMATCH")?;
    b.ok(Apply(&new))?;
    b.holds("merchants", "approved")
}

fn an_arm_is_over_at_its_deadline(b: &Bench<'_>) -> Result<()> {
    let id = b.armed("guest_access", true)?;
    b.clock.advance(15_000.0);
    b.is_unarmed()?;
    b.answers(Apply(&id), "USER_ACTIVATION_REQUIRED")?;

    b.arm(&id, Decision::Apply)?;
    b.clock.advance(14_999.0);
    b.ok(Apply(&id)).map(drop)
}

fn the_wall_clock_neither_ends_nor_extends_an_arm(b: &Bench<'_>) -> Result<()> {
    const DAY_MS: f64 = 86_400_000.0;
    let id = b.armed("monthly_budget", 6_000)?;
    b.clock.set(START_MS + DAY_MS, 1.0);
    b.ok(Apply(&id))?;

    b.arm(&id, Decision::Rollback)?;
    b.clock.set(START_MS - DAY_MS, 15_001.0);
    b.answers(Rollback(&id), "USER_ACTIVATION_REQUIRED")?;
    b.holds("monthly_budget", 6_000)
}

fn each_decision_spends_its_arm(b: &Bench<'_>) -> Result<()> {
    let id = b.change("visibility", "partners")?;
    b.is_unarmed()?;
    b.refuses(Apply(&id), "NOT_FOUND")?;

    b.arm(&id, Decision::Rollback)?;
    b.ok(Rollback(&id))?;
    b.is_unarmed()?;

    let id = b.propose("visibility", "public")?;
    b.arm(&id, Decision::Reject)?;
    b.ok(Reject(&id))?;
    b.is_unarmed()
}

fn a_stale_refusal_spends_the_arm(b: &Bench<'_>) -> Result<()> {
    let id = b.propose("monthly_budget", 6_000)?;
    b.change("monthly_budget", 7_000)?;
    b.arm(&id, Decision::Apply)?;
    b.answers(Apply(&id), "STALE_BASELINE")?;
    b.is_unarmed()?;
    b.refuses(Apply(&id), "USER_ACTIVATION_REQUIRED")
}

fn of_sixteen_racing_applies_exactly_one_wins(b: &Bench<'_>) -> Result<()> {
    const RACERS: usize = 16;
    let id = b.armed("default_role", "editor")?;
    let handles = (0..RACERS).map(|_| b.twin()).collect::<Result<Vec<_>>>()?;
    let start = Barrier::new(RACERS);
    let race = |handle: &Bench<'_>| {
        start.wait();
        Ok(handle.session.run(Apply(&id))?.err().map(|refusal| refusal.code()))
    };
    let refusals = thread::scope(|scope| {
        let racers = Vec::from_iter(handles.iter().map(|handle| scope.spawn(|| race(handle))));
        let finish = racers.into_iter().map(|racer| racer.join());
        finish.map(|end| end.map_err(|_| anyhow!("a racer panicked"))?).collect::<Result<Vec<_>>>()
    })?;
    let losers = Vec::from_iter(refusals.into_iter().flatten());
    same("the refusals", losers, ["NOT_FOUND"; RACERS - 1])?;
    b.holds("default_role", "editor")?;
    b.is_at_version(1)
}
