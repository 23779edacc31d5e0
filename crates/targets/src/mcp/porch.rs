//! Where each message of an upstream arrives, in order, before rmcp reads it.
//!
//! rmcp would drop what it has no type for. So a reply is parsed here, once there is room, and waits
//! at its caller's seat, while rmcp gets an empty one. The room goes to the caller with the tree.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, Mutex},
};

use pawl_gate::{Room, Rooms};
use pawl_protocol::bulk::Bulk;
use rmcp::model::RequestId;
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};
use tokio::sync;

use super::{
    fault::Fault,
    lock, screen,
    switchboard::{Call, Party, Switchboard},
};

/// Not the gate's rooms, since a call may hold one of those until it is answered.
static ROOMS: LazyLock<Rooms> = LazyLock::new(Rooms::default);

type Reply = Result<(Value, Room), Fault>;

/// The requests of one connection that await their replies.
#[derive(Clone)]
pub(super) struct Porch(Arc<Inner>);

struct Inner {
    /// Held from sending a request until it has its seat, which a quick reply must not miss.
    door: sync::Mutex<()>,
    calls: Mutex<BTreeMap<i64, Call>>,
    replies: Mutex<BTreeMap<i64, Reply>>,
    switchboard: Switchboard,
}

pub(super) struct Door<'a> {
    porch: &'a Porch,
    _held: sync::MutexGuard<'a, ()>,
}

/// One request's place, until it is dropped.
pub(super) struct Seat<'a> {
    porch: &'a Porch,
    id: i64,
    is_settled: bool,
}

#[derive(Deserialize)]
struct Envelope<'m> {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    id: Option<RequestId>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'m RawValue>,
    #[serde(borrow, default, deserialize_with = "even_null")]
    result: Option<&'m RawValue>,
    #[serde(borrow)]
    error: Option<&'m RawValue>,
}

fn even_null<'de, D: Deserializer<'de>>(value: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

/// Our ids are numbers, which some servers give back as strings.
fn number(id: &RequestId) -> Option<i64> {
    match id {
        RequestId::Number(number) => Some(*number),
        RequestId::String(text) => text.parse().ok(),
    }
}

impl Porch {
    pub(super) fn new(switchboard: Switchboard) -> Self {
        let (door, calls, replies) = Default::default();
        Self(Arc::new(Inner { door, calls, replies, switchboard }))
    }

    pub(super) fn switchboard(&self) -> &Switchboard {
        &self.0.switchboard
    }

    pub(super) async fn door(&self) -> Door<'_> {
        Door { porch: self, _held: self.0.door.lock().await }
    }

    /// Takes `message` in, and gives what rmcp is to read instead, if anything. Over HTTP, `stream`
    /// is the request in whose answer it came.
    pub(super) async fn admit(&self, message: &[u8], stream: Option<&RequestId>) -> Option<String> {
        let bulk = Bulk::of(message);
        if !bulk.fits() {
            return Some(screen::stand_in(message));
        }
        let room = if bulk.is_small() { Room::default() } else { ROOMS.take(bulk).await };
        drop(self.door().await);
        let text = String::from_utf8_lossy(message);
        let envelope: Envelope<'_> = serde_json::from_str(&text).ok()?;
        let Some(method) = &envelope.method else { return self.take_reply(&envelope, room) };
        let params = envelope.params.map_or("{}", RawValue::get);
        let (calls, stream) = (lock(&self.0.calls), stream.and_then(number));
        match &envelope.id {
            Some(id) => self.switchboard().question(id, method, params, &calls, stream),
            None => self.switchboard().notice(method, params, &calls, stream),
        }
    }

    fn take_reply(&self, envelope: &Envelope<'_>, room: Room) -> Option<String> {
        let id = number(envelope.id.as_ref()?)?;
        let is_listing = matches!(lock(&self.0.calls).get(&id)?.party, Party::Listing);
        let (text, is_error) = match (envelope.error, envelope.result) {
            (Some(error), _) => (error.get(), true),
            (None, result) => (result?.get(), false),
        };
        let reply = match serde_json::from_str(text) {
            Ok(error) if is_error => Err(Fault::said(error)),
            Ok(result) => Ok((result, room)),
            Err(_) => Err(screen::garbled(text, is_error)),
        };
        let outcome = match &reply {
            // From a list, rmcp learns which arguments go in headers.
            Ok(_) if is_listing => format!(r#""result":{text}"#),
            Ok(_) => r#""result":{}"#.into(),
            Err(_) => format!(r#""error":{}"#, json!({ "code": -32603, "message": "seated" })),
        };
        // Under this lock the seat cannot be left, so no reply stays behind with its room.
        let calls = lock(&self.0.calls);
        if calls.contains_key(&id) {
            lock(&self.0.replies).entry(id).or_insert(reply);
        }
        Some(format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#))
    }
}

impl<'a> Door<'a> {
    pub(super) fn seat(self, id: &RequestId, progress_token: Value, party: Party) -> Seat<'a> {
        let (porch, id) = (self.porch, number(id).unwrap_or(-1));
        porch.switchboard().note_use(&party);
        lock(&porch.0.calls).insert(id, Call { progress_token, party });
        Seat { porch, id, is_settled: false }
    }
}

impl Seat<'_> {
    pub(super) fn reply(&self) -> Option<Reply> {
        lock(&self.porch.0.replies).remove(&self.id)
    }

    /// Leaves it, knowing that the server is done with the request.
    pub(super) fn settle(mut self) {
        self.is_settled = true;
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut calls = lock(&self.porch.0.calls);
        let party = calls.remove(&self.id).map(|call| call.party);
        if !self.is_settled && matches!(party, Some(Party::Effect(_))) {
            self.porch.switchboard().lose_an_effect();
        }
        drop(self.reply());
    }
}
