//! A policy as the store and the evidence hold it: no code, no values and no secrets.

use std::collections::{BTreeMap, BTreeSet};

use pawl_control::Risk;
use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};

use crate::{Limits, Subject, effects::executor::Identity};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Document {
    /// Each approver's key, by name.
    pub(crate) approvers: BTreeMap<String, String>,
    /// Always holds [`Subject::Gate`], whose terms are the defaults.
    pub(crate) subjects: BTreeMap<Subject, Terms>,
    pub(crate) limits: Limits,
    pub(crate) settings: BTreeMap<String, Digest>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Terms {
    pub(crate) generation: Digest,
    pub(crate) quorum: BTreeMap<Risk, u32>,
    pub(crate) approvers: BTreeSet<String>,
    pub(crate) expires_ms: i64,
    pub(crate) target: Option<Identity>,
}

#[cfg(feature = "ssh")]
impl Terms {
    pub(crate) fn quorum(&self, risk: Risk) -> u32 {
        self.quorum.get(&risk).copied().unwrap_or(u32::MAX)
    }
}

impl Document {
    /// A subject that has left the policy can still need people, since a late answer can reopen one
    /// of its requests. The defaults then hold.
    pub(crate) fn terms(&self, subject: &Subject) -> Option<&Terms> {
        self.subjects.get(subject).or_else(|| self.subjects.get(&Subject::Gate))
    }

    /// The key of `approver`, if they count for `subject`.
    pub(crate) fn key_for(&self, subject: &Subject, approver: &str) -> Option<&str> {
        let counts = self.terms(subject)?.approvers.contains(approver);
        self.approvers.get(approver).filter(|_| counts).map(String::as_str)
    }
}
