//! Who hears what an upstream says or asks beside its replies: whoever's call caused it, and no other.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use pawl_protocol::bulk::Bulk;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{ClientConfig, CustomRequest, CustomResult, ErrorCode, RequestId},
    service::RequestContext,
};
use serde_json::{Map, Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, mpsc, oneshot};

use super::{address::Address, lock, porch::Porch};

/// How many messages wait for one caller. Further ones are dropped.
const BACKLOG: usize = 256;
/// How many questions of one connection may await their answers, and how long each may be.
const MAX_QUESTIONS: usize = 8;
const MAX_QUESTION: usize = 1 << 20;
/// The method of what rmcp reads in place of a question that an agent will answer.
const RELAYED: &str = "pawl/relayed";

type Answer = Result<Value, Value>;

/// A notification of an upstream.
#[derive(Debug, Clone)]
pub struct Notice {
    /// One of the constants here.
    pub method: &'static str,
    /// An object.
    pub params: Value,
    /// The approved call that caused it, if one did.
    pub effect: Option<pawl_gate::RequestId>,
}

#[expect(missing_docs, reason = "each is a method of MCP")]
impl Notice {
    pub const PROGRESS: &'static str = "notifications/progress";
    pub const LOG: &'static str = "notifications/message";
    pub const UPDATED: &'static str = "notifications/resources/updated";
    pub const TOOLS: &'static str = "notifications/tools/list_changed";
    pub const RESOURCES: &'static str = "notifications/resources/list_changed";
    pub const PROMPTS: &'static str = "notifications/prompts/list_changed";
    pub const LISTS: [&'static str; 3] = [Self::TOOLS, Self::RESOURCES, Self::PROMPTS];
}

impl Notice {
    pub(super) fn new(method: &'static str, params: Value) -> Self {
        Self { method, params, effect: None }
    }
}

/// A request of an upstream. Dropping it tells the server that there is no answer.
#[derive(Debug)]
pub struct Question {
    /// Its method.
    pub method: &'static str,
    /// JSON text on one line.
    pub params: String,
    /// For the agent's `result`, or its `error`.
    pub answer: oneshot::Sender<Answer>,
}

/// What an upstream says during a call.
#[derive(Debug)]
#[expect(missing_docs, reason = "the types say it")]
pub enum Heard {
    Notice(Notice),
    Question(Question),
}

/// The agent for whom a request is made.
#[derive(Debug, Clone)]
pub struct Caller {
    agent: String,
    ear: mpsc::Sender<Heard>,
}

impl Caller {
    /// A caller, and what it hears. All that the server said before its reply is there before that.
    pub fn new(agent: &str) -> (Self, mpsc::Receiver<Heard>) {
        let (ear, heard) = mpsc::channel(BACKLOG);
        (Self { agent: agent.into(), ear }, heard)
    }
}

/// For whom a request is made.
#[derive(Clone)]
pub(super) enum Party {
    Gate,
    /// The gate, as it lists the tools.
    Listing,
    Agent(Caller),
    Effect(pawl_gate::RequestId),
}

/// A request that is under way.
pub(super) struct Call {
    pub(super) progress_token: Value,
    pub(super) party: Party,
}

type Calls = BTreeMap<i64, Call>;

/// Whose calls a connection has carried. An effect may be anyone's.
enum Users {
    /// It is one agent's alone.
    Private,
    Nobody,
    One(String),
    Several,
}

pub(super) struct Switchboard {
    address: Address,
    allowed: BTreeSet<&'static str>,
    notices: broadcast::Sender<Notice>,
    tool_changes: AtomicU64,
    has_lost_an_effect: AtomicBool,
    users: Mutex<Users>,
    places: Arc<Semaphore>,
    awaited: Mutex<HashMap<RequestId, (oneshot::Receiver<Answer>, OwnedSemaphorePermit)>>,
}

impl Switchboard {
    pub(super) fn new(
        address: Address,
        allowed: BTreeSet<&'static str>,
        notices: broadcast::Sender<Notice>,
        is_private: bool,
    ) -> Self {
        let (tool_changes, has_lost_an_effect, awaited) = Default::default();
        let users = Mutex::new(if is_private { Users::Private } else { Users::Nobody });
        let places = Arc::new(Semaphore::new(MAX_QUESTIONS));
        Self { address, allowed, notices, tool_changes, has_lost_an_effect, users, places, awaited }
    }

    /// How often the server has said that its tools changed.
    pub(super) fn tool_changes(&self) -> u64 {
        self.tool_changes.load(Relaxed)
    }

    /// Notes that the server may still be at an effect that nobody awaits.
    pub(super) fn lose_an_effect(&self) {
        self.has_lost_an_effect.store(true, Relaxed);
    }

    pub(super) fn note_use(&self, party: &Party) {
        let mut users = lock(&self.users);
        match (&*users, party) {
            (Users::Private, _) | (_, Party::Gate | Party::Listing) => {}
            (Users::Nobody, Party::Agent(caller)) => *users = Users::One(caller.agent.clone()),
            (Users::One(agent), Party::Agent(caller)) if *agent == caller.agent => {}
            _ => *users = Users::Several,
        }
    }

    /// Whether a log message that names no call could be about another agent's: a server may speak
    /// of one long after its reply.
    fn is_in_doubt(&self, calls: &Calls) -> bool {
        match *lock(&self.users) {
            Users::Private => false,
            Users::Several => true,
            _ => calls.values().any(|call| matches!(call.party, Party::Gate)),
        }
    }

    pub(super) fn has_lost_an_effect(&self) -> bool {
        self.has_lost_an_effect.load(Relaxed)
    }

    pub(super) fn blank_secrets(&self, said: &mut Value) {
        self.address.blank_secrets(said);
    }

    /// Passes a notification on, and gives the nothing that rmcp then reads. A large one is dropped.
    pub(super) fn notice(
        &self,
        method: &str,
        params: &str,
        calls: &Calls,
        stream: Option<i64>,
    ) -> Option<String> {
        let others = [Notice::PROGRESS, Notice::LOG, Notice::UPDATED];
        let method = Notice::LISTS.into_iter().chain(others).find(|known| *known == method)?;
        self.tool_changes.fetch_add(u64::from(method == Notice::TOOLS), Relaxed);
        if Bulk::of(params.as_bytes()).is_small()
            && let Ok(params) = serde_json::from_str::<Map<_, _>>(params)
        {
            self.deliver(Notice::new(method, params.into()), calls, stream);
        }
        Some(String::new())
    }

    fn deliver(&self, mut notice: Notice, calls: &Calls, stream: Option<i64>) {
        let party = match notice.method {
            Notice::PROGRESS => {
                let token = &notice.params["progressToken"];
                let call = calls.values().find(|call| call.progress_token == *token);
                Some(call.map_or(&Party::Gate, |call| &call.party))
            }
            Notice::LOG => {
                self.blank_secrets(&mut notice.params["data"]);
                cause(calls, stream).filter(|_| stream.is_some() || !self.is_in_doubt(calls))
            }
            _ => None,
        };
        match party {
            Some(Party::Agent(caller)) => drop(caller.ear.try_send(Heard::Notice(notice))),
            Some(Party::Effect(id)) => {
                drop(self.notices.send(Notice { effect: Some(id.clone()), ..notice }));
            }
            Some(Party::Gate | Party::Listing) => {}
            None => drop(self.notices.send(notice)),
        }
    }

    /// Puts a request to an agent, and gives what rmcp reads instead. With `None`, rmcp declines it.
    pub(super) fn question(
        &self,
        id: &RequestId,
        method: &str,
        params: &str,
        calls: &Calls,
        stream: Option<i64>,
    ) -> Option<String> {
        let method = *self.allowed.get(method)?;
        // An agent gives no input after the approval.
        let has_effect = calls.values().any(|call| matches!(call.party, Party::Effect(_)));
        if has_effect || self.has_lost_an_effect() || params.len() > MAX_QUESTION {
            return None;
        }
        let Party::Agent(caller) = cause(calls, stream)? else { return None };
        let place = self.places.clone().try_acquire_owned().ok()?;
        let (answer, awaited) = oneshot::channel();
        // In JSON, a line break is only ever white space.
        let question = Question { method, params: params.replace(['\n', '\r'], " "), answer };
        caller.ear.try_send(Heard::Question(question)).ok()?;
        lock(&self.awaited).insert(id.clone(), (awaited, place));
        Some(json!({ "jsonrpc": "2.0", "id": id, "method": RELAYED }).to_string())
    }
}

/// Whose call caused a message, if that is certain. On a pipe it is only while one party has calls.
fn cause(calls: &Calls, stream: Option<i64>) -> Option<&Party> {
    if let Some(id) = stream {
        return Some(calls.get(&id).map_or(&Party::Gate, |call| &call.party));
    }
    let parties = calls.values().rev().map(|call| &call.party);
    let mut parties = parties.filter(|party| matches!(party, Party::Agent(_) | Party::Effect(_)));
    let newest = parties.next()?;
    let is_same = |other: &Party| match (newest, other) {
        (Party::Agent(one), Party::Agent(other)) => one.agent == other.agent,
        _ => false,
    };
    parties.all(is_same).then_some(newest)
}

/// Our side of a connection, to rmcp.
pub(super) struct Listener(pub(super) Porch);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let allowed = self.0.switchboard().allowed.iter();
        let families = allowed.filter_map(|method| method.split('/').next());
        let capabilities = Value::from_iter(families.map(|family| (family, json!({}))));
        let mut info = ClientConfig::default();
        info.capabilities = serde_json::from_value(capabilities).unwrap_or_default();
        info
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        let awaited = lock(&self.0.switchboard().awaited).remove(&context.id);
        let Some((answer, _place)) = awaited else {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        };
        let none = || ErrorData::internal_error("the agent gave no answer", None);
        match context.ct.run_until_cancelled(answer).await {
            Some(Ok(Ok(result))) => Ok(CustomResult(result)),
            Some(Ok(Err(error))) => Err(serde_json::from_value(error).unwrap_or_else(|_| none())),
            _ => Err(none()),
        }
    }
}
