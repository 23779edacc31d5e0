//! An unfinished effect comes first. A scenario has one lane, and a tool one for each set of arguments.

use pawl_receipts::Digest;

use crate::{
    format::{Lane, keys},
    lapse,
    model::{Repeat, RequestId, Status},
    reason::Reason,
    state::Record,
    transaction::{Stop, Tx},
};

/// The lane's unfinished effects, once whatever has lapsed in it is gone.
pub(crate) fn unfinished(tx: &Tx<'_>, call: Option<Digest>) -> Result<Vec<RequestId>, Stop> {
    let ids = tx.lane(call)?.unfinished;
    for id in &ids {
        lapse::current(tx, id)?;
    }
    Ok(ids)
}

pub(crate) fn require_free(tx: &Tx<'_>, call: Option<Digest>) -> Result<(), Stop> {
    let Some(id) = unfinished(tx, call)?.into_iter().next() else { return Ok(()) };
    let message =
        format!("the effect of {id} is unfinished, and comes first; try again once it has ended");
    Err(Reason::Blocked.because(message).caused_by(id).into())
}

/// The same, for a request that is about to enter it.
pub(crate) fn require_free_for(tx: &Tx<'_>, record: &Record) -> Result<(), Stop> {
    if record.is_repeatable { Ok(()) } else { require_free(tx, record.call) }
}

pub(crate) fn enter(tx: &mut Tx<'_>, record: &Record) -> Result<(), Stop> {
    let mut lane = tx.lane(record.call)?;
    lane.unfinished.extend((!record.is_repeatable).then(|| record.id().clone()));
    tx.head.unfinished += 1;
    store(tx, record.call, lane);
    Ok(())
}

pub(crate) fn leave(tx: &mut Tx<'_>, record: &Record) -> Result<(), Stop> {
    let mut lane = tx.lane(record.call)?;
    lane.unfinished.retain(|id| id != record.id());
    if record.call.is_some() && (record.attempts() > 0 || record.status() == Status::Done) {
        // Statements name the last call, so one that ends a second time must not become that again.
        let later = lane.last.take().filter(|_| record.was_reopened());
        let request = later.map_or_else(|| record.id().clone(), |last| last.request);
        lane.last = Some(Repeat { request, at: tx.now });
    }
    tx.head.unfinished = tx.head.unfinished.saturating_sub(1);
    store(tx, record.call, lane);
    Ok(())
}

fn store(tx: &mut Tx<'_>, call: Option<Digest>, lane: Lane) {
    match call {
        Some(call) => tx.put(keys::lane(call), &lane),
        None => tx.head.lane = lane,
    }
}
