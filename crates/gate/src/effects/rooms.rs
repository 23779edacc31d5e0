//! Turns at holding much parsed JSON.

use std::sync::Arc;

use pawl_protocol::bulk::Bulk;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Up to this much memory, eight may be held at once. Above it, one.
const MEDIUM: usize = 8 << 20;

/// A turn at holding one parsed tree, until it is dropped.
#[doc(hidden)]
#[derive(Debug, Default)]
#[must_use]
pub struct Room {
    _permit: Option<OwnedSemaphorePermit>,
}

/// All the room for one purpose. Sizes wait apart, so that the largest hold up no others.
#[doc(hidden)]
#[derive(Debug)]
pub struct Rooms {
    medium: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

impl Default for Rooms {
    fn default() -> Self {
        Self { medium: Arc::new(Semaphore::new(8)), large: Arc::new(Semaphore::new(1)) }
    }
}

impl Rooms {
    /// Waits for room for JSON of this size.
    pub async fn take(&self, bulk: Bulk) -> Room {
        let rooms = match bulk.memory() {
            _ if bulk.is_small() => return Room::default(),
            memory if memory <= MEDIUM => &self.medium,
            _ => &self.large,
        };
        Room { _permit: rooms.clone().acquire_owned().await.ok() }
    }
}
