//! A target that is another MCP server.
//!
//! A `session` has its `address` open a `connection`, and `ending` closes that. Calls go in a
//! `parcel`. What comes back passes the `screen`, the `porch` and, over HTTP, `post`: a reply is
//! read by `result`, and the rest by the `switchboard`. `tool` is the executor.

mod address;
mod connection;
mod ending;
mod fault;
mod parcel;
mod porch;
mod post;
mod result;
mod screen;
mod session;
mod subscriptions;
mod switchboard;
mod tool;

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use address::Address;
pub use fault::Unanswered;
use pawl_control::Digest;
use serde_json::{Value, json};
pub use session::Session;
use session::State;
pub use switchboard::{Caller, Heard, Notice, Question};
use tokio::sync::Semaphore;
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
/// How many sessions may be open for one call each, beside those that agents use.
const FRESH_SESSIONS: usize = 4;
/// How many sessions of a stateful server may be open, and for how long each may lie unused.
const MAX_SESSIONS: usize = 32;
const MAX_IDLE: Duration = Duration::from_secs(60 * 60);

/// An MCP server that is started on first use, and again after it dies or hangs. Cheap to
/// clone; a server that it started is ended when the last clone goes.
///
/// Tools and results are MCP's own JSON. Nothing that the server says of itself is trusted.
#[derive(Clone)]
#[must_use]
pub struct Upstream {
    address: Address,
    timeout: Duration,
    is_stateful: bool,
    /// The methods by which the server may ask an agent.
    questions: BTreeSet<&'static str>,
    sessions: Arc<Sessions>,
}

struct Sessions {
    common: Arc<State>,
    /// By agent, for a stateful server.
    own: Mutex<HashMap<String, Arc<State>>>,
    open: Arc<Semaphore>,
    fresh: Arc<Semaphore>,
    /// Whether it was closed, and no policy has had it since.
    is_retired: AtomicBool,
}

impl Upstream {
    fn at(address: Address, timeout: Duration) -> Self {
        let sessions = Arc::new(Sessions {
            common: Arc::default(),
            own: Mutex::default(),
            open: Arc::new(Semaphore::new(MAX_SESSIONS)),
            fresh: Arc::new(Semaphore::new(FRESH_SESSIONS)),
            is_retired: AtomicBool::new(false),
        });
        Self { address, timeout, is_stateful: false, questions: BTreeSet::new(), sessions }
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

    /// Gives each agent of a gateway a session of its own, and sends its calls on no other. At most 32
    /// are open, and one that lies unused for an hour is ended.
    pub fn stateful(self) -> Self {
        Self { is_stateful: true, ..self }
    }

    /// An executor for one of its tools. It is contained: a call that gets no answer is unknown.
    ///
    /// A call is sent on the session of the process that it was proposed in, for as long as that
    /// process runs a dispatcher. After that it gets a new session of its own.
    pub fn tool(&self, name: impl Into<String>) -> UpstreamTool {
        UpstreamTool::new(self.common(), name.into())
    }
}

/// For the gateway.
#[doc(hidden)]
impl Upstream {
    /// Lets the server ask agents by this method of MCP.
    pub fn asking(mut self, method: &'static str) -> Self {
        self.questions.insert(method);
        self
    }

    /// Whether each agent has a session of its own.
    pub fn is_stateful(&self) -> bool {
        self.is_stateful
    }

    /// A digest of where it is and how it is reached, for a policy's settings.
    pub fn fingerprint(&self) -> Digest {
        Digest::of_json(&self.settings())
    }

    /// How long a call may take.
    pub fn patience(&self) -> Duration {
        self.timeout
    }

    /// Goes on with the sessions of `earlier`, if that is the same server.
    pub fn continuing(self, earlier: &Self) -> Self {
        match self.fingerprint() == earlier.fingerprint() {
            true => Self { timeout: self.timeout, ..earlier.clone() },
            false => self,
        }
    }

    /// Whether the two have the same sessions.
    pub fn continues(&self, earlier: &Self) -> bool {
        Arc::ptr_eq(&self.sessions, &earlier.sessions)
    }

    /// The session that all share, unless it is stateful.
    pub fn common(&self) -> Session {
        Session::new(self.clone(), self.sessions.common.clone())
    }

    /// The session that `agent` uses. Nothing is started yet.
    pub fn session_of(&self, agent: &str) -> Session {
        if !self.is_stateful {
            return self.common();
        }
        let state = lock(&self.sessions.own).entry(agent.into()).or_default().clone();
        Session::new(self.clone(), state)
    }

    /// Keeps it in use, but ends each agent's own session that has lain unused for too long, or that it may no longer have.
    pub fn tidy(&self, may_use: impl Fn(&str) -> bool) {
        self.sessions.is_retired.store(false, Relaxed);
        lock(&self.sessions.own).retain(|agent, state| {
            let is_allowed = may_use(agent);
            if !is_allowed || state.is_idle_for(MAX_IDLE) {
                state.close();
            }
            is_allowed
        });
    }

    /// Ends its sessions, and the servers that this started, once calls under way are over.
    pub fn close(&self) {
        self.sessions.is_retired.store(true, Relaxed);
        self.sessions.common.close();
        lock(&self.sessions.own).values().for_each(|state| state.close());
    }

    /// Waits until the servers that this process is ending have cleaned up. Call it before an exit.
    pub async fn all_ended() {
        ending::all_over().await;
    }
}

impl Upstream {
    fn settings(&self) -> Value {
        match self.is_stateful {
            true => json!([self.address.settings(), "stateful", self.questions]),
            false => self.address.settings(),
        }
    }

    /// The agent's own session whose connection has this number, if that is still open.
    fn session_numbered(&self, number: u64) -> Option<Session> {
        let own = lock(&self.sessions.own);
        let state = own.values().find(|state| state.numbered(number).is_some())?;
        Some(Session::new(self.clone(), state.clone()))
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
