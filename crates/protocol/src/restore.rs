//! What a store that has gone back in time can no longer be sure of.
//!
//! The gate counts its restores, and each request and grant keeps the count under which it was made.
//! So one commit puts all of them in doubt, however many there are.

use pawl_receipts::Timestamp;

use crate::{
    state::Record,
    transaction::{Stop, Tx, timestamp},
};

/// Whether the request was open in the backup, and has yet to be put in doubt.
pub(crate) fn has_overtaken(tx: &Tx<'_>, record: &Record) -> bool {
    record.status().is_open() && record.restores < tx.active.restores()
}

/// When a window that began with the last restore ends, unless it has.
pub(crate) fn window_end(tx: &Tx<'_>, window_ms: i64) -> Result<Option<Timestamp>, Stop> {
    let end = tx.active.restored.map(|restored| restored.at.unix_ms() + window_ms);
    Ok(end.filter(|end| tx.now_ms() < *end).map(timestamp).transpose()?)
}
