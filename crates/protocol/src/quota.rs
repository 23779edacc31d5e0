//! How much one agent may ask.

use crate::{
    format::{Quota, keys::VOLUME},
    rate::{self, MINUTE},
    reason::Reason,
    transaction::{Stop, Tx, get, refuse},
};

const HOUR: i64 = 60 * MINUTE;
/// The bytes of large arguments that an agent may store in an hour: this many for each request
/// that it may make in a minute, and at least as many as for 256.
const VOLUME_PER_REQUEST: u64 = 256 << 10;

pub(crate) fn spend_request(tx: &Tx<'_>, quota: &mut Quota) -> Result<(), Stop> {
    let per_minute = tx.policy()?.document.limits.per_minute;
    let cost = MINUTE / i64::from(per_minute);
    let limit = || format!("an agent may make {per_minute} requests a minute");
    Ok(rate::spend(&mut quota.refilled_at, tx.now_ms() * 1000, cost, MINUTE, limit)?)
}

/// Counts `bytes` of large arguments against the agent whose stream this is.
pub(crate) fn spend_volume(tx: &mut Tx<'_>, stream: &str, bytes: usize) -> Result<(), Stop> {
    let per_minute = tx.policy()?.document.limits.per_minute;
    let per_hour = u64::from(per_minute.max(256)) * VOLUME_PER_REQUEST;
    let cost = (bytes as u64 * HOUR as u64 / per_hour) as i64;
    let mut refilled_at = get(tx.context.view, stream, VOLUME)?.unwrap_or_default();
    let limit = || format!("an agent may send {} MiB of large arguments an hour", per_hour >> 20);
    rate::spend(&mut refilled_at, tx.now_ms() * 1000, cost, HOUR, limit)?;
    tx.writes.put(stream, VOLUME, &refilled_at);
    Ok(())
}

/// At least `ended` of the agent's requests have ended, by a recent count.
pub(crate) fn take_open_slot(tx: &Tx<'_>, quota: &mut Quota, ended: u64) -> Result<(), Stop> {
    let cap = tx.policy()?.document.limits.open;
    quota.ended = quota.ended.max(ended);
    if quota.opened.saturating_sub(quota.ended) >= cap.into() {
        let message =
            format!("an agent may have {cap} requests open; wait for one to end, or withdraw one");
        return refuse(Reason::TooManyOpen, message);
    }
    quota.opened += 1;
    Ok(())
}
