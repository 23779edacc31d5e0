//! One connection to an upstream. Nothing is sent twice on it, and no answer comes from a cache.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_gate::Room;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientRequest, RequestId},
    service::{ClientCacheConfig, PeerRequestOptions},
};
use serde_json::{Value, json};
use tokio::{runtime::Handle, sync::OwnedSemaphorePermit, time::timeout};

use super::{
    RESPITE, ending::Running, fault::Fault, lock, porch::Porch, result, switchboard::Party,
};

/// A list of tools may have this many pages.
const MAX_PAGES: usize = 100;

static NUMBERS: AtomicU64 = AtomicU64::new(1);

pub(super) struct Connection {
    pub(super) number: u64,
    peer: Peer<RoleClient>,
    porch: Porch,
    /// The last list, and how often the server had said that its list changed when that was asked for.
    tools: Mutex<Option<(Arc<[Value]>, u64)>>,
    /// A call was lost on it, so later calls get a new one.
    spoilt: AtomicBool,
    /// A passed call timed out, so the server may be hung, or that tool only slow.
    is_doubted: AtomicBool,
    running: Option<Running>,
    place: Option<OwnedSemaphorePermit>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A server that may still be at an effect gets no time to finish that.
        let may_linger = |running: &Running| {
            running.process.is_none() || !self.porch.switchboard().has_lost_an_effect()
        };
        if let Some(running) = self.running.take().filter(may_linger) {
            running.end();
        }
    }
}

impl Connection {
    pub(super) async fn new(running: Running, porch: Porch) -> Self {
        let peer = running.service.peer().clone();
        // Otherwise a list is served again for as long as the server's `ttlMs` says, and after an error.
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Self {
            number: NUMBERS.fetch_add(1, Relaxed),
            peer,
            porch,
            tools: Mutex::default(),
            spoilt: AtomicBool::new(false),
            is_doubted: AtomicBool::new(false),
            running: Some(running),
            place: None,
        }
    }

    /// Keeps its place among the sessions that may be open.
    pub(super) fn holding(mut self, place: Option<OwnedSemaphorePermit>) -> Self {
        self.place = place;
        self
    }

    pub(super) fn instructions(&self) -> Option<String> {
        self.peer.peer_info()?.instructions.clone()
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.spoilt.load(Relaxed) && !self.peer.is_transport_closed()
    }

    /// Whether it is usable, after asking a server that is in doubt for its tools.
    pub(super) async fn prove_usable(&self, patience: Duration) -> bool {
        if self.is_usable() && self.is_doubted.load(Relaxed) {
            drop(self.list(patience).await);
            self.is_doubted.store(false, Relaxed);
        }
        self.is_usable()
    }

    /// The last list, unless the server has said since that it changed.
    pub(super) fn known_tools(&self) -> Option<Arc<[Value]>> {
        let (tools, changes) = lock(&self.tools).clone()?;
        (changes == self.porch.switchboard().tool_changes()).then_some(tools)
    }

    pub(super) fn last_tools(&self) -> Arc<[Value]> {
        lock(&self.tools).as_ref().map(|(tools, _)| tools.clone()).unwrap_or_default()
    }

    pub(super) async fn list(&self, patience: Duration) -> Result<Arc<[Value]>, Fault> {
        let changes = self.porch.switchboard().tool_changes();
        let listed = timeout(patience, self.read_pages(patience)).await;
        let listed = listed.unwrap_or(Err(Fault::Silent(patience)));
        let tools = Arc::<[Value]>::from(listed.inspect_err(|fault| self.note(fault))?);
        *lock(&self.tools) = Some((tools.clone(), changes));
        Ok(tools)
    }

    async fn read_pages(&self, patience: Duration) -> Result<Vec<Value>, Fault> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let (page, _room) =
                match self.ask("tools/list", &params, &Party::Listing, patience).await {
                    // It has only resources or prompts.
                    Err(Fault::Refused(error)) if error["code"] == -32601 => return Ok(tools),
                    page => page?,
                };
            let mut page = result::object(page)?;
            if let Value::Array(listed) = page["tools"].take() {
                tools.extend(listed.into_iter().filter_map(result::tool));
            }
            match page["nextCursor"].as_str() {
                Some(cursor) if !cursor.is_empty() => params = json!({ "cursor": cursor }),
                _ => return Ok(tools),
            }
        }
        Err(Fault::Unkept { flaw: "has more than 100 pages", is_error: None })
    }

    pub(super) async fn ask(
        &self,
        method: &str,
        params: &Value,
        party: &Party,
        patience: Duration,
    ) -> Result<(Value, Room), Fault> {
        let request = serde_json::from_value(json!({ "method": method, "params": params }));
        self.request(request.map_err(|_| Fault::Unsupported)?, party.clone(), patience).await
    }

    /// rmcp's own methods would send it again, with whatever further input the server asks for.
    pub(super) async fn request(
        &self,
        request: ClientRequest,
        party: Party,
        patience: Duration,
    ) -> Result<(Value, Room), Fault> {
        let is_effect = matches!(party, Party::Effect(_));
        // At its timeout rmcp tells the server to stop, so that must come before our own.
        let answer = timeout(patience.saturating_add(RESPITE), self.send(request, party, patience));
        let mut answer = answer.await.unwrap_or(Err(Fault::Silent(patience)));
        if let Err(Fault::Refused(error) | Fault::Astray(error)) = &mut answer {
            self.porch.switchboard().blank_secrets(error);
        }
        match &answer {
            Err(fault) if is_effect && fault.is_lost_further_on() => {
                self.spoilt.store(true, Relaxed)
            }
            // Calls that wait for approval may need the session's state. But an effect must be stopped.
            Err(Fault::Silent(_)) if !is_effect => self.is_doubted.store(true, Relaxed),
            Err(fault) => self.note(fault),
            Ok(_) => {}
        }
        answer
    }

    async fn send(
        &self,
        request: ClientRequest,
        party: Party,
        patience: Duration,
    ) -> Result<(Value, Room), Fault> {
        let is_effect = matches!(party, Party::Effect(_));
        let door = self.porch.door().await;
        let options = PeerRequestOptions::with_timeout(patience);
        let sent = self.peer.send_cancellable_request(request, options).await.map_err(Fault::of)?;
        let seat = door.seat(&sent.id, json!(sent.progress_token), party);
        let mut cancellation = Cancellation(&self.peer, (!is_effect).then(|| sent.id.clone()));
        let outcome = sent.await_response().await;
        cancellation.1 = None;
        let answer = match outcome {
            Ok(_) => seat.reply().unwrap_or(Err(Fault::Unreadable)),
            Err(error @ ServiceError::McpError(_)) => {
                seat.reply().unwrap_or_else(|| Err(Fault::of(error)))
            }
            Err(error) => Err(Fault::of(error)),
        };
        let answer = answer.and_then(|(result, room)| Ok((result::finished(result)?, room)));
        if !answer.as_ref().is_err_and(Fault::leaves_it_running) {
            seat.settle();
        }
        answer
    }

    fn note(&self, fault: &Fault) {
        if !fault.is_answer() {
            self.spoilt.store(true, Relaxed);
        }
    }
}

/// Tells the server to stop, if it is dropped with a request's id.
struct Cancellation<'a>(&'a Peer<RoleClient>, Option<RequestId>);

impl Drop for Cancellation<'_> {
    fn drop(&mut self) {
        let (Some(id), Ok(runtime)) = (self.1.take(), Handle::try_current()) else { return };
        let notice = json!({ "method": "notifications/cancelled", "params": { "requestId": id } });
        if let Ok(notice) = serde_json::from_value(notice) {
            let peer = self.0.clone();
            runtime.spawn(async move { drop(peer.send_notification(notice).await) });
        }
    }
}
