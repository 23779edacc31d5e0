//! The ways in which a step can end with no decision.

use crate::refusal::Refusal;

/// Why a step came to no decision. It writes nothing.
#[derive(Debug)]
pub enum Halt {
    /// Read these records too, each named by stream and key, and take the step again.
    Need(Vec<(String, String)>),
    /// The answer is no.
    Refused(Refusal),
    /// There is no answer.
    Failed(Fault),
}

/// Something that should never be. `pawl-gate` gives it as its `Error`.
#[derive(Debug)]
pub enum Fault {
    /// A clock is broken, or the state belongs to another adapter.
    Engine(pawl_control::Error),
    /// A record is damaged, missing, or a newer version's.
    #[expect(missing_docs, reason = "they name the record, and what is wrong with it")]
    Unreadable { stream: String, key: String, cause: String },
    /// The reference loop refused what the records allow.
    Loop(String),
}

impl Fault {
    pub(crate) fn missing(stream: &str, key: &str) -> Self {
        Self::Unreadable { stream: stream.into(), key: key.into(), cause: "it is missing".into() }
    }
}
