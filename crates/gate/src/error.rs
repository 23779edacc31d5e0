//! Failures of the store or the host, as opposed to refusals.

use pawl_store::StoreError;

/// An operation gave no answer. Unless it is [`Unsettled`](Self::Unsettled), nothing was written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A clock is broken, or the state belongs to another adapter.
    #[error(transparent)]
    Engine(#[from] pawl_control::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The store failed during a commit, and did not come back in time to say whether it was written.
    #[error("the store did not say whether the commit was written; look before trying again: {0}")]
    Unsettled(StoreError),
    /// A record cannot be read: it was damaged, or written by a newer version.
    #[error("record {key:?} of {stream:?} is damaged, or was written by a newer version: {cause}")]
    #[non_exhaustive]
    Unreadable {
        /// The record's stream.
        stream: String,
        /// Its key.
        key: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The reference loop refused a step that the gate's own records allow. It is a bug in the gate.
    #[error("the reference loop refused an effect: {0}")]
    Loop(String),
    /// The stored receipts are not the chain that the stored state ends.
    #[error("the receipt chain is broken at {0}")]
    Broken(#[from] pawl_receipts::Broken),
}

impl Error {
    /// A record that the rest of the store says must exist.
    pub(crate) fn missing(stream: &str, key: &str) -> Self {
        Self::Unreadable { stream: stream.into(), key: key.into(), cause: "it is missing".into() }
    }
}
