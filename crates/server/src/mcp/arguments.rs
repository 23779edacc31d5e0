//! A tool's arguments, read as agents really send them: `null` is absent, and a number may be a string.

use pawl_gate::{Answer, Refusal};
use pawl_protocol::reason::Reason;
use serde_json::{Map, Value};

use super::share::Space;

pub(super) struct Arguments {
    pub(super) members: Map<String, Value>,
    /// The room that they take, if they are large.
    pub(super) space: Option<Space>,
}

pub(super) fn invalid(message: impl Into<String>) -> Refusal {
    Reason::InvalidInput.because(message)
}

/// `wanted`, behind as many prefixes as it takes to differ from a tool's own parameters.
pub(super) fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    while is_taken(&name) {
        name.insert_str(0, "pawl_");
    }
    name
}

impl Arguments {
    pub(super) fn take(&mut self, name: &str) -> Option<Value> {
        let value = self.members.get_mut(name)?.take();
        // `remove` would move the last member into its place.
        self.members.retain(|key, _| key != name);
        Some(value).filter(|value| !value.is_null())
    }

    /// An empty string counts as absent too.
    pub(super) fn text(&mut self, name: &str) -> Answer<Option<String>> {
        match self.take(name) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.is_empty())),
            Some(_) => Err(invalid(format!("{name} must be a string"))),
        }
    }

    pub(super) fn need_text(&mut self, name: &str) -> Answer<String> {
        self.text(name)?.ok_or_else(|| invalid(format!("{name} is required")))
    }

    pub(super) fn seconds(&mut self, name: &str) -> Answer<f64> {
        let Some(value) = self.take(name) else { return Ok(0.0) };
        let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        seconds
            .filter(|seconds| *seconds >= 0.0)
            .ok_or_else(|| invalid(format!("{name} must be a number, not below 0")))
    }

    /// Refuses whatever was not taken.
    pub(super) fn finish(self) -> Answer<()> {
        match self.members.iter().find(|(_, value)| !value.is_null()) {
            Some((name, _)) => {
                Err(invalid(format!("this tool has no parameter {:.80}", format!("{name:?}"))))
            }
            None => Ok(()),
        }
    }
}
