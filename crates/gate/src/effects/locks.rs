//! What this process's tasks share about each stream.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use tokio::sync::{self, Notify};

#[derive(Default)]
pub(super) struct StreamLock {
    /// Writers queue here instead of racing: of two commits on one revision, one is wasted.
    pub(super) turn: sync::Mutex<()>,
    pub(super) changed: Notify,
}

/// The locks that are in use, by stream.
#[derive(Default)]
pub(super) struct StreamLocks(Mutex<HashMap<String, Weak<StreamLock>>>);

impl StreamLocks {
    pub(super) fn of(&self, stream: &str) -> Arc<StreamLock> {
        let mut locks = lock(&self.0);
        locks.get(stream).and_then(Weak::upgrade).unwrap_or_else(|| {
            // Names come from outside, so the map sheds the unused before it grows.
            if locks.len() == locks.capacity() {
                locks.retain(|_, lock| lock.strong_count() > 0);
            }
            let new = Arc::default();
            locks.insert(stream.into(), Arc::downgrade(&new));
            new
        })
    }
}

/// The locks of the streams that one step means to write.
#[derive(Clone)]
pub(super) struct Turns {
    stream: String,
    subject: Arc<StreamLock>,
    agent: Option<Arc<StreamLock>>,
}

/// A step's turn, until it is dropped.
pub(super) type Turn<'a> = (Option<sync::MutexGuard<'a, ()>>, sync::MutexGuard<'a, ()>);

impl Turns {
    pub(super) fn new(locks: &StreamLocks, stream: String, agent_stream: Option<&str>) -> Self {
        Self { subject: locks.of(&stream), agent: agent_stream.map(|it| locks.of(it)), stream }
    }

    /// The subject's.
    pub(super) fn stream(&self) -> &str {
        &self.stream
    }

    /// An agent's always comes before a subject's, so no two steps wait for each other.
    pub(super) async fn take(&self) -> Turn<'_> {
        let agent = match &self.agent {
            Some(agent) => Some(agent.turn.lock().await),
            None => None,
        };
        (agent, self.subject.turn.lock().await)
    }

    /// Wakes whoever waits for a request of the subject.
    pub(super) fn announce(&self) {
        self.subject.changed.notify_waiters();
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
