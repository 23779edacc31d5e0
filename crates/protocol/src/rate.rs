//! Allowances that refill steadily, of which a whole window's worth may go at once.

use crate::{reason::Reason, refusal::Answer};

/// A minute in microseconds, the unit of every time here.
pub const MINUTE: i64 = 60_000_000;

/// Spends `cost` of an allowance that is whole again at `refilled_at`. If too little is left, it
/// refuses with the words that `limit` gives, and says how long to wait.
pub fn spend(
    refilled_at: &mut i64,
    now: i64,
    cost: i64,
    window: i64,
    limit: impl FnOnce() -> String,
) -> Answer<()> {
    // A debt of more than the window means that the clock was set back.
    let owed = Some(*refilled_at - now).filter(|debt| (0..=window + 1_000_000).contains(debt));
    let debt = owed.unwrap_or(0) + cost;
    if debt > window {
        let ms = (debt - window).unsigned_abs().div_ceil(1000);
        let message = format!("{}; try again in {ms} ms", limit());
        return Err(Reason::RateLimited.because(message).retry_after(ms));
    }
    *refilled_at = now + debt;
    Ok(())
}
