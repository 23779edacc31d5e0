//! Pauses, and work that was put off by a clock that has since been set back.

use super::plan::Step;
use crate::{lifecycle, model::RequestId, state::State};

/// A clock that is corrected by less than this holds nothing up for long.
pub const SLACK_MS: i64 = 1_000;
const LONGEST_BACKOFF_MS: i64 = 300_000;

/// The pause before the next look at something that has been in doubt for `age_ms`.
pub(super) fn backoff(age_ms: i64) -> i64 {
    (age_ms / 2).clamp(250, LONGEST_BACKOFF_MS)
}

/// Pauses double from a tenth of a second, until they spread the attempts that are left over the
/// time that is left. So a target that comes back before the request expires still gets it.
pub(super) fn retry_pause(attempts_made: u32, attempts_left: u32, ms_left: i64) -> i64 {
    let doubled = 50 << attempts_made.min(40);
    let spread = ms_left / (i64::from(attempts_left) + 1);
    spread.clamp(100, doubled.max(100))
}

/// Brings the request's next step forward if it was planned by a clock that was ahead, and says
/// whether it was. A claim gets one more lease, in which a worker that lives renews it.
pub fn rewind(id: &RequestId) -> Step<'_, bool> {
    Step::about(id, |tx| {
        let mut record = tx.stored(id)?;
        let now = tx.now_ms();
        let lease = tx.lease_ms();
        let was_ahead = record.timeline.iter().any(|moment| moment.at.unix_ms() > now + SLACK_MS);
        // Looks, and putting a first attempt off, leave no moment behind.
        let is_too_far = |due: i64| due > now + LONGEST_BACKOFF_MS.max(lease) + SLACK_MS;
        let is_first = record.attempts() == 0;
        match &mut record.state {
            State::Ready { due, .. }
                if *due > now && (was_ahead || (is_first && is_too_far(*due))) =>
            {
                *due = now;
            }
            State::InFlight { until, .. } if *until > now + lease && was_ahead => {
                *until = now + lease;
            }
            State::Recovering { looks, .. } | State::Unknown { looks: Some(looks), .. }
                if looks.due > now && (was_ahead || is_too_far(looks.due)) =>
            {
                looks.since = looks.since.min(now);
                looks.due = now;
            }
            _ => return Ok(false),
        }
        lifecycle::save(tx, &mut record)?;
        Ok(true)
    })
    .writing("rewind")
}
