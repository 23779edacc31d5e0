//! A call that is asked for in a process's session with its tool is sent there, while that process lives.
//! One that is bound to its session is sent on no other.

use crate::{
    format::{
        Alive,
        keys::{ALIVE, PROCESSES},
    },
    model::{Statement, Status, session_of, statement::Nonce},
    reason::Reason,
    state::Ending,
    transaction::{Stop, Tx, get},
};

/// On which session with its tool a call is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// One that nobody has used.
    Fresh,
    /// The one that this process's agents use.
    Common,
    /// The one of this process that has this number, or none.
    Bound(u64),
}

pub(crate) fn route(tx: &Tx<'_>, statement: &Statement) -> Route {
    match Nonce::of(statement).bound {
        // No session has the number 0.
        Some(number) => Route::Bound(number.parse().unwrap_or(0)),
        None if is_ours(tx, statement) => Route::Common,
        None => Route::Fresh,
    }
}

/// Whether the call is bound to a session whose process has stopped.
pub(crate) fn is_orphaned(tx: &Tx<'_>, statement: &Statement) -> Result<bool, Stop> {
    if Nonce::of(statement).bound.is_none() || is_ours(tx, statement) {
        return Ok(false);
    }
    Ok(anothers_until(tx, statement)?.is_none())
}

/// What becomes of a call whose session is gone.
pub(crate) fn ended() -> Ending {
    let why = "the session in which it was asked for is gone, and its state with it; ask again";
    Ending::new(Status::Stale, Reason::SessionEnded).saying(why)
}

/// Whether the call belongs to this process's session.
pub(crate) fn is_ours(tx: &Tx<'_>, statement: &Statement) -> bool {
    session_of(statement) == Some(&tx.context.process.id)
}

/// If the call belongs to another process that lives: until when that is known to.
pub(crate) fn anothers_until(tx: &Tx<'_>, statement: &Statement) -> Result<Option<i64>, Stop> {
    let Some(process) = session_of(statement).filter(|_| !is_ours(tx, statement)) else {
        return Ok(None);
    };
    let alive: Alive = get(tx.context.view, PROCESSES, ALIVE)?.unwrap_or_default();
    Ok(alive.until(process, tx.now_ms()))
}
