//! The gate at a glance. Desired is not observed, so each is asked for on its own.

use std::collections::BTreeMap;

use pawl_control::{FieldChange, Values};
use pawl_protocol::{
    format::{
        Freeze, Frozen, Tenures,
        keys::{ACTIVE, FREEZE, GATE, POLICY, TENURES, TUNING},
    },
    model::Subject,
    policy::Document,
    reason::Reason,
    refusal::{Answer, clip},
};
use pawl_receipts::Digest;
use pawl_store::Read;
use serde::{Deserialize, Serialize};

use super::{
    driver::{Driver, or_refuse},
    policy::Policy,
};
use crate::{error::Error, stored::load};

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
    /// Who stopped it, when and why, unless the first release took that vote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub freeze: Option<Freeze>,
    /// What a [`Freeze`](crate::Act::Freeze) vote signs. It is good for one use.
    pub freeze_digest: Digest,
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

pub(super) async fn overview(driver: &Driver) -> Result<Overview, Error> {
    let read =
        [ACTIVE, TUNING, FREEZE].into_iter().fold(Read::new(), |it, key| it.record(GATE, key));
    let view = driver.store().read(&read).await?;
    let (policy, active) = driver.policy_for(&view).await?;
    Ok(Overview {
        freeze: load::<Frozen>(&view, GATE, FREEZE)?.and_then(|frozen| frozen.under(&active)),
        epoch: active.epoch,
        policy_is_active: active.policy == policy.digest(),
        frozen: active.frozen,
        freeze_digest: active.freeze_digest(),
        gate: active.gate,
    })
}

pub(super) async fn active_policy(driver: &Driver) -> Result<Answer<Policy>, Error> {
    Ok(driver.active_policy(&driver.read_active().await?).await?.map(|(policy, _)| policy))
}

pub(super) async fn approvers(driver: &Driver) -> Result<BTreeMap<String, (String, u64)>, Error> {
    let read = Read::new().record(GATE, ACTIVE).record(GATE, TENURES);
    let mut view = driver.store().read(&read).await?;
    let (policy, active) = driver.policy_for(&view).await?;
    let keys = if active.admits(&policy).is_ok() {
        policy.document().approvers.clone()
    } else {
        view = driver.store().read(&read.record(GATE, POLICY)).await?;
        let document: Option<Document> = load(&view, GATE, POLICY)?;
        document.ok_or_else(|| Error::missing(GATE, POLICY))?.approvers
    };
    let tenures: Tenures = load(&view, GATE, TENURES)?.unwrap_or_default();
    let with_tenure = |(name, key)| tenures.get(&name).map(|since| (name, (key, *since)));
    Ok(keys.into_iter().filter_map(with_tenure).collect())
}

/// What a scenario's target holds. Only the active policy says which target that is.
pub(super) async fn look_at(
    driver: &Driver,
    scenario: &Subject,
) -> Result<Answer<Option<Values>>, Error> {
    let policy = or_refuse!(active_policy(driver).await?);
    let Some(outlet) = policy.outlet(scenario) else { return Ok(Ok(None)) };
    let observed = match driver.setup().is_at(outlet) {
        Ok(()) => outlet.observe().await,
        Err(why) => Err(why),
    };
    Ok(observed.map_err(|cause| {
        Reason::TargetNotObserved.because(clip(&format!("the target cannot be observed: {cause}")))
    }))
}
