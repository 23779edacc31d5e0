//! How the gate says no.

use serde::{Deserialize, Serialize};

use crate::reason::Reason;

/// What the gate answers: an outcome, or why it refused. A refusal changes nothing.
pub type Answer<T> = Result<T, Refusal>;

/// Why the gate refused, and what to do next.
///
/// A denial by policy is not one of these: it is a `Request` whose status is
/// `denied`. The manual lists the codes; a bad value has the control engine's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    reason: Reason,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cause: Option<Box<str>>,
}

impl Refusal {
    /// A refusal with the code `reason`, for surfaces that refuse before they reach the gate.
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Reason::from(reason).because(message)
    }

    /// Says how long to wait before asking again.
    #[must_use]
    pub fn retry_after(self, ms: u64) -> Self {
        Self { retry_after_ms: Some(ms), ..self }
    }

    /// The code, such as `DIGEST_MISMATCH`.
    pub fn reason(&self) -> &str {
        self.reason.as_str()
    }

    /// What went wrong and what to do next, in words.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How long to wait before asking again, if the refusal is for asking too often.
    pub fn retry_after_ms(&self) -> Option<u64> {
        self.retry_after_ms
    }

    /// The id of the request that stands in the way, if one does.
    pub fn cause(&self) -> Option<&str> {
        self.cause.as_deref()
    }

    pub(crate) fn caused_by(self, request: impl ToString) -> Self {
        Self { cause: Some(request.to_string().into()), ..self }
    }
}

impl Reason {
    /// A refusal for this reason. The message says what went wrong, and what to do next.
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { reason: self, message: message.into(), retry_after_ms: None, cause: None }
    }

    /// The reason of `refusal`.
    pub fn of(refusal: &Refusal) -> &Self {
        &refusal.reason
    }
}

impl From<pawl_control::Refusal> for Refusal {
    fn from(refusal: pawl_control::Refusal) -> Self {
        Self::new(refusal.code(), clip(&refusal.to_string()))
    }
}

/// At most 500 characters of `text`, for messages that quote what others wrote.
pub fn clip(text: &str) -> String {
    match text.char_indices().nth(500) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
