//! What all requests share: being made, changing state, ending, and being saved.

use std::collections::BTreeSet;

use pawl_control::Assessment;
use pawl_receipts::Digest;

use crate::{
    budget,
    bulk::Bulk,
    fault::Fault,
    format::{
        Feature, Transition,
        journal::Event,
        keys::{self, GATE, OWN, TIMERS},
    },
    json::{canonical, encode},
    lane,
    model::{
        Basis, Content, Draft, Kind, Request, RequestId, Requester, Statement, Status, session_of,
        statement::{Nonce, STATEMENT_VERSION},
    },
    policy::DAY_MS,
    reason::Reason,
    repeat, show,
    state::{Ending, History, Looks, Record, State},
    transaction::{Command, Lapse, Stop, Tx, timestamp},
    turn, values,
    writes::Write,
};

/// Work that is due at once is scheduled this long ago, so that no clock that is set back can hold it.
const LONG_AGO_MS: i64 = 3_653 * DAY_MS;

/// What a statement says beyond what the policy and the stream's head do.
pub(crate) struct NewRequest<'a> {
    pub(crate) id: RequestId,
    pub(crate) nonce: String,
    pub(crate) created_ms: i64,
    pub(crate) kind: Kind,
    pub(crate) about: Option<RequestId>,
    pub(crate) requester: &'a Requester,
    pub(crate) assessment: &'a Assessment,
    /// A standing approval does not cover it.
    pub(crate) needs_person: bool,
    pub(crate) approvers: Option<BTreeSet<String>>,
    pub(crate) baseline: u64,
}

pub(crate) fn draft(tx: &Tx<'_>, new: NewRequest<'_>, mut content: Content) -> Result<Draft, Stop> {
    let policy = tx.policy()?;
    let terms = policy.document.terms(tx.subject).ok_or_else(|| Fault::missing(GATE, "terms"))?;
    let risk = new.assessment.risk();
    let expires_ms = new.created_ms + terms.expires_ms;
    content.reasons = new.assessment.reasons().map(Into::into).collect();
    let statement = Statement {
        version: STATEMENT_VERSION,
        gate: tx.active.gate.clone(),
        request: new.id,
        nonce: new.nonce,
        kind: new.kind,
        about: new.about,
        requester: new.requester.clone(),
        content: content.digest(),
        target: terms.target.as_ref().map(|target| target.description.clone()),
        risk,
        code: new.assessment.code().into(),
        quorum: policy.quorum(tx.subject, risk).max(new.needs_person.into()),
        approvers: new.approvers,
        grant: None,
        generation: terms.generation,
        era: tx.head.era,
        baseline: new.baseline,
        created_at: timestamp(new.created_ms)?,
        expires_at: timestamp(expires_ms)?,
        retain_until: timestamp(expires_ms + policy.document.limits.retention_ms)?,
    };
    Ok(Draft { statement, content })
}

/// Makes `draft` a request, and gives it with the size of its content. The caller gives it its
/// first state, and saves it.
pub(crate) fn admit(tx: &mut Tx<'_>, draft: &Draft, call: Option<Digest>) -> (Record, Bulk) {
    let Draft { statement, content } = draft;
    tx.head.last_id = tx.head.last_id.max(statement.request.number());
    match (&statement.grant, &statement.approvers) {
        (Some(_), _) => tx.mark(Feature::Grant),
        (None, Some(_)) => tx.mark(Feature::Ruling),
        (None, None) => {}
    }
    let json = canonical(content);
    let bulk = Bulk::of(&json);
    tx.write(Write::Put { key: keys::content(&statement.request), value: json });
    tx.events.push(Event::Requested { statement: Box::new(statement.clone()) });
    let mut record = Record {
        statement: statement.clone(),
        digest: statement.digest(),
        state: State::Pending,
        approvals: Vec::new(),
        revoked: Vec::new(),
        open_key: None,
        call,
        peers: None,
        cover: None,
        spent: None,
        caller: None,
        is_repeatable: false,
        restores: tx.active.restores(),
        history: History::default(),
        timeline: Vec::new(),
    };
    record.note(tx.now, "proposed", Some(&statement.requester.name));
    (record, bulk)
}

/// Lists `record` as open under `key`, by which the same ask finds it again.
pub(crate) fn list_as_open(tx: &mut Tx<'_>, record: &mut Record, key: String) {
    tx.write(Write::PutListed { key: key.clone(), value: encode(record.id()) });
    record.open_key = Some(key);
}

/// Moves to a state that is news: its status goes into the timeline and the chain.
pub(crate) fn move_to(tx: &mut Tx<'_>, record: &mut Record, state: State) {
    let cause = state.ending().and_then(|it| it.cause.as_ref()).map(ToString::to_string);
    record.state = state;
    record.note(tx.now, record.status().as_str(), cause.as_deref());
    tx.transitions.push(transition(record));
}

/// Says that it is approved. What state that leads to depends on its kind.
pub(crate) fn announce_approval(tx: &mut Tx<'_>, record: &mut Record) {
    let status = Status::Approved;
    record.note(tx.now, status.as_str(), None);
    tx.transitions.push(Transition { status, reason: None, basis: None, ..transition(record) });
}

fn transition(record: &Record) -> Transition {
    Transition {
        request: record.id().clone(),
        status: record.status(),
        reason: record.state.reason(),
        basis: record.state.basis(),
    }
}

pub(crate) fn end(tx: &mut Tx<'_>, record: &mut Record, ending: Ending) -> Result<(), Stop> {
    let held_lane = record.is_unfinished();
    move_to(tx, record, State::Ended(ending));
    note_rollback(tx, record)?;
    if held_lane { release_lane(tx, record) } else { Ok(()) }
}

/// A change that has been rolled back says so.
fn note_rollback(tx: &mut Tx<'_>, record: &Record) -> Result<(), Stop> {
    let is_done = record.statement.kind == Kind::Rollback && record.status() == Status::Done;
    let Some(about) = record.statement.about.as_ref().filter(|_| is_done) else { return Ok(()) };
    let mut change = tx.stored(about)?;
    change.note(tx.now, "rolled_back", Some(&record.id().to_string()));
    tx.write(Write::PutListed { key: keys::record(about), value: encode(&change) });
    Ok(())
}

/// Ends a request of which no attempt can land. One that was ever sent has `failed`: the other
/// endings say that it never was.
pub(crate) fn call_off(tx: &mut Tx<'_>, record: &mut Record, ending: Ending) -> Result<(), Stop> {
    let ending = match record.attempts() {
        0 => ending,
        _ => Ending { status: Status::Failed, ..ending }.known_as(Basis::Observed),
    };
    end(tx, record, ending)
}

/// An effect that has ended gives its lane up once the desired values are true again.
fn release_lane(tx: &mut Tx<'_>, record: &mut Record) -> Result<(), Stop> {
    let Some(ending) = record.state.ending().cloned() else { return Ok(()) };
    if ending.status != Status::Done && !values::restore(tx, record)? {
        record.state = State::Restoring(ending);
        return Ok(());
    }
    record.state = State::Ended(ending);
    lane::leave(tx, record)
}

/// Ends the request if no attempt can land. Otherwise its outcome stays open, but it is never
/// sent again.
pub(crate) fn cancel(tx: &mut Tx<'_>, record: &mut Record, ending: Ending) -> Result<(), Stop> {
    match &mut record.state {
        State::Restoring(_) | State::Ended(_) => Err(too_late(record)),
        State::Pending | State::Ready { .. } => call_off(tx, record, ending),
        _ if record.history.cancelled => {
            let message =
                "it was cancelled after it had been sent; wait for its outcome, or resolve it";
            Err(Reason::AlreadyCancelled.because(message).into())
        }
        state => {
            record.history.cancelled = true;
            if let Some(workflow) = state.workflow_mut() {
                workflow.cancel(tx.now_ms());
            }
            Ok(())
        }
    }
}

pub(crate) fn too_late(record: &Record) -> Stop {
    record.status().too_late(record.id(), record.state.detail()).into()
}

/// Ends a silent worker's claim, if it has one. The first look is due after `pause_ms`.
pub(crate) fn end_claim(tx: &mut Tx<'_>, record: &mut Record, pause_ms: i64) {
    let State::InFlight { workflow, .. } = &record.state else { return };
    let now = tx.now_ms();
    let mut workflow = workflow.clone();
    workflow.recover(now);
    let looks = Looks { since: now, due: now + pause_ms };
    record.state = State::Recovering { workflow, looks, lost: None };
    record.note(tx.now, "recovering", Some(&tx.context.process.machine));
    tx.events.push(Event::Recovering { request: record.id().clone(), attempt: record.attempts() });
}

/// Says that the outcome of its last attempt is unknown, so that people can resolve it.
pub(crate) fn doubt(tx: &mut Tx<'_>, record: &mut Record, looks: Option<Looks>, detail: String) {
    let Some(workflow) = record.state.workflow_mut().cloned() else { return };
    record.history.doubts += 1;
    move_to(tx, record, State::Unknown { workflow, looks, detail });
}

pub(crate) fn store_lapse(tx: &mut Tx<'_>, id: &RequestId, lapse: Lapse) -> Result<(), Stop> {
    let mut record = tx.stored(id)?;
    match lapse {
        Lapse::Over(ending) => call_off(tx, &mut record, ending)?,
        Lapse::Repeats(repeated) => restate(tx, &mut record, &repeated.to_string()),
        Lapse::Forgotten => put_in_doubt(tx, &mut record)?,
        Lapse::Restorable => {
            release_lane(tx, &mut record)?;
            // Even if no value moves, the head has changed, and that takes a receipt.
            tx.transitions.push(transition(&record));
        }
        Lapse::Abandoned if record.caller.is_some() => {
            end_claim(tx, &mut record, 0);
            doubt(
                tx,
                &mut record,
                None,
                "its agent claimed it, and has not said what came of it".into(),
            );
        }
        Lapse::Abandoned => {
            end_claim(tx, &mut record, 0);
            let looks = record.state.looks();
            let detail = "its worker fell silent, and no other has looked at the target yet";
            doubt(tx, &mut record, looks, detail.into());
        }
    }
    if record.status().is_open() {
        return conclude(tx, record, tx.content(id)?).map(drop);
    }
    save(tx, &mut record)
}

/// A request that was open in a backup may have been sent since. Other motions can be made again.
fn put_in_doubt(tx: &mut Tx<'_>, record: &mut Record) -> Result<(), Stop> {
    record.restores = tx.active.restores();
    if !matches!(record.statement.kind, Kind::Call | Kind::Change | Kind::Rollback) {
        let ending = Ending::new(Status::Cancelled, Reason::Restored);
        return end(tx, record, ending.saying("the store was restored; ask again"));
    }
    if !record.is_unfinished() {
        lane::enter(tx, record)?;
    }
    tx.events.push(Event::Restored { request: Some(record.id().clone()) });
    record.history.doubts += 1;
    move_to(tx, record, State::Forgotten);
    Ok(())
}

/// Gives a pending call a statement that names the call which it `repeats`. In the chain the old
/// statement goes stale and the new one is requested, so every audit follows it.
fn restate(tx: &mut Tx<'_>, record: &mut Record, repeats: &str) {
    let reason = Some(Reason::RanMeanwhile);
    tx.transitions.push(Transition { status: Status::Stale, reason, ..transition(record) });
    tx.add_receipt("lapse");
    record.note(tx.now, repeat::RESTATED, Some(repeats));
    record.statement.nonce =
        Nonce { repeats: Some(repeats), ..Nonce::of(&record.statement) }.join();
    record.digest = record.statement.digest();
    record.approvals.clear();
    tx.events.push(Event::Requested { statement: Box::new(record.statement.clone()) });
    tx.transitions.push(transition(record));
}

/// Saves the request and shows it.
pub(crate) fn conclude(
    tx: &mut Tx<'_>,
    mut record: Record,
    content: Option<Content>,
) -> Result<Request, Stop> {
    save(tx, &mut record)?;
    show::moved(tx, &record, content)
}

/// Writes the request. Its outbox entry, its turn, its spending and its place in the open list follow from its
/// state, so they cannot disagree with it.
pub(crate) fn save(tx: &mut Tx<'_>, record: &mut Record) -> Result<(), Stop> {
    if !record.status().is_open() {
        if let Some(key) = record.open_key.take() {
            tx.write(Write::Delete { key });
        }
    } else if record.open_key.is_none()
        || (record.is_repeatable && record.status() == Status::Unknown)
    {
        // Under its id, the same ask does not find it again.
        let key = format!("{}{}", keys::open_prefix(record.agent()), record.id());
        if let Some(key) = record.open_key.take().filter(|old| *old != key) {
            tx.write(Write::Delete { key });
        }
        list_as_open(tx, record, key);
    }
    budget::settle(tx, record)?;
    schedule(tx, record);
    tx.write(Write::PutListed { key: keys::record(record.id()), value: encode(record) });
    turn::note(tx, record)
}

fn schedule(tx: &mut Tx<'_>, record: &Record) {
    let now = tx.now_ms();
    let machine = record.history.machine.as_deref();
    let mut next = match record.state {
        State::Pending => Some((TIMERS.into(), record.statement.expires_at.unix_ms())),
        State::Restoring(_) => Some((TIMERS.into(), now)),
        // No worker has anything to do for these, but to see them lapse.
        State::Ready { .. } if record.caller.is_some() => {
            Some((TIMERS.into(), record.deadline().unix_ms()))
        }
        State::InFlight { until, .. } if record.caller.is_some() => Some((TIMERS.into(), until)),
        State::Ready { due, .. } => Some((keys::send_queue(tx.subject, machine), due)),
        _ => record.state.due().map(|due| (keys::look_queue(tx.subject, machine), due)),
    };
    if let Some((_, due)) = next.as_mut().filter(|(_, due)| *due <= now) {
        *due -= LONG_AGO_MS;
        tx.commands.push(Command::Dispatch);
    }
    let entry = |key, next| match next {
        Some((queue, due_ms)) => Write::Schedule { key, queue, due_ms },
        None => Write::Unschedule { key },
    };
    let key = record.id().suffix();
    if let Some(process) = session_of(&record.statement)
        && record.status() != Status::Pending
    {
        let ready = next.as_ref().filter(|_| matches!(record.state, State::Ready { .. }));
        let own = ready.map(|(_, due)| (keys::own_queue(tx.subject, process), *due));
        tx.write(entry(format!("{key}{OWN}"), own));
    }
    tx.write(entry(key, next));
}
