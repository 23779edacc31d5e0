//! The loop through its public API. The original's recorded answers are replayed by `xtask`.
#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../../examples/refund/mod.rs"]
mod refund;
mod search;
mod stored;

use pawl_loop::LoopState;
use serde_json::{Value, json};

/// The JSON of `state`, with the members of `changes` in place of its own.
fn tampered(state: &LoopState, changes: Value) -> Vec<u8> {
    let mut wire = json!(state);
    wire.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    wire.to_string().into()
}
