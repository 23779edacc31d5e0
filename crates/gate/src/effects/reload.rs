//! Following the store's active policy, and the settings that were applied with it.
//!
//! A reload reads files and compiles rules, so it runs on a thread of its own and under no lock.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    time::Duration,
};

use pawl_control::Cause;
use pawl_protocol::format::{
    Active,
    keys::{GATE, TUNING},
};
use pawl_receipts::Digest;
use pawl_store::View;
use tokio::{
    runtime::Handle,
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{locks::lock, policy::Policy};

/// Whoever can do without the new policy waits for a reload only until that is this old.
pub(super) const BRIEFLY: Duration = Duration::from_millis(250);
/// The same, for whoever would otherwise be refused.
pub(super) const PATIENTLY: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

pub(super) type Reload = dyn Fn() -> Result<Policy, Cause> + Send + Sync;

/// This process's policy.
pub(super) struct HeldPolicy {
    held: Mutex<Held>,
    reload: Option<Box<Reload>>,
    /// A simulation has one thread.
    is_inline: bool,
    /// When the reload that is under way began.
    reloading: watch::Sender<Option<Instant>>,
}

struct Held {
    policy: Policy,
    /// The store's tuning when this policy was taken up. Only a later one calls for a reload.
    tuning_seen: Option<Vec<u8>>,
    /// For which epoch a reload last came to nothing, and when.
    tried: Option<(u64, Instant)>,
    /// What the reload that is under way should give.
    wanted: Option<Wanted>,
}

#[derive(Clone, PartialEq)]
struct Wanted {
    epoch: u64,
    digest: Digest,
    tuning: Option<Vec<u8>>,
}

impl Held {
    fn new(policy: Policy) -> Self {
        Self { policy, tuning_seen: None, tried: None, wanted: None }
    }

    fn lags_behind(&self, tuning: Option<&[u8]>) -> bool {
        tuning.is_some_and(|tuning| {
            self.tuning_seen.as_deref() != Some(tuning) && self.policy.tuning_record() != tuning
        })
    }

    fn take_up(&mut self, loaded: Option<Policy>, Wanted { epoch, digest, tuning }: &Wanted) {
        // Any tuning is better than deciding nothing, but an edit that was not applied is no reason to change.
        let is_better = |new: &Policy| {
            new.digest() == *digest
                && (self.policy.digest() != *digest
                    || Some(new.tuning_record()) == tuning.as_deref())
        };
        if let Some(new) = loaded.filter(is_better) {
            tracing::info!(epoch, "reloaded the active policy");
            *self = Self::new(new);
        } else {
            tracing::debug!(epoch, "a reload did not give the active policy");
            self.tried = Some((*epoch, Instant::now()));
            self.wanted = None;
        }
    }

    fn may_try(&self, epoch: u64) -> bool {
        self.tried.is_none_or(|(tried, at)| tried != epoch || at.elapsed() >= RETRY)
    }
}

impl HeldPolicy {
    pub(super) fn new(policy: Policy, reload: Option<Box<Reload>>, is_inline: bool) -> Arc<Self> {
        let held = Mutex::new(Held::new(policy));
        Arc::new(Self { held, reload, is_inline, reloading: watch::Sender::new(None) })
    }

    pub(super) fn get(&self) -> Policy {
        lock(&self.held).policy.clone()
    }

    pub(super) fn set(&self, policy: Policy) {
        *lock(&self.held) = Held::new(policy);
    }

    /// Takes the store's tuning as seen, so that only one that is applied later is followed.
    pub(super) fn note_tuning(&self, tuning: Option<Vec<u8>>) {
        lock(&self.held).tuning_seen = tuning;
    }

    /// The policy. If the store's is another, this begins a reload, and does not wait for it.
    pub(super) fn follow(self: &Arc<Self>, view: &View, active: &Active) -> Policy {
        let tuning = view.record(GATE, TUNING);
        let mut held = lock(&self.held);
        if held.policy.digest() == active.policy && !held.lags_behind(tuning) {
            if tuning.is_some() && held.tuning_seen.as_deref() != tuning {
                held.tuning_seen = tuning.map(Vec::from);
            }
            return held.policy.clone();
        }
        let is_asked_for = held.wanted.as_ref().is_some_and(|it| it.epoch >= active.epoch);
        if self.reload.is_none() || is_asked_for || !held.may_try(active.epoch) {
            return held.policy.clone();
        }
        let Active { epoch, policy: digest, .. } = *active;
        held.wanted = Some(Wanted { epoch, digest, tuning: tuning.map(Vec::from) });
        if self.reloading.borrow().is_some() {
            return held.policy.clone();
        }
        self.reloading.send_replace(Some(Instant::now()));
        drop(held);
        let task = Task(Some(self.clone()));
        match Handle::try_current() {
            Ok(runtime) if !self.is_inline => drop(runtime.spawn_blocking(move || task.run())),
            _ => task.run(),
        }
        self.get()
    }

    /// The policy, once no reload is under way, or else once that is `age` old.
    pub(super) async fn settled(&self, age: Duration) -> Policy {
        let mut reloading = self.reloading.subscribe();
        let began = *reloading.borrow_and_update();
        if let Some(began) = began {
            drop(timeout_at(began + age, reloading.changed()).await);
        }
        self.get()
    }
}

/// A reload that has yet to run.
struct Task(Option<Arc<HeldPolicy>>);

impl Task {
    /// Reloads, and again if something else has come to be wanted meanwhile.
    fn run(mut self) {
        let Some(policy) = self.0.take() else { return };
        let mut held = lock(&policy.held);
        while let (Some(wanted), Some(reload)) = (held.wanted.clone(), &policy.reload) {
            drop(held);
            let loaded = catch_unwind(AssertUnwindSafe(reload)).ok().and_then(Result::ok);
            held = lock(&policy.held);
            if held.wanted.as_ref() == Some(&wanted) {
                held.take_up(loaded, &wanted);
            }
        }
        policy.reloading.send_replace(None);
    }
}

/// A runtime that shuts down drops it without running it. Whoever needs a reload then begins another.
impl Drop for Task {
    fn drop(&mut self) {
        let Some(policy) = &self.0 else { return };
        let mut held = lock(&policy.held);
        held.wanted = None;
        policy.reloading.send_replace(None);
    }
}
