//! A tool that no MCP server has: the gate runs it, or the agent does.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use pawl_control::{Digest, Risk};
use pawl_gate::{Approval, Executor, Tool};
use pawl_protocol::policy::Offer;
use pawl_rules::CallRules;
use serde_json::{Value, json};

use super::schema::Schema;

/// A tool with its description and its schema, for [`Access::tool`](crate::Access::tool). Agents reach it
/// under `/agent/v1`, and over MCP too if the gate runs it.
#[derive(Clone)]
#[must_use]
pub struct DeclaredTool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) is_run_by_caller: bool,
    pub(super) wait: Duration,
    risk: Risk,
    tool: Tool,
    json: Value,
    /// Compiled on first use, which a hook's one call makes of only one tool.
    schema: Arc<OnceLock<Schema>>,
}

impl DeclaredTool {
    /// One that the gate runs. Any object fits it, until it has a [schema](Self::schema).
    pub fn new(name: impl Into<String>, risk: Risk, executor: impl Executor) -> Self {
        let name = name.into();
        Self::of(Tool::new(&name, risk, executor), name, risk, false)
    }

    /// One that [the agent runs](Tool::run_by_caller).
    pub fn run_by_caller(name: impl Into<String>, risk: Risk, timeout: Duration) -> Self {
        let name = name.into();
        Self::of(Tool::run_by_caller(&name, risk, timeout), name, risk, true)
    }

    fn of(tool: Tool, name: String, risk: Risk, is_run_by_caller: bool) -> Self {
        let (description, wait, schema) = Default::default();
        let json = json!({ "type": "object" });
        Self { name, description, is_run_by_caller, wait, risk, tool, json, schema }
    }

    /// What a model is told of it.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    /// The JSON Schema that its arguments must fit. If that is not valid, no call does.
    pub fn schema(self, json: Value) -> Self {
        Self { json, schema: Arc::default(), ..self }
    }

    /// Whether its schema is valid, and refers to no other document.
    #[doc(hidden)]
    pub fn has_valid_schema(&self) -> bool {
        self.json.is_object() && self.compiled().as_offered().is_some()
    }

    /// Rules for its calls, to which its risk is the default.
    pub fn rules(self, rules: CallRules) -> Self {
        Self { tool: self.tool.rules(rules, &self.name, self.risk), ..self }
    }

    /// Overrides the policy's terms of approval.
    pub fn approval(self, approval: Approval) -> Self {
        Self { tool: self.tool.approval(approval), ..self }
    }

    /// How long a call over MCP is held for its outcome. By default it is answered at once.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    pub(super) fn compiled(&self) -> &Schema {
        self.schema.get_or_init(|| Schema::new(self.json.clone()))
    }

    pub(super) fn for_the_gate(&self) -> Tool {
        self.tool.clone().checked_against(&self.json)
    }

    pub(super) fn offer(&self) -> Offer {
        Offer([(String::new(), Some(self.risk))].into(), String::new(), Digest::of_json(&self.json))
    }
}

impl fmt::Debug for DeclaredTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeclaredTool").field("tool", &self.tool).finish_non_exhaustive()
    }
}
