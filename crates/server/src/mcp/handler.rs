//! Lists the tools that an agent may use, and routes its calls. None of them decides anything.

use std::{sync::Arc, time::Duration};

use axum::http::request::Parts;
use futures_util::future::join_all;
use pawl_control::{Adapter, Risk};
use pawl_gate::{Agent, Gate, Policy};
use pawl_protocol::reason::Reason;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::{
    access::{Access, Gateway},
    arguments::Arguments,
    gateway::LIST_PATIENCE,
    reply::{Refused, Reply},
    requests,
    schema::Schemas,
    settings,
    share::Ticket,
};
use crate::{Links, Server, allowance::Allowances};

const INSTRUCTIONS: &str = "Changes and calls made through these tools are assessed by policy, and most wait for a person. \
    A status of pending is not an error: nothing has happened yet, so call get_request rather than asking again.";
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Handler {
    server: Server,
    /// The one agent on standard input. Over HTTP each request brings its own.
    local: Option<Agent>,
    calls: Arc<Allowances<String>>,
    schemas: Arc<Schemas>,
}

/// One message of one agent, under the policy of that moment.
pub(super) struct Visit<'a> {
    pub(super) gate: &'a Gate,
    pub(super) agent: &'a Agent,
    pub(super) ticket: &'a Ticket,
    pub(super) schemas: &'a Schemas,
    pub(super) links: &'a Links,
    pub(super) stopping: &'a CancellationToken,
    pub(super) cancelled: &'a CancellationToken,
    pub(super) is_local: bool,
    policy: Policy,
    access: Arc<Access>,
}

impl Visit<'_> {
    pub(super) fn scenarios(&self) -> impl Iterator<Item = &Adapter> {
        self.policy.scenarios().filter(|adapter| self.may_use(adapter.scenario()))
    }

    fn gateways(&self) -> impl Iterator<Item = &Gateway> {
        self.access.gateways.iter().filter(|gateway| self.may_use(&gateway.name))
    }

    fn may_use(&self, name: &str) -> bool {
        self.policy.access().is_none_or(|access| access.may_use(self.agent.name(), name))
    }

    /// `None` if this agent has no such tool, whether or not another has.
    async fn call(&self, name: &str, members: Map<String, Value>) -> Option<Reply> {
        // A call waits for its place before it takes room, which other agents may be waiting for.
        let _place = match self.upstream_tool(name) {
            Some((_, _, None)) => self.ticket.share.passed.acquire().await.ok(),
            _ => None,
        };
        let arguments = match self.ticket.arguments(self.gate).await {
            Ok(Some((members, space))) => Arguments { members, space: Some(space) },
            Ok(None) => Arguments { members, space: None },
            Err(refusal) => return Some(Err(refusal.into())),
        };
        Some(match (name, name.strip_prefix("propose_")) {
            ("get_settings", _) => self.get_settings(arguments).await,
            ("get_request", _) => self.get_request(arguments).await,
            ("withdraw_request", _) => self.withdraw_request(arguments).await,
            (_, Some(scenario)) => {
                let adapter = self.scenarios().find(|adapter| adapter.scenario() == scenario)?;
                self.propose(adapter, arguments).await
            }
            _ => match self.upstream_tool(name)? {
                (gateway, tool, Some(_)) => self.gated(gateway, tool, arguments).await,
                (gateway, tool, None) => self.pass(gateway, tool, arguments).await,
            },
        })
    }

    /// The upstream that has this tool, its name there and, if it is gated, its risk.
    fn upstream_tool(&self, name: &str) -> Option<(&Gateway, &str, Option<Risk>)> {
        self.gateways().find_map(|gateway| {
            let tool = name.strip_prefix(&gateway.name)?.strip_prefix('_')?;
            let (tool, risk) = gateway.tools.get_key_value(tool)?;
            Some((gateway, tool.as_str(), *risk))
        })
    }
}

impl Handler {
    pub(super) fn new(server: &Server, local: Option<Agent>) -> Self {
        // An agent knows what it sent, so its arguments are never read back for it.
        let server = Server { gate: server.gate.brief(), ..server.clone() };
        Self { server, local, calls: Arc::default(), schemas: Arc::default() }
    }

    /// Starts the upstreams, so that the first call finds them ready and a changed schema is noticed.
    pub(super) async fn warm_up(gate: Gate) {
        if let Ok(Ok(policy)) = gate.active_policy().await {
            join_all(
                Access::of(&policy).gateways.iter().map(|gateway| gateway.offer(&gate, MINUTE)),
            )
            .await;
        }
    }

    async fn visit<'a>(
        &'a self,
        context: &'a RequestContext<RoleServer>,
    ) -> Result<Visit<'a>, Refused> {
        let Server { gate, stopping, links, .. } = &self.server;
        let over_http = context.extensions.get::<Parts>().map(|parts| &parts.extensions);
        let stranger = || Reason::Unauthenticated.because("give a bearer token");
        let (agent, policy) = match &self.local {
            Some(agent) => (agent, gate.active_policy().await??),
            // The token was checked against this policy, on the way in.
            None => over_http
                .and_then(|extensions| extensions.get::<(Agent, Policy)>())
                .map(|(agent, policy)| (agent, policy.clone()))
                .ok_or_else(stranger)?,
        };
        let ticket: Option<&Arc<Ticket>> = match over_http {
            Some(extensions) => extensions.get(),
            None => context.extensions.get(),
        };
        let visit = Visit {
            gate,
            agent,
            ticket: ticket.ok_or_else(stranger)?,
            schemas: &self.schemas,
            links,
            stopping,
            cancelled: &context.ct,
            is_local: self.local.is_some(),
            access: Access::of(&policy),
            policy,
        };
        if !visit.is_local {
            self.calls.spend(agent.name().into(), visit.access.calls_per_minute, "calls")?;
        }
        Ok(visit)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = match self.local {
            Some(_) => {
                ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build()
            }
            None => ServerCapabilities::builder().enable_tools().build(),
        };
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("pawl", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let visit = self.visit(&context).await.map_err(|Refused(refusal)| {
            ErrorData::internal_error(refusal.to_string(), Some(serde_json::json!(refusal)))
        })?;
        let _listing = visit.ticket.share.listing.lock().await;
        let mut tools = Vec::from_iter(visit.scenarios().map(settings::propose_tool));
        tools.extend([settings::read_tool()].into_iter().chain(requests::tools()));
        let offers = Vec::from_iter(
            visit.gateways().map(|gateway| gateway.offer(visit.gate, LIST_PATIENCE)),
        );
        tools.extend(join_all(offers).await.into_iter().flatten());
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let reply = match self.visit(&context).await {
            Ok(visit) => visit.call(&call.name, call.arguments.unwrap_or_default()).await,
            Err(refused) => Some(Err(refused)),
        };
        let reply = reply.ok_or_else(|| {
            ErrorData::invalid_params(
                format!("there is no tool {:.140}", format!("{:?}", call.name)),
                None,
            )
        })?;
        Ok(reply.unwrap_or_else(CallToolResult::from).into())
    }
}
