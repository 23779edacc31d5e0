//! One upstream behind the gate: what of it agents get, and on what terms.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use pawl_control::{Assessment, Risk};
use pawl_gate::Approval;
use pawl_protocol::policy::Previewing;
use pawl_rules::{CallRules, Template};
use pawl_targets::Upstream;
use serde::Serialize;
use serde_json::Value;

/// A part of MCP beside tools. Rules see none of it, and it leaves no receipt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Relay {
    /// Agents may list, read and subscribe to its resources.
    Resources,
    /// Agents may list and get its prompts.
    Prompts,
    /// Agents may have arguments of those completed.
    Completions,
    /// An agent gets the log messages that its own calls cause.
    Logging,
    /// During a passed call, it may ask that agent's model. The upstream must be stateful.
    Sampling,
    /// During a passed call, it may ask that agent's user. The upstream must be stateful.
    Elicitation,
}

impl Relay {
    /// The method by which the upstream asks an agent, if it is one that does.
    pub(super) fn question(self) -> Option<&'static str> {
        match self {
            Self::Sampling => Some("sampling/createMessage"),
            Self::Elicitation => Some("elicitation/create"),
            _ => None,
        }
    }
}

/// An upstream server behind the gate. Its tools appear as `NAME_TOOL`; one that is not listed is hidden.
#[derive(Debug, Clone)]
#[must_use]
pub struct Gateway {
    pub(super) name: String,
    pub(super) upstream: Upstream,
    /// A gated tool has a risk.
    pub(super) tools: BTreeMap<String, Option<Risk>>,
    pub(super) wait: Duration,
    pub(super) is_transparent: bool,
    pub(super) prefix: String,
    pub(super) relayed: BTreeSet<Relay>,
    pub(super) rules: Option<CallRules>,
    pub(super) approval: Approval,
    /// By the gated tool.
    pub(super) previews: BTreeMap<String, Preview>,
}

#[derive(Debug, Clone)]
pub(super) struct Preview {
    pub(super) tool: String,
    arguments: Template,
    against: Option<String>,
}

impl Gateway {
    /// A gateway that offers nothing yet.
    pub fn new(name: impl Into<String>, upstream: Upstream) -> Self {
        let name = name.into();
        Self {
            prefix: format!("{name}_"),
            name,
            is_transparent: false,
            relayed: BTreeSet::new(),
            upstream,
            tools: BTreeMap::new(),
            wait: Duration::ZERO,
            rules: None,
            approval: Approval::new(),
            previews: BTreeMap::new(),
        }
    }

    /// Forwards this tool at once, unless a rule denies the call. Only you say which tools have no
    /// effect: the server's own hints are never trusted.
    pub fn pass(mut self, tool: impl Into<String>) -> Self {
        self.tools.entry(tool.into()).or_default();
        self
    }

    /// Makes each call of this tool a request, of this risk unless a rule gives another.
    pub fn gate(mut self, tool: impl Into<String>, risk: Risk) -> Self {
        self.tools.insert(tool.into(), Some(risk));
        self
    }

    /// Rules over the upstream's own tool names.
    pub fn rules(self, rules: CallRules) -> Self {
        Self { rules: Some(rules), ..self }
    }

    /// Overrides the policy's terms of approval.
    pub fn approval(self, approval: Approval) -> Self {
        Self { approval, ..self }
    }

    /// Holds a gated call this long, and gives its result if it is approved in time. If the agent
    /// gives up first, the same call picks the request up.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Ends a held call with the tool's own result, as if there were no gate.
    pub fn transparent(self) -> Self {
        Self { is_transparent: true, ..self }
    }

    /// What agents see before the name of each tool and prompt, in place of `NAME_`. It may be empty.
    /// To approvers a tool is `NAME_TOOL` all the same.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Relays this too, for the agents that may use the gateway.
    pub fn relay(mut self, part: Relay) -> Self {
        self.relayed.insert(part);
        self.upstream = part.question().into_iter().fold(self.upstream, Upstream::asking);
        self
    }

    /// Shows approvers of `gated` what the passed `tool` answers to these arguments.
    #[doc(hidden)]
    pub fn preview(
        mut self,
        gated: &str,
        tool: &str,
        arguments: Template,
        against: Option<&str>,
    ) -> Self {
        let preview = Preview { tool: tool.into(), arguments, against: against.map(Into::into) };
        self.previews.insert(gated.into(), preview);
        self
    }

    /// Goes on with the sessions of `earlier`, if that is the same server, and gives its upstream.
    #[doc(hidden)]
    pub fn resume(&mut self, earlier: Option<&Upstream>) -> Upstream {
        self.upstream = earlier.into_iter().fold(self.upstream.clone(), Upstream::continuing);
        self.upstream.clone()
    }

    /// The tool's name in the policy, and to approvers.
    pub(super) fn full_name(&self, tool: &str) -> String {
        format!("{}_{tool}", self.name)
    }

    /// The name of a tool or a prompt, to agents.
    pub(super) fn offered_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub(super) fn relays(&self, part: Relay) -> bool {
        self.relayed.contains(&part)
    }

    /// Whether a rule could have a say in a call of `tool`.
    pub(super) fn has_rules_for(&self, tool: &str) -> bool {
        self.rules.as_ref().is_some_and(|rules| rules.concerns(tool))
    }

    /// The verdict on a call that makes no request.
    pub(super) fn assess(
        &self,
        tool: &str,
        arguments: &Value,
        agent: &str,
        now_ms: i64,
    ) -> Assessment {
        match &self.rules {
            Some(rules) => rules.judge(tool, arguments, agent, Risk::Low, now_ms).assessment,
            None => Self::unruled(Risk::Low),
        }
    }

    pub(super) fn unruled(risk: Risk) -> Assessment {
        Assessment::allow(risk, "Every call of this tool has this risk.")
    }

    pub(super) fn previewing(self: &Arc<Self>, gated: &str) -> Option<Previewing> {
        let Preview { tool, arguments, against } = self.previews.get(gated)?.clone();
        let (gateway, gated, own_name) = (self.clone(), gated.to_owned(), tool.clone());
        Some(Previewing {
            tool,
            against,
            revision: arguments.revision().into(),
            plan: Arc::new(move |call| {
                let arguments = arguments.build(&gated, call.arguments, call.agent)?;
                let verdict = gateway.assess(&own_name, &arguments, call.agent, call.now_ms);
                Ok((arguments, verdict))
            }),
        })
    }

    pub(super) fn revision(&self, risk: Risk) -> String {
        self.rules.as_ref().map_or_else(|| risk.to_string(), |rules| rules.revision(risk))
    }
}
