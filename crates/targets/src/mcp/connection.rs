//! One session with an upstream. Nothing is sent twice on it, and no answer comes from a cache.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use rmcp::{
    ClientHandler, RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult},
    service::{ClientCacheConfig, NotificationContext, RunningService},
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};
use serde_json::{Map, Value, json};
use tokio::{process::Child, time::timeout};

use super::screen;
use crate::program::Group;

pub(super) struct Connection {
    service: RunningService<RoleClient, Listener>,
    /// The last list, and how often the server had said that its list changed when that was asked for.
    tools: Mutex<Option<(Arc<[Value]>, u64)>>,
    /// A call was lost on it, so later calls get a new one.
    spoilt: AtomicBool,
    _process: Option<(Group, Child)>,
}

/// Counts the server's notices that its list of tools has changed.
#[derive(Default)]
pub(super) struct Listener(AtomicU64);

impl ClientHandler for Listener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Why there is no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// A protocol error, in the server's words.
    #[error("{0}")]
    Refused(String),
    /// `is_error` is what the reply said of itself, if that could be read.
    #[error("the upstream answered, but its reply has more than {limit}, and was not kept")]
    TooLarge { limit: &'static str, is_error: Option<bool> },
    #[error("the upstream wanted more input, or began a task, and neither is supported")]
    Unsupported,
    #[error("the upstream answered 404 Not Found, as it does once it has forgotten the session")]
    SessionEnded,
    /// So it was not sent.
    #[error("no connection to the upstream could be made")]
    Unreached,
    #[error("the upstream answered with the HTTP status {0}")]
    Status(u16),
    #[error("the upstream gave no answer within {0:?}")]
    Silent(Duration),
    #[error("the upstream's answer is not what MCP has for it")]
    Unreadable,
    #[error("the connection to the upstream was lost during the call")]
    Lost,
}

impl Fault {
    fn of(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => match screen::stood_in_for(&error) {
                Some(too_large) => too_large,
                // These two are how MCP libraries report a closed connection and a timeout further on.
                None if matches!(error.code.0, -32000 | -32001) => Self::Lost,
                None => Self::Refused(error.message.into()),
            },
            ServiceError::ResponseTooLarge { .. } => screen::TOO_LONG,
            ServiceError::TransportSend(error) => Self::of_transport(&error),
            ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. } => {
                Self::Unreadable
            }
            _ => Self::Lost,
        }
    }

    pub(super) fn of_transport(error: &DynamicTransportError) -> Self {
        match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::SessionExpired) => Self::SessionEnded,
            Some(StreamableHttpError::Client(error)) if error.is_connect() => Self::Unreached,
            Some(StreamableHttpError::HttpStatus(error)) => Self::Status(error.status),
            Some(StreamableHttpError::AuthRequired(_)) => Self::Status(401),
            Some(StreamableHttpError::InsufficientScope(_)) => Self::Status(403),
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => screen::TOO_LONG,
            Some(
                StreamableHttpError::Deserialize(_)
                | StreamableHttpError::UnexpectedContentType(_)
                | StreamableHttpError::UnexpectedServerResponse(_),
            ) => Self::Unreadable,
            _ => Self::Lost,
        }
    }

    /// Whether the session is still good for other calls.
    fn is_answer(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::TooLarge { .. } | Self::Unsupported)
    }
}

impl Connection {
    pub(super) async fn new(
        service: RunningService<RoleClient, Listener>,
        process: Option<(Group, Child)>,
    ) -> Self {
        // Otherwise a list is served again for as long as the server's `ttlMs` says, and after an error.
        service.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        Self { service, tools: Mutex::default(), spoilt: AtomicBool::new(false), _process: process }
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.spoilt.load(Relaxed)
            && !self.service.is_closed()
            && !self.service.peer().is_transport_closed()
    }

    /// The last list, unless the server has said since that it changed.
    pub(super) fn known_tools(&self) -> Option<Arc<[Value]>> {
        let (tools, changes) = self.tools().clone()?;
        (changes == self.changes()).then_some(tools)
    }

    pub(super) async fn list(&self, patience: Duration) -> Result<Arc<[Value]>, Fault> {
        let changes = self.changes();
        let listed = self.ask(self.service.list_all_tools(), patience).await?;
        let tools = Arc::from_iter(listed.iter().map(|tool| json!(tool)));
        *self.tools() = Some((tools.clone(), changes));
        Ok(tools)
    }

    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        patience: Duration,
    ) -> Result<Value, Fault> {
        // `call_tool` would send it again, with whatever further input the server asks for.
        let call = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        match self.ask(self.service.call_tool_once(call), patience).await? {
            CallToolResponse::Complete(result) => Ok(into_json(result)),
            _ => Err(Fault::Unsupported),
        }
    }

    async fn ask<T>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>>,
        patience: Duration,
    ) -> Result<T, Fault> {
        let answer = match timeout(patience, request).await {
            Ok(answer) => answer.map_err(Fault::of),
            Err(_) => Err(Fault::Silent(patience)),
        };
        if answer.as_ref().is_err_and(|fault| !fault.is_answer()) {
            self.spoilt.store(true, Relaxed);
        }
        answer
    }

    fn changes(&self) -> u64 {
        self.service.service().0.load(Relaxed)
    }

    fn tools(&self) -> MutexGuard<'_, Option<(Arc<[Value]>, u64)>> {
        self.tools.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Structured content can be large, so it is moved and not copied.
fn into_json(mut result: CallToolResult) -> Value {
    let structured = result.structured_content.take();
    let mut json = json!(result);
    if let Some(structured) = structured {
        json["structuredContent"] = structured;
    }
    json
}
