//! How an operation fails.

use std::sync::Arc;

/// The broad cause of a [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request breaks a [limit](crate::limits) or contradicts itself. Repeating it will not help.
    Invalid,
    /// The store could not be reached, locked, read or written. It may work later.
    Unavailable,
    /// The database belongs to another program, or to a newer version of this one.
    Format,
    /// The stored data is damaged.
    Corrupt,
}

/// A failure of the store or of a request to it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    kind: ErrorKind,
    message: Arc<str>,
}

impl StoreError {
    /// An error whose message says what went wrong and what to do about it.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into().into() }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn invalid(message: String) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }
}

/// Why a commit is not known to be applied. Exhaustive, as each case needs its own handling.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CommitError {
    /// A stream was not at its expected revision, or the deadline had come. Read and decide again.
    ///
    /// This is final, provided that the expected revisions came from a read: no copy of the commit
    /// was applied, and none can be.
    #[error("the commit met a newer revision or its deadline; read and decide again")]
    Conflict,
    /// This attempt wrote nothing. That says nothing about earlier attempts.
    #[error("the commit was not written: {0}")]
    NotWritten(StoreError),
    /// The commit may have been applied, or may yet be. Only sending it again can tell: see
    /// [`settle`](crate::settle).
    #[error("the commit may or may not have been written: {0}")]
    Unknown(StoreError),
}
