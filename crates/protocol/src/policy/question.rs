//! What a tool's policy and its budgets are asked.

use serde_json::Value;

/// The call that a tool's policy is asked to assess.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CallQuestion<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// The arguments: an object.
    pub arguments: &'a Value,
    /// The agent's name.
    pub agent: &'a str,
    /// The store's time, in milliseconds since 1970.
    #[doc(hidden)]
    pub now_ms: i64,
}
