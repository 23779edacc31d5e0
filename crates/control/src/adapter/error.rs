//! Why a definition is not an adapter.

use std::fmt;

use crate::Text;

/// The first fault in an adapter's definition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AdapterError {
    code: &'static str,
    rule: &'static str,
    field: Option<Text>,
}

impl AdapterError {
    pub(crate) const fn new(code: &'static str, rule: &'static str) -> Self {
        Self { code, rule, field: None }
    }

    pub(crate) fn at(self, field: &str) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// Fails with this fault unless `holds`.
    pub(crate) fn unless(self, holds: bool) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(self) }
    }

    /// The fault's code, such as `INVALID_FIELD_RANGE`.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// The rule that was broken, in words.
    pub fn rule(&self) -> &str {
        self.rule
    }

    /// The field at fault, if the fault lies with one.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }
}

impl fmt::Display for AdapterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(f, "{}:{field}: {}", self.code, self.rule),
            None => write!(f, "{}: {}", self.code, self.rule),
        }
    }
}

impl std::error::Error for AdapterError {}
