//! Where a large reply waits until there is room to parse it. The room then goes to its caller, who
//! keeps it for as long as the tree.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
};

use pawl_gate::{Room, Rooms};
use pawl_protocol::bulk::Bulk;
use rmcp::model::RequestId;
use serde::Deserialize;

use super::screen;

/// Not the gate's rooms, since a call may hold one of those until it is answered.
static ROOMS: LazyLock<Rooms> = LazyLock::new(Rooms::default);

/// The calls of one connection that await their replies.
#[derive(Clone, Default)]
pub(super) struct Porch(Arc<Mutex<HashMap<RequestId, Room>>>);

/// One call's place, until it is dropped.
pub(super) struct Seat<'a>(&'a Porch, RequestId);

impl Porch {
    pub(super) fn seat(&self, id: RequestId) -> Seat<'_> {
        self.seats().insert(id.clone(), Room::default());
        Seat(self, id)
    }

    /// Waits for room for `message`, or gives [what to parse instead](screen::stand_in).
    pub(super) async fn admit(&self, message: &[u8]) -> Option<String> {
        #[derive(Deserialize)]
        struct Addressed {
            id: RequestId,
        }

        let bulk = Bulk::of(message);
        if !bulk.fits() {
            return Some(screen::stand_in(message));
        }
        if !bulk.is_small() {
            let room = ROOMS.take(bulk).await;
            if let Ok(Addressed { id }) = serde_json::from_slice(message) {
                self.seats().entry(id).and_modify(|seat| *seat = room);
            }
        }
        None
    }

    fn seats(&self) -> MutexGuard<'_, HashMap<RequestId, Room>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seat<'_> {
    /// The room that the reply takes.
    pub(super) fn leave(self) -> Room {
        self.0.seats().remove(&self.1).unwrap_or_default()
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.seats().remove(&self.1);
    }
}
