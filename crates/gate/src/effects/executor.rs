//! The boundary between the gate and the things that it changes.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use pawl_control::{Cause, FieldChange, Values};
use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Gate, RequestId};

/// Carries approved effects out on one target.
///
/// No method may block its thread. A panic or a timeout in [`dispatch`](Self::dispatch) makes the
/// outcome unknown. Texts that you return are stored and shown, so keep secrets out of them.
#[async_trait]
pub trait Executor: Send + Sync + 'static {
    /// What it acts on. Asked once, when the policy is built.
    fn target(&self) -> Target;

    /// Whether this process has what the target needs, such as its credentials. While it has not,
    /// effects are left for a process that has. Asked often, so keep it cheap.
    fn ready(&self) -> Result<(), Cause> {
        Ok(())
    }

    /// Sends the effect, once. Retry nothing here that may have reached the target.
    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation;

    /// What a scenario's target holds now, by field. The gate checks it for drift before each
    /// attempt. An executor that cannot look gives `None`, always.
    async fn observe(&self) -> Result<Option<Values>, Cause> {
        Ok(None)
    }

    /// A tool's interface, such as its JSON Schema, if that can change under the policy. The gate
    /// [declares](Gate::declare_interface) it before each attempt, so a call that was approved for
    /// another goes stale. An executor that has none gives `None`, always.
    async fn interface(&self) -> Result<Option<Value>, Cause> {
        Ok(None)
    }

    /// Looks for an attempt whose outcome was lost, and **changes nothing**. By default it compares
    /// the effect with what [`observe`](Self::observe) gives.
    async fn recover(&self, effect: &Effect) -> Finding {
        match self.observe().await {
            Ok(Some(values)) => effect.find_in(&values),
            Ok(None) => Finding::Unobservable,
            Err(cause) => Finding::Inconclusive(cause.to_string()),
        }
    }

    /// For a tool that is reached through a session with state of its own: an executor for one
    /// attempt, which reads the interface and sends on one connection. That is the connection that
    /// this process's agents use, or with `fresh` one that nobody has used. It must start nothing yet.
    #[doc(hidden)]
    fn session(&self, fresh: bool) -> Option<Arc<dyn Executor>> {
        let _ = fresh;
        None
    }
}

/// Where effects land. Approvers sign its description, and any change to it but the timeout makes
/// waiting requests stale.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Target {
    pub(crate) identity: Identity,
    pub(crate) timeout: Duration,
}

/// What a stored policy says of a target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Identity {
    pub(crate) description: String,
    pub(crate) settings: Option<Digest>,
    pub(crate) local: bool,
    pub(crate) fenced: bool,
}

/// What stands for a secret in a description.
const MASK: &str = "***";

impl Identity {
    pub(crate) fn is_masked(&self) -> bool {
        self.description.contains(MASK)
    }

    /// Whether it is the target that `old` was, even if its description has had a secret masked since.
    pub(crate) fn continues(&self, old: &Self) -> bool {
        let mut rest = Some(old.description.as_str());
        for piece in self.description.split(MASK) {
            rest = rest.and_then(|rest| rest.split_once(piece)).map(|(_, after)| after);
        }
        let is_only_masked = self.is_masked() && self.settings.is_some() && rest.is_some();
        self == old
            || (is_only_masked
                && Self { description: old.description.clone(), ..self.clone() } == *old)
    }
}

impl Target {
    /// A *contained* target, reachable from any machine, that gets a minute for each call. The
    /// description has 1 to 2,000 characters, and no secret.
    pub fn new(description: impl Into<String>) -> Self {
        let identity = Identity {
            description: description.into(),
            settings: None,
            local: false,
            fenced: false,
        };
        Self { identity, timeout: Duration::from_secs(60) }
    }

    /// Whatever else decides what an effect does. Only its digest is stored.
    pub fn settings(mut self, settings: &Value) -> Self {
        self.identity.settings = Some(Digest::of_json(settings));
        self
    }

    /// The target differs from machine to machine, as a file does. An effect then stays with the
    /// machine that first claimed it.
    pub fn local(mut self) -> Self {
        self.identity.local = true;
        self
    }

    /// Promises that once `recover` has said [`Absent`](Finding::Absent), no earlier attempt can
    /// land. Only then does absence count as proof, and lead to another attempt.
    ///
    /// A lock does it: `dispatch` takes the lock, checks [`Claim::is_live`], and writes before it
    /// lets go; `recover` looks under the same lock. The gate ends the claim before it recovers.
    ///
    /// `Absent` must also mean that the attempt never did land. Where a person can undo a write,
    /// leave a durable mark just before it, and with that mark answer `Inconclusive`.
    pub fn fenced(mut self) -> Self {
        self.identity.fenced = true;
        self
    }

    /// How long the gate waits for any one call of the executor before it drops that call.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

/// One attempt at what was approved.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Effect {
    /// The request's id. It is unique within its gate and the same for every attempt, so it serves
    /// as an idempotency key.
    pub id: RequestId,
    /// The attempt, from 1.
    pub attempt: u32,
    /// Who approved it.
    pub approvers: Vec<String>,
    /// What a scenario's effect moves: one field, unless its adapter one day opts in to more. Empty
    /// for a call.
    pub changes: Vec<FieldChange>,
    /// A call's arguments: an object. Null for a scenario's effect.
    pub arguments: Value,
}

impl Effect {
    /// What it says about this effect that the target holds `observed`.
    pub fn find_in(&self, observed: &Values) -> Finding {
        if self.changes.is_empty() {
            Finding::Unobservable
        } else if self
            .changes
            .iter()
            .all(|change| observed.get(&change.field) == Some(&change.after))
        {
            Finding::Happened(None)
        } else {
            self.drift_in(observed).map_or(Finding::Absent, Finding::Inconclusive)
        }
    }

    /// In words, how `observed` differs from the values that the effect starts from, if it does.
    pub fn drift_in(&self, observed: &Values) -> Option<String> {
        self.changes.iter().find_map(|FieldChange { field, before, .. }| {
            match observed.get(field) {
                Some(held) if held == before => None,
                Some(held) => Some(format!("the target holds {field} = {held}, not {before}")),
                None => Some(format!("the target has no value for {field}")),
            }
        })
    }
}

/// Proof that this worker's own commit consumed the attempt. Not `Clone`, on purpose.
pub struct Claim {
    pub(crate) gate: Gate,
    pub(crate) id: RequestId,
    pub(crate) attempt: u32,
}

impl Claim {
    /// Asks the store whether the attempt may still be sent: nobody has begun to recover it or
    /// cancelled it. If this says no, write nothing and answer [`Observation::NotSubmitted`].
    pub async fn is_live(&self) -> bool {
        self.gate.is_live(&self.id, self.attempt).await
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claim")
            .field("id", &self.id)
            .field("attempt", &self.attempt)
            .finish_non_exhaustive()
    }
}

/// What came of sending an attempt.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Observation {
    /// It happened, with this result for the agent.
    Done(Option<Value>),
    /// The tool answered with this error. For a scenario's effect that is an unknown outcome.
    Errored(Value),
    /// The target said, for this reason, that it did nothing. It is not tried again.
    NoEffect(String),
    /// The target no longer held the `before` values, so nothing was written.
    Drift(String),
    /// It provably never left, and never will. It is tried again, with growing pauses, until the
    /// request expires.
    NotSubmitted(String),
    /// Anything else.
    Unknown(String),
}

/// What a look at the target showed about an attempt.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Finding {
    /// It happened, with this result for the agent.
    Happened(Option<Value>),
    /// It is not there. That is proof only if the target is [fenced](Target::fenced).
    Absent,
    /// There is no telling now, for this reason. The gate looks again later.
    Inconclusive(String),
    /// There is no way to look. Only a late answer or people can end it.
    Unobservable,
}
