//! A call that the oldest of 100 grants covers, against one that a person signs for an agent with none.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use pawl_control::Risk;
use pawl_gate::{
    Act, Agent, Approval, Budget, Claim, Effect, Executor, Gate, Grant, Intent, Limits, Motion,
    Observation, Policy, Status, Target, Tool, Vote, async_trait, ssh::SshVerifier,
};
use pawl_store::SqliteStore;
use serde_json::json;

use super::{cycle::approvers_key, median};

const GRANTS: usize = 100;
const IN_WINDOW: usize = 100_000;
const EACH_ROUND: usize = 200;

struct Nothing;

#[async_trait]
impl Executor for Nothing {
    fn target(&self) -> Target {
        Target::new("nothing")
    }

    async fn dispatch(&self, _: Claim, _: &Effect) -> Observation {
        Observation::Done(None)
    }
}

async fn open(folder: &Path) -> Result<Gate> {
    let (day, key) = (Duration::from_hours(24), approvers_key());
    let policy = Policy::builder()
        .approver("lead", key.public_key().to_string())
        .approval(Approval::new().quorum(Risk::Low, 0).grants(day, Risk::Medium))
        .limits(Limits::default().per_minute(60_000_000))
        .tool(Tool::new("write", Risk::Medium, Nothing))
        .tool(Tool::new("fill", Risk::Low, Nothing))
        .budget(Budget::new("calls", ["write", "fill"], 1e9, day));
    let store = SqliteStore::open(folder.join("grants.db")).await?;
    let gate = Gate::builder(store, policy.build()?).verifier(SshVerifier).open().await?;
    for number in 0..GRANTS {
        let condition = format!("under(args.path, '/srv/{number}')");
        let grant = Grant::new("delegate", ["write"]).lasting(day).when(condition);
        let draft = gate.draft("lead", &Motion::grant(grant), "").await??;
        let vote = Vote::new(Act::Approve, draft.statement.digest()).signed_by("lead", &key)?;
        gate.submit(&draft, &vote).await??;
    }
    Ok(gate)
}

/// The milliseconds from a proposal to its stored outcome.
async fn call(gate: &Gate, agent: &str, tool: &str, number: usize) -> Result<f64> {
    let intent = Intent::call(tool, json!({ "path": format!("/srv/0/{agent}/{number}") }));
    let (key, began) = (approvers_key(), Instant::now());
    let request = gate.propose(&Agent::new(agent), &intent).await??;
    ensure!(request.grant.is_some() == (agent == "delegate"), "the wrong call was covered");
    let request = if request.status == Status::Pending {
        let vote = Vote::new(Act::Approve, request.digest).signed_by("lead", &key)?;
        gate.decide_and_dispatch(&request.id, &vote).await??
    } else {
        gate.dispatch(&request.id).await??
    };
    ensure!(request.status == Status::Done, "a call ended {}", request.status);
    Ok(began.elapsed().as_secs_f64() * 1e3)
}

/// The medians of a covered call and of an approved one, which take turns.
pub(super) async fn measure(folder: &Path, rounds: usize) -> Result<[f64; 2]> {
    let gate = open(folder).await?;
    for number in 0..IN_WINDOW {
        // A budget is spent at the approval, so these need not be sent.
        let (agent, intent) = (
            Agent::new(format!("a{}", number % 500)),
            Intent::call("fill", json!({ "n": number })),
        );
        ensure!(
            gate.propose(&agent, &intent).await??.status == Status::Approved,
            "a call was not approved"
        );
    }
    let (mut covered, mut approved) = (Vec::new(), Vec::new());
    for number in 0..rounds * EACH_ROUND {
        covered.push(call(&gate, "delegate", "write", number).await?);
        approved.push(call(&gate, "other", "write", number).await?);
    }
    Ok([median(covered), median(approved)])
}
