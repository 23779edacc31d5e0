//! The loop over JSON text, with the original's error codes in the original's order.
//!
//! Each document is held to the bounds of [`pawl_contracts`], and may repeat no key.

use pawl_contracts::{Importer, wire::from_bytes};
use serde_json::{Value, json};

use crate::{ErrorCode::InvalidInput, Event, LoopState, Rejected, Step, wire::Stored};

/// [`create`](crate::create), from the JSON of a [`Start`](crate::Start).
pub fn create(start: &[u8], importer: &Importer) -> Result<Step, Rejected> {
    crate::create(&from_bytes(start).map_err(InvalidInput.within("input"))?, importer)
}

/// [`advance`](crate::advance), from the JSON of a state and of an event.
pub fn advance(state: &[u8], event: &[u8]) -> Result<Step, Rejected> {
    // A malformed event is reported ahead of an inconsistent state.
    let Stored(state) = from_bytes(state).map_err(InvalidInput.within("state"))?;
    let event = Event::from_json(event)?;
    crate::advance(&state?, event)
}

/// A result as the original writes it: `{ok: true, state, commands}` or `{ok: false, error}`.
pub fn answer(result: &Result<Step, Rejected>) -> Value {
    match result {
        Ok(step) => json!({ "ok": true, "state": step.next, "commands": step.commands }),
        Err(rejected) => json!({ "ok": false, "error": rejected.code().as_str() }),
    }
}

impl LoopState {
    /// Reads a stored state. It is `Deserialize` with a code: `invalid-input` if the text is
    /// malformed or past a bound, and `invalid-state` if the state contradicts itself.
    pub fn from_json(json: &[u8]) -> Result<Self, Rejected> {
        from_bytes::<Stored>(json).map_err(InvalidInput.within("state"))?.0
    }
}

impl Event {
    /// Reads an event. It is `Deserialize` with a code, which is `invalid-input`.
    pub fn from_json(json: &[u8]) -> Result<Self, Rejected> {
        from_bytes(json).map_err(InvalidInput.within("event"))
    }
}
