//! A policy that has been checked.

use std::collections::BTreeMap;

use pawl_control::{Adapter, Risk};
use pawl_receipts::Digest;

use super::{
    access::{ACCESS_SETTING, Access},
    definition::{Definition, PolicyError, Subjects, ToolRules, Tuning, check},
    document::{Document, Identity},
    quorum::Quorums,
};
use crate::{json::digest_of, model::Subject};

/// The stored document, and the code that it names. It decides nothing until it is the active one.
#[derive(Debug)]
pub struct Policy {
    pub(crate) document: Document,
    pub(crate) digest: Digest,
    pub(crate) access: Option<Access>,
    pub(crate) tuning: Tuning,
    pub(crate) lease_ms: Option<i64>,
    pub(super) quorums: BTreeMap<Subject, Quorums>,
    adapters: BTreeMap<String, Adapter>,
    tools: BTreeMap<String, ToolRules>,
}

impl Policy {
    /// Checks a definition.
    pub fn new(definition: Definition) -> Result<Self, PolicyError> {
        let subjects = check(&definition)?;
        Ok(Self::assemble(definition, subjects))
    }

    /// A policy that is never the active one.
    pub fn none() -> Self {
        Self::assemble(Definition::default(), Subjects::default())
    }

    fn assemble(definition: Definition, (subjects, quorums): Subjects) -> Self {
        let Definition { approvers, scenarios, tools, limits, mut settings, access, .. } =
            definition;
        settings.extend(access.as_ref().map(|access| (ACCESS_SETTING.into(), digest_of(access))));
        let document =
            Document { approvers: approvers.into_iter().collect(), subjects, limits, settings };
        let adapters = scenarios.into_iter().map(|it| (it.adapter.scenario().into(), it.adapter));
        Self {
            digest: digest_of(&document),
            document,
            access,
            tuning: definition.tuning,
            lease_ms: definition.lease_ms,
            quorums,
            adapters: adapters.collect(),
            tools: tools.into_iter().map(|it| (it.name.clone(), it)).collect(),
        }
    }

    /// The digest of its document.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// What the store holds of it.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// What agents may use, if it says. It is stored beside the document.
    pub fn access(&self) -> Option<&Access> {
        self.access.as_ref()
    }

    /// Whether `approver` counts for requests about `subject`.
    pub fn may_approve(&self, approver: &str, subject: &Subject) -> bool {
        self.document.key_for(subject, approver).is_some()
    }

    /// The scenarios' adapters, by name.
    pub fn adapters(&self) -> &BTreeMap<String, Adapter> {
        &self.adapters
    }

    /// How many approvers a request about `subject` takes. One that has left the policy has the defaults.
    pub(crate) fn quorum(&self, subject: &Subject, risk: Risk) -> u32 {
        let quorums = self.quorums.get(subject).or_else(|| self.quorums.get(&Subject::Gate));
        quorums.map_or(u32::MAX, |quorums| quorums.needed(risk))
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&ToolRules> {
        self.tools.get(name)
    }

    pub(crate) fn adapter(&self, subject: &Subject) -> Option<&Adapter> {
        match subject {
            Subject::Scenario(name) => self.adapters.get(name),
            _ => None,
        }
    }

    pub(crate) fn target(&self, subject: &Subject) -> Option<&Identity> {
        self.document.subjects.get(subject)?.target.as_ref()
    }
}
