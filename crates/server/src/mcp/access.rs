//! What agents are offered, and which agent may use what. It is activated with the policy.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use pawl_control::{Digest, Risk};
use pawl_gate::{Policy, PolicyBuilder, Tool};
use pawl_protocol::policy::{self as stored, Listing, Offer};
use serde_json::json;

use super::{declared::DeclaredTool, gateway::Gateway};

/// The tools that the gate offers itself, beside `propose_…`.
const OWN_TOOLS: [&str; 3] = ["get_settings", "get_request", "withdraw_request"];

/// The gateways and the known agents. Without one, a server offers the policy's scenarios on standard
/// input and output, and admits nobody over HTTP.
#[derive(Debug, Clone)]
#[must_use]
pub struct Access {
    pub(super) gateways: Vec<Gateway>,
    tools: Vec<DeclaredTool>,
    agents: BTreeMap<String, Listing>,
    second_tokens: BTreeMap<String, Digest>,
    pub(super) calls_per_minute: u32,
}

/// Two things would have one name or one token, or a gateway relays what its upstream cannot.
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
        Self {
            gateways: Vec::new(),
            tools: Vec::new(),
            agents: BTreeMap::new(),
            second_tokens: BTreeMap::new(),
            calls_per_minute: 6_000,
        }
    }

    /// Puts an upstream behind the gate.
    pub fn gateway(mut self, gateway: Gateway) -> Self {
        self.gateways.push(gateway);
        self
    }

    /// Adds a tool that no upstream has.
    pub fn tool(mut self, tool: DeclaredTool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Limits an agent to the scenarios, tools and gateways of these names, however it reaches the gate. With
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

    /// Lets an [agent](Self::agent) that has a token also come with another, while one replaces the other.
    pub fn second_token(mut self, agent: impl Into<String>, token_sha256: Digest) -> Self {
        self.second_tokens.insert(agent.into(), token_sha256);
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
        self.check_tokens()?;
        self.check_gateways()?;
        for gateway in &self.gateways {
            let shared = Arc::new(gateway.clone());
            for (tool, risk) in &gateway.tools {
                let Some(risk) = *risk else { continue };
                let mut gated =
                    Tool::new(gateway.full_name(tool), risk, gateway.upstream.tool(tool))
                        .approval(gateway.approval.clone())
                        .known_as(gateway.offered_name(tool), gateway.name.clone());
                if !gateway.previews.is_empty() {
                    gated = gated.taking_turns(&gateway.name, shared.previewing(tool));
                }
                policy = policy.tool(match &gateway.rules {
                    Some(rules) => gated.rules(rules.clone(), tool, risk),
                    None => gated.policy(gateway.revision(risk), move |_| Gateway::unruled(risk)),
                });
            }
            // A policy that has none of these keeps the digest that it has without them.
            if !gateway.relayed.is_empty() || gateway.prefix != gateway.full_name("") {
                let name = format!("pawl-gateway/{}", gateway.name);
                policy = policy.settings(name, &json!([gateway.prefix, gateway.relayed]));
            }
        }
        for tool in &self.tools {
            let manner = json!([tool.description, tool.wait]);
            policy =
                policy.tool(tool.for_the_gate()).tuning(format!("tools.{}", tool.name), &manner);
        }
        if !self.second_tokens.is_empty() {
            policy = policy.settings("pawl-second-tokens", &json!(self.second_tokens));
        }
        let transparent = self.gateways.iter().filter(|it| it.is_transparent);
        let transparent = BTreeSet::from_iter(transparent.map(|it| &it.name));
        if !transparent.is_empty() {
            policy = policy.tuning("transparent", &json!(transparent));
        }
        let offers = self.gateways.iter().map(|it| {
            (
                it.name.clone(),
                Offer(it.tools.clone(), it.revision(Risk::Low), it.upstream.fingerprint()),
            )
        });
        let offers = offers.chain(self.tools.iter().map(|it| (it.name.clone(), it.offer())));
        let each = |of: fn(&Gateway) -> Duration| {
            json!(BTreeMap::from_iter(self.gateways.iter().map(|it| (&it.name, of(it)))))
        };
        let policy = policy
            .access(stored::Access(offers.collect(), self.agents.clone(), self.calls_per_minute))
            .tuning("wait", &each(|gateway| gateway.wait))
            .tuning("upstream timeout", &each(|gateway| gateway.upstream.patience()));
        Ok(policy.attach(self))
    }

    fn check_tokens(&self) -> Result<(), AccessError> {
        let mut tokens = BTreeMap::new();
        for (name, token) in self.tokens() {
            if let Some(other) = tokens.insert(token, name) {
                return Err(AccessError(format!(
                    "the agents {other} and {name} have the same token"
                )));
            }
        }
        Ok(())
    }

    fn check_gateways(&self) -> Result<(), AccessError> {
        let (mut offered, mut subjects) =
            (BTreeSet::from(OWN_TOOLS.map(String::from)), BTreeSet::new());
        let taken = |name| Err(AccessError(format!("the tool name {name} is taken")));
        for DeclaredTool { name, .. } in &self.tools {
            let is_reserved =
                name.starts_with("propose_") || self.gateways.iter().any(|it| it.name == *name);
            if is_reserved || !offered.insert(name.clone()) {
                return taken(name.clone());
            }
            subjects.insert(name.clone());
        }
        for gateway in &self.gateways {
            for tool in gateway.tools.keys() {
                let name = gateway.offered_name(tool);
                if name.starts_with("propose_") || !offered.insert(name.clone()) {
                    return taken(name);
                }
                if !subjects.insert(gateway.full_name(tool)) {
                    return taken(gateway.full_name(tool));
                }
            }
            let mut previews = gateway.previews.values().map(|preview| &preview.tool);
            if let Some(tool) = previews.find(|tool| gateway.tools.get(*tool) != Some(&None)) {
                return Err(AccessError(format!("the preview {tool} is not a tool that passes")));
            }
            let asks = gateway.relayed.iter().any(|part| part.question().is_some());
            if asks && !gateway.upstream.is_stateful() {
                let name = &gateway.name;
                return Err(AccessError(format!(
                    "{name} must be stateful to ask an agent anything"
                )));
            }
        }
        Ok(())
    }

    /// The gateways that `agent` may use under `policy`, which this is part of.
    pub(super) fn gateways_of<'a>(
        &'a self,
        policy: &'a Policy,
        agent: &'a str,
    ) -> impl Iterator<Item = &'a Gateway> {
        self.gateways.iter().filter(move |gateway| may_use(policy, agent, &gateway.name))
    }

    /// The same, for the tools that no upstream has.
    pub(super) fn tools_of<'a>(
        &'a self,
        policy: &'a Policy,
        agent: &'a str,
    ) -> impl Iterator<Item = &'a DeclaredTool> {
        self.tools.iter().filter(move |tool| may_use(policy, agent, &tool.name))
    }

    pub(super) fn token_of(&self, agent: &str) -> Option<Digest> {
        self.agents.get(agent)?.0
    }

    pub(crate) fn of(policy: &Policy) -> Arc<Self> {
        policy.attachment().unwrap_or_default()
    }

    /// Comparing digests tells a guesser nothing about the token, however long it takes.
    pub(crate) fn agent_with(&self, token: &str) -> Option<&str> {
        let digest = Digest::of_bytes(token.as_bytes());
        self.tokens().find(|(_, token)| *token == digest).map(|(name, _)| name)
    }

    /// Every token, with its agent.
    pub(super) fn tokens(&self) -> impl Iterator<Item = (&str, Digest)> {
        self.agents.iter().flat_map(|(name, Listing(first, _))| {
            let second = first.and(self.second_tokens.get(name).copied());
            [*first, second].into_iter().flatten().map(move |token| (name.as_str(), token))
        })
    }
}

pub(super) fn may_use(policy: &Policy, agent: &str, name: &str) -> bool {
    policy.access().is_none_or(|access| access.may_use(agent, name))
}
