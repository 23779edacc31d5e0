//! One message of one agent, under the policy of that moment. Nothing here decides anything.

use std::sync::Arc;

use futures_util::future::join_all;
use pawl_control::{Adapter, Risk};
use pawl_gate::{Agent, Gate, Policy, Subject};
use pawl_targets::Session;
use rmcp::{ErrorData, RoleServer, model::Tool, service::RequestContext};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::{
    access::{self, Access},
    arguments::Arguments,
    declared::DeclaredTool,
    gateway::Gateway,
    offer::patience_with,
    reply::Reply,
    requests,
    schema::Schemas,
    settings,
    ticket::Ticket,
};
use crate::Links;

pub(super) struct Visit<'a> {
    pub(super) gate: &'a Gate,
    pub(super) agent: &'a Agent,
    pub(super) ticket: &'a Ticket,
    pub(super) schemas: &'a Schemas,
    pub(super) links: &'a Links,
    pub(super) stopping: &'a CancellationToken,
    pub(super) context: &'a RequestContext<RoleServer>,
    pub(super) is_local: bool,
    pub(super) policy: Policy,
    pub(super) access: Arc<Access>,
}

impl Visit<'_> {
    pub(super) fn scenarios(&self) -> impl Iterator<Item = &Adapter> {
        let may_use = |name| access::may_use(&self.policy, self.agent.name(), name);
        self.policy.scenarios().filter(move |adapter| may_use(adapter.scenario()))
    }

    pub(super) fn gateways(&self) -> impl Iterator<Item = &Gateway> {
        self.access.gateways_of(&self.policy, self.agent.name())
    }

    pub(super) fn session(&self, gateway: &Gateway) -> Session {
        gateway.upstream.session_of(self.agent.name())
    }

    /// Completes once the agent has cancelled the message, or closed its connection.
    pub(super) async fn given_up(&self) {
        self.context.ct.run_until_cancelled(self.ticket.cancelled.cancelled()).await;
    }

    /// Whether the agent can still be expected to read an answer.
    pub(super) fn is_awaited(&self) -> bool {
        let ends =
            [&self.context.ct, &self.ticket.cancelled, &self.ticket.share.gone, self.stopping];
        !ends.iter().any(|end| end.is_cancelled())
    }

    pub(super) async fn tools(&self) -> Vec<Tool> {
        let _listing = self.ticket.share.listing.lock().await;
        let mut tools = Vec::from_iter(self.scenarios().map(settings::propose_tool));
        tools.extend([settings::read_tool()].into_iter().chain(requests::tools()));
        tools.extend(self.declared_tools().filter_map(DeclaredTool::describe));
        let offers = Vec::from_iter(self.gateways().map(|gateway| self.tools_of(gateway)));
        tools.extend(join_all(offers).await.into_iter().flatten());
        tools
    }

    async fn tools_of(&self, gateway: &Gateway) -> Vec<Tool> {
        let session = self.session(gateway);
        let patience = patience_with(&session);
        let mut tools = gateway.offer(session, self.gate, self.schemas, patience).await;
        if let Some(first) = tools.first_mut() {
            self.introduce_late(gateway, first).await;
        }
        tools
    }

    /// A tool that this agent lacks is a protocol error, whether or not another has it.
    pub(super) async fn call(
        &self,
        name: &str,
        members: Map<String, Value>,
    ) -> Result<Reply, ErrorData> {
        let unknown = || {
            ErrorData::invalid_params(
                format!("there is no tool {:.140}", format!("{name:?}")),
                None,
            )
        };
        // A call waits for its place before it takes room, which other agents may be waiting for.
        let may_pass =
            |gateway: &Gateway, tool| self.policy.may_pass(&Subject::Tool(gateway.full_name(tool)));
        let place = match self.upstream_tool(name) {
            Some((gateway, tool, risk)) if risk.is_none() || may_pass(gateway, tool) => {
                self.ticket.share.passed.acquire().await.ok()
            }
            _ => None,
        };
        let arguments = match self.ticket.arguments(self.gate).await {
            Ok(Some((members, space))) => Arguments { members, space: Some(space) },
            Ok(None) => Arguments { members, space: None },
            Err(refusal) => return Ok(Err(refusal.into())),
        };
        if let Some(tool) = self.declared_tools().find(|tool| tool.name == name) {
            return Ok(self.call_declared(tool, arguments).await);
        }
        Ok(match (name, name.strip_prefix("propose_")) {
            ("get_settings", _) => self.get_settings(arguments).await,
            ("get_request", _) => self.get_request(arguments).await,
            ("withdraw_request", _) => self.withdraw_request(arguments).await,
            (_, Some(scenario)) => {
                let adapter = self.scenarios().find(|adapter| adapter.scenario() == scenario);
                self.propose(adapter.ok_or_else(unknown)?, arguments).await
            }
            _ => match self.upstream_tool(name).ok_or_else(unknown)? {
                (gateway, tool, Some(_)) => self.gated(gateway, tool, arguments, place).await?,
                (gateway, tool, None) => self.pass(gateway, tool, arguments).await?,
            },
        })
    }

    /// The upstream that has this tool, its name there and, if it is gated, its risk.
    fn upstream_tool(&self, name: &str) -> Option<(&Gateway, &str, Option<Risk>)> {
        self.gateways().find_map(|gateway| {
            let (tool, risk) = gateway.tools.get_key_value(name.strip_prefix(&gateway.prefix)?)?;
            Some((gateway, tool.as_str(), *risk))
        })
    }
}
