//! One rule as it is written, and what can be wrong with it.

use std::fmt;

use pawl_control::Risk;

/// A condition, and what follows when it holds. It needs a [risk](Self::risk), a
/// [denial](Self::deny), or both.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Rule {
    pub(crate) when: String,
    pub(crate) reason: String,
    pub(crate) field: Option<String>,
    pub(crate) deny: Option<String>,
    pub(crate) risk: Option<Risk>,
}

impl Rule {
    /// `when` is CEL; `reason` is for the people who read the verdict, in 1 to 240 characters.
    pub fn new(when: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { when: when.into(), reason: reason.into(), field: None, deny: None, risk: None }
    }

    /// The rule is about changes to this field only.
    pub fn field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// A match denies, with a code like `[A-Z][A-Z0-9_]{0,63}` and by default the risk `high`.
    pub fn deny(self, code: impl Into<String>) -> Self {
        Self { deny: Some(code.into()), ..self }
    }

    /// A match has this risk.
    pub fn risk(self, risk: Risk) -> Self {
        Self { risk: Some(risk), ..self }
    }
}

/// The part of a rule that a fault lies in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The condition.
    When,
    /// The field.
    Field,
    /// The denial's code.
    Deny,
    /// The reason.
    Reason,
    /// The rule as a whole.
    Whole,
}

/// One thing that is wrong with one rule.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The rule's index.
    pub rule: usize,
    /// Where in it.
    pub part: Part,
    /// What is wrong.
    pub message: String,
    /// The likely fix.
    pub help: String,
}

/// Everything that is wrong with a list of rules.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct RuleError(pub(crate) Vec<Fault>);

impl RuleError {
    /// The faults, in the order of the rules.
    pub fn faults(&self) -> &[Fault] {
        &self.0
    }
}

impl fmt::Display for RuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tell = |Fault { rule, message, help, .. }: &Fault| {
            format!("rule {}: {message} ({help})", rule + 1)
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(tell)).join("; "))
    }
}
