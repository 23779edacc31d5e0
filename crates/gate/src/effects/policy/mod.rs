//! What may be asked, who approves it, and where it lands.

pub(crate) mod builder;
pub(crate) mod document;
mod quorum;
mod remarks;
pub(crate) mod subjects;
pub(crate) mod terms;

use std::{any::Any, collections::BTreeMap, sync::Arc};

use document::Document;
use pawl_control::{Adapter, Risk};
use pawl_receipts::Digest;
use quorum::Quorums;
use subjects::Outlet;

use crate::{PolicyBuilder, Scenario, Subject, Tool, effects::records::Tuning};

/// A checked policy. Cheap to clone. It decides nothing until it is the store's active one.
#[derive(Debug, Clone)]
pub struct Policy(Arc<Checked>);

#[derive(Debug)]
struct Checked {
    document: Document,
    digest: Digest,
    tuning: Tuning,
    /// The tuning, as it is stored.
    tuning_record: Vec<u8>,
    lease_ms: Option<i64>,
    quorums: BTreeMap<Subject, Quorums>,
    attachments: Vec<Arc<dyn Any + Send + Sync>>,
    scenarios: BTreeMap<String, Scenario>,
    tools: BTreeMap<String, Tool>,
}

impl Policy {
    /// Starts a definition.
    pub fn builder() -> PolicyBuilder {
        PolicyBuilder::default()
    }

    /// A policy that is never the active one. A gate that has it can still read, and stop things.
    #[doc(hidden)]
    pub fn none() -> Self {
        PolicyBuilder::default().assemble(BTreeMap::new(), BTreeMap::new())
    }

    /// Equal for two policies that decide alike, however they are worded.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// Each approver's name and key, by name.
    pub fn approvers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.document().approvers.iter().map(|(name, key)| (name.as_str(), key.as_str()))
    }

    /// Whether `approver` counts toward the quorum of requests about `subject`.
    pub fn may_approve(&self, approver: &str, subject: &Subject) -> bool {
        self.document().key_for(subject, approver).is_some()
    }

    /// The scenarios' adapters, by name.
    pub fn scenarios(&self) -> impl Iterator<Item = &Adapter> {
        self.0.scenarios.values().map(|scenario| &scenario.adapter)
    }

    /// The adapter of the scenario called `name`.
    pub fn scenario(&self, name: &str) -> Option<&Adapter> {
        self.0.scenarios.get(name).map(|scenario| &scenario.adapter)
    }

    /// The value of this type that was last [attached](PolicyBuilder::attach).
    pub fn attachment<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.attachments.iter().rev().find_map(|value| value.clone().downcast().ok())
    }

    pub(crate) fn document(&self) -> &Document {
        &self.0.document
    }

    /// How many approvers a request about `subject` takes. One that has left the policy has the defaults.
    pub(crate) fn quorum(&self, subject: &Subject, risk: Risk) -> u32 {
        let quorums = self.0.quorums.get(subject).or_else(|| self.0.quorums.get(&Subject::Gate));
        quorums.map_or(u32::MAX, |quorums| quorums.needed(risk))
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.0.tuning
    }

    pub(crate) fn tuning_record(&self) -> &[u8] {
        &self.0.tuning_record
    }

    pub(crate) fn lease_ms(&self) -> Option<i64> {
        self.0.lease_ms
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.0.tools.get(name)
    }

    pub(crate) fn adapter(&self, subject: &Subject) -> Option<&Adapter> {
        match subject {
            Subject::Scenario(name) => self.scenario(name),
            _ => None,
        }
    }

    pub(crate) fn outlet(&self, subject: &Subject) -> Option<&Outlet> {
        match subject {
            Subject::Scenario(name) => self.0.scenarios.get(name)?.outlet.as_ref(),
            Subject::Tool(name) => self.tool(name).map(|tool| &tool.outlet),
            Subject::Gate => None,
        }
    }
}
