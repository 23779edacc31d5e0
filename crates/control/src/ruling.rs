//! All that rules can say of a request. Only the gate acts on more than the assessment.

use std::collections::BTreeSet;

use crate::assessment::Assessment;

/// An assessment, and what goes with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    /// Whether it is allowed, and how risky it is.
    pub assessment: Assessment,
    /// The only approvers who count for it, if rules name any.
    pub approvers: Option<BTreeSet<String>>,
    /// The call has no effect, and needs no request.
    pub passes: bool,
    /// Making the call twice is harmless.
    pub is_repeatable: bool,
}

impl Ruling {
    /// Only those count who are among these too.
    pub fn narrow(&mut self, names: &BTreeSet<String>) {
        self.approvers.get_or_insert_with(|| names.clone()).retain(|name| names.contains(name));
    }
}

impl From<Assessment> for Ruling {
    fn from(assessment: Assessment) -> Self {
        Self { assessment, approvers: None, passes: false, is_repeatable: false }
    }
}
