//! What the gate's own tools give back: one JSON object, as text and as structured content.

use std::sync::Arc;

use pawl_protocol::model::OWN_ID;
use rmcp::{
    ErrorData,
    model::{CallToolResult, Tool},
};
use serde_json::{Value, json};

pub(super) use crate::refused::Refused;

/// The most that one of our results takes as JSON text, in UTF-16 units, by which clients count.
pub(super) const MAX_RESULT: usize = 1_500;

pub(super) type Reply = Result<CallToolResult, Refused>;

impl From<Refused> for CallToolResult {
    fn from(Refused(refusal): Refused) -> Self {
        let mut object = json!(refusal);
        // A message is prose, not a value, and escapes can make one six times as long.
        if !fits(&object) {
            object["message"] = json!(format!("{:.200}…", refusal.message()));
        }
        Self::structured_error(object)
    }
}

impl From<Refused> for ErrorData {
    fn from(Refused(refusal): Refused) -> Self {
        Self::internal_error(refusal.to_string(), Some(json!(refusal)))
    }
}

pub(super) fn fits(object: &Value) -> bool {
    object.to_string().encode_utf16().count() <= MAX_RESULT
}

/// Adds a member if the whole still fits. Nothing is ever cut: what does not fit is named in `omitted`.
pub(super) fn add_if_it_fits(object: &mut Value, key: &str, value: Value) {
    let mut with = object.clone();
    with[key] = value;
    // Room is kept for the names of later members that are left out.
    if fits(&json!([with, " ".repeat(60)])) {
        *object = with;
    } else if let Some(omitted) = object["omitted"].as_array_mut() {
        omitted.push(key.into());
    } else {
        object["omitted"] = json!([key]);
    }
}

/// A tool whose schema is a plain object, since some clients take nothing else.
pub(super) fn tool(
    name: String,
    description: String,
    properties: Value,
    required: &[&str],
) -> Tool {
    let schema = [
        ("type", json!("object")),
        ("properties", properties),
        ("required", json!(required)),
        ("additionalProperties", json!(false)),
    ];
    Tool::new(
        name,
        description,
        Arc::new(schema.into_iter().map(|(key, value)| (key.into(), value)).collect()),
    )
}

pub(super) fn parameter(kind: &str, description: &str) -> Value {
    json!({ "type": kind, "description": description })
}

pub(super) fn request_id_parameter() -> Value {
    parameter(
        "string",
        &format!(
            "Optional: your own id, with {OWN_ID}. The same id with the same input never makes a second request."
        ),
    )
}
