//! What a call would act on, as a tool with no effect shows it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most bytes of a preview's answer.
pub(crate) const MAX_ANSWER: usize = 1 << 20;

/// A call that has no effect, and what it answered when the request was made. It is signed with the
/// request, which is stale if the answer differs just before the claim.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Preview {
    /// The tool, by its upstream's name for it.
    pub tool: String,
    /// Its arguments.
    pub arguments: Value,
    /// The argument of the request that the answer is shown against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    /// The answer, which is the upstream's own text.
    pub answer: String,
    /// Whether the answer is an error, such as "no such file".
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

/// What to ask for a preview.
#[derive(Debug, Clone, PartialEq)]
pub struct PreviewCall {
    /// The tool.
    pub tool: String,
    /// An object.
    pub arguments: Value,
}

/// What that gave.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PreviewAnswer {
    /// All of it, as text.
    pub text: String,
    /// Whether it is an error result.
    pub is_error: bool,
}

impl Preview {
    /// What was asked.
    #[doc(hidden)]
    pub fn call(&self) -> PreviewCall {
        PreviewCall { tool: self.tool.clone(), arguments: self.arguments.clone() }
    }

    /// Whether that gives the same `now`.
    #[doc(hidden)]
    pub fn is_as(&self, now: &PreviewAnswer) -> bool {
        self.answer == now.text && self.is_error == now.is_error
    }
}
