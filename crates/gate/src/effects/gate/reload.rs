//! Following the store's active policy, and the settings that were applied with it.

use std::time::Duration;

use pawl_store::View;
use tokio::time::Instant;

use super::{Gate, driver::lock};
use crate::{
    Error, Policy,
    effects::records::{Active, GATE, TUNING},
};

/// This process's policy.
pub(super) struct Held {
    pub(super) policy: Policy,
    /// The store's tuning when this policy was taken up. Only a later one calls for a reload.
    pub(super) tuning_seen: Option<Vec<u8>>,
    /// For which epoch, and when, a reload was last tried.
    tried: Option<(u64, Instant)>,
}

impl Held {
    pub(super) fn new(policy: Policy) -> Self {
        Self { policy, tuning_seen: None, tried: None }
    }

    fn lags_behind(&self, tuning: Option<&[u8]>) -> bool {
        tuning.is_some_and(|tuning| {
            self.tuning_seen.as_deref() != Some(tuning) && self.policy.tuning_record() != tuning
        })
    }

    fn may_try(&self, epoch: u64) -> bool {
        self.tried
            .is_none_or(|(tried, at)| tried != epoch || at.elapsed() >= Duration::from_secs(1))
    }
}

impl Gate {
    /// This process's policy, after trying to catch up with the store's if that is another.
    pub(crate) fn policy_for(&self, view: &View) -> Result<(Policy, Active), Error> {
        let active = Active::of(view)?;
        let tuning = view.record(GATE, TUNING);
        let mut held = lock(&self.0.policy);
        let is_active = held.policy.digest() == active.policy;
        if is_active && !held.lags_behind(tuning) {
            if tuning.is_some() && held.tuning_seen.as_deref() != tuning {
                held.tuning_seen = tuning.map(Vec::from);
            }
        } else if let Some(reload) = &self.0.setup.reload
            && held.may_try(active.epoch)
        {
            let epoch = active.epoch;
            held.tried = Some((epoch, Instant::now()));
            // Any tuning is better than deciding nothing, but an edit that was not applied is no reason to change.
            let is_better = |policy: &Policy| !is_active || Some(policy.tuning_record()) == tuning;
            match reload() {
                Ok(policy) if policy.digest() == active.policy && is_better(&policy) => {
                    tracing::info!(epoch, "reloaded the active policy");
                    *held = Held::new(policy);
                }
                Ok(_) => tracing::debug!(epoch, "the reloaded policy is not the active one"),
                Err(_) => tracing::debug!(epoch, "the policy could not be reloaded"),
            }
        }
        Ok((held.policy.clone(), active))
    }
}
