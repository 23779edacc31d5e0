//! One session with an upstream, for one agent or for all. It outlasts its connections.

use std::{
    borrow::Cow,
    fmt,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_gate::Room;
use serde_json::{Map, Value, json};
use tokio::{
    sync::{self, broadcast},
    time::{Instant, sleep, timeout},
};

use super::{
    MAX_SESSIONS, RESPITE, STARTUP, Upstream,
    address::Address,
    connection::Connection,
    fault::{Fault, Unanswered},
    lock,
    parcel::Parcel,
    result::{self, words},
    subscriptions::Subscriptions,
    switchboard::{Caller, Notice, Party, Switchboard},
};

/// How many notices wait for a listener. One that falls further behind is told so.
const BACKLOG: usize = 256;

/// A session with an [`Upstream`]. It connects on first use, and again after the connection is lost.
#[derive(Clone)]
pub struct Session {
    pub(super) upstream: Upstream,
    pub(super) state: Arc<State>,
}

pub(super) struct State {
    slot: Arc<sync::Mutex<Slot>>,
    /// What the slot holds, for those who must not wait for it.
    open: Mutex<Weak<Connection>>,
    used: Mutex<Instant>,
    is_sought: AtomicBool,
    notices: broadcast::Sender<Notice>,
    pub(super) subscriptions: Subscriptions,
}

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Open(Arc<Connection>),
    Failed(Instant, String),
}

impl Default for State {
    fn default() -> Self {
        Self {
            slot: Arc::default(),
            open: Mutex::default(),
            used: Mutex::new(Instant::now()),
            is_sought: AtomicBool::new(false),
            notices: broadcast::Sender::new(BACKLOG),
            subscriptions: Subscriptions::default(),
        }
    }
}

impl State {
    /// Its connection, if that has this number and is still good.
    pub(super) fn numbered(&self, number: u64) -> Option<Arc<Connection>> {
        let open = lock(&self.open).upgrade();
        open.filter(|connection| connection.number == number && connection.is_usable())
    }

    pub(super) fn is_idle_for(&self, time: Duration) -> bool {
        // Each call under way holds the connection too.
        if lock(&self.open).strong_count() > 1 {
            *lock(&self.used) = Instant::now();
        }
        lock(&self.used).elapsed() >= time
    }

    pub(super) fn close(&self) {
        self.is_sought.store(false, Relaxed);
        match self.slot.try_lock() {
            Ok(mut slot) => *slot = Slot::Empty,
            Err(_) => {
                let slot = self.slot.clone();
                tokio::spawn(async move { *slot.lock().await = Slot::Empty });
            }
        }
    }
}

impl Session {
    pub(super) fn new(upstream: Upstream, state: Arc<State>) -> Self {
        Self { upstream, state }
    }

    /// The number of its connection, which no other in this process has.
    pub async fn number(&self) -> Result<u64, Unanswered> {
        Ok(self.connection().await?.number)
    }

    /// What the server says about how to use it.
    pub async fn instructions(&self) -> Result<Option<String>, Unanswered> {
        Ok(self.connection().await?.instructions())
    }

    /// What the server says from now on, other than to a [`Caller`].
    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.state.notices.subscribe()
    }

    /// Its tools, as it last listed them, or with `afresh` as it lists them now.
    pub async fn tools(&self, afresh: bool) -> Result<Arc<[Value]>, Unanswered> {
        let connection = self.connection().await?;
        match connection.known_tools().filter(|_| !afresh) {
            Some(tools) => Ok(tools),
            None => self.list().await.map(|(_, tools)| tools),
        }
    }

    /// Its tools as it last listed them, if they still hold. It asks nothing.
    pub fn known_tools(&self) -> Option<Arc<[Value]>> {
        lock(&self.state.open).upgrade().filter(|it| it.is_usable())?.known_tools()
    }

    /// Keeps asking for its tools, with pauses that grow to a minute, and gives notice once it has them.
    pub fn seek(&self) {
        if self.upstream.sessions.is_retired.load(Relaxed)
            || self.state.is_sought.swap(true, Relaxed)
        {
            return;
        }
        let session = self.clone();
        tokio::spawn(async move {
            let mut pause = RESPITE;
            while session.is_sought() {
                if session.tools(false).await.is_ok() {
                    session.state.is_sought.store(false, Relaxed);
                    for method in Notice::LISTS {
                        drop(session.state.notices.send(Notice::new(method, json!({}))));
                    }
                    return;
                }
                sleep(pause).await;
                pause = STARTUP.min(pause * 2);
            }
        });
    }

    /// Whether it has yet to give the tools that were [sought](Self::seek).
    pub fn is_sought(&self) -> bool {
        self.state.is_sought.load(Relaxed)
    }

    /// Calls a tool at once, with no gate, and gives its result. Only for tools that have no
    /// effect: if the server has forgotten the session, the call is made again on a new one.
    /// Dropping it cancels the call.
    ///
    /// `room` is dropped as soon as the arguments have become text. The result comes with its own.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        room: impl Send + Sync + 'static,
        caller: Caller,
    ) -> Result<(Value, Room), Unanswered> {
        let connection = self.connection().await?;
        let parcel = self.pack(&connection, tool, Cow::Owned(arguments)).holding(room);
        let again = matches!(self.upstream.address, Address::Url(..)).then(|| parcel.clone());
        let party = Party::Agent(caller);
        let mut answer = self.send(&connection, tool, parcel, party.clone()).await;
        drop(connection);
        if let (Err(Fault::SessionEnded), Some(parcel)) = (&answer, again) {
            answer = self.send(&*self.connection().await?, tool, parcel, party).await;
        }
        match answer {
            Err(fault @ Fault::Unkept { .. }) => {
                Ok((words(&fault.to_string(), true), Room::default()))
            }
            answer => answer.map_err(Unanswered::from),
        }
    }

    /// Asks for something that has no effect, such as a resource. Dropping it cancels the request.
    pub async fn ask(
        &self,
        method: &str,
        params: Value,
        caller: Option<Caller>,
    ) -> Result<(Value, Room), Unanswered> {
        let (party, patience) = (caller.map_or(Party::Gate, Party::Agent), self.upstream.timeout);
        let mut answer = self.connection().await?.ask(method, &params, &party, patience).await;
        if let Err(Fault::SessionEnded) = answer {
            answer = self.connection().await?.ask(method, &params, &party, patience).await;
        }
        let (result, room) = answer?;
        Ok((result::object(result)?, room))
    }

    /// The tools as it lists them now, and the connection that it listed them on.
    pub(super) async fn list(&self) -> Result<(Arc<Connection>, Arc<[Value]>), Unanswered> {
        match self.list_on(self.connection().await?).await {
            Err(Fault::SessionEnded) => self.list_on(self.connection().await?).await,
            listed => listed,
        }
        .map_err(|fault| Unanswered::Lost(format!("it did not list its tools: {fault}")))
    }

    pub(super) async fn list_on(
        &self,
        connection: Arc<Connection>,
    ) -> Result<(Arc<Connection>, Arc<[Value]>), Fault> {
        *lock(&self.state.used) = Instant::now();
        connection.list(self.upstream.timeout).await.map(|tools| (connection, tools))
    }

    pub(super) fn pack(
        &self,
        connection: &Connection,
        tool: &str,
        arguments: Cow<'_, Map<String, Value>>,
    ) -> Parcel {
        match self.upstream.address {
            Address::Command(_) => Parcel::whole(arguments),
            Address::Url(..) => {
                let tools = connection.last_tools();
                let definition = tools.iter().find(|it| it["name"] == tool);
                Parcel::spelt(&arguments, definition.map_or(&Value::Null, |it| &it["inputSchema"]))
            }
        }
    }

    /// Sends one call, once.
    pub(super) async fn send(
        &self,
        connection: &Connection,
        tool: &str,
        parcel: Parcel,
        party: Party,
    ) -> Result<(Value, Room), Fault> {
        let call = parcel.into_call_of(tool);
        let (result, room) = connection.request(call, party, self.upstream.timeout).await?;
        let mut result = result::of_call(result);
        if result["isError"] == true {
            self.upstream.address.blank_secrets(&mut result);
        }
        Ok((result, room))
    }

    async fn connection(&self) -> Result<Arc<Connection>, Unanswered> {
        *lock(&self.state.used) = Instant::now();
        let mut slot = self.state.slot.clone().lock_owned().await;
        match &*slot {
            Slot::Open(connection) if connection.prove_usable(self.upstream.timeout).await => {
                return Ok(connection.clone());
            }
            Slot::Failed(at, why) if at.elapsed() < RESPITE => {
                return Err(Unanswered::Unstarted(why.clone()));
            }
            _ => *slot = Slot::Empty,
        }
        let places = self.upstream.is_stateful.then(|| self.upstream.sessions.open.clone());
        let place = places.map(|it| it.try_acquire_owned()).transpose().map_err(|_| {
            Unanswered::Lost(format!("it has {MAX_SESSIONS} sessions open, which is the limit"))
        })?;
        // In a task of its own, so that a slow start goes on after its first caller gives up.
        let session = self.clone();
        let open = tokio::spawn(async move {
            let opened = session.open().await.map(|it| Arc::new(it.holding(place)));
            *slot = opened.clone().map_or_else(|why| Slot::Failed(Instant::now(), why), Slot::Open);
            if let Ok(connection) = &opened {
                *lock(&session.state.open) = Arc::downgrade(connection);
                session.subscribe_again(connection.clone());
            }
            opened
        });
        open.await.unwrap_or_else(|error| Err(error.to_string())).map_err(Unanswered::Unstarted)
    }

    async fn open(&self) -> Result<Connection, String> {
        let Upstream { address, questions, is_stateful, .. } = &self.upstream;
        let switchboard = || {
            Switchboard::new(
                address.clone(),
                questions.clone(),
                self.state.notices.clone(),
                *is_stateful,
            )
        };
        timeout(STARTUP, address.open(switchboard))
            .await
            .unwrap_or_else(|_| Err("it did not start within a minute".into()))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Program;

    const SERVER: &str = r#"read -r hello
        echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"s","version":"1"}}}'
        while read -r line; do :; done"#;

    #[tokio::test]
    async fn a_session_past_the_limit_is_refused_until_another_has_idled_or_lost_its_access() {
        let upstream =
            Upstream::command(Program::new(".", ["sh", "-c", SERVER]).unwrap()).stateful();
        let number = async |agent: usize| upstream.session_of(&agent.to_string()).number().await;
        let first = number(0).await.unwrap();
        for agent in 1..MAX_SESSIONS {
            assert_ne!(number(agent).await.unwrap(), first);
        }
        assert!(number(MAX_SESSIONS).await.unwrap_err().to_string().contains("32 sessions"));
        upstream.tidy(|agent| agent != "1");
        number(MAX_SESSIONS).await.unwrap();
        assert_eq!(number(0).await.unwrap(), first);

        tokio::time::pause();
        tokio::time::advance(super::super::MAX_IDLE).await;
        tokio::time::resume();
        upstream.tidy(|_| true);
        assert!(upstream.session_numbered(first).is_none());
        number(1).await.unwrap();
    }
}
