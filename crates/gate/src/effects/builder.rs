//! Opening a gate.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use pawl_control::Cause;
use pawl_protocol::{
    context::Process,
    format::keys::GATE,
    model::{Request, Verifier},
    policy::{DEFAULT_LEASE, lease_ms},
};
use pawl_store::{Commit, Read, Store};

use super::{
    activate,
    driver::Driver,
    gate::Gate,
    policy::Policy,
    reload::{HeldPolicy, Reload},
    setup::Setup,
};
use crate::error::Error;

/// Sets a [`Gate`] up.
#[must_use]
pub struct GateBuilder {
    store: Arc<dyn Store>,
    policy: Policy,
    reload: Option<Box<Reload>>,
    is_simulated: bool,
    setup: Setup,
}

impl Gate {
    /// Starts setting up a gate on `store`.
    pub fn builder(store: impl Store, policy: Policy) -> GateBuilder {
        let setup = Setup {
            process: Process { default_lease_ms: lease_ms(DEFAULT_LEASE), ..Process::default() },
            away: None,
            memory: None,
            // A commit's token comes from the operating system's random source.
            entropy: Box::new(|| Commit::new().token()),
            on_attention: None,
        };
        GateBuilder { store: Arc::new(store), policy, reload: None, is_simulated: false, setup }
            .machine(gethostname::gethostname().to_string_lossy())
    }
}

impl GateBuilder {
    /// Accepts proofs of this verifier's scheme. A gate with none takes no votes.
    pub fn verifier(mut self, verifier: impl Verifier) -> Self {
        self.setup.process.verifiers.push(Box::new(verifier));
        self
    }

    /// How long a silent worker keeps its claim: 30 seconds by default, and at least 10 ms. A
    /// worker that is alive renews it, however slow its target.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.setup.process.default_lease_ms = lease_ms(lease);
        self
    }

    /// This machine's name, by default its host name. An effect on a [local](crate::Target::local)
    /// target is recovered only under the name that claimed it, so keep it across restarts.
    pub fn machine(mut self, name: impl Into<String>) -> Self {
        self.setup.process.machine =
            Some(name.into()).filter(|name| !name.is_empty()).unwrap_or_else(|| "unnamed".into());
        self
    }

    /// A folder, outside the store and its backups, in which this machine notes its last claims and stops. A
    /// store that lacks one of them is taken as [restored](Gate::restored) before anything more is sent.
    pub fn memory(mut self, folder: impl Into<PathBuf>) -> Self {
        self.setup.memory = Some(folder.into());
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
    /// it is the active one. It is tried at most once a second, on a thread for blocking work. Only
    /// what needs the new policy waits for it, for up to 30 seconds.
    pub fn reload(
        mut self,
        reload: impl Fn() -> Result<Policy, Cause> + Send + Sync + 'static,
    ) -> Self {
        self.reload = Some(Box::new(reload));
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

    /// Replaces the source of nonces, ids and commit tokens, and reloads on the calling task, so that
    /// a simulation can be repeated. It must never give the same bytes twice, in this process or another.
    #[doc(hidden)]
    pub fn entropy(mut self, entropy: impl Fn() -> [u8; 16] + Send + Sync + 'static) -> Self {
        self.setup.entropy = Box::new(entropy);
        self.is_simulated = true;
        self
    }

    /// Opens the gate. The first use of a store activates the policy; after that only
    /// [`Gate::apply_policy`] does.
    pub async fn open(self) -> Result<Gate, Error> {
        let driver = self.build();
        activate::found(&driver).await?;
        activate::note_tuning(&driver, true).await?;
        let gate = Gate::new(driver);
        gate.notice_restore().await?;
        Ok(gate)
    }

    /// Opens the gate only if its store has been used, and so activates nothing.
    #[doc(hidden)]
    pub async fn open_existing(self) -> Result<Option<Gate>, Error> {
        if self.store.read(&Read::new().stream(GATE)).await?.revision(GATE) == 0 {
            return Ok(None);
        }
        let driver = self.build();
        activate::note_tuning(&driver, false).await?;
        Ok(Some(Gate::new(driver)))
    }

    fn build(mut self) -> Driver {
        self.setup.process.id = self.setup.nonce();
        Driver::new(
            self.store,
            HeldPolicy::new(self.policy, self.reload, self.is_simulated),
            self.setup,
        )
    }
}

impl fmt::Debug for GateBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateBuilder").field("store", &self.store).finish_non_exhaustive()
    }
}
