//! A policy as the store and the evidence hold it: no code, no values and no secrets.

use std::collections::{BTreeMap, BTreeSet};

use pawl_control::Risk;
use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};

use super::terms::Limits;
use crate::model::Subject;

/// What the policy's digest covers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    /// Each approver's key, by name.
    pub approvers: BTreeMap<String, String>,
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

impl Document {
    /// A subject that has left the policy can still need people, since a late answer can reopen one
    /// of its requests. The defaults then hold.
    pub(crate) fn terms(&self, subject: &Subject) -> Option<&Terms> {
        self.subjects.get(subject).or_else(|| self.subjects.get(&Subject::Gate))
    }

    /// The key of `approver`, if they count for `subject`.
    pub(crate) fn key_for(&self, subject: &Subject, approver: &str) -> Option<&str> {
        // A grant's statement names those who count for all of its subjects.
        let counts =
            *subject == Subject::Grants || self.terms(subject)?.approvers.contains(approver);
        self.approvers.get(approver).filter(|_| counts).map(String::as_str)
    }
}

/// What a stored policy says of a target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    /// What approvers sign.
    pub description: String,
    /// Whatever else decides what an effect does.
    pub settings: Option<Digest>,
    /// It differs from machine to machine.
    pub local: bool,
    /// Absence from it is proof.
    pub fenced: bool,
}

/// What stands for a secret in a description.
const MASK: &str = "***";

impl Identity {
    pub(crate) fn is_masked(&self) -> bool {
        self.description.contains(MASK)
    }

    /// Whether it is the target that `old` was, even if its description has had a secret masked since.
    pub(crate) fn continues(&self, old: &Self) -> bool {
        let mut rest = Some(old.description.as_str());
        for piece in self.description.split(MASK) {
            rest = rest.and_then(|rest| rest.split_once(piece)).map(|(_, after)| after);
        }
        let is_only_masked = self.is_masked() && self.settings.is_some() && rest.is_some();
        self == old
            || (is_only_masked
                && Self { description: old.description.clone(), ..self.clone() } == *old)
    }
}
