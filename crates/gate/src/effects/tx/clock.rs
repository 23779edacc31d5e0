//! Work that was put off by a clock that has since been set back.

use super::{Stop, Tx, claim::LONGEST_BACKOFF_MS};
use crate::{RequestId, effects::records::Phase};

/// A clock that is corrected by less than this holds nothing up for long.
pub(crate) const SLACK_MS: i64 = 1_000;

impl Tx<'_> {
    /// Brings the request's next step forward if it was planned by a clock that was ahead, and gives
    /// whether it was. A claim gets one more lease, in which a worker that lives renews it.
    pub(crate) fn rewind(&mut self, id: &RequestId) -> Result<bool, Stop> {
        let mut record = self.stored(id)?;
        let now = self.now_ms();
        let lease = self.sight.lease_ms();
        let was_ahead = record.timeline.iter().any(|moment| moment.at.unix_ms() > now + SLACK_MS);
        // Looks, and putting a first attempt off, leave no moment behind.
        let is_too_far = |due: i64| due > now + LONGEST_BACKOFF_MS.max(lease) + SLACK_MS;
        let is_first = record.effect.attempts.is_empty();
        record.effect.phase = Some(match record.effect.phase {
            Some(Phase::Ready { due })
                if due > now && (was_ahead || (is_first && is_too_far(due))) =>
            {
                Phase::Ready { due: now }
            }
            Some(Phase::InFlight { until }) if until > now + lease && was_ahead => {
                Phase::InFlight { until: now + lease }
            }
            Some(Phase::Looking { since, due }) if due > now && (was_ahead || is_too_far(due)) => {
                Phase::Looking { since: since.min(now), due: now }
            }
            _ => return Ok(false),
        });
        self.save(&mut record);
        Ok(true)
    }
}
