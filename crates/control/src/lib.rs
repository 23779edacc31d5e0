#![doc = include_str!("../README.md")]

mod adapter;
mod assessment;
mod change;
#[doc(hidden)]
pub mod engine;
mod error;
mod host;
pub mod json;
pub mod op;
pub mod outcome;
mod recorder;
mod refusal;
mod ruling;
mod scalar;
mod snapshot;
#[cfg(feature = "testkit")]
pub mod testkit;
mod text;
mod workbench;

pub use adapter::{Adapter, AdapterBuilder, AdapterError, Field, FieldType, Limits};
pub use assessment::{Assessment, Question, Risk};
pub use change::{Change, Decision, FieldChange, Status};
pub use error::{Cause, Error};
pub use host::{Clock, Host, ManualClock};
pub use op::Proposal;
pub use pawl_receipts::{self as receipts, Digest, Timestamp};
pub use recorder::{NoReceipts, Recorder};
pub use refusal::{Answer, Refusal};
#[doc(hidden)]
pub use ruling::Ruling;
pub use scalar::{Scalar, Values};
pub use snapshot::Snapshot;
pub use text::Text;
pub use workbench::{Transaction, Workbench};
