//! Turning an unknown outcome into a known one.

use std::time::Duration;

use crate::{Commit, CommitError, Store};

const PAUSES_MS: [u64; 7] = [5, 20, 50, 125, 300, 500, 1000];

/// Commits, and while the outcome is unknown sends the commit again: up to 7 times, with pauses
/// that add up to 2 seconds. The pauses need a tokio runtime with its timer enabled.
///
/// After an unknown attempt only `Ok` or a conflict settles the matter. A later attempt that was
/// not written says nothing about the earlier one, so the result stays [`CommitError::Unknown`].
pub async fn settle(store: &dyn Store, commit: &Commit) -> Result<(), CommitError> {
    let cause = match store.commit(commit).await {
        Err(CommitError::Unknown(cause)) => cause,
        known => return known,
    };
    for pause in PAUSES_MS {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        match store.commit(commit).await {
            settled @ (Ok(()) | Err(CommitError::Conflict)) => return settled,
            Err(CommitError::NotWritten(_) | CommitError::Unknown(_)) => {}
        }
    }
    Err(CommitError::Unknown(cause))
}
