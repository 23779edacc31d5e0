//! The boundary between the gate and the things that it changes.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use pawl_control::{Cause, Values};
use pawl_protocol::{
    model::{Effect, Finding, Observation, PreviewAnswer, PreviewCall, RequestId},
    policy::Identity,
    step::Route,
};
use pawl_receipts::Digest;
use serde_json::Value;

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
    /// [declares](crate::Gate::declare_interface) it before each attempt, so a call that was approved for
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

    /// Why `observe` gives no value for some fields, by field.
    #[doc(hidden)]
    async fn gaps(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// Makes a call that has no effect, where a dispatch would go.
    #[doc(hidden)]
    async fn preview(&self, call: &PreviewCall) -> Result<PreviewAnswer, Cause> {
        Err(format!("this target has no {}", call.tool).into())
    }

    /// Makes a call that a rule has passed, with no request. `arguments` is JSON.
    #[doc(hidden)]
    async fn pass(&self, tool: &str, arguments: &str) -> Observation {
        let _ = arguments;
        Observation::NotSubmitted(format!("{tool} takes no call without a request"))
    }

    /// For a tool that is reached through a session with state of its own: an executor for one
    /// attempt, which reads the interface and sends on one connection. It must start nothing yet.
    #[doc(hidden)]
    fn session(&self, route: Route) -> Option<Arc<dyn Executor>> {
        let _ = route;
        None
    }

    /// For such an executor: whether the one session that it may use has ended.
    #[doc(hidden)]
    fn is_session_gone(&self) -> bool {
        false
    }
}

/// Where effects land. Approvers sign its description, and any change to it but the timeout makes
/// waiting requests stale.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Target {
    pub(super) identity: Identity,
    pub(super) timeout: Duration,
    pub(super) takes_several: bool,
    pub(super) writes_all: bool,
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
        Self { identity, timeout: Duration::from_secs(60), takes_several: false, writes_all: false }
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

    /// Promises that `dispatch` makes all of an effect's [changes](Effect::changes), and as one write.
    /// An adapter whose fields move [together](pawl_control::AdapterBuilder::together) needs this.
    pub fn together(self) -> Self {
        Self { takes_several: true, ..self }
    }

    /// Says that `dispatch` writes every field, from [`Effect::desired`]. Nobody approved a change to
    /// the others, so it must be observable, and drift in any field stops the write.
    pub fn writes_all_fields(self) -> Self {
        Self { writes_all: true, ..self }
    }

    /// How long the gate waits for any one call of the executor before it drops that call.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

type IsLive = dyn for<'a> Fn(&'a RequestId, u32) -> BoxFuture<'a, bool> + Send + Sync;

/// Proof that this worker's own commit consumed the attempt. Not `Clone`, on purpose.
pub struct Claim {
    id: RequestId,
    attempt: u32,
    is_live: Box<IsLive>,
}

impl Claim {
    pub(super) fn new(
        id: RequestId,
        attempt: u32,
        is_live: impl for<'a> Fn(&'a RequestId, u32) -> BoxFuture<'a, bool> + Send + Sync + 'static,
    ) -> Self {
        Self { id, attempt, is_live: Box::new(is_live) }
    }

    /// Asks the store whether the attempt may still be sent: nobody has begun to recover it or
    /// cancelled it. If this says no, write nothing and answer [`Observation::NotSubmitted`].
    pub async fn is_live(&self) -> bool {
        (self.is_live)(&self.id, self.attempt).await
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
