//! What a worker does next for a request, and the one commit that lets it send.

use std::collections::BTreeMap;

use pawl_control::Values;
use pawl_receipts::Digest;

use super::{call, clock::backoff, interface, plan::Step, report, vote};
use crate::{
    authority::{self, Authority, Lack, Proofs},
    bulk::Bulk,
    format::{journal::Event, keys},
    lapse, lifecycle,
    model::{
        Act, Basis, Content, Effect, PreviewAnswer, PreviewCall, RequestId, SignedVote, Status,
        effect,
    },
    reason::Reason,
    refusal::clip,
    session::{self, Route},
    state::{Attempt, Ending, Record, State},
    transaction::{Lapse, Stop, Tx, refuse},
    turn::{self, Queue},
    values, verdict,
    writes::Write,
};

/// A worker waits out a pause this short itself, and leaves a longer one to the outbox.
const SHORT_PAUSE_MS: i64 = 2_000;

/// What a worker knows as it asks.
#[derive(Debug)]
pub struct Worker<'a> {
    /// Why it cannot reach the target, if it cannot.
    pub unready: Option<String>,
    /// Whether its executor has said that it has nothing to inspect, ever.
    pub is_blind: bool,
    /// Whether its executor writes every field, and not only those that move.
    pub writes_all: bool,
    /// Whether it has room for large arguments.
    pub has_room: bool,
    /// Whether it has waited long behind a call that nobody sends.
    pub is_impatient: bool,
    /// What it has just seen, if it was told to inspect.
    pub inspection: Option<&'a Inspection>,
    /// How long its claim lasts, if not the lease.
    pub term_ms: Option<i64>,
}

/// What to look at before an attempt.
#[derive(Debug)]
pub struct Inspect {
    /// The attempt.
    pub attempt: u32,
    /// Where it will be sent.
    pub route: Route,
    /// The preview to take again, if it has one.
    pub preview: Option<PreviewCall>,
    /// How many claims its upstream had had.
    claims: u64,
}

/// What the target held just before an attempt.
#[derive(Debug)]
pub struct Inspection {
    /// What was asked for.
    pub of: Inspect,
    /// What the preview gave, unless the target could not be seen.
    pub preview: Option<PreviewAnswer>,
    /// A scenario's values, or why the target could not be seen.
    pub observed: Result<Option<Values>, String>,
    /// Why a field has no value there, by field, as far as the executor can say.
    pub gaps: BTreeMap<String, String>,
    /// The digest of a tool's interface, if it has one.
    pub interface: Option<Digest>,
    /// Whether the session that the call is bound to has ended.
    pub is_session_gone: bool,
}

/// What a worker is told to do. Exhaustive, as a wildcard arm could drop an effect.
#[derive(Debug)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Next {
    /// Nothing, for this worker and for now.
    Idle,
    /// Ask again after this many milliseconds.
    Pause(i64),
    /// Make room for arguments of this size, and ask again.
    MakeRoom(Bulk),
    /// Wait a moment for its turn, and ask again.
    Queue(Queue),
    /// Observe the target, and ask again.
    Inspect(Inspect),
    /// Send it where the inspection went. The claim is this worker's once the writes are applied.
    Send { effect: Effect, route: Route },
    /// Look for the attempt, and send nothing.
    Look(Effect),
}

/// What is due for one request.
pub fn next<'a>(id: &'a RequestId, worker: Worker<'a>) -> Step<'a, Next> {
    let interface = worker.inspection.and_then(|it| it.interface).map(|_| keys::interface(id));
    Step::about(id, move |tx| decide_next(tx, id, &worker))
        .reading([keys::content(id)].into_iter().chain(interface))
        .writing("claim")
}

fn decide_next(tx: &mut Tx<'_>, id: &RequestId, worker: &Worker<'_>) -> Result<Next, Stop> {
    let mut record = tx.stored(id)?;
    match lapse::find(tx, &record)? {
        // This worker is about to look, so an effect in flight is not abandoned after all.
        None | Some(Lapse::Abandoned) => {}
        Some(lapse) => return Err(Stop::Lapsed(id.clone(), lapse.into())),
    }
    let Some(due) = record.state.due().filter(|_| record.caller.is_none()) else {
        return Ok(Next::Idle);
    };
    let early_ms = due - tx.now_ms();
    let is_ready = matches!(record.state, State::Ready { .. });
    if is_ready && (1..=SHORT_PAUSE_MS).contains(&early_ms) {
        return Ok(Next::Pause(early_ms));
    }
    let machine = record.history.machine.as_deref();
    let is_elsewhere = machine.is_some_and(|machine| machine != tx.context.process.machine);
    if is_elsewhere || (early_ms > 0 && record.attempts() > 0) {
        return Ok(Next::Idle);
    }
    let has_target = tx.policy()?.target(tx.subject).is_some();
    // It comes due for others again when that process's word runs out.
    if is_ready && let Some(due_ms) = session::anothers_until(tx, &record.statement)? {
        let queue = keys::send_queue(tx.subject, machine);
        tx.write(Write::Schedule { key: id.suffix(), queue, due_ms });
        return Ok(Next::Idle);
    }
    // Asked here too, so that a call holds no room while it waits.
    if is_ready
        && !tx.active.frozen
        && worker.unready.is_none()
        && let Err(queue) = turn::ask(tx, &record, worker.is_impatient)?
    {
        return Ok(Next::Queue(queue));
    }
    let bulk = tx.context.view.record(&tx.stream, &keys::content(id)).map(Bulk::of);
    if let Some(bulk) = bulk.filter(|bulk| !bulk.is_small() && !worker.has_room) {
        return Ok(Next::MakeRoom(bulk));
    }
    let content = tx.content(id)?;
    let keeps_watch = content.is_some() && report::keeps_watch(tx, &record);
    if let Some(ending) = record.state.ending_mut().filter(|_| !keeps_watch) {
        ending.watch = None;
        lifecycle::save(tx, &mut record)?;
        return Ok(Next::Idle);
    }
    if !has_target {
        return Ok(Next::Idle);
    }
    if let Some(cause) = &worker.unready {
        let message = format!("this process cannot reach the target of {id}: {cause}");
        return refuse(Reason::TargetNotReady, clip(&message));
    }
    if is_ready {
        return claim(tx, record, content, worker);
    }
    // A silent worker's claim ends before anything looks: a fenced executor relies on that order.
    if matches!(record.state, State::InFlight { .. }) {
        lifecycle::end_claim(tx, &mut record, tx.lease_ms());
        lifecycle::save(tx, &mut record)?;
    }
    Ok(Next::Look(effect(tx, &record, content, record.attempts())))
}

/// An approval that completes the quorum, and the claim of its first attempt, each with its own
/// receipt. In any other case it refuses and so writes nothing: take the two steps apart then.
pub fn approve_and_claim<'a>(
    id: &'a RequestId,
    signed: &'a SignedVote,
    worker: Worker<'a>,
) -> Step<'a, Next> {
    Step::about(id, move |tx| {
        let mut record = lapse::current(tx, id)?;
        let content = tx.content(id)?;
        vote::count(tx, &mut record, content.as_ref(), signed, None)?;
        let is_ready = matches!(record.state, State::Ready { .. }) && record.caller.is_none();
        if signed.vote.act == Act::Approve && is_ready && worker.unready.is_none() {
            tx.add_receipt(Act::Approve.as_str());
            if let send @ Next::Send { .. } = claim(tx, record, content, &worker)? {
                return Ok(send);
            }
        }
        refuse(Reason::NotAtOnce, "it cannot be claimed with its approval")
    })
    .reading(vote::reads(id))
    .writing("claim")
}

/// Everything is checked again here, and the commit relies on the streams that say so. Expiry,
/// generation and access were checked on the way in.
pub(super) fn claim(
    tx: &mut Tx<'_>,
    record: Record,
    content: Option<Content>,
    worker: &Worker<'_>,
) -> Result<Next, Stop> {
    if tx.active.frozen {
        // The entry may have been leased just before the freeze. It must be due at the thaw.
        return put_off(tx, record, 0, None);
    }
    if !record.is_repeatable && tx.lane(record.call)?.unfinished.len() > 1 {
        return put_off(tx, record, 1_000, Some("a reopened effect comes first"));
    }
    let claims = match turn::ask(tx, &record, worker.is_impatient)? {
        Ok(claims) => claims,
        Err(queue) => return Ok(Next::Queue(queue)),
    };
    let attempt = record.attempts() + 1;
    let preview = content.as_ref().and_then(|content| content.preview.as_deref());
    let inspection = worker
        .inspection
        .filter(|it| it.of.attempt == attempt && (preview.is_none() || it.of.claims == claims));
    if inspection.is_some_and(|it| it.is_session_gone) {
        return give_up(tx, record, session::ended());
    }
    if let Some(seen) = inspection.and_then(|it| it.interface)
        && interface::has_changed(tx, &record.statement, seen)?
    {
        let why = "its tool's schema has changed since; list the tools, and ask again";
        return give_up(tx, record, Ending::new(Status::Stale, Reason::PolicyChanged).saying(why));
    }
    let observed = match inspection {
        Some(inspection) => &inspection.observed,
        None if worker.is_blind && preview.is_none() => &Ok(None),
        None => {
            let route = session::route(tx, &record.statement);
            let preview = preview.map(|preview| preview.call());
            return Ok(Next::Inspect(Inspect { attempt, route, preview, claims }));
        }
    };
    let answer = inspection.and_then(|it| it.preview.as_ref());
    if observed.is_ok() && preview.is_some_and(|it| !answer.is_some_and(|now| it.is_as(now))) {
        return give_up(tx, record, call::preview_changed());
    }
    let authority = match authority::find(tx, &record, content.as_ref(), Proofs::Anew)? {
        Ok(authority) => authority,
        Err(lack) => return give_up(tx, record, stale_for(lack)),
    };
    if let Some(content) = &content
        && let Some(ending) = verdict::by_now(tx, &record.statement, content)?
    {
        return give_up(tx, record, ending);
    }
    if content.as_ref().is_some_and(|content| !content.is_in_order()) {
        let message = "this program would send the call's keys in another order than was signed; build it with serde_json's preserve_order";
        return refuse(Reason::TargetNotReady, message);
    }
    let effect = effect(tx, &record, content, attempt);
    match observed.as_ref().map(|values| drift(&effect, values.as_ref(), worker)) {
        Ok(None) => begin_attempt(tx, record, effect, worker, authority),
        Ok(Some(drift)) => {
            let ending = Ending::new(Status::Failed, Reason::Drift).known_as(Basis::Observed);
            give_up(tx, record, ending.saying(&*report::drift_advice(&drift)))
        }
        Err(cause) => {
            let pause = backoff(tx.now_ms() - record.statement.created_at.unix_ms()).min(15_000);
            put_off(tx, record, pause, Some(&format!("the target cannot be observed: {cause}")))
        }
    }
}

/// Why the target is not in the state that the effect starts from, if it is not.
fn drift(effect: &Effect, observed: Option<&Values>, worker: &Worker<'_>) -> Option<String> {
    let Some(observed) = observed else {
        return worker.writes_all.then(|| "it would write fields that cannot be observed".into());
    };
    let gap = effect.changes.iter().find_map(|change| {
        let why = worker.inspection?.gaps.get(change.field.as_str())?;
        Some(format!("the target has no value for {}: {why}", change.field))
    });
    let written = worker.writes_all.then_some(&effect.desired);
    gap.or_else(|| effect::drift(&effect.changes, written, observed))
}

fn stale_for(lack: Lack) -> Ending {
    let (reason, why) = match lack {
        Lack::Grant => return lapse::grant_ended(),
        Lack::Content => {
            (Reason::ContentChanged, "the stored request is not the one that was signed")
        }
        Lack::Approvals => (
            Reason::ApprovalInvalid,
            "an approval no longer verifies against today's approvers; ask again",
        ),
    };
    Ending::new(Status::Stale, reason).saying(why)
}

fn begin_attempt(
    tx: &mut Tx<'_>,
    mut record: Record,
    effect: Effect,
    worker: &Worker<'_>,
    _: Authority,
) -> Result<Next, Stop> {
    let now = tx.now_ms();
    let workflow = record.state.workflow_mut().cloned();
    let Some(workflow) = workflow.and_then(|workflow| workflow.reserve(now)) else {
        let why = "its authorization ran out before it was sent; ask again";
        return give_up(tx, record, Ending::new(Status::Expired, Reason::Expired).saying(why));
    };
    let machine = &tx.context.process.machine;
    let is_local = tx.policy()?.target(tx.subject).is_some_and(|target| target.local);
    tx.writes.deadline_ms = Some(record.deadline().unix_ms());
    record.state =
        State::InFlight { workflow, until: now + worker.term_ms.unwrap_or(tx.lease_ms()) };
    record.history.attempts.push(Attempt::default());
    record.history.machine = is_local.then(|| machine.clone());
    let agent = record.caller.map(|_| record.statement.requester.name.clone());
    record.note(tx.now, "claimed", Some(agent.as_ref().unwrap_or(machine)));
    tx.events.push(Event::Claimed {
        request: record.id().clone(),
        attempt: effect.attempt,
        machine: machine.clone(),
    });
    lifecycle::save(tx, &mut record)?;
    Ok(Next::Send { effect, route: session::route(tx, &record.statement) })
}

fn put_off(
    tx: &mut Tx<'_>,
    mut record: Record,
    pause_ms: i64,
    why: Option<&str>,
) -> Result<Next, Stop> {
    if let State::Ready { due, put_off, .. } = &mut record.state {
        *due = tx.now_ms() + pause_ms;
        *put_off = why.map(clip).or(put_off.take());
    }
    lifecycle::save(tx, &mut record)?;
    Ok(Next::Idle)
}

fn give_up(tx: &mut Tx<'_>, mut record: Record, ending: Ending) -> Result<Next, Stop> {
    lifecycle::call_off(tx, &mut record, ending)?;
    lifecycle::save(tx, &mut record)?;
    Ok(Next::Idle)
}

fn effect(tx: &Tx<'_>, record: &Record, content: Option<Content>, attempt: u32) -> Effect {
    let (changes, arguments) =
        content.map(|it| (it.changes, it.arguments.unwrap_or_default())).unwrap_or_default();
    let desired = values::desired(tx).with_changes(&changes);
    Effect {
        id: record.id().clone(),
        attempt,
        approvers: record
            .cover
            .as_ref()
            .map_or_else(|| record.approvers(), |it| it.signers.clone()),
        changes,
        desired,
        arguments,
    }
}

/// Whether `attempt` may still be sent.
pub fn is_live(id: &RequestId, attempt: u32) -> Step<'_, bool> {
    Step::about(id, move |tx| {
        let record = tx.stored(id)?;
        let is_in_flight = matches!(record.state, State::InFlight { .. });
        Ok(is_in_flight && record.attempts() == attempt && !record.history.cancelled)
    })
}

/// Keeps the claim of a worker that is still at it. False once the claim is over.
pub fn renew(id: &RequestId, attempt: u32) -> Step<'_, bool> {
    Step::about(id, move |tx| {
        let mut record = tx.stored(id)?;
        let is_latest = record.attempts() == attempt;
        match &mut record.state {
            State::InFlight { until, .. } if is_latest => *until = tx.now_ms() + tx.lease_ms(),
            _ => return Ok(false),
        }
        lifecycle::save(tx, &mut record)?;
        Ok(true)
    })
    .reading([keys::content(id)])
    .writing("renew")
}
