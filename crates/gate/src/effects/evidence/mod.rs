//! Evidence that stands without the store: an export, and its audit.
//!
//! An export is JSON Lines. The first line is a checkpoint signed with the gate's key; each other
//! line is a row of a chain. Both ends work a row at a time, in memory that does not grow with history.

mod audit;
mod checkpoint;
mod export;
mod rules;

pub use audit::{Audit, AuditError, CheckedVote, Report};
pub use checkpoint::{NAMESPACE, SignedCheckpoint};
pub use export::{Export, ExportError};
