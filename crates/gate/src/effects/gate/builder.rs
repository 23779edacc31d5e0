//! What a process brings to the gate, beyond the policy.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use pawl_control::Cause;
use pawl_store::{Commit, Read, Store};

use super::Gate;
use crate::{
    Answer, Error, Policy, Refusal, Request, RequestId, Subject, Verifier,
    effects::{
        policy::{subjects::Outlet, terms::lease_ms},
        records::GATE,
        refusal::clip,
    },
};

type Hook = dyn Fn(&Request, &Policy) + Send + Sync;
type Reload = dyn Fn() -> Result<Policy, Cause> + Send + Sync;

pub(crate) struct Setup {
    pub(crate) machine: String,
    /// This process's random id.
    pub(crate) process: String,
    lease_ms: i64,
    /// Why the local targets that this process would reach are not the store's, if they are not.
    pub(super) away: Option<String>,
    verifiers: Vec<Box<dyn Verifier>>,
    entropy: Box<dyn Fn() -> [u8; 16] + Send + Sync>,
    pub(super) reload: Option<Box<Reload>>,
    pub(super) on_attention: Option<Box<Hook>>,
}

impl Setup {
    pub(crate) fn verifier(&self, scheme: &str) -> Answer<&dyn Verifier> {
        let verifier = self.verifiers.iter().find(|verifier| verifier.scheme() == scheme);
        verifier.map(AsRef::as_ref).ok_or_else(|| {
            Refusal::new(
                "UNKNOWN_SCHEME",
                clip(&format!("this gate has no verifier for proofs of the scheme {scheme:?}")),
            )
        })
    }

    pub(crate) fn lease_ms(&self, policy: &Policy) -> i64 {
        policy.lease_ms().unwrap_or(self.lease_ms)
    }

    /// Why what this process would reach is not the target, if it is not.
    pub(crate) fn is_at(&self, outlet: &Outlet) -> Result<(), String> {
        match &self.away {
            Some(why) if outlet.target.identity.local => Err(why.clone()),
            _ => Ok(()),
        }
    }

    /// Why this process cannot reach the target, if it cannot. One executor's panic stops no other.
    pub(crate) fn ready(&self, outlet: &Outlet) -> Result<(), String> {
        self.is_at(outlet)?;
        catch_unwind(AssertUnwindSafe(|| {
            outlet.executor.ready().map_err(|cause| cause.to_string())
        }))
        .unwrap_or_else(|_| Err("the executor panicked".into()))
    }

    /// Whether this process has a session with the target, and could send on it.
    pub(crate) fn has_session(&self, outlet: &Outlet) -> bool {
        outlet.has_sessions && self.ready(outlet).is_ok()
    }

    pub(crate) fn nonce(&self) -> String {
        format!("{:032x}", u128::from_be_bytes((self.entropy)()))
    }

    pub(crate) fn request_id(&self, subject: &Subject, now_ms: i64, floor: u64) -> RequestId {
        RequestId::new(subject.clone(), now_ms, u128::from_be_bytes((self.entropy)()) as u32, floor)
    }

    pub(super) fn commit(&self) -> Commit {
        Commit::with_token((self.entropy)())
    }
}

/// Sets a [`Gate`] up.
#[must_use]
pub struct GateBuilder {
    store: Arc<dyn Store>,
    policy: Policy,
    setup: Setup,
}

impl GateBuilder {
    pub(super) fn new(store: Arc<dyn Store>, policy: Policy) -> Self {
        let setup = Setup {
            machine: String::new(),
            process: String::new(),
            lease_ms: 30_000,
            away: None,
            verifiers: Vec::new(),
            // A commit's token comes from the operating system's random source.
            entropy: Box::new(|| Commit::new().token()),
            reload: None,
            on_attention: None,
        };
        Self { store, policy, setup }.machine(gethostname::gethostname().to_string_lossy())
    }

    /// Accepts proofs of this verifier's scheme. A gate with none takes no votes.
    pub fn verifier(mut self, verifier: impl Verifier) -> Self {
        self.setup.verifiers.push(Box::new(verifier));
        self
    }

    /// How long a silent worker keeps its claim: 30 seconds by default, and at least 10 ms. A
    /// worker that is alive renews it, however slow its target.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.setup.lease_ms = lease_ms(lease);
        self
    }

    /// This machine's name, by default its host name. An effect on a [local](crate::Target::local)
    /// target is recovered only under the name that claimed it, so keep it across restarts.
    pub fn machine(mut self, name: impl Into<String>) -> Self {
        self.setup.machine =
            Some(name.into()).filter(|name| !name.is_empty()).unwrap_or_else(|| "unnamed".into());
        self
    }

    /// Says `why` this process must leave [local](crate::Target::local) targets alone: it runs in a
    /// copy of their folder, say.
    #[doc(hidden)]
    pub fn away(mut self, why: impl Into<String>) -> Self {
        self.setup.away = Some(why.into());
        self
    }

    /// How to load the policy afresh when another one has become active. The result is used only if
    /// it is the active one. It is tried at most once a second, on the calling task.
    pub fn reload(
        mut self,
        reload: impl Fn() -> Result<Policy, Cause> + Send + Sync + 'static,
    ) -> Self {
        self.setup.reload = Some(Box::new(reload));
        self
    }

    /// Called after this process has stored that a request needs a person: it is newly pending, or
    /// newly unknown. It also gets this process's policy, for what is [attached](Policy::attachment).
    /// A call that has secrets comes [abridged](Request::abridged).
    /// It must not block. A crash can lose a call; the request is listed all the same.
    pub fn on_attention(
        mut self,
        hook: impl Fn(&Request, &Policy) + Send + Sync + 'static,
    ) -> Self {
        self.setup.on_attention = Some(Box::new(hook));
        self
    }

    /// Replaces the source of nonces, ids and commit tokens, so that a simulation can be repeated.
    /// It must never give the same bytes twice, in this process or another.
    #[doc(hidden)]
    pub fn entropy(mut self, entropy: impl Fn() -> [u8; 16] + Send + Sync + 'static) -> Self {
        self.setup.entropy = Box::new(entropy);
        self
    }

    /// Opens the gate. The first use of a store activates the policy; after that only
    /// [`Gate::apply_policy`] does.
    pub async fn open(self) -> Result<Gate, Error> {
        let gate = self.build();
        gate.found().await?;
        gate.note_tuning(true).await?;
        Ok(gate)
    }

    /// Opens the gate only if its store has been used, and so activates nothing.
    #[doc(hidden)]
    pub async fn open_existing(self) -> Result<Option<Gate>, Error> {
        match self.store.read(&Read::new().stream(GATE)).await?.revision(GATE) {
            0 => Ok(None),
            _ => {
                let gate = self.build();
                gate.note_tuning(false).await?;
                Ok(Some(gate))
            }
        }
    }

    fn build(mut self) -> Gate {
        self.setup.process = self.setup.nonce();
        Gate::new(self.store, self.policy, self.setup)
    }
}

impl fmt::Debug for GateBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateBuilder").field("store", &self.store).finish_non_exhaustive()
    }
}
