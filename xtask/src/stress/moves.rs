//! The fields that a change moves, as the model reads and writes them in JSON.

use serde_json::{Value, json};

use super::rules::{merged, text};

/// What the two values of a move are called, in a pending change, an applied one and a rollback.
pub const PROPOSED: [&str; 2] = ["previous_value", "proposed_value"];
pub const APPLIED: [&str; 2] = ["before", "after"];
pub const UNDONE: [&str; 2] = ["from", "to"];

#[derive(Debug, Clone)]
pub struct Move {
    pub field: String,
    pub from: Value,
    pub to: Value,
}

pub fn read(change: &Value, [from, to]: [&str; 2]) -> Vec<Move> {
    let entries = change["fields"].as_array().cloned().unwrap_or_else(|| vec![change.clone()]);
    let read = |it: &Value| Move {
        field: text(&it["field"]).into(),
        from: it[from].clone(),
        to: it[to].clone(),
    };
    entries.iter().map(read).collect()
}

pub fn reversed(moves: Vec<Move>) -> Vec<Move> {
    moves.into_iter().map(|Move { field, from, to }| Move { field, from: to, to: from }).collect()
}

pub fn list(moves: &[Move], [from, to]: [&str; 2]) -> Vec<Value> {
    moves.iter().map(|it| json!({ "field": it.field, from: it.from, to: it.to })).collect()
}

/// One entry's members go into `object` itself, and several entries under `fields`.
pub fn add(object: Value, entries: Vec<Value>) -> Value {
    match &entries[..] {
        [only] => merged(object, only.clone()),
        _ => merged(object, json!({ "fields": entries })),
    }
}

/// The change's id, and its field if it has only one.
pub fn name(change: &Value) -> Value {
    match change.get("field") {
        Some(field) => json!({ "id": change["id"], "field": field }),
        None => json!({ "id": change["id"] }),
    }
}
