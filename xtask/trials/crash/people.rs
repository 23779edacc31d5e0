//! The agents and approvers of a run.

use std::{collections::HashMap, path::Path, time::Duration};

use anyhow::Result;
use pawl_gate::{Act, Agent, Error, Filter, Gate, Intent, Motion, Request, Status, Subject, Vote};
use serde_json::json;
use tokio::time::sleep;

use super::{
    allowances::{DELEGATE, ROUND, round},
    fleet::Fleet,
    marks::{Mark, Marks, Phase},
    random, random_ms,
    target::{FIELD, Kind, Ledger},
    worker::{LEASE, is_outage},
};

/// Every request needs both.
pub const APPROVERS: [&str; 2] = ["first", "second"];

/// So large that no two requests are for the same value.
pub const MAX_VALUE: u64 = 1 << 48;

/// Makes and decides requests for ever, unless the gate fails in a way that no fault explains.
pub async fn ask(gate: &Gate, marks: &Marks) -> Result<()> {
    let subjects = Vec::from_iter(Kind::ALL.into_iter().flat_map(Kind::subjects));
    loop {
        let subject = &subjects[random(0..subjects.len() as u64) as usize];
        forgive_outage(ask_once(gate, marks, subject).await)?;
        sleep(random_ms(0..40)).await;
    }
}

async fn ask_once(gate: &Gate, marks: &Marks, subject: &Subject) -> Result<()> {
    let (name, value) = (subject.name(), random(1..MAX_VALUE));
    let intent = match subject {
        Subject::Scenario(_) => Intent::change(name, FIELD, i64::try_from(value)?),
        _ if random(0..3) == 0 => Intent::call(name, json!({ FIELD: value, ROUND: round()? })),
        _ => Intent::call(name, json!({ FIELD: value })),
    };
    let acknowledge = |request: &Request, what: &str, by: &str| {
        let (what, by, status) = (what.into(), by.into(), request.status);
        marks.put(&Mark::Acknowledged { request: request.id.to_string(), what, by, status });
    };

    let agent = agent_for(subject);
    let phase = marks.during(Phase::Proposing, None);
    let mut request =
        match gate.propose(&Agent::new(&agent), &intent.because("A crash run.")).await? {
            Err(refusal) if refusal.reason() == "BLOCKED" => return Ok(()),
            answer => answer?,
        };
    drop(phase);
    acknowledge(&request, "proposed", &agent);

    let acts: &[Act] = match random(0..20) {
        _ if request.status != Status::Pending => &[],
        0 => &[],
        1 => &[Act::Approve],
        2 => &[Act::Approve, Act::Reject],
        3 => &[Act::Approve, Act::Cancel],
        // This one races the claim.
        4 => &[Act::Approve, Act::Approve, Act::Cancel],
        _ => &[Act::Approve, Act::Approve],
    };
    for (&act, by) in acts.iter().zip(APPROVERS.into_iter().cycle()) {
        if act == Act::Approve {
            marks.put(&Mark::Approving { request: request.id.to_string(), by: by.into(), value });
        }
        let _phase = marks.during(Phase::Voting, None);
        let vote = Vote::new(act, request.digest).asserted_by(by);
        let decided = match random(0..4) {
            0 if acts.len() == 2 => gate.decide_and_dispatch(&request.id, &vote).await?,
            _ => gate.decide(&request.id, &vote).await?,
        };
        request = match decided {
            Err(lost_race) if matches!(lost_race.reason(), "BLOCKED" | "STALE" | "NOT_PENDING") => {
                return Ok(());
            }
            answer => answer?,
        };
        acknowledge(&request, act.as_str(), by);
    }
    // Waiting keeps the requests from outrunning the workers on a slow machine.
    if request.status == Status::Approved {
        gate.wait(&request.id, 2 * LEASE).await??;
    }
    Ok(())
}

/// Each executor's changes, and most of its calls, come from one agent, whichever process speaks for it.
fn agent_for(subject: &Subject) -> String {
    let kind = Kind::of(subject.name()).name();
    match subject {
        Subject::Scenario(_) => format!("{kind}_changes"),
        _ if random(0..3) == 0 => DELEGATE.into(),
        _ => format!("{kind}_calls"),
    }
}

/// Resolves held changes of the contained executor, which would otherwise block their scenarios for
/// the rest of the run. It attests only once every worker that could still write is dead.
pub async fn resolve(gate: &Gate, fleet: &Fleet, folder: &Path) -> Result<()> {
    let filter = Filter::new().agent("contained_changes").status(Status::Unknown);
    let mut suspects = HashMap::new();
    loop {
        let round = async {
            let oldest_alive = fleet.oldest_alive();
            for Request { id, attempts, .. } in gate.list(&filter).await?.requests {
                if *suspects.entry((id.clone(), attempts)).or_insert_with(|| fleet.newest())
                    < oldest_alive
                {
                    let motion = Motion::resolve(id.clone(), Ledger::holds(folder, &id)?);
                    carry(gate, &motion, "Its worker is dead.").await?;
                }
            }
            Ok(())
        };
        forgive_outage(round.await)?;
        sleep(Duration::from_millis(300)).await;
    }
}

/// A refusal means that the motion is needed no more, or is settled in the next round.
pub async fn carry(gate: &Gate, motion: &Motion, why: &str) -> Result<()> {
    let [first, second] = APPROVERS;
    if let Ok(draft) = gate.draft(first, motion, why).await? {
        let vote = |by| Vote::new(Act::Approve, draft.statement.digest()).asserted_by(by);
        drop(gate.submit(&draft, &vote(first)).await?);
        drop(gate.decide(&draft.statement.request, &vote(second)).await?);
    }
    Ok(())
}

pub fn forgive_outage(result: Result<()>) -> Result<()> {
    result.or_else(|error| match error.downcast_ref::<Error>() {
        Some(cause) if is_outage(cause) => Ok(()),
        _ => Err(error),
    })
}
