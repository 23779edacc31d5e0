//! Our own effects never overtake a preview. So where an upstream has previews, its gated calls take
//! turns: a previewed one is in flight alone, and its preview counts only if no other was claimed since.
//!
//! They also go in the order of their approval. That is a courtesy, which a worker may give up on.

use crate::{
    format::{
        Turn, Turns,
        keys::{self, TURNS},
    },
    state::{Record, State},
    transaction::{Stop, Tx, get},
};

/// Calls that are approved beyond this many have no place in the order.
const MAX_WAITING: usize = 128;

/// What a call has to wait for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// A call that is in flight.
    InFlight,
    /// One that was approved earlier. Its upstream has had this many claims so far.
    Behind(u64),
}

fn turns(tx: &Tx<'_>, upstream: &str) -> Result<Turns, Stop> {
    let stream = keys::upstream_stream(upstream);
    let mut turns: Turns = get(tx.context.view, &stream, TURNS)?.unwrap_or_default();
    turns.calls.retain(|call| tx.now_ms() < call.until);
    Ok(turns)
}

/// How many claims the call's upstream has had, if it is the call's turn.
pub(crate) fn ask(
    tx: &Tx<'_>,
    record: &Record,
    is_impatient: bool,
) -> Result<Result<u64, Queue>, Stop> {
    let Some(peers) = &record.peers else { return Ok(Ok(0)) };
    let Turns { claims, calls } = turns(tx, &peers.upstream)?;
    let is_other = |call: &&Turn| call.request != *record.id();
    let clashes = |call: &&Turn| call.is_previewed || peers.is_previewed;
    let mut in_flight = calls.iter().filter(is_other).filter(|call| call.due.is_none());
    let mut ahead = calls.iter().take_while(is_other).filter(clashes);
    let is_behind = ahead.any(|call| call.due <= Some(tx.now_ms()));
    // One that is ahead may be waiting for those in flight, so patience runs only while none is.
    if in_flight.any(|call| clashes(&call) || is_behind) {
        return Ok(Err(Queue::InFlight));
    }
    Ok(if is_behind && !is_impatient { Err(Queue::Behind(claims)) } else { Ok(claims) })
}

/// Makes the call's turn follow its state.
pub(crate) fn note(tx: &mut Tx<'_>, record: &Record) -> Result<(), Stop> {
    let Some(peers) = &record.peers else { return Ok(()) };
    let turn = |due, until| {
        Some(Turn { request: record.id().clone(), is_previewed: peers.is_previewed, due, until })
    };
    let turn = match record.state {
        State::Pending => return Ok(()),
        State::Ready { due, .. } => turn(Some(due), record.statement.expires_at.unix_ms()),
        // A call that has got no answer may still land, so it keeps its turn for one more lease.
        State::InFlight { until, .. } => turn(None, until + tx.lease_ms()),
        State::Recovering { .. } | State::Unknown { .. } => return Ok(()),
        _ => None,
    };
    let mut turns = turns(tx, &peers.upstream)?;
    let place = turns.calls.iter().position(|call| call.request == *record.id());
    let is_sent = |call: &Turn| call.due.is_none();
    if turn.as_ref().is_some_and(is_sent) && !place.is_some_and(|at| is_sent(&turns.calls[at])) {
        turns.claims += 1;
    }
    match (place, turn) {
        (Some(at), Some(turn)) => turns.calls[at] = turn,
        (Some(at), None) => drop(turns.calls.remove(at)),
        (None, Some(turn)) if is_sent(&turn) || turns.calls.len() < MAX_WAITING => {
            turns.calls.push(turn);
        }
        (None, _) => return Ok(()),
    }
    tx.writes.put(&keys::upstream_stream(&peers.upstream), TURNS, &turns);
    Ok(())
}
