//! What rmcp calls for each message: it finds the agent, and makes a visit of the message.

use std::sync::Arc;

use axum::http::request::Parts;
use pawl_gate::{Agent, Policy};
use pawl_protocol::reason::Reason;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams,
        CompleteResult, DiscoverResult, GetPromptRequestParams, GetPromptResponse, GetPromptResult,
        InitializeRequestParams, InitializeResult, ListPromptsResult, ListResourceTemplatesResult,
        ListResourcesResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
        ReadResourceResponse, ReadResourceResult, ServerConfig, SubscribeRequestParams,
        SubscriptionFilter, UnsubscribeRequestParams,
    },
    service::{RequestContext, SubscriptionContext},
};
use serde_json::json;

use super::{
    access::Access,
    greeting::greeting,
    relay::{PROMPTS, RESOURCES, TEMPLATES},
    reply::Refused,
    schema::Schemas,
    ticket::Ticket,
    visit::Visit,
};
use crate::{Server, allowance::Allowances};

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

#[derive(Clone)]
pub(super) struct Handler {
    pub(super) server: Server,
    /// The one agent on standard input. Over HTTP each request brings its own.
    pub(super) local: Option<Agent>,
    pub(super) calls: Arc<Allowances<String>>,
    pub(super) schemas: Arc<Schemas>,
}

impl Handler {
    pub(super) fn new(server: &Server, local: Option<Agent>) -> Self {
        // An agent knows what it sent, so its arguments are never read back for it.
        let server = Server { gate: server.gate.brief(), ..server.clone() };
        Self { server, local, calls: Arc::default(), schemas: Arc::default() }
    }

    /// A visit that counts as one of the agent's calls.
    async fn visit<'a>(&'a self, context: &'a Context) -> Result<Visit<'a>, Refused> {
        let visit = self.free_visit(context).await?;
        if !visit.is_local {
            self.calls.spend(visit.agent.name().into(), visit.access.calls_per_minute, "calls")?;
        }
        Ok(visit)
    }

    async fn free_visit<'a>(&'a self, context: &'a Context) -> Result<Visit<'a>, Refused> {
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
        Ok(Visit {
            gate,
            agent,
            ticket: ticket.ok_or_else(stranger)?,
            schemas: &self.schemas,
            links,
            stopping,
            context,
            is_local: self.local.is_some(),
            access: Access::of(&policy),
            policy,
        })
    }

    /// An agent is greeted even while the gate can do nothing for it, so that it hears why.
    async fn greet(&self, context: &Context) -> ServerConfig {
        match self.free_visit(context).await {
            Ok(visit) => visit.greeting().await,
            Err(_) => greeting(|_| false),
        }
    }
}

impl ServerHandler for Handler {
    /// All that any agent could be offered. Each is told only of its own part.
    fn get_info(&self) -> ServerConfig {
        greeting(|_| true)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        context.peer.set_peer_info(request.clone());
        let version = self.negotiate_initialize(&request)?.protocol_version;
        Ok(self.greet(&context).await.with_protocol_version(version))
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let versions = self.supported_protocol_versions().into_owned();
        Ok(DiscoverResult::from_server_info(versions, self.greet(&context).await))
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.visit(&context).await?.tools().await))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let reply = match self.visit(&context).await {
            Ok(visit) => visit.call(&call.name, call.arguments.unwrap_or_default()).await?,
            Err(refused) => Err(refused),
        };
        Ok(reply.unwrap_or_else(CallToolResult::from).into())
    }

    async fn list_resources(
        &self,
        page: Page,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.visit(&context).await?.list(&RESOURCES, page.and_then(|it| it.cursor)).await
    }

    async fn list_resource_templates(
        &self,
        page: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.visit(&context).await?.list(&TEMPLATES, page.and_then(|it| it.cursor)).await
    }

    async fn list_prompts(
        &self,
        page: Page,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.visit(&context).await?.list(&PROMPTS, page.and_then(|it| it.cursor)).await
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.visit(&context).await?.read_resource(&request.uri).await?;
        Ok(ReadResourceResult::new(Vec::new()).into())
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        self.visit(&context).await?.get_prompt(&request.name, request.arguments).await?;
        Ok(GetPromptResult::new(Vec::new()).into())
    }

    async fn complete(
        &self,
        mut request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        request.meta = None;
        self.visit(&context).await?.complete(json!(request)).await
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let visit = self.visit(&context).await?;
        visit.subscribe(visit.agent.name(), &request.uri).await
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let visit = self.visit(&context).await?;
        visit.unsubscribe(visit.agent.name(), &request.uri).await
    }

    #[expect(deprecated, reason = "clients of 2025-11-25 use it")]
    async fn set_level(
        &self,
        request: rmcp::model::SetLevelRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.visit(&context).await?.set_log_level(json!(request.level)).await
    }

    fn accepted_subscription_filter(
        &self,
        wanted: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(wanted.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        self.visit(subscription.request_context()).await?.listen(&subscription).await;
        Ok(())
    }
}
