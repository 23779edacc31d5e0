//! The `loop-create` and `loop-step` kinds. Inputs stay text, so that the loop's own reader sees
//! their depth, spelling and repeated keys.

use pawl_loop::json;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::artifact::{Validator, importer};

#[derive(Deserialize)]
struct Create<'a> {
    #[serde(borrow)]
    input: &'a RawValue,
    #[serde(default)]
    validators: Vec<Validator>,
}

#[derive(Deserialize)]
struct Step<'a> {
    #[serde(borrow)]
    state: &'a RawValue,
    #[serde(borrow)]
    event: &'a RawValue,
}

pub(super) fn create(line: &str) -> anyhow::Result<Value> {
    let Create { input, validators } = serde_json::from_str(line)?;
    Ok(json::answer(&json::create(input.get().as_bytes(), &importer(&validators))))
}

pub(super) fn step(line: &str) -> anyhow::Result<Value> {
    let Step { state, event } = serde_json::from_str(line)?;
    Ok(json::answer(&json::advance(state.get().as_bytes(), event.get().as_bytes())))
}
