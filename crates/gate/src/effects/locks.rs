//! What this process's tasks share about each stream.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct StreamLock {
    /// Writers queue here instead of racing: of two commits on one revision, one is wasted.
    pub(super) turn: tokio::sync::Mutex<()>,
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

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
