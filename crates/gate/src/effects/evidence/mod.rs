//! Evidence that stands without the store: an export, and its audit.
//!
//! An export is JSON Lines. The first line is a checkpoint signed with the gate's key; each other
//! line is a row of a chain. Both ends work a row at a time, in memory that does not grow with history.

mod audit;
mod checkpoint;
mod export;
mod failure;
mod rows;

pub use audit::Audit;
pub use checkpoint::{NAMESPACE, SignedCheckpoint};
pub use export::{Export, ExportError};
pub use failure::AuditError;
pub use pawl_protocol::audit::{CheckedVote, Report};
