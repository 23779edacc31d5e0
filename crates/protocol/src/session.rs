//! A call that is asked for in a process's session with its tool is sent there, while that process lives.

use crate::{
    format::{
        Alive,
        keys::{ALIVE, PROCESSES},
    },
    model::{Statement, session_of},
    transaction::{Stop, Tx, get},
};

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
