//! What may be asked, who approves it, and where it lands.

mod access;
mod checked;
mod definition;
mod document;
mod quorum;
mod remarks;
mod terms;

pub(crate) use access::ACCESS_SETTING;
pub use access::{Access, Listing, Offer};
pub use checked::Policy;
pub use definition::{
    CallQuestion, Definition, PolicyError, Previewing, ScenarioRules, ToolRules, Tuning, WORDING,
};
pub(crate) use document::Terms;
pub use document::{Document, Identity};
pub(crate) use terms::DAY_MS;
pub use terms::{Approval, DEFAULT_LEASE, Limits, MAX_OPEN, lease_ms, millis};
