//! Why something was refused.

use std::fmt;

use serde::Serialize;

const MAX_FAULTS: usize = 32;

vocabulary! {
    /// The kind of a [`Fault`].
    #[non_exhaustive]
    Code {
        /// The input is too long, too deep, or holds too many values or too much text.
        InputLimit = "input-limit",
        /// `schemaVersion` names another version of the contract.
        UnsupportedVersion = "unsupported-version",
        /// The input is not JSON, repeats a key, or does not fit the schema.
        InvalidStructure = "invalid-structure",
        /// The parts are well formed, but contradict each other, the time or a validator.
        InvalidSemantics = "invalid-semantics",
        /// A mandatory extension has no validator of its id and version.
        UnsupportedExtension = "unsupported-extension",
    }
}

/// One thing that is wrong, and where.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fault {
    code: Code,
    path: String,
    message: String,
}

impl Fault {
    /// Which check found it.
    pub fn code(&self) -> Code {
        self.code
    }

    /// Keys and indexes joined by dots, such as `stages.1.next`; empty for the root. A key of more
    /// than 64 characters is cut short.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What was expected, in words that may change between releases.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => write!(f, "{}: {}", self.code, self.message),
            // A path can hold the input's own keys, and so control characters.
            path => write!(f, "{} at {}: {}", self.code, path.escape_debug(), self.message),
        }
    }
}

/// Why input was not imported, or a value not built: the faults of the first stage that found any.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImportError(Vec<Fault>);

impl ImportError {
    pub(crate) fn new(code: Code, path: &str, message: impl fmt::Display) -> Self {
        Self(vec![Fault { code, path: path.into(), message: message.to_string() }])
    }

    /// The faults: at least one, and at most the first 32.
    pub fn faults(&self) -> &[Fault] {
        &self.0
    }
}

impl fmt::Display for ImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, fault) in self.0.iter().enumerate() {
            write!(f, "{}{fault}", if index == 0 { "" } else { "; " })?;
        }
        Ok(())
    }
}

impl std::error::Error for ImportError {}

/// The faults found so far. Those past the limit are never put into words.
#[derive(Debug, Default)]
pub(crate) struct Faults(Vec<Fault>);

impl Faults {
    #[cold]
    pub fn add(&mut self, code: Code, path: impl fmt::Display, message: impl fmt::Display) {
        if self.0.len() < MAX_FAULTS {
            self.0.push(Fault { code, path: path.to_string(), message: message.to_string() });
        }
    }

    pub fn verdict(self) -> Result<(), ImportError> {
        if self.0.is_empty() { Ok(()) } else { Err(ImportError(self.0)) }
    }
}

/// At most `most` characters of someone else's text.
pub(crate) fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
