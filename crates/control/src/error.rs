//! Failures of the host, as opposed to refusals of a request.

/// Any error, as a policy or a recorder reports it.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// An operation gave no answer. Nothing was committed, and no receipt was made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The wall clock is not a time within ±8.64e15 ms, less the arm's length.
    #[error("the wall clock gave a reading that is not a usable time")]
    InvalidWallClock,
    /// The monotonic clock is not finite.
    #[error("the monotonic clock gave a reading that is not finite")]
    InvalidMonotonicClock,
    /// The ISO clock is not a real instant in the one allowed spelling.
    #[error("the ISO clock must give a real instant written YYYY-MM-DDTHH:MM:SS.mmmZ")]
    InvalidIsoClock,
    /// The arm's length is out of range.
    #[error("an arm lasts from 1 to 300,000 ms")]
    InvalidArmDuration,
    /// The transaction was prepared before another commit, or on another workbench.
    #[error("the state changed after this transaction was prepared; prepare it again")]
    StaleAuthorityState,
    /// The stored state belongs to another scenario, catalog or policy revision.
    #[error("the state was made under another adapter; use that one, or rebase onto this one")]
    AdapterChanged,
    /// The recorder could not keep the receipt.
    #[error("the receipt could not be recorded")]
    Recorder(#[source] Cause),
}

impl Error {
    /// The error's code, such as `INVALID_ISO_CLOCK`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::InvalidWallClock => "INVALID_WALL_CLOCK",
            Self::InvalidMonotonicClock => "INVALID_MONOTONIC_CLOCK",
            Self::InvalidIsoClock => "INVALID_ISO_CLOCK",
            Self::InvalidArmDuration => "INVALID_ARM_DURATION",
            Self::StaleAuthorityState => "STALE_AUTHORITY_STATE",
            Self::AdapterChanged => "ADAPTER_CHANGED",
            Self::Recorder(_) => "RECORDER_FAILED",
        }
    }
}
