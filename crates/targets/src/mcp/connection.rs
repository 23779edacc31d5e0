//! One session with an upstream. Nothing is sent twice on it, and no answer comes from a cache.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_gate::Room;
use rmcp::{
    ClientHandler, RoleClient, ServiceError,
    model::{CallToolResult, ServerResult},
    service::{ClientCacheConfig, NotificationContext, PeerRequestOptions, RunningService},
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};
use serde_json::{Value, json};
use tokio::{process::Child, time::timeout};

use super::{RESPITE, parcel::Parcel, porch::Porch, screen};
use crate::program::Group;

pub(super) struct Connection {
    service: RunningService<RoleClient, Listener>,
    porch: Porch,
    /// The last list, and how often the server had said that its list changed when that was asked for.
    tools: Mutex<Option<(Arc<[Value]>, u64)>>,
    /// A call was lost on it, so later calls get a new one.
    spoilt: AtomicBool,
    /// A passed call timed out, so the server may be hung, or that tool only slow.
    is_doubted: AtomicBool,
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
            ServiceError::Timeout { timeout } => Self::Silent(timeout),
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
        matches!(
            self,
            Self::Refused(_) | Self::TooLarge { .. } | Self::Unsupported | Self::Status(413 | 429)
        )
    }
}

impl Connection {
    pub(super) async fn new(
        service: RunningService<RoleClient, Listener>,
        porch: Porch,
        process: Option<(Group, Child)>,
    ) -> Self {
        // Otherwise a list is served again for as long as the server's `ttlMs` says, and after an error.
        service.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        Self {
            service,
            porch,
            tools: Mutex::default(),
            spoilt: AtomicBool::new(false),
            is_doubted: AtomicBool::new(false),
            _process: process,
        }
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.spoilt.load(Relaxed)
            && !self.service.is_closed()
            && !self.service.peer().is_transport_closed()
    }

    /// Whether it is usable, after asking a server that is in doubt for its tools.
    pub(super) async fn prove_usable(&self, patience: Duration) -> bool {
        if self.is_usable() && self.is_doubted.load(Relaxed) && self.list(patience).await.is_ok() {
            self.is_doubted.store(false, Relaxed);
        }
        self.is_usable()
    }

    /// The last list, unless the server has said since that it changed.
    pub(super) fn known_tools(&self) -> Option<Arc<[Value]>> {
        let (tools, changes) = self.tools().clone()?;
        (changes == self.changes()).then_some(tools)
    }

    pub(super) fn last_tools(&self) -> Arc<[Value]> {
        self.tools().as_ref().map(|(tools, _)| tools.clone()).unwrap_or_default()
    }

    pub(super) async fn list(&self, patience: Duration) -> Result<Arc<[Value]>, Fault> {
        let changes = self.changes();
        let listed = ask(self.service.list_all_tools(), patience)
            .await
            .inspect_err(|fault| self.note(fault))?;
        let tools = Arc::from_iter(listed.iter().map(|tool| json!(tool)));
        *self.tools() = Some((tools.clone(), changes));
        Ok(tools)
    }

    /// rmcp's `call_tool` would send it again, with whatever further input the server asks for.
    pub(super) async fn call(
        &self,
        tool: &str,
        parcel: Parcel,
        patience: Duration,
    ) -> Result<(Value, Room), Fault> {
        let is_effect = parcel.is_effect();
        let call = parcel.into_call_of(tool);
        let request = async {
            // At this timeout rmcp tells the server to stop, so it must come before our own.
            let options = PeerRequestOptions::with_timeout(patience);
            let sent = self.service.send_cancellable_request(call, options).await?;
            let seat = self.porch.seat(sent.id.clone());
            Ok((sent.await_response().await?, seat.leave()))
        };
        let answer = ask(request, patience.saturating_add(RESPITE)).await;
        match &answer {
            // Calls that wait for approval may need the session's state. But an effect must be stopped.
            Err(Fault::Silent(_)) if !is_effect => self.is_doubted.store(true, Relaxed),
            Err(fault) => self.note(fault),
            Ok(_) => {}
        }
        let (result, room) = answer?;
        match result {
            ServerResult::CallToolResult(result) => Ok((into_json(result), room)),
            ServerResult::InputRequiredResult(_) | ServerResult::CreateTaskResult(_) => {
                Err(Fault::Unsupported)
            }
            other if says_nothing(&other) => Ok((json!({ "content": [] }), room)),
            _ => Err(Fault::Unreadable),
        }
    }

    fn note(&self, fault: &Fault) {
        if !fault.is_answer() {
            self.spoilt.store(true, Relaxed);
        }
    }

    fn changes(&self) -> u64 {
        self.service.service().0.load(Relaxed)
    }

    fn tools(&self) -> MutexGuard<'_, Option<(Arc<[Value]>, u64)>> {
        self.tools.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn ask<T>(
    request: impl Future<Output = Result<T, ServiceError>>,
    patience: Duration,
) -> Result<T, Fault> {
    match timeout(patience, request).await {
        Ok(answer) => answer.map_err(Fault::of),
        Err(_) => Err(Fault::Silent(patience)),
    }
}

/// Some servers answer a call that has nothing to report with no content at all.
fn says_nothing(result: &ServerResult) -> bool {
    match result {
        ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_) => true,
        ServerResult::CustomResult(custom) => {
            custom.0.as_object().is_some_and(|it| it.keys().all(|key| key == "_meta"))
        }
        _ => false,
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
