//! A target that is another MCP server.
//!
//! `address` opens a `connection`. Calls go in a `parcel`, and replies pass the `screen`, the
//! `porch` and, over HTTP, `post`. `tool` is the executor.

mod address;
mod connection;
mod parcel;
mod porch;
mod post;
mod screen;
mod tool;

use std::{borrow::Cow, fmt, sync::Arc, time::Duration};

use address::Address;
use connection::{Connection, Fault};
use parcel::Parcel;
use pawl_control::{Cause, Digest};
use pawl_gate::Room;
use serde_json::{Map, Value, json};
use tokio::{
    sync::{Mutex, Semaphore},
    time::{Instant, timeout},
};
pub use tool::UpstreamTool;

use crate::{
    InvalidTarget, Program,
    http::{SecretHeaders, parse_url},
    wire::DEFAULT_TIMEOUT,
};

/// A server gets this long to start, however short its calls' timeout: it may be downloading itself.
const STARTUP: Duration = Duration::from_secs(60);
/// After a start that failed, callers get the same error for this long.
const RESPITE: Duration = Duration::from_secs(1);
/// How many sessions may be open for one call each, beside the one that agents use.
const FRESH_SESSIONS: usize = 4;

/// An MCP server that is started on first use, and again after it dies or hangs. Cheap to
/// clone; a server that it started is killed when the last clone goes.
///
/// Tools and results are MCP's own JSON. Nothing that the server says of itself is trusted.
#[derive(Clone)]
#[must_use]
pub struct Upstream {
    address: Address,
    timeout: Duration,
    slot: Arc<Mutex<Slot>>,
    fresh_sessions: Arc<Semaphore>,
}

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Open(Arc<Connection>),
    Failed(Instant, String),
}

/// Why an upstream gave no answer.
#[doc(hidden)]
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// It did not start. The words may quote its error output, so they are for the operator.
    #[error("{0}")]
    Unstarted(String),
    /// The words are our own.
    #[error("{0}")]
    Lost(String),
}

impl Upstream {
    fn at(address: Address, timeout: Duration) -> Self {
        let fresh_sessions = Arc::new(Semaphore::new(FRESH_SESSIONS));
        Self { address, timeout, slot: Arc::default(), fresh_sessions }
    }

    /// A server that speaks on its standard input and output. Each call gets the program's timeout.
    pub fn command(program: Program) -> Self {
        let timeout = program.timeout;
        Self::at(Address::Command(program), timeout)
    }

    /// A server that speaks streamable HTTP. Each call gets 30 s.
    pub fn url(url: &str) -> Result<Self, InvalidTarget> {
        Ok(Self::at(Address::Url(parse_url(url)?, SecretHeaders::default()), DEFAULT_TIMEOUT))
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
    ///
    /// A call is sent on the session of the process that it was proposed in, for as long as that
    /// process runs a dispatcher. After that it gets a new session of its own.
    pub fn tool(&self, name: impl Into<String>) -> UpstreamTool {
        UpstreamTool::new(self.clone(), name.into())
    }

    /// A digest of where it is and how it is reached, for a policy's settings.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Digest {
        Digest::of_json(&self.address.settings())
    }

    /// How long a call may take.
    #[doc(hidden)]
    pub fn patience(&self) -> Duration {
        self.timeout
    }

    /// Goes on with the session of `earlier`, if that is the same server.
    #[doc(hidden)]
    pub fn continuing(self, earlier: &Self) -> Self {
        match self.fingerprint() == earlier.fingerprint() {
            true => Self { timeout: self.timeout, ..earlier.clone() },
            false => self,
        }
    }

    /// Its tools, as it last listed them, or with `afresh` as it lists them now.
    #[doc(hidden)]
    pub async fn tools(&self, afresh: bool) -> Result<Arc<[Value]>, Unanswered> {
        let connection = self.connection().await?;
        match connection.known_tools().filter(|_| !afresh) {
            Some(tools) => Ok(tools),
            None => self.list().await.map(|(_, tools)| tools),
        }
    }

    /// Calls a tool at once, with no gate, and gives its result. Only for tools that have no
    /// effect: if the server has forgotten the session, the call is made again on a new one.
    ///
    /// `room` is dropped as soon as the arguments have become text. The result comes with its own.
    #[doc(hidden)]
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        room: impl Send + Sync + 'static,
    ) -> Result<(Value, Room), Unanswered> {
        let connection = self.connection().await?;
        let parcel = self.pack(&connection, tool, Cow::Owned(arguments)).holding(room);
        let again = matches!(self.address, Address::Url(..)).then(|| parcel.clone());
        let mut answer = self.send(&connection, tool, parcel).await;
        if let (Err(Fault::SessionEnded), Some(parcel)) = (&answer, again) {
            answer = self.send(&*self.connection().await?, tool, parcel).await;
        }
        match answer {
            Ok(result) => Ok(result),
            Err(fault @ Fault::TooLarge { .. }) => {
                Ok((words(&fault.to_string(), true), Room::default()))
            }
            Err(fault) => Err(Unanswered::Lost(fault.to_string())),
        }
    }

    /// Ends the connection, and the server if this started it, once calls under way are over.
    #[doc(hidden)]
    pub fn close(&self) {
        if let Ok(mut slot) = self.slot.try_lock() {
            *slot = Slot::Empty;
        }
    }

    /// The tools as it lists them now, and the connection that it listed them on.
    async fn list(&self) -> Result<(Arc<Connection>, Arc<[Value]>), Unanswered> {
        let mut connection = self.connection().await?;
        let mut listed = connection.list(self.timeout).await;
        if let Err(Fault::SessionEnded) = listed {
            connection = self.connection().await?;
            listed = connection.list(self.timeout).await;
        }
        match listed {
            Ok(tools) => Ok((connection, tools)),
            Err(fault) => {
                let why = self.address.blank(&format!("it did not list its tools: {fault}"));
                Err(Unanswered::Lost(why))
            }
        }
    }

    fn pack(
        &self,
        connection: &Connection,
        tool: &str,
        arguments: Cow<'_, Map<String, Value>>,
    ) -> Parcel {
        match self.address {
            Address::Command(_) => Parcel::whole(arguments),
            Address::Url(..) => {
                let tools = connection.last_tools();
                let definition = tools.iter().find(|it| it["name"] == tool);
                Parcel::spelt(&arguments, definition.map_or(&Value::Null, |it| &it["inputSchema"]))
            }
        }
    }

    /// Sends one call, once.
    async fn send(
        &self,
        connection: &Connection,
        tool: &str,
        parcel: Parcel,
    ) -> Result<(Value, Room), Fault> {
        let (mut result, room) = match connection.call(tool, parcel, self.timeout).await {
            Err(Fault::Refused(message)) => (words(&message, true), Room::default()),
            answer => answer?,
        };
        if result["isError"] == true {
            self.address.blank_secrets(&mut result);
        }
        Ok((result, room))
    }

    async fn connection(&self) -> Result<Arc<Connection>, Unanswered> {
        let mut slot = self.slot.clone().lock_owned().await;
        match &*slot {
            Slot::Open(connection) if connection.prove_usable(self.timeout).await => {
                return Ok(connection.clone());
            }
            Slot::Failed(at, why) if at.elapsed() < RESPITE => {
                return Err(Unanswered::Unstarted(why.clone()));
            }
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
        open.await.unwrap_or_else(|error| Err(error.to_string())).map_err(Unanswered::Unstarted)
    }

    fn ready(&self) -> Result<(), Cause> {
        Ok(self.address.ready()?)
    }
}

/// A tool's result that is only this text.
fn words(text: &str, is_error: bool) -> Value {
    json!({ "isError": is_error, "content": [{ "type": "text", "text": text }] })
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
