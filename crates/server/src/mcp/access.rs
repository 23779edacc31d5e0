//! What agents are offered, and which agent may use what. It is activated with the policy.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use pawl_control::{Assessment, Digest, Risk};
use pawl_gate::{Approval, Policy, PolicyBuilder, Tool};
use pawl_protocol::policy::{self as stored, Listing, Offer};
use pawl_rules::CallRules;
use pawl_targets::Upstream;
use serde_json::{Value, json};

/// The tools that the gate offers itself, beside `propose_…`.
const OWN_TOOLS: [&str; 3] = ["get_settings", "get_request", "withdraw_request"];

/// An upstream server behind the gate. Its tools appear as `NAME_TOOL`; one that is not listed is hidden.
#[derive(Debug, Clone)]
#[must_use]
pub struct Gateway {
    pub(super) name: String,
    pub(super) upstream: Upstream,
    /// A gated tool has a risk.
    pub(super) tools: BTreeMap<String, Option<Risk>>,
    pub(super) wait: Duration,
    rules: Option<CallRules>,
    approval: Approval,
}

impl Gateway {
    /// A gateway that offers nothing yet.
    pub fn new(name: impl Into<String>, upstream: Upstream) -> Self {
        Self {
            name: name.into(),
            upstream,
            tools: BTreeMap::new(),
            wait: Duration::ZERO,
            rules: None,
            approval: Approval::new(),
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

    /// Holds a gated call this long, and gives its result if it is approved in time.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    pub(super) fn full_name(&self, tool: &str) -> String {
        format!("{}_{tool}", self.name)
    }

    /// Whether a rule could have a say in a call of `tool`.
    pub(super) fn has_rules_for(&self, tool: &str) -> bool {
        self.rules.as_ref().is_some_and(|rules| rules.concerns(tool))
    }

    pub(super) fn assess(
        &self,
        tool: &str,
        arguments: &Value,
        agent: &str,
        risk: Risk,
    ) -> Assessment {
        match &self.rules {
            Some(rules) => rules.assess(tool, arguments, agent, risk),
            None => Assessment::allow(risk, "Every call of this tool has this risk."),
        }
    }

    fn revision(&self, risk: Risk) -> String {
        self.rules.as_ref().map_or_else(|| risk.to_string(), |rules| rules.revision(risk))
    }
}

/// The gateways and the known agents. Without one, a server offers the policy's scenarios on standard
/// input and output, and admits nobody over HTTP.
#[derive(Debug, Clone)]
#[must_use]
pub struct Access {
    pub(super) gateways: Vec<Gateway>,
    agents: BTreeMap<String, Listing>,
    pub(super) calls_per_minute: u32,
}

/// Two things would have one name or one token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AccessError(String);

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for AccessError {}

impl Default for Access {
    fn default() -> Self {
        Self::new()
    }
}

impl Access {
    /// No gateways and no agents.
    pub fn new() -> Self {
        Self { gateways: Vec::new(), agents: BTreeMap::new(), calls_per_minute: 6_000 }
    }

    /// Puts an upstream behind the gate.
    pub fn gateway(mut self, gateway: Gateway) -> Self {
        self.gateways.push(gateway);
        self
    }

    /// Limits an agent to the scenarios and gateways of these names, however it reaches the gate. With
    /// the SHA-256 of a bearer token, it may also come over HTTP. What it has waiting goes stale if a
    /// later policy takes the token or the use away.
    pub fn agent(
        mut self,
        name: impl Into<String>,
        token_sha256: Option<Digest>,
        may_use: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let may_use = may_use.into_iter().map(Into::into).collect();
        self.agents.insert(name.into(), Listing(token_sha256, may_use));
        self
    }

    /// Tool calls a minute that one server takes from each agent over HTTP, reads included: 6,000 by
    /// default. New requests also count against the gate's own limit.
    pub fn calls_per_minute(self, calls: u32) -> Self {
        Self { calls_per_minute: calls.max(1), ..self }
    }

    /// Adds the gated tools to `policy`, and makes all of this part of it: so it takes effect when
    /// that policy is activated, and no sooner.
    pub fn install(self, mut policy: PolicyBuilder) -> Result<PolicyBuilder, AccessError> {
        let (mut names, mut tokens) =
            (BTreeSet::from(OWN_TOOLS.map(String::from)), BTreeMap::new());
        for (name, token) in
            self.agents.iter().filter_map(|(name, Listing(token, _))| Some((name, (*token)?)))
        {
            if let Some(other) = tokens.insert(token, name) {
                return Err(AccessError(format!(
                    "the agents {other} and {name} have the same token"
                )));
            }
        }
        for gateway in &self.gateways {
            let shared = Arc::new(gateway.clone());
            for (tool, risk) in &gateway.tools {
                let name = gateway.full_name(tool);
                if name.starts_with("propose_") || !names.insert(name.clone()) {
                    return Err(AccessError(format!("the tool name {name} is taken")));
                }
                let Some(risk) = *risk else { continue };
                let (rules, own_name) = (shared.clone(), tool.clone());
                let gated = Tool::new(name, risk, gateway.upstream.tool(tool))
                    .approval(gateway.approval.clone());
                policy = policy.tool(gated.policy(gateway.revision(risk), move |call| {
                    rules.assess(&own_name, call.arguments, call.agent, risk)
                }));
            }
        }
        let offers = self.gateways.iter().map(|it| {
            (
                it.name.clone(),
                Offer(it.tools.clone(), it.revision(Risk::Low), it.upstream.fingerprint()),
            )
        });
        let each = |of: fn(&Gateway) -> Duration| {
            json!(BTreeMap::from_iter(self.gateways.iter().map(|it| (&it.name, of(it)))))
        };
        let policy = policy
            .access(stored::Access(offers.collect(), self.agents.clone(), self.calls_per_minute))
            .tuning("wait", &each(|gateway| gateway.wait))
            .tuning("upstream timeout", &each(|gateway| gateway.upstream.patience()));
        Ok(policy.attach(self))
    }

    pub(crate) fn of(policy: &Policy) -> Arc<Self> {
        policy.attachment().unwrap_or_default()
    }

    /// Comparing digests tells a guesser nothing about the token, however long it takes.
    pub(crate) fn agent_with(&self, token: &str) -> Option<&str> {
        let digest = Some(Digest::of_bytes(token.as_bytes()));
        self.agents
            .iter()
            .find(|(_, Listing(token, _))| *token == digest)
            .map(|(name, _)| name.as_str())
    }

    pub(crate) fn close(&self) {
        self.gateways.iter().for_each(|gateway| gateway.upstream.close());
    }
}
