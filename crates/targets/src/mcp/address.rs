//! Where an upstream is, and how a connection to it is opened.

use std::{collections::BTreeSet, time::Duration};

use reqwest::Url;
use rmcp::{
    model::ProtocolVersion,
    service::{ClientInitializeError, ClientLifecycleMode, serve_client_with_lifecycle},
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    RESPITE,
    connection::Connection,
    ending::{self, Running},
    fault::Fault,
    porch::Porch,
    post::Poster,
    screen::{self, MAX_MESSAGE},
    switchboard::{Listener, Switchboard},
};
use crate::{
    Program,
    http::{SecretHeaders, plain_client, shown},
    program::{Group, capture_tail},
};

/// Far more than one agent may have under way, so that its slow calls hold up nobody else's.
const MAX_POSTS: usize = 256;

#[derive(Debug, Clone)]
pub(super) enum Address {
    Command(Program),
    Url(Url, SecretHeaders),
}

/// Why a connection was not made.
enum Unopened {
    /// The server turned the handshake down, so it may speak only the protocol that has none.
    Declined(String),
    Failed(String),
}

impl Address {
    pub(super) fn settings(&self) -> Value {
        match self {
            Self::Command(program) => json!([program.arguments, BTreeSet::from_iter(&program.env)]),
            Self::Url(url, headers) => json!([url.as_str(), headers.0]),
        }
    }

    pub(super) fn blank(&self, text: &str) -> String {
        match self {
            Self::Command(program) => program.blank(text),
            Self::Url(url, headers) => headers.blank(url, text),
        }
    }

    /// Errors tend to quote the credentials that failed. A content's `type` must stay what it is.
    pub(super) fn blank_secrets(&self, error: &mut Value) {
        match error {
            Value::String(text) => *text = self.blank(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.blank_secrets(item)),
            Value::Object(members) => members
                .iter_mut()
                .filter(|(key, _)| *key != "type")
                .for_each(|(_, it)| self.blank_secrets(it)),
            _ => {}
        }
    }

    pub(super) fn ready(&self) -> Result<(), String> {
        match self {
            Self::Command(program) => program.ready(),
            Self::Url(_, headers) => headers.read().map(drop),
        }
    }

    pub(super) async fn open(
        &self,
        switchboard: impl Fn() -> Switchboard,
    ) -> Result<Connection, String> {
        let open_with = |lifecycle| self.open_with(lifecycle, Porch::new(switchboard()));
        let declined = match open_with(ClientLifecycleMode::Initialize).await {
            Ok(connection) => return Ok(connection),
            Err(Unopened::Failed(why)) => return Err(why),
            Err(Unopened::Declined(why)) => why,
        };
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        open_with(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|_| {
            let declined = self.blank(&declined);
            format!("it turned down each version of MCP that is known here: {declined:.300}")
        })
    }

    async fn open_with(
        &self,
        lifecycle: ClientLifecycleMode,
        porch: Porch,
    ) -> Result<Connection, Unopened> {
        match self {
            Self::Command(program) => start(program, lifecycle, porch).await,
            Self::Url(url, headers) => connect(url, headers, lifecycle, porch).await,
        }
    }
}

async fn start(
    program: &Program,
    lifecycle: ClientLifecycleMode,
    porch: Porch,
) -> Result<Connection, Unopened> {
    // The server before it may still hold a file or a port.
    ending::all_over().await;
    let name = program.name();
    let failed = |why| Unopened::Failed(format!("{name} could not be started: {why}"));
    let mut child = program
        .command()
        .and_then(|mut command| command.spawn().map_err(|error| error.to_string()))
        .map_err(failed)?;
    let group = Group::of(&child);
    let pipes = child.stdout.take().zip(child.stdin.take());
    let (output, input) = pipes.ok_or_else(|| failed("it has no pipes".into()))?;
    let stderr = child.stderr.take();
    let last_words = tokio::spawn(async move {
        let mut kept = Vec::new();
        capture_tail(stderr, &mut kept).await;
        kept
    });
    let transport = AsyncRwTransport::new_client(screen::lines(output, porch.clone()), input)
        .with_max_line_length(MAX_MESSAGE);
    match serve_client_with_lifecycle(Listener(porch.clone()), transport, lifecycle).await {
        Ok(service) => {
            Ok(Connection::new(Running { service, process: Some((group, child)) }, porch).await)
        }
        Err(ClientInitializeError::JsonRpcError(error)) => {
            Err(Unopened::Declined(error.message.into()))
        }
        Err(_) => {
            drop(group);
            let words = timeout(RESPITE, last_words).await.ok().and_then(Result::ok);
            let words = program.last_words(&words.unwrap_or_default());
            Err(Unopened::Failed(format!("{name} did not answer as an MCP server{words}")))
        }
    }
}

async fn connect(
    url: &Url,
    headers: &SecretHeaders,
    lifecycle: ClientLifecycleMode,
    porch: Porch,
) -> Result<Connection, Unopened> {
    let client = plain_client([url])
        .default_headers(headers.read().map_err(Unopened::Failed)?)
        .pool_max_idle_per_host(8)
        .pool_idle_timeout(Duration::from_secs(1))
        .build()
        .map_err(|error| Unopened::Failed(error.without_url().to_string()))?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        // Otherwise a call that is answered with a 404 is sent again, although it may have run.
        .reinit_on_expired_session(false)
        .max_concurrent_requests(MAX_POSTS)
        .max_json_response_size(MAX_MESSAGE)
        .max_sse_event_size(MAX_MESSAGE);
    let transport =
        StreamableHttpClientTransport::with_client(Poster(client, porch.clone()), config);
    // A transport's own error can quote the URL's query or a response, so it is not passed on.
    let cause = match serve_client_with_lifecycle(Listener(porch.clone()), transport, lifecycle)
        .await
    {
        Ok(service) => return Ok(Connection::new(Running { service, process: None }, porch).await),
        Err(ClientInitializeError::JsonRpcError(error)) => {
            return Err(Unopened::Declined(error.message.into()));
        }
        Err(ClientInitializeError::TransportError { error, .. }) => {
            format!(": {}", Fault::of_transport(&error))
        }
        Err(_) => String::new(),
    };
    Err(Unopened::Failed(format!("{} did not answer as an MCP server{cause}", shown(url))))
}
