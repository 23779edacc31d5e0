//! One agent's share of a server. Whatever it sends, it leaves the rest of the memory, the threads
//! and the connections to others. Only for room to parse large values do agents wait for each other.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use pawl_gate::{Answer, Gate, Room};
use pawl_protocol::bulk::Bulk;
use pawl_protocol::reason::Reason;
use serde_json::{Map, Value};
use tokio::sync::{self, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use super::message::{Lifted, MAX_MESSAGE};

/// Messages of one agent that are being answered.
pub(super) const MAX_CALLS: usize = 256;
/// Of those, calls that are passed to an upstream. Further ones wait.
const MAX_PASSED: usize = 32;
/// The bytes of its long messages that are being read or answered.
const MAX_LONG: usize = 2 * MAX_MESSAGE;
/// The bytes of long answers that it has not read yet.
const MAX_UNREAD: usize = 48 << 20;

/// Messages and answers up to this long count against none of these bytes.
pub(super) const SHORT: usize = 64 << 10;

pub(super) struct Share {
    pub(super) calls: Arc<Semaphore>,
    pub(super) passed: Semaphore,
    pub(super) long: Arc<Semaphore>,
    unread: Arc<Semaphore>,
    /// Its calls are checked and assessed one at a time, so that it keeps one thread busy at most.
    pub(super) turn: sync::Mutex<()>,
    /// Its lists of tools are drawn up one at a time.
    pub(super) listing: sync::Mutex<()>,
    /// It holds or waits for one of the process's rooms at a time.
    room: Arc<sync::Mutex<()>>,
}

impl Share {
    pub(super) fn new(calls: usize) -> Self {
        Self {
            calls: Arc::new(Semaphore::new(calls)),
            passed: Semaphore::new(MAX_PASSED),
            long: Arc::new(Semaphore::new(MAX_LONG)),
            unread: Arc::new(Semaphore::new(MAX_UNREAD)),
            turn: sync::Mutex::default(),
            listing: sync::Mutex::default(),
            room: Arc::default(),
        }
    }

    /// Counts a long answer until what this gives is dropped. An error is why it must be dropped itself.
    pub(super) fn leave_unread(&self, bytes: usize) -> Result<OwnedSemaphorePermit, &'static str> {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        self.unread.clone().try_acquire_many_owned(bytes).map_err(|_| {
            "an agent may leave 48 MiB of answers unread, so this one was dropped; read them, and ask again"
        })
    }

    async fn make_room(&self, gate: &Gate, bulk: Bulk) -> Space {
        let own = self.room.clone().lock_owned().await;
        Space { _room: gate.make_room(bulk).await, _own: own }
    }
}

/// Room for one large value of one agent, until it is dropped.
pub(super) struct Space {
    _room: Room,
    _own: OwnedMutexGuard<()>,
}

/// The shares of the agents that come over HTTP. Only names from a policy get here.
pub(super) struct Shares {
    each: Mutex<HashMap<String, Arc<Share>>>,
    calls_of_each: usize,
    /// All agents together leave a quarter of the connections to approvers.
    calls_of_all: Arc<Semaphore>,
}

impl Shares {
    pub(super) fn new(connections: usize) -> Self {
        Self {
            each: Mutex::default(),
            calls_of_each: MAX_CALLS.min(connections / 4),
            calls_of_all: Arc::new(Semaphore::new(connections * 3 / 4)),
        }
    }

    /// A ticket for one more message of `agent`, unless too many are being answered.
    pub(super) fn admit(&self, agent: &str) -> Answer<Ticket> {
        let new = || Arc::new(Share::new(self.calls_of_each));
        let share = lock(&self.each).entry(agent.into()).or_insert_with(new).clone();
        let busy = |why: String| Reason::RateLimited.because(why).retry_after(1_000);
        let own = share.calls.clone().try_acquire_owned().map_err(|_| {
            busy(format!(
                "an agent may have {} calls under way; wait for one to end",
                self.calls_of_each
            ))
        })?;
        let common = self.calls_of_all.clone().try_acquire_owned().map_err(|_| {
            busy("agents' calls take all the connections that they may; try again shortly".into())
        })?;
        Ok(Ticket::new(share, vec![own, common]))
    }
}

/// What one message holds of its agent's share, until it is answered.
pub(super) struct Ticket {
    pub(super) share: Arc<Share>,
    places: Mutex<Vec<OwnedSemaphorePermit>>,
    arguments: Mutex<Option<Lifted>>,
    answer: Mutex<Option<Space>>,
    relayed: Mutex<Room>,
}

impl Ticket {
    pub(super) fn new(share: Arc<Share>, places: Vec<OwnedSemaphorePermit>) -> Self {
        Self {
            share,
            places: places.into(),
            arguments: Mutex::default(),
            answer: Mutex::default(),
            relayed: Mutex::default(),
        }
    }

    /// Keeps a call's large arguments, and the permit under which they were read.
    pub(super) fn keep(&self, arguments: Lifted, permit: Option<OwnedSemaphorePermit>) {
        *lock(&self.arguments) = Some(arguments);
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
