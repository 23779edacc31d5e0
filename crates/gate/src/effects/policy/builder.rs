//! From a definition to a checked policy.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use pawl_receipts::Digest;
use serde_json::{Value, json};

use super::{
    Checked, Policy,
    document::{Document, Terms},
    quorum::Quorums,
    subjects::Outlet,
    terms::{DAY_MS, lease_ms, millis},
};
use crate::{
    Approval, Limits, Scenario, Subject, Tool,
    effects::{model::id::check_name, records::Tuning},
    stored::{digest_of, encode},
};

/// The name of the tuning that only words things.
pub(crate) const WORDING: &str = "wording";
/// One activation must fit in a commit.
const MAX_SUBJECTS: usize = 20_000;

/// A policy's definition.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct PolicyBuilder {
    approvers: Vec<(String, String)>,
    approval: Approval,
    scenarios: Vec<Scenario>,
    tools: Vec<Tool>,
    limits: Limits,
    settings: BTreeMap<String, Digest>,
    tuning: Tuning,
    lease: Option<Duration>,
    attachments: Vec<Arc<dyn Any + Send + Sync>>,
}

/// Everything that is wrong with a policy's definition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PolicyError(Vec<(Subject, String)>);

impl PolicyError {
    /// Each fault, and where it lies. Approvers, defaults and limits belong to [`Subject::Gate`].
    pub fn faults(&self) -> impl Iterator<Item = (&Subject, &str)> {
        self.0.iter().map(|(subject, fault)| (subject, fault.as_str()))
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &Vec::from_iter(self.faults().map(|(subject, fault)| format!("{subject}: {fault}")))
                .join("; "),
        )
    }
}

impl std::error::Error for PolicyError {}

impl PolicyBuilder {
    /// Adds an approver. `key` is whatever your [`Verifier`](crate::Verifier) knows them by: an SSH
    /// public key, say, or a user id. No two approvers may share one, so give it in one spelling.
    pub fn approver(mut self, name: impl Into<String>, key: impl Into<String>) -> Self {
        self.approvers.push((name.into(), key.into()));
        self
    }

    /// The default terms of approval.
    pub fn approval(self, approval: Approval) -> Self {
        Self { approval, ..self }
    }

    /// Adds a scenario.
    pub fn scenario(mut self, scenario: Scenario) -> Self {
        self.scenarios.push(scenario);
        self
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Settings of your own that must be activated with the policy, such as which agents exist.
    /// Only their digest is stored, and changing them makes nothing stale. Names that begin with
    /// `pawl` are ours.
    pub fn settings(mut self, name: impl Into<String>, settings: &Value) -> Self {
        self.settings.insert(name.into(), Digest::of_json(settings));
        self
    }

    /// A setting that decides nothing, such as whom to notify. It is no part of the policy's digest,
    /// but applying a policy in which it differs has running processes reload.
    #[doc(hidden)]
    pub fn tuning(mut self, name: impl Into<String>, setting: &Value) -> Self {
        self.tuning.insert(name.into(), Digest::of_json(setting));
        self
    }

    /// Overrides the gate's [lease](crate::GateBuilder::lease), so that a reload can change it.
    #[doc(hidden)]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: Some(lease), ..self }
    }

    /// Keeps a value of your own with the policy, so that a reload replaces both together. It is not
    /// digested: give whatever in it decides anything to [`settings`](Self::settings) too.
    pub fn attach(mut self, value: impl Any + Send + Sync) -> Self {
        self.attachments.push(Arc::new(value));
        self
    }

    /// Checks the definition. A quorum that nobody could reach is a fault.
    pub fn build(self) -> Result<Policy, PolicyError> {
        let mut check = Check {
            builder: &self,
            subjects: BTreeMap::new(),
            quorums: BTreeMap::new(),
            faults: Vec::new(),
        };
        check.gate();
        for Scenario { adapter, outlet, approval } in &self.scenarios {
            let subject = Subject::Scenario(adapter.scenario().into());
            if adapter.id_prefix().len() + 13 > adapter.limits().id {
                check.fault(&subject, "its id limit must leave 13 characters after the prefix");
            }
            check.subject(subject, json!(adapter.fingerprint()), outlet.as_ref(), approval);
        }
        for tool in &self.tools {
            check.subject(
                Subject::Tool(tool.name.clone()),
                json!(tool.revision),
                Some(&tool.outlet),
                &tool.approval,
            );
        }
        let Check { subjects, quorums, faults, .. } = check;
        if !faults.is_empty() {
            return Err(PolicyError(faults));
        }
        Ok(self.assemble(subjects, quorums))
    }

    pub(super) fn assemble(
        self,
        subjects: BTreeMap<Subject, Terms>,
        quorums: BTreeMap<Subject, Quorums>,
    ) -> Policy {
        let tuning = self.all_tuning();
        let Self { approvers, scenarios, tools, limits, settings, attachments, lease, .. } = self;
        let document =
            Document { approvers: approvers.into_iter().collect(), subjects, limits, settings };
        Policy(Arc::new(Checked {
            digest: digest_of(&document),
            document,
            tuning_record: encode(&tuning),
            tuning,
            lease_ms: lease.map(lease_ms),
            quorums,
            attachments,
            scenarios: scenarios.into_iter().map(|it| (it.adapter.scenario().into(), it)).collect(),
            tools: tools.into_iter().map(|it| (it.name.clone(), it)).collect(),
        }))
    }

    fn all_tuning(&self) -> Tuning {
        let mut timeouts = BTreeMap::new();
        let mut wording = BTreeMap::new();
        for Scenario { adapter, outlet, .. } in &self.scenarios {
            let subject = Subject::Scenario(adapter.scenario().into());
            timeouts.extend(outlet.as_ref().map(|it| (subject, millis(it.target.timeout))));
            wording.insert(adapter.scenario(), adapter.catalog());
        }
        for tool in &self.tools {
            timeouts.insert(Subject::Tool(tool.name.clone()), millis(tool.outlet.target.timeout));
        }
        let mut tuning = self.tuning.clone();
        tuning.insert("timeout".into(), digest_of(&timeouts));
        tuning.insert("lease".into(), digest_of(&self.lease.map(lease_ms)));
        tuning.insert(WORDING.into(), digest_of(&wording));
        tuning
    }
}

struct Check<'a> {
    builder: &'a PolicyBuilder,
    subjects: BTreeMap<Subject, Terms>,
    quorums: BTreeMap<Subject, Quorums>,
    faults: Vec<(Subject, String)>,
}

impl Check<'_> {
    fn fault(&mut self, subject: &Subject, fault: impl Into<String>) {
        // A fault in the defaults is told once, not again for all that inherit it.
        let fault = (subject.clone(), fault.into());
        if !self.faults.iter().any(|(subject, told)| *subject == Subject::Gate && *told == fault.1)
        {
            self.faults.push(fault);
        }
    }

    fn gate(&mut self) {
        let PolicyBuilder { approvers, limits, .. } = self.builder;
        let (mut names, mut keys) = (BTreeSet::new(), BTreeMap::new());
        for (name, key) in approvers {
            if let Err(fault) = check_name(name) {
                self.fault(&Subject::Gate, fault);
            } else if !names.insert(name) {
                self.fault(&Subject::Gate, format!("there are two approvers called {name}"));
            } else if let Some(other) = keys.insert(key, name) {
                self.fault(
                    &Subject::Gate,
                    format!("{other} and {name} have the same key; each approver needs their own"),
                );
            }
        }
        if limits.per_minute == 0 || !(1..=10_000).contains(&limits.open) {
            self.fault(
                &Subject::Gate,
                "an agent needs at least 1 request a minute, and 1 to 10,000 open requests",
            );
        }
        if self.builder.scenarios.len() + self.builder.tools.len() > MAX_SUBJECTS {
            self.fault(&Subject::Gate, "a policy has at most 20,000 scenarios and tools; split it");
        }
        self.subject(Subject::Gate, Value::Null, None, &Approval::new());
    }

    fn subject(&mut self, subject: Subject, rules: Value, outlet: Option<&Outlet>, own: &Approval) {
        let defaults = &self.builder.approval;
        let everyone =
            BTreeSet::from_iter(self.builder.approvers.iter().map(|(name, _)| name.clone()));
        let named = own.approvers.as_ref().or(defaults.approvers.as_ref());
        let approvers =
            named.map_or_else(|| everyone.clone(), |names| names.iter().cloned().collect());
        let quorums = Quorums::of(own, defaults);
        let quorum = quorums.stored();
        self.quorums.insert(subject.clone(), quorums);
        let expires_ms = own.expires.or(defaults.expires).map_or(15 * 60_000, millis);
        let target = outlet.map(|outlet| outlet.target.identity.clone());

        for stranger in approvers.difference(&everyone) {
            self.fault(&subject, format!("{stranger:?} is not among the approvers"));
        }
        if approvers.is_empty() {
            self.fault(&subject, "nobody may approve; add an approver");
        } else if let Some((risk, most)) =
            quorum.iter().find(|(_, most)| **most as usize > approvers.len())
        {
            let have = approvers.len();
            self.fault(&subject, format!("the quorum for {risk} risk is {most}, but only {have} may approve; lower it, or add approvers"));
        }
        if !(1..=366 * DAY_MS).contains(&expires_ms) {
            self.fault(&subject, "a request must expire within a year, and not at once");
        }
        if target
            .as_ref()
            .is_some_and(|target| !(1..=2_000).contains(&target.description.chars().count()))
        {
            self.fault(&subject, "a target's description has 1 to 2,000 characters");
        }
        if !subject.is_well_named() {
            self.fault(&subject, "a tool's name has 1 to 128 of A-Za-z0-9_.-");
        }
        let generation =
            Digest::of_json(&json!({ "rules": rules, "quorum": quorum, "target": target }));
        if self
            .subjects
            .insert(subject.clone(), Terms { generation, quorum, approvers, expires_ms, target })
            .is_some()
        {
            self.fault(&subject, "it is defined twice");
        }
    }
}
