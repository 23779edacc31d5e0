//! Storing a policy, and the settings that go with it.

use pawl_protocol::{
    fault::Halt,
    format::keys::{ACCESS, ACTIVE, GATE, TUNING},
    json::encode,
    model::{Detail, Request},
    refusal::Answer,
    step::{self, Activation, Candidate},
};
use pawl_store::Read;

use super::{
    driver::{Driver, failure, or_refuse},
    list,
    policy::Policy,
    reading,
};
use crate::{error::Error, stored::try_commit};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    FirstUse,
    Apply,
    Preview,
}

pub(super) async fn apply(driver: &Driver, policy: Policy) -> Result<Answer<Activation>, Error> {
    let open = list::open_requests(driver).await?;
    let activation = or_refuse!(activate(driver, &policy, &open, Mode::Apply).await?);
    store_tuning(driver, &policy, |stored| stored != Some(policy.tuning_record())).await?;
    driver.shared.policy.set(policy);
    let bare = driver.with_detail(Detail::Bare);
    for id in &activation.stale {
        // Reading stores it. Should this fail, whoever reads it next does so.
        drop(bare.take(|| step::request(id)).await);
    }
    Ok(Ok(activation))
}

pub(super) async fn preview(driver: &Driver, policy: &Policy) -> Result<Answer<Activation>, Error> {
    activate(driver, policy, &list::open_requests(driver).await?, Mode::Preview).await
}

/// Activates this process's policy if the store has none.
pub(super) async fn found(driver: &Driver) -> Result<(), Error> {
    let answer = activate(driver, &driver.policy(), &[], Mode::FirstUse).await?;
    // Only streams that outlived the gate's own could refuse a first policy.
    answer.map(drop).map_err(|_| Error::missing(GATE, ACTIVE))
}

/// Takes the store's tuning as seen. With `may_write`, a store that has none gets this process's,
/// to compare the next with.
pub(super) async fn note_tuning(driver: &Driver, may_write: bool) -> Result<(), Error> {
    let is_outdated = |stored: Option<&[u8]>| may_write && stored.is_none();
    driver.shared.policy.note_tuning(store_tuning(driver, &driver.policy(), is_outdated).await?);
    Ok(())
}

/// Stores the tuning and access of `policy` if that is active and the stored tuning `is_outdated`,
/// and gives the tuning that it found. Neither is evidence, so this takes no receipt.
async fn store_tuning(
    driver: &Driver,
    policy: &Policy,
    is_outdated: impl Fn(Option<&[u8]>) -> bool,
) -> Result<Option<Vec<u8>>, Error> {
    loop {
        let view = driver.read_active().await?;
        let stored = view.record(GATE, TUNING);
        if reading::active(&view)?.policy != policy.digest() || !is_outdated(stored) {
            return Ok(stored.map(Vec::from));
        }
        let mut commit = driver.setup().commit();
        let gate = commit.write(GATE, view.revision(GATE)).put(TUNING, policy.tuning_record());
        if let Some(access) = policy.access() {
            gate.put(ACCESS, encode(access));
        }
        if try_commit(driver.store(), &commit).await? {
            return Ok(stored.map(Vec::from));
        }
    }
}

async fn activate(
    driver: &Driver,
    policy: &Policy,
    open: &[Request],
    mode: Mode,
) -> Result<Answer<Activation>, Error> {
    let setup = driver.setup();
    let gate_id = &setup.nonce();
    let candidate = Candidate { policy, open, gate_id, only_if_first: mode == Mode::FirstUse };
    let mut read = Candidate::READS.iter().fold(Read::new(), |read, key| read.record(GATE, *key));
    loop {
        let reading = driver.read(read).await?;
        read = match step::activate(&reading, reading.view.now(), &setup.process, candidate) {
            Ok((activation, _)) if mode == Mode::Preview || !activation.changed => {
                return Ok(Ok(activation));
            }
            Ok((activation, writes)) => {
                let commit = reading::fill(setup.commit(), writes, |it| reading.view.revision(it));
                if try_commit(driver.store(), &commit).await? {
                    tracing::info!(epoch = activation.epoch, "activated a policy");
                    return Ok(Ok(activation));
                }
                reading.read
            }
            Err(Halt::Need(records)) => reading::with(reading.read, records),
            Err(Halt::Refused(refusal)) => return Ok(Err(refusal)),
            Err(Halt::Failed(fault)) => return Err(failure(fault)),
        };
    }
}
