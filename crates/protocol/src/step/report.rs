//! What is learnt about an attempt, from whoever sent it, from a look or from people.

use pawl_contracts::Observation as Seen;
use serde_json::Value;

use super::{
    clock::{backoff, retry_pause},
    plan::Step,
};
use crate::{
    fault::Fault,
    format::{
        journal::{Event, Source, result_digest},
        keys,
    },
    lane, lapse, lifecycle,
    model::{
        Basis, Content, Finding, Observation, Outcome, Request, RequestId, Status, arguments::fits,
    },
    policy::DAY_MS,
    reason::Reason,
    refusal::clip,
    state::{Ending, Looks, Record, State, Watch},
    transaction::{Stop, Tx},
    values, workflow,
};

/// One piece of knowledge about an attempt.
#[derive(Debug)]
pub struct Evidence {
    source: Source,
    proves: Proves,
    detail: String,
    result: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Proves {
    Happened,
    Errored,
    /// It did not happen, for this reason, and trying again would not help.
    Refused(Reason),
    /// It did not happen and no longer can, so another attempt is safe.
    Void(Seen),
    Nothing,
    /// Nothing, and no look ever will.
    Unobservable,
}

impl Evidence {
    /// What the worker that sent the attempt was told.
    pub fn answer(observation: Observation, is_call: bool) -> Self {
        let (proves, detail, result) = match observation {
            Observation::Done(result) => (Proves::Happened, String::new(), result),
            Observation::Errored(result) if is_call => {
                (Proves::Errored, String::new(), Some(result))
            }
            Observation::Errored(result) => {
                (Proves::Nothing, "the target answered with an error".into(), Some(result))
            }
            Observation::NoEffect(why) => (Proves::Refused(Reason::NoEffect), why, None),
            Observation::Drift(drift) => {
                (Proves::Refused(Reason::Drift), drift_advice(&drift), None)
            }
            Observation::NotSubmitted(why) => (Proves::Void(Seen::NotSubmitted), why, None),
            Observation::Unknown(why) => (Proves::Nothing, why, None),
        };
        Self::new(Source::Worker, proves, &detail, result)
    }

    /// What a look found. "It is not there" is proof only behind a fence.
    pub fn finding(finding: Finding, is_fenced: bool) -> Self {
        let (proves, detail, result) = match finding {
            Finding::Happened(result) => (Proves::Happened, String::new(), result),
            Finding::Absent if is_fenced => {
                (Proves::Void(Seen::NoEffect), "the attempt was lost before it landed".into(), None)
            }
            Finding::Absent => {
                (Proves::Nothing, "it is not on the target, but may still land".into(), None)
            }
            Finding::Inconclusive(why) => (Proves::Nothing, why, None),
            Finding::Unobservable => {
                (Proves::Unobservable, "the target cannot be observed".into(), None)
            }
        };
        Self::new(Source::Look, proves, &detail, result)
    }

    /// What the agent that ran the attempt says. It never earns another.
    pub(super) fn reported(outcome: Outcome, result: Option<Value>) -> Self {
        let (proves, detail) = match outcome {
            Outcome::Done => (Proves::Happened, ""),
            Outcome::Errored => (Proves::Errored, ""),
            Outcome::Failed => {
                (Proves::Refused(Reason::NoEffect), "its agent says that it did not happen")
            }
            Outcome::Unknown => (Proves::Nothing, "its agent does not know what came of it"),
        };
        Self::new(Source::Caller, proves, detail, result)
    }

    fn new(source: Source, proves: Proves, detail: &str, result: Option<Value>) -> Self {
        if result.as_ref().is_some_and(|result| !fits(result)) {
            let detail = "its result was not kept: it is over 1 MiB, nests more than 64 deep, or has a reserved key";
            return Self { source, proves, detail: detail.into(), result: None };
        }
        Self { source, proves, detail: clip(detail), result }
    }

    fn happened(&self) -> Option<bool> {
        match self.proves {
            Proves::Happened => Some(true),
            Proves::Refused(_) | Proves::Void(_) => Some(false),
            Proves::Errored | Proves::Nothing | Proves::Unobservable => None,
        }
    }

    fn seen(&self) -> Seen {
        match self.proves {
            Proves::Happened => Seen::Succeeded,
            Proves::Refused(_) => Seen::NoEffect,
            Proves::Void(seen) => seen,
            Proves::Errored | Proves::Nothing | Proves::Unobservable => Seen::Unknown,
        }
    }
}

pub(super) fn drift_advice(drift: &str) -> String {
    format!("nothing was written: {drift:.400}; mend the target, or adopt what it holds")
}

/// What follows a report, for its worker.
#[derive(Debug)]
pub enum Sequel {
    /// More is due soon: ask what.
    Soon,
    /// Nothing, or nothing that is worth waiting for.
    Later,
    /// The request has ended.
    Ended(Box<Request>),
}

/// Takes evidence under any policy, and while frozen.
pub fn report<'a>(id: &'a RequestId, attempt: u32, evidence: &'a Evidence) -> Step<'a, Sequel> {
    Step::about(id, move |tx| hear(tx, tx.stored(id)?, attempt, evidence))
        .reading([keys::content(id)])
        .writing("observe")
}

pub(super) fn hear(
    tx: &mut Tx<'_>,
    mut record: Record,
    attempt: u32,
    evidence: &Evidence,
) -> Result<Sequel, Stop> {
    let (id, content) = (record.id().clone(), tx.content(record.id())?);
    let is_latest = record.attempts() == attempt;
    let Some(known) = record.history.attempts.get_mut(attempt.saturating_sub(1) as usize) else {
        return Err(Fault::missing(&tx.stream, &format!("attempt {attempt} of {id}")).into());
    };
    if evidence.source != Source::Look && std::mem::replace(&mut known.answered, true) {
        return Ok(Sequel::Later);
    }
    let concluded = known.happened;
    let is_awaited = match record.state {
        State::InFlight { .. } | State::Recovering { .. } | State::Unknown { .. } => is_latest,
        // That this attempt came to nothing says nothing of one that the store has forgotten.
        State::Forgotten => is_latest && evidence.happened() == Some(true),
        _ => false,
    };
    if is_awaited {
        take(tx, &mut record, content.as_ref(), evidence)?;
    } else if !take_late(tx, &mut record, content.as_ref(), attempt, concluded, evidence)? {
        return Ok(Sequel::Later);
    }
    let has_more = match record.state {
        State::Ready { .. } => is_awaited,
        _ => record.state.looks().is_some_and(|looks| looks.due <= tx.now_ms()),
    };
    Ok(match lifecycle::conclude(tx, record, content)? {
        _ if has_more => Sequel::Soon,
        request if request.status.is_open() => Sequel::Later,
        request => Sequel::Ended(Box::new(request)),
    })
}

/// Evidence about the attempt that the request is waiting on.
fn take(
    tx: &mut Tx<'_>,
    record: &mut Record,
    content: Option<&Content>,
    evidence: &Evidence,
) -> Result<(), Stop> {
    let is_fruitless_look = evidence.source == Source::Look && evidence.happened().is_none();
    // Looking again and learning nothing is not news.
    if !(is_fruitless_look && record.status() == Status::Unknown) {
        learn(tx, record, content, record.attempts(), evidence, Hearer::Loop)?;
    }
    if let Some(attempt) = record.history.attempts.last_mut() {
        attempt.happened = evidence.happened();
    }
    let ending = match &evidence.proves {
        Proves::Happened => Ending::done(),
        Proves::Errored => Ending::new(Status::Errored, Reason::ToolError),
        Proves::Refused(reason) => Ending::new(Status::Failed, reason.clone()),
        Proves::Void(_) => return try_again(tx, record, &evidence.detail),
        Proves::Nothing | Proves::Unobservable => {
            stay_in_doubt(tx, record, evidence);
            return Ok(());
        }
    };
    let basis = if evidence.source == Source::Caller { Basis::Reported } else { Basis::Observed };
    lifecycle::end(tx, record, ending.saying(&*evidence.detail).known_as(basis))
}

fn stay_in_doubt(tx: &mut Tx<'_>, record: &mut Record, evidence: &Evidence) {
    let now = tx.now_ms();
    if evidence.source == Source::Caller && record.status() != Status::Unknown {
        return lifecycle::doubt(tx, record, None, evidence.detail.clone());
    }
    if evidence.source == Source::Worker {
        // A look may settle it at once, so it is not `unknown` before one has been tried.
        if let State::InFlight { workflow, .. } = &record.state {
            record.state = State::Recovering {
                workflow: workflow.clone(),
                looks: Looks { since: now, due: now },
                lost: Some(evidence.detail.clone()),
            };
        }
        return;
    }
    let so_far = record.state.looks().filter(|_| evidence.proves != Proves::Unobservable);
    let next = so_far.map(|Looks { since, .. }| Looks { since, due: now + backoff(now - since) });
    if let State::Unknown { looks, .. } = &mut record.state {
        *looks = next;
        return;
    }
    let lost = record.state.detail().unwrap_or("its worker fell silent");
    let detail = clip(&format!("{lost:.240}; {}", evidence.detail));
    lifecycle::doubt(tx, record, next, detail);
}

/// The last attempt is void. Another follows if the loop and the approvals still allow one.
fn try_again(tx: &mut Tx<'_>, record: &mut Record, detail: &str) -> Result<(), Stop> {
    let now = tx.now_ms();
    record.note(tx.now, "no_effect", None);
    let workflow = record.state.workflow_mut().cloned();
    let attempts_left = workflow.as_ref().map_or(0, workflow::Workflow::attempts_left);
    let ending = if record.history.cancelled {
        Ending::new(Status::Cancelled, Reason::Cancelled)
    } else if let Some(ending) = lapse::why_never_sent(tx, record)? {
        ending
    } else if let Some(workflow) = workflow.and_then(|it| it.retry(record.signed(), now)) {
        if record.status() == Status::Unknown {
            lifecycle::announce_approval(tx, record);
        }
        let ms_left = record.deadline().unix_ms() - now;
        let due = now + retry_pause(record.attempts(), attempts_left, ms_left);
        record.state = State::Ready { workflow, due, put_off: Some(detail.into()) };
        return Ok(());
    } else {
        Ending::new(Status::Failed, Reason::AttemptsSpent)
    };
    lifecycle::call_off(tx, record, ending.saying(detail))
}

/// Whether the gate still looks for an effect that people said did not happen.
pub(super) fn keeps_watch(tx: &Tx<'_>, record: &Record) -> bool {
    record.state.ending().and_then(|ending| ending.watch).is_some_and(|watch| {
        record.statement.era == tx.head.era
            && watch.version == values::version(tx)
            && tx.now_ms() - watch.since < DAY_MS
    })
}

/// Evidence about an attempt that was already `concluded`. Gives whether the record has changed.
fn take_late(
    tx: &mut Tx<'_>,
    record: &mut Record,
    content: Option<&Content>,
    attempt: u32,
    concluded: Option<bool>,
    evidence: &Evidence,
) -> Result<bool, Stop> {
    let is_attested = record.state.basis() == Some(Basis::Attested) && record.attempts() == attempt;
    let is_watched = keeps_watch(tx, record);
    let contradicts = match (evidence.source, concluded, evidence.happened()) {
        (Source::Worker | Source::Caller, Some(false), Some(true)) => true,
        (Source::Worker, Some(true), Some(false)) => is_attested,
        // A late look may have seen what a later attempt or change wrote, unless there was none.
        (Source::Look, Some(false), Some(true)) => is_watched && is_attested,
        _ => false,
    };
    if evidence.source == Source::Look && !contradicts {
        let Some(ending) = record.state.ending_mut() else { return Ok(false) };
        let Some(watch) = ending.watch.take() else { return Ok(false) };
        if is_watched && evidence.proves != Proves::Unobservable {
            let now = tx.now_ms();
            ending.watch = Some(Watch { due: now + backoff(now - watch.since), ..watch });
        }
        return Ok(true);
    }
    record.note(tx.now, "late_answer", None);
    learn(tx, record, content, attempt, evidence, Hearer::ChainOnly)?;
    if contradicts {
        let (did, was) = match concluded {
            Some(true) => ("did not happen", "happened"),
            _ => ("happened", "had not"),
        };
        let detail = format!(
            "late evidence says that attempt {attempt} {did}, though it was concluded that it {was}; check the target, and resolve it"
        );
        if !record.is_unfinished() {
            lane::enter(tx, record)?;
        }
        record.history.doubts += 1;
        lifecycle::move_to(tx, record, State::Contradicted { detail });
    }
    Ok(true)
}

/// Who is told of evidence, beside the chain.
#[derive(Clone, Copy)]
enum Hearer<'a> {
    Loop,
    /// The loop, which is told that it rests on this resolve.
    LoopOnTheWordOf(&'a Record),
    /// Nobody: the loop has moved on to another attempt, or ended.
    ChainOnly,
}

/// Keeps evidence: as an effect receipt in the chain, and its result beside that.
fn learn(
    tx: &mut Tx<'_>,
    record: &mut Record,
    content: Option<&Content>,
    attempt: u32,
    evidence: &Evidence,
    hearer: Hearer<'_>,
) -> Result<(), Stop> {
    let (tells_loop, resolve) = match hearer {
        Hearer::Loop => (true, None),
        Hearer::LoopOnTheWordOf(resolve) => (true, Some(resolve.signed())),
        Hearer::ChainOnly => (false, None),
    };
    let listening = record.state.workflow_mut().filter(|_| tells_loop);
    let now = listening.map_or(tx.now_ms(), |workflow| workflow.clamp(tx.now_ms()));
    let observation = evidence.seen();
    let moments = record.timeline.len();
    let receipt = workflow::receipt(record.signed(), attempt, moments, observation, resolve, now)?;
    if let Some(workflow) = record.state.workflow_mut().filter(|_| tells_loop) {
        workflow.observe(&receipt, now);
    }
    let result = evidence.result.as_ref().zip(content).map(|(result, content)| {
        tx.put(keys::result(record.id()), result);
        result_digest(&content.salt, result)
    });
    let artifact = tx.attach(record, receipt);
    let request = record.id().clone();
    let source = evidence.source;
    tx.events.push(Event::Learnt { request, attempt, observation, source, artifact, result });
    Ok(())
}

/// Ends the unknown effect that `resolve` is about, on the word of its approvers.
pub(super) fn attest(tx: &mut Tx<'_>, resolve: &Record, happened: bool) -> Result<(), Stop> {
    let Some(about) = &resolve.statement.about else {
        return Err(Fault::missing(&tx.stream, "a resolve's subject").into());
    };
    let mut record = tx.stored(about)?;
    let (proves, status) = match happened {
        true => (Proves::Happened, Status::Done),
        false => (Proves::Refused(Reason::Attested), Status::Failed),
    };
    let evidence = Evidence::new(Source::People, proves, "", None);
    let attempt = record.attempts();
    learn(tx, &mut record, None, attempt, &evidence, Hearer::LoopOnTheWordOf(resolve))?;
    if let Some(attempt) = record.history.attempts.last_mut() {
        attempt.happened = Some(happened);
    }
    // People who overrule a contradiction have seen the evidence already.
    let is_observable = record.state.looks().is_some();
    let detail = format!("attested by {} in {}", resolve.approvers().join(", "), resolve.id());
    let ending = Ending::new(status, Reason::Attested).saying(&*detail).known_as(Basis::Attested);
    lifecycle::end(tx, &mut record, ending.caused_by(Some(resolve.id().clone())))?;
    if let Some(ending) = record.state.ending_mut().filter(|_| is_observable && !happened) {
        let now = tx.now_ms();
        ending.watch = Some(Watch { since: now, due: now + 1_000, version: values::version(tx) });
    }
    lifecycle::save(tx, &mut record)
}
