//! Activation: one commit across the gate's stream and each subject whose generation changes.

use std::collections::BTreeSet;

use pawl_receipts::Digest;
use pawl_store::{Commit, Read, View};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Gate,
    driver::{Scope, lock},
    or_refuse,
    reload::Held,
};
use crate::{
    Answer, Error, Policy, Request, RequestId, Status, Subject,
    effects::{
        outline::Detail,
        policy::{builder::WORDING, document::Document},
        records::{ACTIVE, Active, GATE, POLICY, TENURES, TUNING, Tuning},
        tx::{Sight, Stop, Tx, propose::unknown},
    },
    stored::{HEAD, load, try_commit},
};

/// What applying a policy did, or would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Activation {
    /// The epoch under which the policy is active.
    pub epoch: u64,
    /// False if it was the active one already.
    pub changed: bool,
    /// The subjects that are new, gone, or of another generation.
    pub subjects: Vec<Subject>,
    /// The waiting requests that go stale.
    pub stale: Vec<RequestId>,
    /// The settings that decide nothing but have changed, such as `timeout`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
}

impl Gate {
    /// Makes `policy` the store's active one, and this process's.
    ///
    /// It is refused if a stored value would no longer fit its field, or if an unfinished effect
    /// would lose its target. Other processes then [reload](crate::GateBuilder::reload) or stop deciding.
    #[tracing::instrument(skip_all)]
    pub async fn apply_policy(&self, policy: Policy) -> Result<Answer<Activation>, Error> {
        let open = self.open_requests().await?;
        let activation = or_refuse!(self.activate(&policy, &open, Mode::Apply).await?);
        self.store_tuning(&policy, |stored| stored != Some(policy.tuning_record())).await?;
        *lock(&self.0.policy) = Held::new(policy);
        for id in &activation.stale {
            // Reading stores it. Should this fail, whoever reads it next does so.
            drop(self.with_detail(Detail::Bare).request(id).await);
        }
        Ok(Ok(activation))
    }

    /// What [`apply_policy`](Self::apply_policy) would answer, without applying it.
    pub async fn preview_policy(&self, policy: &Policy) -> Result<Answer<Activation>, Error> {
        self.activate(policy, &self.open_requests().await?, Mode::Preview).await
    }

    /// Tells the gate what interface a tool has now, such as its JSON Schema, where that is known
    /// only at run time. If it is not the one last declared, the tool's waiting requests go stale,
    /// and this gives true.
    pub async fn declare_interface(
        &self,
        tool: &str,
        interface: &Value,
    ) -> Result<Answer<bool>, Error> {
        let (subject, digest) = (Subject::Tool(tool.into()), Digest::of_json(interface));
        if !subject.is_well_named() {
            return Ok(Err(unknown(&subject)));
        }
        self.transact(Scope::of(&subject).writing("declare_interface"), |tx| {
            tx.declare_interface(digest)
        })
        .await
    }

    /// Activates this process's policy if the store has none.
    pub(super) async fn found(&self) -> Result<(), Error> {
        let answer = self.activate(&self.policy(), &[], Mode::FirstUse).await?;
        // Only streams that outlived the gate's own could refuse a first policy.
        answer.map(drop).map_err(|_| Error::missing(GATE, ACTIVE))
    }

    /// Takes the store's tuning as seen, so that only one that is applied later is followed. With
    /// `may_write`, a store that has none gets this process's, to compare the next with.
    pub(super) async fn note_tuning(&self, may_write: bool) -> Result<(), Error> {
        let policy = self.policy();
        let seen = self.store_tuning(&policy, |stored| may_write && stored.is_none()).await?;
        lock(&self.0.policy).tuning_seen = seen;
        Ok(())
    }

    /// Stores the tuning of `policy` if that is active and the stored one `is_outdated`, and gives
    /// the one that it found. Nothing that it covers is evidence, so it takes no receipt.
    async fn store_tuning(
        &self,
        policy: &Policy,
        is_outdated: impl Fn(Option<&[u8]>) -> bool,
    ) -> Result<Option<Vec<u8>>, Error> {
        loop {
            let view = self.read_active().await?;
            let stored = view.record(GATE, TUNING);
            if Active::of(&view)?.policy != policy.digest() || !is_outdated(stored) {
                return Ok(stored.map(Vec::from));
            }
            let mut commit = self.0.setup.commit();
            commit.write(GATE, view.revision(GATE)).put(TUNING, policy.tuning_record());
            if try_commit(&*self.0.store, &commit).await? {
                return Ok(stored.map(Vec::from));
            }
        }
    }

    async fn activate(
        &self,
        policy: &Policy,
        open: &[Request],
        mode: Mode,
    ) -> Result<Answer<Activation>, Error> {
        let mut read = [ACTIVE, POLICY, TENURES, TUNING, HEAD]
            .into_iter()
            .fold(Read::new(), |read, key| read.record(GATE, key));
        loop {
            let view = self.0.store.read(&read).await?;
            let old = match view.revision(GATE) {
                0 => None,
                _ => Some((
                    Active::of(&view)?,
                    load(&view, GATE, POLICY)?.ok_or_else(|| Error::missing(GATE, POLICY))?,
                )),
            };
            let settings = changed_settings(load(&view, GATE, TUNING)?, policy.tuning());
            let is_same = |active: &Active| active.policy == policy.digest() && settings.is_empty();
            let (active, old): (_, Option<Document>) = match old {
                Some((active, _)) if mode == Mode::FirstUse || is_same(&active) => {
                    return Ok(Ok(Activation {
                        epoch: active.epoch,
                        changed: false,
                        subjects: Vec::new(),
                        stale: Vec::new(),
                        settings: Vec::new(),
                    }));
                }
                Some((active, old)) => (
                    Active { epoch: active.epoch + 1, policy: policy.digest(), ..active },
                    Some(old),
                ),
                None => (
                    Active {
                        gate: self.0.setup.nonce(),
                        epoch: 1,
                        policy: policy.digest(),
                        frozen: false,
                        switches: 0,
                        features: BTreeSet::new(),
                    },
                    None,
                ),
            };
            let subjects = changed_subjects(old.as_ref(), policy.document());
            let was_read = BTreeSet::from_iter(read.streams().map(|(name, _)| name));
            let unread = Vec::from_iter(
                subjects.iter().map(Subject::to_string).filter(|name| !was_read.contains(&**name)),
            );
            if !unread.is_empty() {
                read = unread.into_iter().fold(read, |read, stream| read.record(stream, HEAD));
                continue;
            }
            let epoch = active.epoch;
            let commit = match self.activation(
                policy,
                (&read, &view),
                active,
                old.as_ref(),
                &subjects,
                open,
            ) {
                Ok(commit) => commit,
                Err(Stop::Need(stream, key)) => {
                    read = read.record(stream, key);
                    continue;
                }
                Err(Stop::Refused(refusal)) => return Ok(Err(refusal)),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Lapsed(id)) => {
                    return Err(Error::missing(GATE, &format!("a way to end {id}")));
                }
            };
            if mode != Mode::Preview {
                if !try_commit(&*self.0.store, &commit).await? {
                    continue;
                }
                tracing::info!(epoch, "activated a policy");
            }
            let waits = |it: &&Request| {
                it.status == Status::Pending || (it.status == Status::Approved && it.attempts == 0)
            };
            let stale = open
                .iter()
                .filter(waits)
                .filter(|it| subjects.contains(it.id.subject()))
                .map(|it| it.id.clone())
                .collect();
            return Ok(Ok(Activation {
                epoch,
                changed: true,
                subjects: subjects.into_iter().collect(),
                stale,
                settings,
            }));
        }
    }

    fn activation(
        &self,
        policy: &Policy,
        (read, view): (&Read, &View),
        active: Active,
        old: Option<&Document>,
        subjects: &BTreeSet<Subject>,
        open: &[Request],
    ) -> Result<Commit, Stop> {
        let sight = Sight { setup: &self.0.setup, policy, read, view, active, detail: self.1 };
        let unfinished = Vec::from_iter(
            open.iter().filter(|it| it.status != Status::Pending).map(|it| it.id.clone()),
        );
        let mut commit = self.0.setup.commit();
        for subject in subjects.union(&BTreeSet::from([Subject::Gate])) {
            let mut tx = Tx::begin(&sight, subject, commit)?;
            if *subject == Subject::Gate {
                tx.activate(old)?;
            }
            if subjects.contains(subject) {
                let old = old.and_then(|old| old.subjects.get(subject));
                tx.renew_terms(old, policy.document().subjects.get(subject), &unfinished)?;
            }
            commit = tx.seal("apply_policy").0;
        }
        Ok(commit)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    FirstUse,
    Apply,
    Preview,
}

fn changed_subjects(old: Option<&Document>, new: &Document) -> BTreeSet<Subject> {
    let generation =
        |document: &Document, subject| document.subjects.get(subject).map(|terms| terms.generation);
    let all = old.into_iter().chain([new]).flat_map(|document| document.subjects.keys());
    all.filter(|subject| old.and_then(|old| generation(old, *subject)) != generation(new, *subject))
        .cloned()
        .collect()
}

/// Wording is followed too, but is no change of policy.
fn changed_settings(old: Option<Tuning>, new: &Tuning) -> Vec<String> {
    let Some(old) = old else { return Vec::new() };
    let names = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let has_changed = |name: &&String| *name != WORDING && old.get(*name) != new.get(*name);
    names.into_iter().filter(has_changed).cloned().collect()
}
