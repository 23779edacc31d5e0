//! A call that its agent runs, under a claim that it gets once.
//!
//! The claim takes the same checks as a worker's. But nothing can look for the effect, and the agent's
//! word is only that: it ends the request, and never earns another attempt or gives a budget back.

use std::borrow::Cow;

use pawl_receipts::Digest;
use serde_json::Value;

use super::{
    claim::{self, Next, Worker},
    plan::Step,
    read,
    report::{self, Evidence},
};
use crate::{
    bulk::Bulk,
    format::{Feature, keys},
    lifecycle,
    model::{Agent, Effect, Outcome, RequestId, Subject},
    reason::Reason,
    state::{Caller, Record, State},
    transaction::{Stop, Tx, get, refuse},
};

/// What an agent asks for as it claims.
#[derive(Debug, Clone, Copy)]
pub struct Claiming<'a> {
    /// Whose request it is.
    pub agent: &'a Agent,
    /// What it will renew and report with.
    pub ticket: &'a str,
    /// Whether the request is to be [found](claimed_under) by that alone.
    pub is_indexed: bool,
    /// If not, the claim lasts the tool's timeout.
    pub renews: bool,
    /// Whether the process has room for large arguments.
    pub has_room: bool,
}

/// What came of a claim.
#[derive(Debug)]
pub enum Taken {
    /// It is the agent's for this many milliseconds, once the writes are applied.
    Claimed(Effect, i64),
    /// Make room for arguments of this size, and ask again.
    MakeRoom(Bulk),
    /// It failed a last check. Asking again says which.
    Ended,
}

/// An outcome, in the form that is kept.
#[derive(Debug)]
pub struct Report(Evidence);

impl Report {
    /// `result` is for the agent, and for approvers to read.
    pub fn new(outcome: Outcome, result: Option<Value>) -> Self {
        Self(Evidence::reported(outcome, result))
    }
}

fn timeout_ms(tx: &Tx<'_>) -> Result<Option<i64>, Stop> {
    Ok(tx.policy()?.tool(tx.subject.name()).and_then(|tool| tool.caller_timeout_ms))
}

pub(super) fn of_new_call(tx: &mut Tx<'_>) -> Result<Option<Caller>, Stop> {
    Ok(timeout_ms(tx)?.map(|_| Caller::default()).inspect(|_| tx.mark(Feature::Caller)))
}

fn digest(ticket: &str) -> Digest {
    Digest::of_bytes(ticket.as_bytes())
}

fn require_claimable(tx: &Tx<'_>, record: &Record) -> Result<(), Stop> {
    let id = record.id();
    match record.state {
        _ if record.caller.is_none() => refuse(
            Reason::NotClaimable,
            format!("the gate sends {id} itself; wait for its outcome"),
        ),
        _ if record.attempts() > 0 => refuse(
            Reason::AlreadyClaimed,
            format!("{id} has been claimed, and may have run; do not run it"),
        ),
        State::Pending => refuse(Reason::NotApproved, format!("{id} still waits for a person")),
        State::Ready { .. } if tx.active.frozen => {
            refuse(Reason::Frozen, "the gate is frozen; claim it after the thaw")
        }
        State::Ready { .. }
            if !record.is_repeatable && tx.lane(record.call)?.unfinished.len() > 1 =>
        {
            refuse(
                Reason::Blocked,
                "the outcome of the same call is in doubt again, and comes first",
            )
        }
        State::Ready { .. } => Ok(()),
        _ => Err(lifecycle::too_late(record)),
    }
}

/// Gives an approved call to its agent, once.
pub fn claim<'a>(id: &'a RequestId, claiming: Claiming<'a>) -> Step<'a, Taken> {
    let Claiming { agent, ticket, is_indexed, renews, has_room } = claiming;
    let stream = keys::agent_stream(agent.name());
    let index = keys::ticket(digest(ticket));
    let reads = is_indexed.then(|| (stream.clone(), index.clone()));
    Step::about(id, move |tx| {
        let (mut record, timeout_ms) = (read::own(tx, agent, id)?, timeout_ms(tx)?);
        require_claimable(tx, &record)?;
        let bulk = tx.context.view.record(&tx.stream, &keys::content(id)).map(Bulk::of);
        if let Some(bulk) = bulk.filter(|bulk| !bulk.is_small() && !has_room) {
            return Ok(Taken::MakeRoom(bulk));
        }
        let term_ms = timeout_ms.filter(|_| !renews).unwrap_or(tx.lease_ms());
        let worker = Worker {
            unready: None,
            is_blind: true,
            writes_all: false,
            has_room,
            is_impatient: false,
            inspection: None,
            term_ms: Some(term_ms),
        };
        record.caller = Some(Caller { ticket: Some(digest(ticket)) });
        let Next::Send { effect, .. } = claim::claim(tx, record, tx.content(id)?, &worker)? else {
            return Ok(Taken::Ended);
        };
        if is_indexed {
            tx.writes.put(&stream, index.clone(), id);
        }
        Ok(Taken::Claimed(effect, term_ms))
    })
    .reading([keys::content(id)])
    .reading_anywhere(reads.into_iter())
    .writing("claim")
}

/// The request that `agent` last claimed under a ticket of its own choosing.
pub fn claimed_under<'a>(agent: &'a Agent, ticket: &'a str) -> Step<'a, Option<RequestId>> {
    Step::on(Cow::Owned(Subject::Gate), move |tx| {
        get(tx.context.view, &keys::agent_stream(agent.name()), &keys::ticket(digest(ticket)))
    })
}

fn claimed(tx: &Tx<'_>, agent: &Agent, id: &RequestId, ticket: &str) -> Result<Record, Stop> {
    let record = read::own(tx, agent, id)?;
    match record.attempts() > 0 && record.caller.is_some_and(|it| it.ticket == Some(digest(ticket)))
    {
        true => Ok(record),
        false => refuse(Reason::BadTicket, format!("that is not the ticket of a claim of {id}")),
    }
}

/// Keeps a claim for one more lease, unless it is over.
pub fn renew<'a>(agent: &'a Agent, id: &'a RequestId, ticket: &'a str) -> Step<'a, ()> {
    Step::about(id, move |tx| {
        let mut record = claimed(tx, agent, id, ticket)?;
        let State::InFlight { until, .. } = &mut record.state else { return Ok(()) };
        *until = (*until).max(tx.now_ms() + tx.lease_ms());
        lifecycle::save(tx, &mut record)
    })
    .writing("renew")
}

/// Takes an agent's first report of its claim, however late. Any further one changes nothing.
pub fn report<'a>(
    agent: &'a Agent,
    id: &'a RequestId,
    ticket: &'a str,
    report: &'a Report,
) -> Step<'a, ()> {
    Step::about(id, move |tx| {
        report::hear(tx, claimed(tx, agent, id, ticket)?, 1, &report.0).map(drop)
    })
    .reading([keys::content(id)])
    .writing("observe")
}
