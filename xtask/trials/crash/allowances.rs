//! Grants of ten uses and a budget for each round, for which all processes race.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use pawl_gate::{Budget, Gate, Grant, Motion, Status, Subject};
use serde::Serialize;
use tokio::time::sleep;

use super::{
    people::{carry, forgive_outage},
    tally::Ending,
    target::Kind,
};

/// The agent that has the grants.
pub const DELEGATE: &str = "delegate";
pub const USES: u32 = 10;
/// The argument of a call that counts against a round's budget.
pub const ROUND: &str = "round";
pub const CALLS_PER_ROUND: u32 = 3;

fn tools() -> impl Iterator<Item = String> {
    let subjects = Kind::ALL.into_iter().flat_map(Kind::subjects);
    subjects.filter(|it| matches!(it, Subject::Tool(_))).map(|it| it.name().into())
}

pub fn round() -> Result<u64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() / 3)
}

pub fn budget() -> Budget {
    let budget = Budget::new("rounds", tools(), CALLS_PER_ROUND.into(), Duration::from_hours(24));
    budget.measure(1, |call| {
        Ok(call.arguments.get(ROUND).map_or((0.0, String::new()), |round| (1.0, round.to_string())))
    })
}

/// Makes a new grant whenever the last is used up.
pub async fn renew(gate: &Gate) -> Result<()> {
    let grant = Grant::new(DELEGATE, tools()).uses(USES).lasting(Duration::from_hours(1));
    loop {
        let round = async {
            let live = gate.grants().await??;
            if live.is_empty() {
                carry(gate, &Motion::grant(grant.clone()), "A crash run.").await?;
            }
            Ok(())
        };
        forgive_outage(round.await)?;
        sleep(Duration::from_millis(300)).await;
    }
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Spending {
    pub grants_used_up: u32,
    pub budgets_used_up: u32,
    /// Requests beyond a grant's uses, or a round's budget.
    pub overspent: u32,
}

impl Spending {
    pub fn of<'a>(endings: impl Iterator<Item = &'a Ending>) -> Self {
        use Status::{Approved, Done, Errored, Unknown};
        let (mut grants, mut rounds) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u32>::new());
        for Ending { grant, round, status, .. } in endings {
            if let Some(grant) = grant {
                *grants.entry(grant).or_default() += 1;
            }
            if let (Some(round), Approved | Done | Errored | Unknown) = (round, status) {
                *rounds.entry(round).or_default() += 1;
            }
        }
        let beyond_grants = grants.values().map(|used| used.saturating_sub(USES));
        let beyond_budgets = rounds.values().map(|used| used.saturating_sub(CALLS_PER_ROUND));
        Self {
            grants_used_up: grants.values().filter(|used| **used >= USES).count() as u32,
            budgets_used_up: rounds.values().filter(|used| **used >= CALLS_PER_ROUND).count()
                as u32,
            overspent: beyond_grants.chain(beyond_budgets).sum(),
        }
    }
}
