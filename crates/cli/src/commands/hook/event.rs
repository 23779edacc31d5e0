//! A hook's event, in the form that Claude Code and Codex share.

use std::io::Read;

use pawl_gate::Outcome;
use pawl_protocol::bulk::Bulk;
use pawl_receipts::Digest;
use pawl_server::plain::Call;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Result};

const MAX_BYTES: u64 = 64 << 20;
/// A host gives whole files back, and the store would keep each for good.
const MAX_RESULT: usize = 8 << 10;
const MAX_RATIONALE: usize = 2_000;

#[derive(Deserialize)]
enum Name {
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
}

#[derive(Deserialize)]
pub struct Event {
    hook_event_name: Name,
    tool_name: String,
    tool_input: Map<String, Value>,
    tool_use_id: String,
    cwd: String,
    #[serde(default)]
    session_id: Value,
    tool_response: Option<Value>,
    error: Option<Value>,
}

pub enum Phase {
    Before(Call),
    After(Outcome, Option<Value>),
}

impl Event {
    pub fn read(input: impl Read) -> Result<Self> {
        let mut json = Vec::new();
        input.take(MAX_BYTES + 1).read_to_end(&mut json)?;
        let unreadable = |why: &dyn std::fmt::Display| {
            Failure::Usage(format!("the hook's event cannot be read: {why:.200}"))
        };
        if json.len() as u64 > MAX_BYTES || !Bulk::of(&json).fits() {
            return Err(unreadable(
                &"it is over 64 MiB, has too many parts, or has a reserved key",
            ));
        }
        serde_json::from_slice(&json).map_err(|error| unreadable(&error.to_string()))
    }

    /// The same before and after one use of a tool, so that its outcome finds its claim.
    pub fn ticket(&self) -> String {
        Digest::of_json(&json!([self.session_id, self.tool_use_id])).to_string()
    }

    pub fn phase(self) -> Phase {
        let (outcome, result) = match self.hook_event_name {
            Name::PreToolUse => return Phase::Before(self.call()),
            Name::PostToolUse => (Outcome::Done, self.tool_response),
            Name::PostToolUseFailure => (Outcome::Errored, self.error),
        };
        Phase::After(outcome, result.map(shortened))
    }

    /// The model's own description of a command is worded anew each time, so it is the rationale and no argument.
    fn call(self) -> Call {
        let mut arguments = self.tool_input;
        let is_shell = arguments.contains_key("command");
        let description = is_shell.then(|| arguments.shift_remove("description")).flatten();
        let rationale = description
            .as_ref()
            .and_then(Value::as_str)
            .map(|text| format!("{text:.MAX_RATIONALE$}"));
        // A tool's own is where it runs, and must not be hidden by the host's.
        if let Some(own) =
            arguments.insert("cwd".into(), self.cwd.clone().into()).filter(|own| *own != self.cwd)
        {
            arguments.insert("tool_cwd".into(), own);
        }
        Call {
            tool: self.tool_name,
            arguments,
            rationale,
            request_id: None,
            run_by_caller: Some(true),
        }
    }
}

fn shortened(result: Value) -> Value {
    let text = result.as_str().map_or_else(|| result.to_string(), Into::into);
    match text.len() > MAX_RESULT {
        true => json!(format!(
            "{}… ({} bytes in all)",
            &text[..text.floor_char_boundary(MAX_RESULT)],
            text.len()
        )),
        false => result,
    }
}
