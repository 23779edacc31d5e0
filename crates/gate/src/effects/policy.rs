//! A policy with its executors, and how one is defined.

use std::{any::Any, collections::BTreeMap, ops::Deref, sync::Arc, time::Duration};

use pawl_control::Adapter;
use pawl_protocol::{
    json::{digest_of, encode},
    model::Subject,
    policy::{
        self as pure, Approval, Budget, Definition, Limits, PolicyError, WORDING, lease_ms, millis,
    },
};
use pawl_receipts::Digest;
use serde_json::Value;

use super::subjects::{Outlet, Scenario, Tool};

/// A checked policy. Cheap to clone. It decides nothing until it is the store's active one.
#[derive(Debug, Clone)]
pub struct Policy(Arc<Wired>);

#[derive(Debug)]
struct Wired {
    pure: pure::Policy,
    /// Its tuning, as it is stored.
    tuning_record: Vec<u8>,
    wiring: Wiring,
}

/// What the protocol never sees.
#[derive(Debug, Clone, Default)]
struct Wiring {
    outlets: BTreeMap<Subject, Outlet>,
    attachments: Vec<Arc<dyn Any + Send + Sync>>,
}

/// So that [`Request::awaits`](crate::Request::awaits) takes it. Nothing else of the target is promised.
#[doc(hidden)]
impl Deref for Policy {
    type Target = pure::Policy;

    fn deref(&self) -> &pure::Policy {
        &self.0.pure
    }
}

impl Policy {
    /// Starts a definition.
    pub fn builder() -> PolicyBuilder {
        PolicyBuilder::default()
    }

    /// A policy that is never the active one. A gate that has it can still read, and stop things.
    #[doc(hidden)]
    pub fn none() -> Self {
        let wiring = Wiring::default();
        Self(Arc::new(Wired { pure: pure::Policy::none(), tuning_record: Vec::new(), wiring }))
    }

    /// Equal for two policies that decide alike, however they are worded.
    pub fn digest(&self) -> Digest {
        self.0.pure.digest()
    }

    /// Each approver's name and key, by name.
    pub fn approvers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.document().approvers.iter().map(|(name, key)| (name.as_str(), key.as_str()))
    }

    /// Whether `approver` counts toward the quorum of requests about `subject`.
    pub fn may_approve(&self, approver: &str, subject: &Subject) -> bool {
        self.0.pure.may_approve(approver, subject)
    }

    /// The scenarios' adapters, by name.
    pub fn scenarios(&self) -> impl Iterator<Item = &Adapter> {
        self.adapters().values()
    }

    /// The adapter of the scenario called `name`.
    pub fn scenario(&self, name: &str) -> Option<&Adapter> {
        self.adapters().get(name)
    }

    /// The value of this type that was last [attached](PolicyBuilder::attach).
    pub fn attachment<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.wiring.attachments.iter().rev().find_map(|value| value.clone().downcast().ok())
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn tuning_record(&self) -> &[u8] {
        &self.0.tuning_record
    }

    pub(super) fn outlets(&self) -> &BTreeMap<Subject, Outlet> {
        &self.0.wiring.outlets
    }

    pub(super) fn outlet(&self, subject: &Subject) -> Option<&Outlet> {
        self.outlets().get(subject)
    }
}

/// A policy's definition.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct PolicyBuilder {
    definition: Definition,
    wiring: Wiring,
}

impl PolicyBuilder {
    /// Adds an approver. `key` is whatever your [`Verifier`](crate::Verifier) knows them by: an SSH
    /// public key, say, or a user id. No two approvers may share one, so give it in one spelling.
    pub fn approver(mut self, name: impl Into<String>, key: impl Into<String>) -> Self {
        self.definition.approvers.push((name.into(), key.into()));
        self
    }

    /// The default terms of approval.
    pub fn approval(mut self, approval: Approval) -> Self {
        self.definition.approval = approval;
        self
    }

    /// Adds a scenario.
    pub fn scenario(mut self, scenario: Scenario) -> Self {
        let subject = Subject::Scenario(scenario.rules.adapter.scenario().into());
        self.wiring.outlets.extend(scenario.outlet.map(|outlet| (subject, outlet)));
        self.definition.scenarios.push(scenario.rules);
        self
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: Tool) -> Self {
        let subject = Subject::Tool(tool.rules.name.clone());
        self.wiring.outlets.extend(tool.outlet.map(|outlet| (subject, outlet)));
        self.definition.tools.push(tool.rules);
        self
    }

    /// Adds a budget.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.definition.budgets.push(budget);
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.definition.limits = limits;
        self
    }

    /// Settings of your own that must be activated with the policy, such as which agents exist.
    /// Only their digest is stored, and changing them makes nothing stale. Names that begin with
    /// `pawl` are ours.
    pub fn settings(mut self, name: impl Into<String>, settings: &Value) -> Self {
        self.definition.settings.insert(name.into(), Digest::of_json(settings));
        self
    }

    /// What agents may use.
    #[doc(hidden)]
    pub fn access(mut self, access: pure::Access) -> Self {
        self.definition.access = Some(access);
        self
    }

    /// A setting that decides nothing, such as whom to notify. It is no part of the policy's digest,
    /// but applying a policy in which it differs has running processes reload.
    #[doc(hidden)]
    pub fn tuning(mut self, name: impl Into<String>, setting: &Value) -> Self {
        self.definition.tuning.insert(name.into(), Digest::of_json(setting));
        self
    }

    /// Overrides the gate's [lease](crate::GateBuilder::lease), so that a reload can change it.
    #[doc(hidden)]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.definition.lease_ms = Some(lease_ms(lease));
        self
    }

    /// Keeps a value of your own with the policy, so that a reload replaces both together. It is not
    /// digested: give whatever in it decides anything to [`settings`](Self::settings) too.
    pub fn attach(mut self, value: impl Any + Send + Sync) -> Self {
        self.wiring.attachments.push(Arc::new(value));
        self
    }

    /// Checks the definition. A quorum that nobody could reach is a fault.
    pub fn build(self) -> Result<Policy, PolicyError> {
        let Self { mut definition, wiring } = self;
        let timeouts =
            wiring.outlets.iter().map(|(name, it)| (name.clone(), millis(it.target.timeout)));
        let adapters = definition.scenarios.iter().map(|scenario| &scenario.adapter);
        let wording = BTreeMap::from_iter(adapters.map(|it| (it.scenario(), it.catalog())));
        let of_callers = definition
            .tools
            .iter()
            .filter_map(|it| Some((Subject::Tool(it.name.clone()), it.caller_timeout_ms?)));
        let timeouts = BTreeMap::from_iter(timeouts.chain(of_callers));
        definition.tuning.extend([
            ("timeout".into(), digest_of(&timeouts)),
            ("lease".into(), digest_of(&definition.lease_ms)),
            (WORDING.into(), digest_of(&wording)),
        ]);
        let tuning_record = encode(&definition.tuning);
        Ok(Policy(Arc::new(Wired { pure: pure::Policy::new(definition)?, tuning_record, wiring })))
    }
}
