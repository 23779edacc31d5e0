//! A scenario's desired values, which only the control engine moves.

use pawl_control::{
    Adapter, Assessment, Change, Decision, FieldChange, Host, ManualClock, Proposal, Status,
    Values,
    engine::{self, Engine, Records},
    op::{self, Operation},
};

use crate::{
    fault::Fault,
    format::{
        Detours, Feature, Moved,
        journal::Event,
        keys::{self, DETOURS, MOVED},
    },
    model::RequestId,
    reason::Reason,
    refusal::Refusal,
    state::Record,
    transaction::{Stop, Tx, refuse},
};

/// The engine wants a rationale for a rollback that is a change of its own.
const UNDO: &str = "Undo.";

/// The gate binds request ids itself, across scenarios, so the engine is shown only the change.
struct Only<'a>(Option<&'a Change>);

impl Records for Only<'_> {
    fn request(&self, _: &str) -> Option<&engine::Request> {
        None
    }

    fn change(&self, id: &str) -> Option<&Change> {
        self.0.filter(|change| change.id() == id)
    }
}

/// The fields for which `observed` has another value than `desired`.
pub fn drift(desired: &Values, observed: &Values) -> Vec<FieldChange> {
    let mut drift = Vec::new();
    for (field, wanted) in desired.iter() {
        if let Some(held) = observed.get(field).filter(|held| *held != wanted) {
            drift.push(FieldChange::new(field, wanted.clone(), held.clone()));
        }
    }
    drift
}

/// It rises whenever the values, the catalog or the rules change.
pub(crate) fn version(tx: &Tx<'_>) -> u64 {
    tx.head.engine.as_ref().map_or(0, engine::Head::policy_version)
}

pub(crate) fn desired(tx: &Tx<'_>) -> Values {
    tx.head.engine.as_ref().map(|head| head.values().clone()).unwrap_or_default()
}

/// The adapter that the values follow, if this process has it.
pub(crate) fn adapter<'a>(tx: &Tx<'a>) -> Option<&'a Adapter> {
    let fingerprint = tx.head.engine.as_ref()?.fingerprint();
    tx.context.policy.adapter(tx.subject).filter(|it| it.fingerprint() == fingerprint)
}

/// The engine at the store's time.
fn engine(tx: &Tx<'_>, adapter: &Adapter, change_id: String) -> Engine {
    let host = Host::new(ManualClock::new(tx.now_ms() as f64), move || change_id.clone());
    Engine::new(adapter.clone(), host)
}

/// What `operation` would answer and write, for the request `id` with this change.
fn plan<O: Operation>(
    tx: &Tx<'_>,
    id: String,
    change: Option<&Change>,
    operation: O,
) -> Result<(pawl_control::Answer<O::Output>, engine::Delta), Stop> {
    let (Some(adapter), Some(head)) = (adapter(tx), &tx.head.engine) else {
        return Err(Fault::Engine(pawl_control::Error::AdapterChanged).into());
    };
    Ok(engine(tx, adapter, id).plan(operation).run(head, &Only(change)).map_err(Fault::Engine)?)
}

/// Runs `operation` for the request `id`, whose change it is given and may rewrite.
fn run<O: Operation>(
    tx: &mut Tx<'_>,
    id: &RequestId,
    change: Option<&Change>,
    operation: O,
) -> Result<(pawl_control::Answer<O::Output>, Option<Change>), Stop> {
    let (answer, delta) = plan(tx, id.suffix(), change, operation)?;
    // A denial would leave its value in the engine's head, where it could not be erased.
    if answer.is_ok() && delta.head.is_some() {
        tx.head.engine = delta.head;
    }
    if let Some(change) = &delta.change {
        tx.put(keys::change(id), change);
    }
    Ok((answer, delta.change))
}

/// Puts a change to the engine. It gives the engine's record of one that is allowed.
pub(crate) fn propose(
    tx: &mut Tx<'_>,
    id: &RequestId,
    wanted: Values,
    rationale: &str,
) -> Result<(Assessment, Option<Change>), Stop> {
    let (answer, change) = run(tx, id, None, Proposal::values("r", wanted, rationale))?;
    Ok((verdict(answer)?, change))
}

/// What the rules would say of a change. It stores nothing.
pub(crate) fn assess(tx: &Tx<'_>, changes: &[FieldChange]) -> Result<Assessment, Stop> {
    let proposal = Proposal::values("r", Values::default().with_changes(changes), UNDO);
    verdict(plan(tx, "r".into(), None, proposal)?.0)
}

fn verdict(
    answer: pawl_control::Answer<pawl_control::outcome::Admitted>,
) -> Result<Assessment, Stop> {
    match answer {
        Ok(admitted) => Ok(admitted.assessment),
        Err(pawl_control::Refusal::PolicyDenied { assessment, .. }) => Ok(assessment),
        Err(refusal) => Err(Refusal::from(refusal).into()),
    }
}

/// Applies a change. `fresh` is the engine's record of it, if this step made that.
pub(crate) fn apply(tx: &mut Tx<'_>, record: &Record, fresh: Option<Change>) -> Result<(), Stop> {
    decide(tx, record, record.id(), fresh, Decision::Apply)
}

/// Applies a rollback, which takes these `changes`: as the engine's own if it can, or else as a change.
pub(crate) fn undo(tx: &mut Tx<'_>, record: &Record, changes: &[FieldChange]) -> Result<(), Stop> {
    let about = record.statement.about.as_ref().unwrap_or(record.id());
    if is_untouched(tx, about)? {
        return decide(tx, record, about, None, Decision::Rollback);
    }
    tx.mark(Feature::LateRollback);
    let (_, fresh) = propose(tx, record.id(), Values::default().with_changes(changes), UNDO)?;
    apply(tx, record, fresh)
}

/// Moves the values for `record`, by the engine's change that `owner` holds.
fn decide(
    tx: &mut Tx<'_>,
    record: &Record,
    owner: &RequestId,
    fresh: Option<Change>,
    decision: Decision,
) -> Result<(), Stop> {
    let change = match fresh {
        Some(change) => Some(change),
        None => tx.get(&keys::change(owner))?,
    };
    let digest = change.as_ref().and_then(|change| change.binding_digest(decision));
    let (Some(change), Some(digest)) = (&change, digest) else {
        let message = format!("the change of {owner} is gone; propose the value afresh");
        return refuse(Reason::NotFound, message);
    };
    let actor = record.id().to_string();
    let decide = op::Decide::new(change.id(), decision, digest, &actor);
    run(tx, owner, Some(change), decide)?.0.map_err(Refusal::from)?;
    note_move(tx, record, false);
    Ok(())
}

/// Whether the version is still the one that the change of `id` made.
pub(crate) fn is_untouched(tx: &Tx<'_>, id: &RequestId) -> Result<bool, Stop> {
    let change: Option<Change> = tx.get(&keys::change(id))?;
    let is_latest = |change: Change| {
        change.status() == Status::Applied && change.applied_version() == Some(version(tx))
    };
    Ok(change.is_some_and(is_latest) && adapter(tx).is_some())
}

/// The version that first had the values of a recent `version`.
pub(crate) fn origin(tx: &Tx<'_>, version: u64) -> Result<u64, Stop> {
    let detours: Detours = tx.get(DETOURS)?.unwrap_or_default();
    Ok(detours.get(&version).copied().unwrap_or(version))
}

/// Notes that the values are as they were at version `then`.
fn note_detour(tx: &mut Tx<'_>, then: u64) -> Result<(), Stop> {
    let mut detours: Detours = tx.get(DETOURS)?.unwrap_or_default();
    let origin = detours.remove(&then).unwrap_or(then);
    // The newest of the rest may be the baseline of an effect that is still unfinished.
    let kept = Detours::from_iter(detours.pop_last().into_iter().chain([(version(tx), origin)]));
    tx.put(DETOURS, &kept);
    Ok(())
}

pub(crate) fn adopt(tx: &mut Tx<'_>, record: &Record, changes: &[FieldChange]) -> Result<(), Stop> {
    let observed = Values::default().with_changes(changes);
    run(tx, record.id(), None, op::Adopt(&observed))?.0.map_err(Refusal::from)?;
    note_move(tx, record, false);
    Ok(())
}

/// Whether this process can tell what [`restore`] should do.
pub(crate) fn can_restore(tx: &Tx<'_>) -> bool {
    tx.policy().is_ok() || adapter(tx).is_some()
}

/// Puts back what an effect that did not happen had moved. False if that must be left to a
/// process that has the adapter.
pub(crate) fn restore(tx: &mut Tx<'_>, record: &mut Record) -> Result<bool, Stop> {
    if record.call.is_some() || record.history.restored {
        return Ok(true);
    }
    if !can_restore(tx) {
        return Ok(false);
    }
    // A reopened request may have been overtaken by later changes, or have lost its scenario.
    // Then nothing moves, and the target shows drift.
    let owner = match &record.statement.about {
        Some(undone) if tx.get::<Change>(&keys::change(record.id()))?.is_none() => undone.clone(),
        _ => record.id().clone(),
    };
    if let Some(change) = tx.get::<Change>(&keys::change(&owner))?
        && adapter(tx).is_some()
        && change.decided_by() == Some(&record.id().to_string())
        && run(tx, &owner, Some(&change), op::Restore(change.id()))?.0.is_ok()
    {
        record.note(tx.now, "restored", None);
        note_move(tx, record, true);
        note_detour(tx, record.statement.baseline)?;
    }
    record.history.restored = true;
    Ok(true)
}

/// Has the values follow `adapter`: new fields take their initial ones.
pub(crate) fn rebase(tx: &mut Tx<'_>, adapter: &Adapter) -> Result<(), Stop> {
    let Some(head) = &tx.head.engine else {
        tx.head.engine = Some(engine::Head::new(adapter));
        return Ok(());
    };
    for field in adapter.fields() {
        let Some(value) = head.values().get(field.name()) else { continue };
        if let Err(misfit) = field.check(value) {
            let message = format!(
                "{}.{} holds {value:.80}, but under this policy {misfit}; change the value first",
                adapter.scenario(),
                field.name()
            );
            return refuse(Reason::ValuesDoNotFit, message);
        }
    }
    let before = head.policy_version();
    let engine = engine(tx, adapter, String::new());
    let (answer, delta) = engine.plan(op::Rebase).run(head, &Only(None)).map_err(Fault::Engine)?;
    answer.map_err(Refusal::from)?;
    tx.head.engine = delta.head;
    note_detour(tx, before)
}

fn note_move(tx: &mut Tx<'_>, record: &Record, restored: bool) {
    let version = version(tx);
    tx.put(MOVED, &(version, record.id()));
    tx.events.push(Event::Moved { request: record.id().clone(), version, restored });
}

/// The request that gave the values their version, if one did.
pub(crate) fn mover(tx: &Tx<'_>) -> Result<Option<RequestId>, Stop> {
    let moved: Option<Moved> = tx.get(MOVED)?;
    Ok(moved.filter(|(moved_to, _)| *moved_to == version(tx)).map(|(_, request)| request))
}
