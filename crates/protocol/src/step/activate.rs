//! Putting a policy in force: one commit across the gate's stream and each subject whose generation changes.

use std::collections::BTreeSet;

use pawl_control::{Adapter, FieldChange};
use serde::{Deserialize, Serialize};

use super::interface::note_terms;
use crate::{
    access,
    context::{Context, Process},
    fault::{Fault, Halt},
    format::{
        Active, Dismissed, Tenures,
        journal::Event,
        keys::{ACCESS, ACTIVE, DETOURS, DISMISSED, GATE, HEAD, POLICY, TENURES, TUNING},
    },
    model::{Detail, Request, RequestId, Status, Subject},
    policy::{Document, Policy, Terms, Tuning, WORDING},
    reason::Reason,
    transaction::{Stop, Tx, get, refuse, timestamp},
    values,
    view::View,
    writes::Writes,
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
    /// The waiting requests that go stale: those of these subjects, and of agents that lose their access.
    pub stale: Vec<RequestId>,
    /// The settings that decide nothing but have changed, such as `timeout`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
}

/// A policy to put in force.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    /// The policy.
    pub policy: &'a Policy,
    /// The gate's open requests, by a recent listing.
    pub open: &'a [Request],
    /// The id that the gate gets, if the store is new.
    pub gate_id: &'a str,
    /// Whether to leave a store that has a policy as it is.
    pub only_if_first: bool,
}

impl Candidate<'_> {
    /// The records of the gate's stream to read first.
    pub const READS: &'static [&'static str] =
        &[ACCESS, ACTIVE, DISMISSED, HEAD, POLICY, TENURES, TUNING];
}

/// What activating the candidate comes to. There are no writes if nothing changes.
pub fn activate(
    view: &dyn View,
    now_ms: i64,
    process: &Process,
    candidate: Candidate<'_>,
) -> Result<(Activation, Writes), Halt> {
    let Candidate { policy, open, gate_id, only_if_first } = candidate;
    let settings = changed_settings(get(view, GATE, TUNING)?, &policy.tuning);
    let (active, old) = match in_force(view)? {
        Some((Active { epoch, policy: digest, .. }, _))
            if only_if_first || (digest == policy.digest && settings.is_empty()) =>
        {
            let (subjects, stale, settings) = Default::default();
            return Ok((
                Activation { epoch, changed: false, subjects, stale, settings },
                Writes::default(),
            ));
        }
        Some((active, old)) => {
            (Active { epoch: active.epoch + 1, policy: policy.digest, ..active }, Some(old))
        }
        None => (Active::first(gate_id, policy), None),
    };
    let subjects = changed_subjects(old.as_ref(), &policy.document);
    let streams = subjects.iter().map(Subject::to_string);
    let unread = Vec::from_iter(streams.filter(|stream| !view.was_read(stream, HEAD)));
    if !unread.is_empty() {
        let records = |stream: String| [HEAD, DETOURS].map(|key| (stream.clone(), key.into()));
        return Err(Halt::Need(unread.into_iter().flat_map(records).collect()));
    }
    let now = timestamp(now_ms).map_err(Halt::Failed)?;
    let dismissed = access::dismissed_by(view, old.as_ref(), policy, open, now)?;

    let context = Context { view, now_ms, active: &active, policy, process, detail: Detail::Bare };
    let mut writes = Writes::default();
    for subject in subjects.union(&BTreeSet::from([Subject::Gate])) {
        let mut tx = Tx::begin(context, subject)?;
        if *subject == Subject::Gate {
            record_policy(&mut tx, old.as_ref(), dismissed.as_ref())?;
        }
        if subjects.contains(subject) {
            renew_terms(&mut tx, old.as_ref().and_then(|old| old.subjects.get(subject)), open)?;
        }
        writes.streams.extend(tx.seal("apply_policy").0.streams);
    }
    let waits = |it: &&Request| {
        it.status == Status::Pending || (it.status == Status::Approved && it.attempts == 0)
    };
    let goes_stale = |it: &&Request| {
        let is_lost = |access| access::is_lost_under(access, dismissed.as_ref(), &it.statement);
        subjects.contains(it.id.subject()) || policy.access().is_some_and(is_lost)
    };
    let stale = open.iter().filter(waits).filter(goes_stale);
    let activation = Activation {
        epoch: active.epoch,
        changed: true,
        stale: stale.map(|it| it.id.clone()).collect(),
        subjects: subjects.into_iter().collect(),
        settings,
    };
    Ok((activation, writes))
}

fn in_force(view: &dyn View) -> Result<Option<(Active, Document)>, Stop> {
    if !view.has_stream(GATE) {
        return Ok(None);
    }
    let active = get(view, GATE, ACTIVE)?.ok_or_else(|| Fault::missing(GATE, ACTIVE))?;
    let document = get(view, GATE, POLICY)?.ok_or_else(|| Fault::missing(GATE, POLICY))?;
    Ok(Some((active, document)))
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

/// On the gate's stream.
fn record_policy(
    tx: &mut Tx<'_>,
    old: Option<&Document>,
    dismissed: Option<&Dismissed>,
) -> Result<(), Stop> {
    let Context { active, policy, .. } = tx.context;
    let before: Tenures = tx.get(TENURES)?.unwrap_or_default();
    let mut tenures = Tenures::new();
    for (name, key) in &policy.document.approvers {
        let is_kept = old.is_some_and(|old| old.approvers.get(name) == Some(key));
        let since = before.get(name).copied().filter(|_| is_kept);
        tenures.insert(name.clone(), since.unwrap_or(active.epoch));
    }
    tx.put(TENURES, &tenures);
    tx.put(ACTIVE, active);
    tx.put(POLICY, &policy.document);
    tx.put(TUNING, &policy.tuning);
    if let Some(dismissed) = dismissed {
        tx.put(DISMISSED, dismissed);
    }
    if let Some(access) = policy.access() {
        tx.put(ACCESS, access);
    }
    tx.events.push(Event::Activated { policy: policy.document.clone() });
    Ok(())
}

/// On a subject whose generation changes: what waits goes stale, and its values follow the new catalog.
fn renew_terms(tx: &mut Tx<'_>, old: Option<&Terms>, open: &[Request]) -> Result<(), Stop> {
    let policy = tx.context.policy;
    let keeps_target = match (old.and_then(|old| old.target.as_ref()), policy.target(tx.subject)) {
        (Some(old), Some(new)) => new.continues(old),
        (old, new) => old == new,
    };
    if tx.head.unfinished > 0 && !keeps_target {
        let is_one = |it: &&Request| it.id.subject() == tx.subject && it.status != Status::Pending;
        let ids = Vec::from_iter(open.iter().filter(is_one).take(5).map(|it| it.id.to_string()));
        let message = format!(
            "an unfinished effect of {} would lose its target; finish, cancel or resolve it first: {}",
            tx.subject,
            ids.join(", ")
        );
        return refuse(Reason::EffectUnfinished, message);
    }
    // `values::adapter` finds one only if the values follow it already.
    if let (Some(adapter), None) = (policy.adapter(tx.subject), values::adapter(tx)) {
        require_restorable(tx, adapter)?;
        values::rebase(tx, adapter)?;
    }
    tx.head.era += 1;
    note_terms(tx);
    Ok(())
}

/// An unfinished effect may yet have its old values put back.
fn require_restorable(tx: &Tx<'_>, adapter: &Adapter) -> Result<(), Stop> {
    for id in &tx.head.lane.unfinished {
        let changes = tx.content(id)?.map(|content| content.changes).unwrap_or_default();
        let misfit = |it: &&FieldChange| {
            adapter.field(&it.field).is_none_or(|field| field.check(&it.before).is_err())
        };
        let needs = match changes.iter().find(misfit) {
            Some(change) => format!("{}.{} as it is", adapter.scenario(), change.field),
            None if changes.len() > 1 && !adapter.is_together() => {
                "its fields to move together".into()
            }
            None => continue,
        };
        let message = format!(
            "the unfinished effect of {id} needs {needs}; finish, cancel or resolve it first"
        );
        return refuse(Reason::EffectUnfinished, message);
    }
    Ok(())
}
