//! Results as real servers write them. What MCP defines stays as it came.

use rmcp::model::ContentBlock;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fault::Fault;

/// A tool's result that is only this text.
pub(super) fn words(text: &str, is_error: bool) -> Value {
    json!({ "isError": is_error, "content": [{ "type": "text", "text": text }] })
}

/// A result, unless it asks for more input or begins a task.
pub(super) fn finished(result: Value) -> Result<Value, Fault> {
    let is_task = result["task"]["taskId"].is_string() && result["content"].is_null();
    if is_task || result["resultType"].as_str().is_some_and(|kind| kind != "complete") {
        return Err(Fault::Unsupported);
    }
    Ok(result)
}

pub(super) fn object(result: Value) -> Result<Value, Fault> {
    match result {
        Value::Object(_) => Ok(result),
        Value::Null => Ok(json!({})),
        _ => Err(Fault::Unreadable),
    }
}

/// A tool's result, with a `content` that every client can read: what is no block of MCP becomes text.
pub(super) fn of_call(result: Value) -> Value {
    let mut result = match result {
        Value::Object(_) => result,
        bare => json!({ "content": bare }),
    };
    let blocks = match result["content"].take() {
        Value::Array(blocks) => blocks,
        Value::Null => Vec::new(),
        only => vec![only],
    };
    result["content"] = blocks.into_iter().map(readable).collect();
    if let Some(members) = result.as_object_mut() {
        members.retain(|key, value| key != "resultType" && !value.is_null());
    }
    // Whatever is not plainly a success must not count as one.
    if let Some(flag) = result.get_mut("isError").filter(|flag| !flag.is_boolean()) {
        *flag = json!(*flag != "false" && *flag != 0);
    }
    result
}

/// What a call's result shows, as one text. A block that is no text stands there as its JSON.
pub(super) fn text(result: &Value) -> String {
    let block = |block: &Value| match block["text"].as_str().filter(|_| block["type"] == "text") {
        Some(text) => text.to_owned(),
        None => block.to_string(),
    };
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    match result.get("structuredContent") {
        Some(structured) if blocks.is_empty() => format!("{structured:#}"),
        _ => Vec::from_iter(blocks.iter().map(block)).join("\n"),
    }
}

fn readable(block: Value) -> Value {
    let is_text = block["type"] == "text" && block["text"].is_string();
    match block {
        _ if is_text || ContentBlock::deserialize(&block).is_ok() => block,
        Value::String(text) => json!({ "type": "text", "text": text }),
        odd => json!({ "type": "text", "text": odd.to_string() }),
    }
}

/// A listed tool, if it has a name. One with no schema takes any object.
pub(super) fn tool(mut listed: Value) -> Option<Value> {
    listed["name"].as_str()?;
    if listed["inputSchema"].is_null() {
        listed["inputSchema"] = json!({ "type": "object" });
    }
    Some(listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_result_is_still_a_result() {
        let text = |text: &str| json!({ "content": [{ "type": "text", "text": text }] });
        for (said, read) in [
            (json!(null), json!({ "content": [] })),
            (json!({ "isError": null, "more": 1 }), json!({ "more": 1, "content": [] })),
            (json!({ "isError": "true" }), json!({ "isError": true, "content": [] })),
            (json!("sent"), text("sent")),
            (json!({ "content": "sent" }), text("sent")),
            (json!({ "content": [{ "type": "json" }] }), text(r#"{"type":"json"}"#)),
        ] {
            assert_eq!(of_call(said), read);
        }
        assert!(matches!(finished(json!({ "task": { "taskId": "1" } })), Err(Fault::Unsupported)));
    }
}
