//! One rule as it is written, and what can be wrong with it.

use std::{collections::BTreeSet, fmt};

use pawl_control::Risk;

/// A condition, and what follows when it holds. It needs a [risk](Self::risk), a
/// [denial](Self::deny), or another consequence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Rule {
    pub(crate) when: String,
    pub(crate) reason: String,
    pub(crate) field: Option<String>,
    pub(crate) deny: Option<String>,
    pub(crate) risk: Option<Risk>,
    pub(crate) approvers: Option<BTreeSet<String>>,
    pub(crate) passes: bool,
    pub(crate) is_repeatable: bool,
}

impl Rule {
    /// `when` is CEL; `reason` is for the people who read the verdict, in 1 to 240 characters.
    pub fn new(when: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            when: when.into(),
            reason: reason.into(),
            field: None,
            deny: None,
            risk: None,
            approvers: None,
            passes: false,
            is_repeatable: false,
        }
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

    /// Only these approvers count for a match, and it needs at least one.
    pub fn approvers(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { approvers: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// A gateway forwards a matching call with no request, unless a rule with a denial, a risk or
    /// approvers matches too, or a budget names its tool.
    pub fn pass(self) -> Self {
        Self { passes: true, ..self }
    }

    /// Making a matching call twice is harmless: it is never a repeat, and its unknown outcome blocks nothing.
    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }

    /// Whether it gives a denial, a risk or approvers.
    pub(crate) fn restricts(&self) -> bool {
        self.deny.is_some() || self.risk.is_some() || self.approvers.is_some()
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
