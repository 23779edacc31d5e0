//! An agent's stored grants, decoded.
//!
//! Each proposal and each claim reads all of them, and decoding a hundred takes longer than a sync.
//! The last few lists are kept by their very bytes, so what is kept can never be out of date.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use crate::{
    format::{
        Live,
        keys::{self, GATE},
    },
    transaction::{Stop, get},
    view::View,
};

const MAX_KEPT: usize = 8;

struct Decoded {
    bytes: Vec<u8>,
    grants: Vec<Arc<Live>>,
}

/// Newest first.
static KEPT: Mutex<VecDeque<Decoded>> = Mutex::new(VecDeque::new());

/// Oldest first.
pub(crate) fn load(view: &dyn View, agent: &str) -> Result<Vec<Arc<Live>>, Stop> {
    let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let key = keys::granted(agent);
    let stored = view.record(GATE, &key);
    if let Some(known) = kept().iter().find(|it| Some(&it.bytes[..]) == stored) {
        return Ok(known.grants.clone());
    }
    let grants: Vec<Live> = get(view, GATE, &key)?.unwrap_or_default();
    let grants = Vec::from_iter(grants.into_iter().map(Arc::new));
    if let Some(bytes) = stored {
        let mut kept = kept();
        kept.push_front(Decoded { bytes: bytes.to_vec(), grants: grants.clone() });
        kept.truncate(MAX_KEPT);
    }
    Ok(grants)
}
