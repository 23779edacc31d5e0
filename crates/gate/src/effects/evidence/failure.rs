//! How an audit fails.

use pawl_protocol::model::Subject;

use crate::error::Error;

/// Why evidence does not stand.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuditError {
    /// The checkpoint, or the earlier one, cannot be read or trusted.
    #[error("{0}")]
    Checkpoint(String),
    /// The first row that is not what it should be.
    #[error("row {row} of {subject}{}: {fault}", line.map(|line| format!(" (line {line})")).unwrap_or_default())]
    #[non_exhaustive]
    Row {
        /// Its chain.
        subject: Subject,
        /// Its number in that chain, from 1.
        row: u64,
        /// Its line in the export, if an export was checked.
        line: Option<u64>,
        /// What is wrong with it.
        fault: String,
    },
    /// The export cannot be read, or is not UTF-8.
    #[error("the export cannot be read: {0}")]
    Io(std::io::Error),
    /// The store failed.
    #[error(transparent)]
    Gate(#[from] Error),
}

impl AuditError {
    pub(super) fn checkpoint(fault: impl Into<String>) -> Self {
        Self::Checkpoint(fault.into())
    }
}

pub(super) fn bad_row(subject: &Subject, row: u64, line: Option<u64>, fault: String) -> AuditError {
    AuditError::Row { subject: subject.clone(), row, line, fault }
}
