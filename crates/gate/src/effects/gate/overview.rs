//! The gate at a glance. Desired is not observed, so each is asked for on its own.

use std::collections::BTreeMap;

use pawl_control::{FieldChange, Values};
use pawl_receipts::Digest;
use pawl_store::{Read, View};
use serde::{Deserialize, Serialize};

use super::{
    Gate,
    driver::{Scope, lock},
    or_refuse,
};
use crate::{
    Answer, Error, Policy, Refusal, RequestId, Subject,
    effects::{
        policy::document::Document,
        records::{ACTIVE, Active, GATE, POLICY, TENURES, TUNING, Tenures},
        refusal::clip,
        tx::{motion::drift, propose::unknown},
        worker::observe,
    },
    stored::load,
};

/// The state of the gate itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    /// The gate's random id, which every statement names.
    pub gate: String,
    /// The active policy's epoch, which rises with each activation.
    pub epoch: u64,
    /// Whether this process's policy is that one. If not, it decides and sends nothing.
    pub policy_is_active: bool,
    /// Whether dispatch is stopped.
    pub frozen: bool,
    /// What a [`Freeze`](crate::Act::Freeze) vote signs. It is good for one use.
    pub freeze_digest: Digest,
}

/// What the gate wants of a scenario.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScenarioState {
    /// The approved values, including those whose effect is unfinished.
    pub desired: Values,
    /// Rises whenever they, the catalog or the rules change.
    pub version: u64,
    /// The requests whose effect is unfinished.
    pub unfinished: Vec<RequestId>,
}

/// What a scenario's target holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Observed {
    /// The values that it gave.
    pub values: Values,
    /// Where they differ: `before` is the desired value, and `after` the observed one.
    pub drift: Vec<FieldChange>,
}

impl Gate {
    /// The state of the gate itself.
    pub async fn overview(&self) -> Result<Overview, Error> {
        let (policy, active) = self.active().await?;
        Ok(Overview {
            epoch: active.epoch,
            policy_is_active: active.policy == policy.digest(),
            frozen: active.frozen,
            freeze_digest: active.freeze_digest(),
            gate: active.gate,
        })
    }

    /// This process's policy, unless it is not the active one and cannot be reloaded as that.
    pub async fn active_policy(&self) -> Result<Answer<Policy>, Error> {
        let (policy, active) = self.active().await?;
        Ok(active.admits(&policy).map(|()| policy))
    }

    pub(crate) async fn active(&self) -> Result<(Policy, Active), Error> {
        self.policy_for(&self.read_active().await?)
    }

    pub(crate) async fn read_active(&self) -> Result<View, Error> {
        Ok(self.0.store.read(&Read::new().record(GATE, ACTIVE).record(GATE, TUNING)).await?)
    }

    /// The active policy's approvers, even if this process holds another policy. Each has their key,
    /// and the epoch since which they have had it: whatever you granted them earlier has ended.
    #[doc(hidden)]
    pub async fn approvers(&self) -> Result<BTreeMap<String, (String, u64)>, Error> {
        let read = Read::new().record(GATE, ACTIVE).record(GATE, TENURES);
        let mut view = self.0.store.read(&read).await?;
        let (policy, active) = self.policy_for(&view)?;
        let keys = if active.admits(&policy).is_ok() {
            policy.document().approvers.clone()
        } else {
            view = self.0.store.read(&read.record(GATE, POLICY)).await?;
            let document: Option<Document> = load(&view, GATE, POLICY)?;
            document.ok_or_else(|| Error::missing(GATE, POLICY))?.approvers
        };
        let tenures: Tenures = load(&view, GATE, TENURES)?.unwrap_or_default();
        let with_tenure = |(name, key)| tenures.get(&name).map(|since| (name, (key, *since)));
        Ok(keys.into_iter().filter_map(with_tenure).collect())
    }

    /// Whether the active policy is another than this process's, and dates from the first release,
    /// which stored no tuning. A [correction](Policy::corrections) may then be the whole difference.
    #[doc(hidden)]
    pub async fn awaits_corrected_policy(&self) -> Result<bool, Error> {
        let view = self.read_active().await?;
        Ok(view.record(GATE, TUNING).is_none()
            && Active::of(&view)?.policy != self.policy().digest())
    }

    /// Why this process's running dispatcher cannot work, while it cannot.
    #[doc(hidden)]
    pub fn trouble(&self) -> Option<String> {
        lock(&self.0.trouble).clone()
    }

    /// The desired values of a scenario. It does not touch the target.
    pub async fn scenario(&self, name: &str) -> Result<Answer<ScenarioState>, Error> {
        let subject = Subject::Scenario(name.into());
        if !subject.is_well_named() {
            return Ok(Err(unknown(&subject)));
        }
        self.transact(Scope::of(&subject), |tx| match tx.desired() {
            desired if desired.iter().len() == 0 => Err(unknown(&subject).into()),
            desired => Ok(ScenarioState {
                desired,
                version: tx.policy_version(),
                unfinished: tx.unfinished()?,
            }),
        })
        .await
    }

    /// What a scenario's target holds now, or `None` if it has none that can be observed.
    pub async fn observe(&self, name: &str) -> Result<Answer<Option<Observed>>, Error> {
        let desired = or_refuse!(self.scenario(name).await?).desired;
        let values = or_refuse!(self.look_at(name).await?);
        Ok(Ok(values.map(|values| Observed { drift: drift(&desired, &values), values })))
    }

    /// Only the active policy says which target is the scenario's.
    pub(super) async fn look_at(&self, scenario: &str) -> Result<Answer<Option<Values>>, Error> {
        let policy = or_refuse!(self.active_policy().await?);
        let Some(outlet) = policy.outlet(&Subject::Scenario(scenario.into())) else {
            return Ok(Ok(None));
        };
        let observed = match self.0.setup.is_at(outlet) {
            Ok(()) => observe(outlet).await,
            Err(why) => Err(why),
        };
        Ok(observed.map_err(|cause| {
            Refusal::new(
                "TARGET_NOT_OBSERVED",
                clip(&format!("the target cannot be observed: {cause}")),
            )
        }))
    }
}
