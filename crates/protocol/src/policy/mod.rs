//! What may be asked, who approves it, and where it lands.

mod access;
mod budget;
mod checked;
mod definition;
mod document;
mod question;
mod quorum;
mod remarks;
mod terms;

pub(crate) use access::ACCESS_SETTING;
pub use access::{Access, Listing, Offer};
pub use budget::Budget;
pub use checked::Policy;
pub use definition::{
    ChangeJudge, Definition, PolicyError, Previewing, ScenarioRules, ToolRules, Tuning, WORDING,
};
pub(crate) use document::Terms;
pub use document::{Document, Identity};
pub use question::CallQuestion;
pub(crate) use terms::DAY_MS;
pub use terms::{Approval, DEFAULT_LEASE, Limits, MAX_OPEN, lease_ms, millis};
