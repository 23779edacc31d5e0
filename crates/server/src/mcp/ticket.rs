//! One message of an agent, from when it is admitted until it is answered.

use std::sync::{Arc, Mutex};

use pawl_gate::{Answer, Gate, Room};
use pawl_protocol::bulk::Bulk;
use serde_json::{Map, Value};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::{
    message::Lifted,
    share::{Share, Space, lock},
    voice::Voice,
};

/// The members of a result that belong to the version of MCP that carries it.
const ENVELOPE: [&str; 3] = ["resultType", "ttlMs", "cacheScope"];

/// What one message holds of its agent's share, until it is answered.
pub(super) struct Ticket {
    pub(super) share: Arc<Share>,
    pub(super) voice: Voice,
    /// Over HTTP, where a cancellation is a request of its own, rmcp does not know of it.
    pub(super) cancelled: CancellationToken,
    verbatim: Mutex<Option<Value>>,
    places: Mutex<Vec<OwnedSemaphorePermit>>,
    arguments: Mutex<Option<Lifted>>,
    answer: Mutex<Option<Space>>,
    relayed: Mutex<Room>,
}

impl Ticket {
    pub(super) fn new(share: Arc<Share>, places: Vec<OwnedSemaphorePermit>, voice: Voice) -> Self {
        Self {
            share,
            voice,
            cancelled: CancellationToken::new(),
            verbatim: Mutex::default(),
            places: places.into(),
            arguments: Mutex::default(),
            answer: Mutex::default(),
            relayed: Mutex::default(),
        }
    }

    /// Keeps a call's large arguments, and the permit under which they were read.
    pub(super) fn keep(&self, arguments: Lifted, permit: Option<OwnedSemaphorePermit>) {
        *lock(&self.arguments) = Some(arguments);
        self.hold(permit);
    }

    /// Holds a part of the agent's share until the message is answered.
    pub(super) fn hold(&self, permit: Option<OwnedSemaphorePermit>) {
        lock(&self.places).extend(permit);
    }

    /// The large arguments that it keeps, parsed once there is room for them.
    pub(super) async fn arguments(
        &self,
        gate: &Gate,
    ) -> Answer<Option<(Map<String, Value>, Space)>> {
        let Some(lifted) = lock(&self.arguments).take() else { return Ok(None) };
        let space = self.share.make_room(gate, lifted.bulk()?).await;
        Ok(Some((lifted.parse()?, space)))
    }

    /// Keeps an upstream's result from rmcp, which would drop what it has no type for. Answer with
    /// the blank that this gives, and the transport [puts the result in](Self::fill).
    pub(super) fn answer_verbatim<Blank: Default>(&self, result: Value) -> Blank {
        *lock(&self.verbatim) = Some(result);
        Blank::default()
    }

    pub(super) fn has_verbatim(&self) -> bool {
        lock(&self.verbatim).is_some()
    }

    /// The result that was kept, in the envelope that rmcp gave the `blank`.
    pub(super) fn fill(&self, blank: &Value) -> Value {
        let mut result = lock(&self.verbatim).take().unwrap_or_default();
        if let Some(members) = result.as_object_mut() {
            members.retain(|key, _| !ENVELOPE.contains(&key.as_str()));
            let ours = |key: &str| Some((key.to_owned(), blank.get(key)?.clone()));
            members.extend(ENVELOPE.into_iter().filter_map(ours));
        }
        result
    }

    /// Holds the room of an upstream's result until the answer is written.
    pub(super) fn hold_for_answer(&self, room: Room) {
        *lock(&self.relayed) = room;
    }

    /// Waits for room for a large result, and holds that until the answer is written.
    pub(super) async fn make_room_for_answer(&self, gate: &Gate, bulk: Bulk) {
        if !bulk.is_small() {
            let space = self.share.make_room(gate, bulk).await;
            *lock(&self.answer) = Some(space);
        }
    }
}
