//! One agent's share of a server. Whatever it sends, it leaves the rest of the memory, the threads
//! and the connections to others. Only for room to parse large values do agents wait for each other.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use axum::body::Bytes;
use pawl_gate::{Answer, Gate, Room};
use pawl_protocol::{bulk::Bulk, reason::Reason};
use serde_json::Value;
use tokio::sync::{self, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{
    message::MAX_MESSAGE,
    ticket::Ticket,
    voice::{Questions, Voice, severity},
};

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
    pub(super) questions: Questions,
    /// The upstreams that were not up in time for their instructions to be in its greeting.
    pub(super) unintroduced: Mutex<BTreeSet<String>>,
    /// Whether standard input has ended, which is how a client says that it has gone.
    pub(super) gone: CancellationToken,
    /// Each call that only waits, for a person or for news, holds a clone.
    pub(super) waiting: Arc<()>,
    least_severity: AtomicUsize,
    /// Its requests over HTTP, each under its client's session and its id.
    under_way: Mutex<Vec<(String, Weak<Ticket>)>>,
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
            questions: Questions::default(),
            unintroduced: Mutex::default(),
            gone: CancellationToken::new(),
            waiting: Arc::default(),
            least_severity: AtomicUsize::new(0),
            under_way: Mutex::default(),
        }
    }

    pub(super) fn set_log_level(&self, level: &Value) {
        self.least_severity.store(severity(level), Relaxed);
    }

    pub(super) fn wants_log(&self, message: &Value) -> bool {
        severity(&message["level"]) >= self.least_severity.load(Relaxed)
    }

    /// Lets the request be [cancelled](Self::cancel) by this name.
    pub(super) fn note_request(&self, name: String, ticket: &Arc<Ticket>) {
        let mut under_way = lock(&self.under_way);
        under_way.retain(|(_, ticket)| ticket.strong_count() > 0);
        under_way.push((name, Arc::downgrade(ticket)));
    }

    /// Two clients that send no session can give one name to two requests. Then neither is cancelled.
    pub(super) fn cancel(&self, name: &str) {
        let under_way = lock(&self.under_way);
        let named = under_way.iter().filter(|(other, _)| other == name);
        if let [only] = &Vec::from_iter(named.filter_map(|(_, ticket)| ticket.upgrade()))[..] {
            only.cancelled.cancel();
        }
    }

    /// The same answer, which if it is long is [left unread](Self::leave_unread) until it is dropped.
    pub(super) fn counted(&self, answer: &Bytes) -> Result<Bytes, &'static str> {
        struct Unread(Bytes, #[expect(dead_code, reason = "it is only held")] OwnedSemaphorePermit);

        impl AsRef<[u8]> for Unread {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        if answer.len() <= SHORT {
            return Ok(answer.clone());
        }
        Ok(Bytes::from_owner(Unread(answer.clone(), self.leave_unread(answer.len())?)))
    }

    /// Counts a long answer until what this gives is dropped. An error is why it must be dropped itself.
    pub(super) fn leave_unread(&self, bytes: usize) -> Result<OwnedSemaphorePermit, &'static str> {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        self.unread.clone().try_acquire_many_owned(bytes).map_err(|_| {
            "an agent may leave 48 MiB of answers unread, so this one was dropped; read them, and ask again"
        })
    }

    pub(super) async fn make_room(&self, gate: &Gate, bulk: Bulk) -> Space {
        let own = self.own_room().await;
        Space { _room: gate.make_room(bulk).await, _own: own }
    }

    /// Its turn to take one of the process's rooms.
    pub(super) async fn own_room(&self) -> OwnedMutexGuard<()> {
        self.room.clone().lock_owned().await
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
    pub(super) fn admit(&self, agent: &str, voice: Voice) -> Answer<Ticket> {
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
        Ok(Ticket::new(share, vec![own, common], voice))
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
