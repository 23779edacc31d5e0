//! Why a loop was not created or advanced.

use std::fmt;

use pawl_contracts::{Fault, ImportError};

/// The contract's name for a [`Rejected`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// Something is malformed, past a bound, or earlier than the state.
    InvalidInput,
    /// A well-formed state contradicts itself.
    InvalidState,
    /// The effect or the attempt is not this loop's.
    BindingChanged,
    /// The event does not belong in this phase.
    UnexpectedEvent,
    /// The decision does not import, or is not about this loop's candidate.
    InvalidDecision,
    /// The receipt does not import, or is not about this attempt.
    InvalidReceipt,
}

impl ErrorCode {
    /// The code as JSON spells it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::InvalidInput => "invalid-input",
            Self::InvalidState => "invalid-state",
            Self::BindingChanged => "binding-changed",
            Self::UnexpectedEvent => "unexpected-event",
            Self::InvalidDecision => "invalid-decision",
            Self::InvalidReceipt => "invalid-receipt",
        }
    }

    /// Passes if `holds`, and otherwise says what was `expected`.
    pub(crate) fn unless(self, holds: bool, expected: &'static str) -> Result<(), Rejected> {
        if holds { Ok(()) } else { Err(self.expected(expected)) }
    }

    pub(crate) fn expected(self, what: &'static str) -> Rejected {
        Rejected { code: self, cause: Cause::Expected(what) }
    }

    /// For the faults of one `document`, such as the event.
    pub(crate) fn within(self, document: &'static str) -> impl Fn(ImportError) -> Rejected {
        move |error| Rejected { code: self, cause: Cause::Faults(document, error) }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// There is no new state and no command. Keep the stored state: this is never a reason to create
/// the loop again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejected {
    code: ErrorCode,
    cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Cause {
    Expected(&'static str),
    Faults(&'static str, ImportError),
}

impl Rejected {
    /// Which check failed.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// Each fault with its path, if a document could not be read or imported.
    pub fn faults(&self) -> &[Fault] {
        match &self.cause {
            Cause::Expected(_) => &[],
            Cause::Faults(_, error) => error.faults(),
        }
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Expected(what) => write!(f, "{}: expected {what}", self.code),
            Cause::Faults(document, error) => write!(f, "{} in the {document}: {error}", self.code),
        }
    }
}

impl std::error::Error for Rejected {}
