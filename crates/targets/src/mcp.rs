//! A target that is another MCP server.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_control::{Cause, Digest};
use pawl_gate::{Claim, Effect, Executor, Observation, Target, async_trait};
use reqwest::Url;
use rmcp::{
    ClientHandler, RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResponse},
    service::{
        ClientInitializeError, ClientLifecycleMode, NotificationContext, RunningService,
        serve_client_with_lifecycle,
    },
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Map, Value, json};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{
    InvalidTarget, Program,
    http::{SecretHeaders, parse_url, plain_client, shown},
    program::{Group, capture_tail},
    wire::{DEFAULT_TIMEOUT, MARGIN},
};

/// The longest message that an upstream may send.
const MAX_MESSAGE: usize = 16 << 20;
/// A server gets this long to start, however short its calls' timeout: it may be downloading itself.
const STARTUP: Duration = Duration::from_secs(60);
/// After a start that failed, callers get the same error for this long.
const RESPITE: Duration = Duration::from_secs(1);

/// An MCP server that is started on first use, and again after it dies or times out. Cheap to
/// clone; a server that it started is killed when the last clone goes.
///
/// Tools and results are MCP's own JSON. Nothing that the server says of itself is trusted.
#[derive(Clone)]
#[must_use]
pub struct Upstream {
    address: Address,
    timeout: Duration,
    slot: Arc<Mutex<Slot>>,
}

#[derive(Debug, Clone)]
enum Address {
    Command(Program),
    Url(Url, SecretHeaders),
}

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Open(Arc<Connection>),
    Failed(Instant, String),
}

struct Connection {
    service: RunningService<RoleClient, Listener>,
    tools: Mutex<Option<Arc<[Value]>>>,
    /// A call was lost on it, so later calls get a new one.
    spoilt: AtomicBool,
    _process: Option<(Group, tokio::process::Child)>,
}

/// Notes that the list of tools must be read again.
struct Listener(AtomicBool);

impl ClientHandler for Listener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.store(true, Relaxed);
    }
}

impl Connection {
    fn is_usable(&self) -> bool {
        !self.spoilt.load(Relaxed)
            && !self.service.is_closed()
            && !self.service.peer().is_transport_closed()
    }
}

impl Upstream {
    /// A server that speaks on its standard input and output. Each call gets the program's timeout.
    pub fn command(program: Program) -> Self {
        Self { timeout: program.timeout, address: Address::Command(program), slot: Arc::default() }
    }

    /// A server that speaks streamable HTTP. Each call gets 30 s.
    pub fn url(url: &str) -> Result<Self, InvalidTarget> {
        Ok(Self {
            address: Address::Url(parse_url(url)?, SecretHeaders::default()),
            timeout: DEFAULT_TIMEOUT,
            slot: Arc::default(),
        })
    }

    /// Sends `header` to a URL, with the value of the environment variable `variable`.
    pub fn header_from_env(mut self, header: &str, variable: &str) -> Result<Self, InvalidTarget> {
        match &mut self.address {
            Address::Url(_, headers) => headers.add(header, variable).map(|()| self),
            Address::Command(_) => Err(InvalidTarget("a command takes no headers".into())),
        }
    }

    /// How long a call may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// An executor for one of its tools. It is contained: a call that gets no answer is unknown.
    pub fn tool(&self, name: impl Into<String>) -> UpstreamTool {
        UpstreamTool { upstream: self.clone(), name: name.into() }
    }

    /// A digest of where it is and how it is reached, for a policy's settings.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Digest {
        Digest::of_json(&self.address.settings())
    }

    /// Its tools, as it last listed them, or with `afresh` as it lists them now.
    #[doc(hidden)]
    pub async fn tools(&self, afresh: bool) -> Result<Arc<[Value]>, Cause> {
        let connection = self.connection().await?;
        let mut known = connection.tools.lock().await;
        let is_outdated = connection.service.service().0.swap(false, Relaxed) || afresh;
        if let Some(tools) = known.take().filter(|_| !is_outdated) {
            return Ok(known.insert(tools).clone());
        }
        let listed = timeout(self.timeout, connection.service.list_all_tools())
            .await
            .ok()
            .and_then(Result::ok);
        let listed = listed
            .ok_or("it did not list its tools")
            .inspect_err(|_| connection.spoilt.store(true, Relaxed))?;
        Ok(known.insert(listed.iter().map(|tool| json!(tool)).collect()).clone())
    }

    /// Calls a tool at once, with no gate, and gives its result. For tools that have no effect.
    #[doc(hidden)]
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<Value, Cause> {
        Ok(self.send(&*self.connection().await?, tool, arguments).await?)
    }

    /// Ends the connection, and the server if this started it, once calls under way are over.
    #[doc(hidden)]
    pub fn close(&self) {
        if let Ok(mut slot) = self.slot.try_lock() {
            *slot = Slot::Empty;
        }
    }

    /// An error means that there is no telling whether the tool ran.
    async fn send(
        &self,
        connection: &Connection,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<Value, String> {
        let call = connection
            .service
            .call_tool_once(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let lost = match timeout(self.timeout, call).await {
            Ok(Ok(CallToolResponse::Complete(result))) => {
                let mut json = json!(result);
                if result.is_error == Some(true) {
                    self.address.blank_secrets(&mut json);
                }
                return Ok(json);
            }
            // These two are how MCP libraries report a closed connection and a timeout further on.
            Ok(Err(ServiceError::McpError(error))) if !matches!(error.code.0, -32000 | -32001) => {
                let mut json = json!({ "isError": true, "content": [{ "type": "text", "text": error.message }] });
                self.address.blank_secrets(&mut json);
                return Ok(json);
            }
            Ok(Ok(_)) => {
                return Err(
                    "the upstream wanted more input, or began a task, and neither is supported"
                        .into(),
                );
            }
            Ok(Err(_)) => "the connection to the upstream was lost during the call".into(),
            Err(_) => format!("the upstream gave no answer within {:?}", self.timeout),
        };
        connection.spoilt.store(true, Relaxed);
        Err(lost)
    }

    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let mut slot = self.slot.clone().lock_owned().await;
        match &*slot {
            Slot::Open(connection) if connection.is_usable() => return Ok(connection.clone()),
            Slot::Failed(at, why) if at.elapsed() < RESPITE => return Err(why.clone()),
            _ => *slot = Slot::Empty,
        }
        // In a task of its own, so that a slow start goes on after its first caller gives up.
        let address = self.address.clone();
        let open = tokio::spawn(async move {
            let opened = timeout(STARTUP, address.open())
                .await
                .unwrap_or_else(|_| Err("it did not start within a minute".into()))
                .map(Arc::new);
            *slot = opened.clone().map_or_else(|why| Slot::Failed(Instant::now(), why), Slot::Open);
            opened
        });
        open.await.map_err(|error| error.to_string())?
    }
}

/// Why a connection was not made.
enum Unopened {
    /// The server turned the handshake down, so it may speak only the protocol that has none.
    Declined,
    Failed(String),
}

impl Address {
    fn settings(&self) -> Value {
        match self {
            Self::Command(program) => {
                json!([program.arguments, std::collections::BTreeSet::from_iter(&program.env)])
            }
            Self::Url(url, headers) => json!([url.as_str(), headers.0]),
        }
    }

    /// Errors tend to quote the credentials that failed. A content's `type` must stay what it is.
    fn blank_secrets(&self, error: &mut Value) {
        match (error, self) {
            (Value::String(text), Self::Command(program)) => *text = program.blank(text),
            (Value::String(text), Self::Url(url, headers)) => *text = headers.blank(url, text),
            (Value::Array(items), _) => items.iter_mut().for_each(|item| self.blank_secrets(item)),
            (Value::Object(members), _) => members
                .iter_mut()
                .filter(|(key, _)| *key != "type")
                .for_each(|(_, it)| self.blank_secrets(it)),
            _ => {}
        }
    }

    fn ready(&self) -> Result<(), String> {
        match self {
            Self::Command(program) => program.ready(),
            Self::Url(_, headers) => headers.read().map(drop),
        }
    }

    async fn open(&self) -> Result<Connection, String> {
        let handshakeless = ClientLifecycleMode::Discover {
            preferred_versions: vec![rmcp::model::ProtocolVersion::V_2026_07_28],
        };
        for lifecycle in [ClientLifecycleMode::Initialize, handshakeless] {
            match self.open_with(lifecycle).await {
                Ok(connection) => return Ok(connection),
                Err(Unopened::Failed(why)) => return Err(why),
                Err(Unopened::Declined) => {}
            }
        }
        Err("it speaks no version of MCP that is known here".into())
    }

    async fn open_with(&self, lifecycle: ClientLifecycleMode) -> Result<Connection, Unopened> {
        // A transport's own error can quote the URL's query or a response, so it is not passed on.
        let explain = |error, story: String| match error {
            ClientInitializeError::JsonRpcError(_) => Unopened::Declined,
            _ => Unopened::Failed(story),
        };
        let listener = Listener(AtomicBool::new(false));
        let (service, process) = match self {
            Self::Command(program) => {
                let failed = |why| {
                    Unopened::Failed(format!("{} could not be started: {why}", program.name()))
                };
                let mut child = program
                    .command()
                    .and_then(|mut command| command.spawn().map_err(|error| error.to_string()))
                    .map_err(failed)?;
                let (group, stderr) = (Group::of(&child), child.stderr.take());
                let (output, input) = child
                    .stdout
                    .take()
                    .zip(child.stdin.take())
                    .ok_or_else(|| failed("it has no pipes".into()))?;
                let last_words = tokio::spawn(async move {
                    let mut kept = Vec::new();
                    capture_tail(stderr, &mut kept).await;
                    kept
                });
                let transport =
                    AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE);
                match serve_client_with_lifecycle(listener, transport, lifecycle).await {
                    Ok(service) => (service, Some((group, child))),
                    Err(error) => {
                        drop(group);
                        let words = timeout(RESPITE, last_words)
                            .await
                            .ok()
                            .and_then(Result::ok)
                            .unwrap_or_default();
                        return Err(explain(
                            error,
                            format!(
                                "{} did not answer as an MCP server{}",
                                program.name(),
                                program.last_words(&words)
                            ),
                        ));
                    }
                }
            }
            Self::Url(url, headers) => {
                let client = plain_client([url])
                    .default_headers(headers.read().map_err(Unopened::Failed)?)
                    .pool_max_idle_per_host(8)
                    .pool_idle_timeout(Duration::from_secs(1));
                let client = client
                    .build()
                    .map_err(|error| Unopened::Failed(error.without_url().to_string()))?;
                let transport = StreamableHttpClientTransport::with_client(
                    client,
                    StreamableHttpClientTransportConfig::with_uri(url.as_str()),
                );
                let service = serve_client_with_lifecycle(listener, transport, lifecycle).await;
                (
                    service.map_err(|error| {
                        explain(error, format!("{} did not answer as an MCP server", shown(url)))
                    })?,
                    None,
                )
            }
        };
        Ok(Connection {
            service,
            tools: Mutex::default(),
            spoilt: AtomicBool::new(false),
            _process: process,
        })
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

/// One tool of an [`Upstream`], as an executor. Its input schema is its interface, so a change to
/// that makes waiting requests stale.
#[derive(Debug, Clone)]
pub struct UpstreamTool {
    upstream: Upstream,
    name: String,
}

#[async_trait]
impl Executor for UpstreamTool {
    fn target(&self) -> Target {
        let target = |at: String| {
            Target::new(format!("tool {} of {at:.1800}", self.name))
                .timeout(self.upstream.timeout.saturating_add(STARTUP + MARGIN))
        };
        match &self.upstream.address {
            Address::Command(program) => target(program.description()).local(),
            Address::Url(url, _) => target(shown(url)),
        }
        .settings(&self.upstream.address.settings())
    }

    fn ready(&self) -> Result<(), Cause> {
        Ok(self.upstream.address.ready()?)
    }

    async fn interface(&self) -> Result<Option<Value>, Cause> {
        let tools = self.upstream.tools(true).await?;
        // A tool that is gone has changed too.
        Ok(Some(
            tools
                .iter()
                .find(|tool| tool["name"] == *self.name)
                .map(|tool| tool["inputSchema"].clone())
                .unwrap_or_default(),
        ))
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        // Never a new connection: it could have another schema than the one that was just checked.
        let connection = match &*self.upstream.slot.lock().await {
            Slot::Open(connection) if connection.is_usable() => connection.clone(),
            _ => return Observation::NotSubmitted("the upstream went away before the call".into()),
        };
        match self
            .upstream
            .send(
                &connection,
                &self.name,
                effect.arguments.as_object().cloned().unwrap_or_default(),
            )
            .await
        {
            Ok(result) if result["isError"] == true => Observation::Errored(result),
            Ok(result) => Observation::Done(Some(result)),
            Err(why) => Observation::Unknown(why),
        }
    }
}
