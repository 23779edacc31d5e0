//! What agents may ask about, scenarios and tools, and the executors behind them.

use std::{
    fmt,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::FutureExt;
use pawl_control::{Adapter, Assessment, Cause, Risk, Values};
use pawl_protocol::{
    model::{PreviewAnswer, PreviewCall},
    policy::{Approval, CallQuestion, Previewing, ScenarioRules, ToolRules, millis},
    step::Route,
};
use pawl_receipts::Digest;
use serde_json::Value;
use tokio::time::timeout;

use super::executor::{Executor, Target};

/// An executor, and what the gate knows about it.
#[derive(Clone)]
pub(super) struct Outlet {
    pub(super) executor: Arc<dyn Executor>,
    pub(super) target: Target,
    pub(super) has_sessions: bool,
    blind: Arc<AtomicBool>,
}

impl Outlet {
    pub(super) fn new(executor: impl Executor) -> Self {
        Self {
            target: executor.target(),
            has_sessions: executor.session(Route::Common).is_some(),
            executor: Arc::new(executor),
            blind: Arc::default(),
        }
    }

    /// The outlet for one attempt.
    pub(super) fn for_attempt(&self, route: Route) -> Self {
        let executor = self.executor.session(route).unwrap_or_else(|| self.executor.clone());
        Self { executor, ..self.clone() }
    }

    /// Whether the executor has said that it has nothing to show before an attempt, which spares
    /// later effects a read.
    pub(super) fn is_blind(&self) -> bool {
        self.blind.load(Relaxed)
    }

    pub(super) async fn observe(&self) -> Result<Option<Values>, String> {
        self.inspect(self.executor.observe()).await
    }

    pub(super) async fn interface(&self) -> Result<Option<Value>, String> {
        self.inspect(self.executor.interface()).await
    }

    pub(super) async fn preview(&self, call: &PreviewCall) -> Result<PreviewAnswer, String> {
        self.guarded(self.executor.preview(call)).await?.map_err(|cause| cause.to_string())
    }

    async fn inspect<T>(
        &self,
        call: impl Future<Output = Result<Option<T>, Cause>>,
    ) -> Result<Option<T>, String> {
        let seen = self.guarded(call).await?.map_err(|cause| cause.to_string())?;
        self.blind.store(seen.is_none(), Relaxed);
        Ok(seen)
    }

    /// Runs a call of the executor, or says why it gave no answer.
    pub(super) async fn guarded<T>(&self, call: impl Future<Output = T>) -> Result<T, String> {
        match timeout(self.target.timeout, AssertUnwindSafe(call).catch_unwind()).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(_)) => Err("the executor panicked".into()),
            Err(_) => Err(format!("the executor gave no answer within {:?}", self.target.timeout)),
        }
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
    pub(super) rules: ScenarioRules,
    pub(super) outlet: Option<Outlet>,
}

impl Scenario {
    /// A scenario with no target: a change is done as soon as it is approved. When you change the
    /// adapter's policy, change its [revision](pawl_control::AdapterBuilder::policy_revision) too.
    pub fn new(adapter: Adapter) -> Self {
        let rules = ScenarioRules {
            adapter,
            target: None,
            target_takes_several: false,
            approval: Approval::new(),
            judge: None,
        };
        Self { rules, outlet: None }
    }

    /// Gives `rules` the last word on each change that the adapter allows, where they need one.
    #[cfg(feature = "rules")]
    #[doc(hidden)]
    pub fn judged_by(mut self, rules: pawl_rules::ChangeRules) -> Self {
        self.rules.judge = rules.needs_a_gate().then(|| pawl_protocol::policy::ChangeJudge {
            is_timed: rules.is_timed(),
            judge: Arc::new(move |changes, present, now_ms| rules.judge(changes, present, now_ms)),
        });
        self
    }

    /// Where approved changes are carried out.
    pub fn target(mut self, executor: impl Executor) -> Self {
        let outlet = self.outlet.insert(Outlet::new(executor));
        self.rules.target = Some(outlet.target.identity.clone());
        self.rules.target_takes_several = outlet.target.takes_several;
        self
    }

    /// Overrides the policy's terms of approval.
    pub fn approval(mut self, approval: Approval) -> Self {
        self.rules.approval = approval;
        self
    }
}

/// Something that an agent may ask to have called with JSON arguments.
#[derive(Debug, Clone)]
#[must_use]
pub struct Tool {
    pub(super) rules: ToolRules,
    pub(super) outlet: Option<Outlet>,
}

impl Tool {
    /// A tool whose every call has this risk. A name has up to 128 of `A-Za-z0-9_.-`.
    pub fn new(name: impl Into<String>, risk: Risk, executor: impl Executor) -> Self {
        let outlet = Outlet::new(executor);
        let tool = Self::on(name.into(), risk, outlet.target.clone());
        Self { outlet: Some(outlet), ..tool }
    }

    /// A tool that the agent's own process runs, under a [claim](crate::Gate::claim) that it gets once.
    /// That stops mistakes, not malice. A claim that is not renewed lasts `timeout`, up to a day.
    pub fn run_by_caller(name: impl Into<String>, risk: Risk, timeout: Duration) -> Self {
        let target = Target::new("the agent's own process, which is trusted to run just this");
        let mut tool = Self::on(name.into(), risk, target);
        tool.rules.caller_timeout_ms = Some(millis(timeout.min(Duration::from_hours(24))));
        tool
    }

    fn on(name: String, risk: Risk, target: Target) -> Self {
        let rules = ToolRules {
            name,
            target: target.identity,
            caller_timeout_ms: None,
            approval: Approval::new(),
            revision: format!("risk:{risk}"),
            policy: Arc::new(move |_| {
                Assessment::allow(risk, "Every call of this tool has this risk.").into()
            }),
            is_timed: false,
            may_pass: false,
            aliases: None,
            turns: None,
            preview: None,
        };
        Self { rules, outlet: None }
    }

    /// Assesses each call instead. Code cannot be digested, so `revision` names this version of it.
    /// The policy must be pure; a panic or a malformed assessment admits nothing.
    pub fn policy(
        mut self,
        revision: impl fmt::Display,
        policy: impl Fn(&CallQuestion<'_>) -> Assessment + Send + Sync + 'static,
    ) -> Self {
        self.rules.revision = format!("policy:{revision}");
        self.rules.policy = Arc::new(move |call| policy(call).into());
        self
    }

    /// Has CEL rules assess each call instead, to which the tool is called `name`. With no match, a
    /// call has the `default` risk.
    #[cfg(feature = "rules")]
    pub fn rules(
        mut self,
        rules: pawl_rules::CallRules,
        name: impl Into<String>,
        default: Risk,
    ) -> Self {
        let name = name.into();
        self.rules.revision = format!("policy:{}", rules.revision(default));
        self.rules.is_timed = rules.is_timed();
        self.rules.may_pass = rules.may_pass(&name);
        self.rules.policy = Arc::new(move |call| {
            rules.judge(&name, call.arguments, call.agent, default, call.now_ms)
        });
        self
    }

    /// Adds to what its waiting requests go stale with. Give it its rules first.
    #[doc(hidden)]
    pub fn checked_against(mut self, schema: &Value) -> Self {
        self.rules.revision += &format!(" {}", Digest::of_json(schema));
        self
    }

    /// Says what agents call it, and which upstream it belongs to.
    #[doc(hidden)]
    pub fn known_as(mut self, offered: String, upstream: String) -> Self {
        self.rules.aliases = Some((offered, upstream));
        self
    }

    /// Overrides the policy's terms of approval.
    pub fn approval(mut self, approval: Approval) -> Self {
        self.rules.approval = approval;
        self
    }

    /// Has its calls take turns with those of the other tools of `upstream`, and gives them a preview.
    #[doc(hidden)]
    pub fn taking_turns(mut self, upstream: &str, preview: Option<Previewing>) -> Self {
        self.rules.turns = Some(upstream.into());
        self.rules.preview = preview;
        self
    }
}
