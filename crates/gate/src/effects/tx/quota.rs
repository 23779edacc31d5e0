//! How much one agent may ask.

use super::{Stop, Tx, refuse};
use crate::{
    Refusal,
    effects::records::{Quota, VOLUME},
    stored::encode,
};

const MINUTE_US: i64 = 60_000_000;
const HOUR_US: i64 = 60 * MINUTE_US;
/// The bytes of large arguments that an agent may store in an hour: this many for each request
/// that it may make in a minute, and at least as many as for 256.
const VOLUME_PER_REQUEST: u64 = 256 << 10;

/// Spends `cost` of an allowance that is whole again at `refilled_at`, and of which one `window`'s
/// worth may go at once. All are microseconds. If too little is left, gives the milliseconds to wait.
fn spend(refilled_at: &mut i64, now: i64, cost: i64, window: i64) -> Result<(), u64> {
    // A debt of more than the window means that the clock was set back.
    let owed = Some(*refilled_at - now).filter(|debt| (0..=window + 1_000_000).contains(debt));
    let debt = owed.unwrap_or(0) + cost;
    if debt > window {
        return Err(((debt - window) as u64).div_ceil(1000));
    }
    *refilled_at = now + debt;
    Ok(())
}

fn too_fast(allowed: &str, ms: u64) -> Stop {
    let message = format!("an agent may {allowed}; try again in {ms} ms");
    Refusal::new("RATE_LIMITED", message).retry_after(ms).into()
}

impl Tx<'_> {
    pub(super) fn spend_allowance(&self, quota: &mut Quota) -> Result<(), Stop> {
        let per_minute = self.policy()?.document().limits.per_minute;
        let cost = MINUTE_US / i64::from(per_minute);
        spend(&mut quota.refilled_at, self.now_ms() * 1000, cost, MINUTE_US)
            .map_err(|ms| too_fast(&format!("make {per_minute} requests a minute"), ms))
    }

    /// Counts `bytes` of large arguments against the agent whose stream this is.
    pub(super) fn spend_volume(&mut self, agent_stream: &str, bytes: usize) -> Result<(), Stop> {
        let per_minute = self.policy()?.document().limits.per_minute;
        let per_hour = u64::from(per_minute.max(256)) * VOLUME_PER_REQUEST;
        let cost = (bytes as u64 * HOUR_US as u64 / per_hour) as i64;
        let mut refilled_at = self.get_in(agent_stream, VOLUME)?.unwrap_or_default();
        spend(&mut refilled_at, self.now_ms() * 1000, cost, HOUR_US).map_err(|ms| {
            too_fast(&format!("send {} MiB of large arguments an hour", per_hour >> 20), ms)
        })?;
        self.write_in(agent_stream).put(VOLUME, encode(&refilled_at));
        Ok(())
    }

    pub(super) fn take_open_slot(&self, quota: &mut Quota, ended: u64) -> Result<(), Stop> {
        let cap = self.policy()?.document().limits.open;
        quota.ended = quota.ended.max(ended);
        if quota.opened.saturating_sub(quota.ended) >= cap.into() {
            return refuse(
                "TOO_MANY_OPEN",
                format!(
                    "an agent may have {cap} requests open; wait for one to end, or withdraw one"
                ),
            );
        }
        quota.opened += 1;
        Ok(())
    }
}
