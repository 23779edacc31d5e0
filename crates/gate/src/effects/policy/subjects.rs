//! What agents may ask about: scenarios and tools.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::AtomicBool},
};

use pawl_control::{Adapter, Assessment, Risk};
use serde_json::Value;

use crate::{Answer, Approval, Executor, Target};

/// An executor, and what the gate knows about it.
#[derive(Clone)]
pub(crate) struct Outlet {
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) target: Target,
    /// Set once the executor has said that it has nothing to show before an attempt, which spares later effects a read.
    pub(crate) blind: Arc<AtomicBool>,
    pub(crate) has_sessions: bool,
}

impl Outlet {
    fn new(executor: impl Executor) -> Self {
        Self {
            target: executor.target(),
            has_sessions: executor.session(false).is_some(),
            executor: Arc::new(executor),
            blind: Arc::default(),
        }
    }

    /// The outlet for one attempt: on this process's session, or on a `fresh` one.
    pub(crate) fn for_attempt(&self, fresh: bool) -> Self {
        let executor = self.executor.session(fresh).unwrap_or_else(|| self.executor.clone());
        Self { executor, ..self.clone() }
    }
}

impl fmt::Debug for Outlet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target.fmt(f)
    }
}

/// Bounded settings that an agent may propose to change.
#[derive(Debug, Clone)]
#[must_use]
pub struct Scenario {
    pub(crate) adapter: Adapter,
    pub(crate) outlet: Option<Outlet>,
    pub(crate) approval: Approval,
}

impl Scenario {
    /// A scenario with no target: a change is done as soon as it is approved. When you change the
    /// adapter's policy, change its [revision](pawl_control::AdapterBuilder::policy_revision) too.
    pub fn new(adapter: Adapter) -> Self {
        Self { adapter, outlet: None, approval: Approval::new() }
    }

    /// Where approved changes are carried out.
    pub fn target(self, executor: impl Executor) -> Self {
        Self { outlet: Some(Outlet::new(executor)), ..self }
    }

    /// Overrides the policy's terms of approval.
    pub fn approval(self, approval: Approval) -> Self {
        Self { approval, ..self }
    }
}

/// The call that a tool's policy is asked to assess.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CallQuestion<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// The arguments: an object.
    pub arguments: &'a Value,
    /// The agent's name.
    pub agent: &'a str,
}

type CallPolicy = dyn Fn(&CallQuestion<'_>) -> Assessment + Send + Sync;

/// Something that an agent may ask to have called with JSON arguments.
#[derive(Clone)]
#[must_use]
pub struct Tool {
    pub(crate) name: String,
    pub(crate) outlet: Outlet,
    pub(crate) approval: Approval,
    pub(crate) revision: String,
    policy: Arc<CallPolicy>,
}

impl Tool {
    /// A tool whose every call has this risk. A name has up to 128 of `A-Za-z0-9_.-`.
    pub fn new(name: impl Into<String>, risk: Risk, executor: impl Executor) -> Self {
        Self {
            name: name.into(),
            outlet: Outlet::new(executor),
            approval: Approval::new(),
            revision: format!("risk:{risk}"),
            policy: Arc::new(move |_| {
                Assessment::allow(risk, "Every call of this tool has this risk.")
            }),
        }
    }

    /// Assesses each call instead. Code cannot be digested, so `revision` names this version of it.
    /// The policy must be pure; a panic or a malformed assessment admits nothing.
    pub fn policy(
        self,
        revision: impl fmt::Display,
        policy: impl Fn(&CallQuestion<'_>) -> Assessment + Send + Sync + 'static,
    ) -> Self {
        Self { revision: format!("policy:{revision}"), policy: Arc::new(policy), ..self }
    }

    /// Overrides the policy's terms of approval.
    pub fn approval(self, approval: Approval) -> Self {
        Self { approval, ..self }
    }

    pub(crate) fn assess(&self, agent: &str, arguments: &Value) -> Answer<Assessment> {
        let question = CallQuestion { tool: &self.name, arguments, agent };
        catch_unwind(AssertUnwindSafe(|| (self.policy)(&question)))
            .ok()
            .filter(Assessment::is_well_formed)
            .ok_or_else(|| pawl_control::Refusal::PolicyEvaluationFailed.into())
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.name)
            .field("target", &self.outlet)
            .finish_non_exhaustive()
    }
}
