//! Calls that repeat one that was sent.
//!
//! A call's statement names the call that it repeats, so an approval binds what the approver knew.
//! If another is sent while it waits, it gets a new statement, which no earlier signature fits.

use pawl_receipts::{Digest, Timestamp};

use crate::{
    model::{Repeat, RequestId, statement::Nonce},
    state::Record,
    transaction::{Stop, Tx},
};

/// The moment in a timeline at which a call got a new statement.
pub(crate) const RESTATED: &str = "restated";

/// The last call that was sent in this lane, if that was within the repeat window before `asked_at`,
/// or at any time since.
pub(crate) fn recent(
    tx: &Tx<'_>,
    call: Option<Digest>,
    asked_at: Timestamp,
) -> Result<Option<Repeat>, Stop> {
    let Some(last) = tx.lane(call)?.last else { return Ok(None) };
    let window = tx.document()?.limits.repeat_window_ms;
    Ok((asked_at.unix_ms() - last.at.unix_ms() < window).then_some(last))
}

/// The recent call that this one repeats, if its statement does not say so.
pub(crate) fn untold(tx: &Tx<'_>, record: &Record) -> Result<Option<RequestId>, Stop> {
    if record.is_repeatable {
        return Ok(None);
    }
    let repeated = recent(tx, record.call, record.statement.created_at)?.map(|it| it.request);
    Ok(repeated.filter(|id| Nonce::of(&record.statement).repeats != Some(&id.to_string())))
}

pub(crate) fn was_restated(record: &Record) -> bool {
    record.timeline.iter().any(|moment| moment.what == RESTATED)
}
