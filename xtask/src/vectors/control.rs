//! Recorded adapters and sessions, put to the control engine.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::{Context, bail};
use pawl_control::{Adapter, AdapterError, Clock, Host, Transaction, json, outcome::Outcome};
use pawl_gate::Error;
use serde::Deserialize;
use serde_json::{Value, json};

use super::policy;
use crate::site::{Session, Site};

/// Builds a recorded adapter, whose `policy` member stands for its evaluator.
fn define(recorded: &Value) -> Result<Adapter, AdapterError> {
    let mut definition = recorded.clone();
    let policy = definition.as_object_mut().and_then(|members| members.remove("policy"));
    json::definition(&definition)?.try_policy(policy::evaluator(&policy.unwrap_or_default()))
}

/// The answer to a case of kind `adapter`.
pub(super) fn describe(recorded: &Value) -> Value {
    match define(recorded) {
        Ok(adapter) => json!({
            "ok": true,
            "limits": adapter.limits(),
            "catalog": adapter.catalog(),
            "schemas": { "proposal": adapter.proposal_schema(), "decision": adapter.decision_schema() },
        }),
        Err(error) => {
            let field = error.field().map(|field| format!(":{field}")).unwrap_or_default();
            json!({ "ok": false, "error": format!("{}{field}", error.code()) })
        }
    }
}

/// A case of kind `session`.
#[derive(Debug, Deserialize)]
pub struct Script {
    adapter: Value,
    #[serde(rename = "armMs")]
    arm_ms: Option<f64>,
    steps: Arc<[Step]>,
}

/// One operation, and what the clocks and the id source give meanwhile.
#[derive(Debug, Deserialize)]
pub struct Step {
    op: String,
    #[serde(default)]
    input: Value,
    wall: Option<f64>,
    mono: Option<f64>,
    iso: Option<String>,
    #[serde(default)]
    uuid: String,
    #[serde(default)]
    hold: bool,
}

impl Step {
    /// The step as an operation, unless it is a read or a commit.
    pub fn call(&self) -> Option<json::Call<'_>> {
        Some(match self.op.as_str() {
            "propose" => json::Call::propose(&self.input),
            "arm" => json::Call::arm(&self.input),
            "apply" => json::Call::apply(&self.input),
            "reject" => json::Call::reject(&self.input),
            "rollback" => json::Call::rollback(&self.input),
            "set_goal" => json::Call::set_goal(&self.input),
            _ => return None,
        })
    }
}

/// The step that a session has reached, which is also its clock and its id source.
#[derive(Debug, Clone)]
pub struct Cursor {
    steps: Arc<[Step]>,
    index: Arc<AtomicUsize>,
}

impl Cursor {
    /// The steps, moving the clocks to each as it is taken.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().enumerate().map(|(index, step)| {
            self.index.store(index, Relaxed);
            step
        })
    }

    fn step(&self) -> &Step {
        &self.steps[self.index.load(Relaxed)]
    }
}

impl Clock for Cursor {
    fn wall_ms(&self) -> f64 {
        self.step().wall.unwrap_or(f64::NAN)
    }

    fn monotonic_ms(&self) -> f64 {
        self.step().mono.unwrap_or(f64::NAN)
    }

    fn origin(&self) -> u64 {
        0
    }

    fn iso(&self) -> Option<String> {
        self.step().iso.clone()
    }
}

impl Script {
    /// Whether any step is prepared and kept, which only the in-process workbench can do.
    pub(super) fn holds(&self) -> bool {
        self.steps.iter().any(|step| step.hold)
    }

    /// What it takes to play the session from its start.
    pub fn start(&self) -> anyhow::Result<(Adapter, Host, Cursor)> {
        let cursor = Cursor { steps: self.steps.clone(), index: Arc::default() };
        let ids = cursor.clone();
        let mut host = Host::new(cursor.clone(), move || ids.step().uuid.clone());
        if let Some(ms) = self.arm_ms {
            host = host.with_arm_ms(ms as u32)?;
        }
        Ok((define(&self.adapter)?, host, cursor))
    }

    /// One answer for each step.
    pub fn play(&self, site: &Site) -> anyhow::Result<Value> {
        let (adapter, host, cursor) = self.start()?;
        let mut player =
            Player { session: site.session(adapter.clone(), host)?, adapter, held: Vec::new() };
        let answer = |step| {
            player.take(step).or_else(|error| match error.downcast_ref() {
                Some(Error::Engine(error)) => Ok(json!({ "error": error.code() })),
                _ => Err(error),
            })
        };
        cursor.steps().map(answer).collect()
    }
}

struct Player {
    session: Session,
    adapter: Adapter,
    held: Vec<Transaction<Outcome>>,
}

impl Player {
    fn take(&mut self, step: &Step) -> anyhow::Result<Value> {
        let in_process = || self.session.in_process().context("a store has no prepare form");
        Ok(match (step.call(), step.op.as_str()) {
            (Some(call), _) if step.hold => {
                let transaction = in_process()?.prepare(call).map_err(Error::Engine)?;
                json::answer(self.held.push_mut(transaction).answer())
            }
            (Some(call), _) => json::answer(&self.session.run(call)?),
            (None, "commit") => {
                let held = step.input.as_f64().and_then(|index| self.held.get(index as usize));
                let transaction = held.context("no such prepared step")?.clone();
                in_process()?
                    .commit(transaction)
                    .map(|_| json!({ "committed": true }))
                    .map_err(Error::Engine)?
            }
            (None, "assess") => json::assess(&self.adapter, &step.input),
            (None, "snapshot") => json::snapshot(&self.session.snapshot()?),
            (None, "receipts") => json!(self.session.last_receipts(3)?),
            (None, other) => bail!("unknown op {other:?}"),
        })
    }
}
