//! What commands and HTTP services are sent, and what they answer when observed.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use pawl_control::{Cause, Scalar, Values};
use pawl_gate::Effect;
use serde_json::{Map, Value, json};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// The gate's own timeout comes this much later, so that a target's is the one that fires.
pub(crate) const MARGIN: Duration = Duration::from_secs(5);
/// The most that an observation may take.
pub(crate) const MAX_OUTPUT: usize = 1 << 20;

pub(crate) fn document(effect: &Effect) -> Vec<u8> {
    let document = json!({
        "version": 1,
        "effect_id": effect.id,
        "attempt": effect.attempt,
        "scenario": effect.id.subject().name(),
        "approvers": effect.approvers,
        "changes": effect.changes,
    });
    format!("{document}\n").into_bytes()
}

/// What a tool is sent. A call that a rule has passed has no `effect`.
pub(crate) fn call(tool: &str, arguments: &dyn Display, effect: Option<&Effect>) -> Vec<u8> {
    let head = json!({
        "version": 1,
        "effect_id": effect.map(|it| &it.id),
        "attempt": effect.map_or(1, |it| it.attempt),
        "tool": tool,
        "approvers": effect.map_or(&[][..], |it| &it.approvers),
    });
    let head = head.to_string();
    format!("{},\"arguments\":{arguments}}}\n", &head[..head.len() - 1]).into_bytes()
}

/// What a tool gave: JSON, or else text. One that is too long to keep is said to be so.
pub(crate) fn result(output: &[u8]) -> Option<Value> {
    if output.len() > MAX_OUTPUT {
        return Some(json!("The result was over 1 MiB, and was not kept."));
    }
    let text = String::from_utf8_lossy(output);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    (!text.is_empty()).then(|| serde_json::from_str(text).unwrap_or_else(|_| text.into()))
}

/// The scalars of one JSON object: those in the `places` of some fields, and any other under its own
/// name. An error never quotes the output.
pub(crate) fn values(
    output: &[u8],
    places: &BTreeMap<String, Vec<String>>,
) -> Result<Values, Cause> {
    if output.len() > MAX_OUTPUT {
        return Err("its answer is over 1 MiB".into());
    }
    let json = output.strip_prefix("\u{feff}".as_bytes()).unwrap_or(output);
    let members: Map<String, Value> = serde_json::from_slice(json).map_err(|error| {
        format!(
            "its answer is not one JSON object of values by field (line {}, column {})",
            error.line(),
            error.column()
        )
    })?;
    let at = |keys: &[String]| {
        let (first, rest) = keys.split_first()?;
        rest.iter().try_fold(members.get(first)?, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            other => other.get(key),
        })
    };
    let named = members.iter().filter(|(field, _)| !places.contains_key(*field));
    let placed = places.iter().filter_map(|(field, keys)| Some((field, at(keys)?)));
    Ok(named
        .chain(placed)
        .filter_map(|(field, value)| Some((field.as_str(), Scalar::from_json(value)?)))
        .collect())
}

/// The secret in the environment variable `name`.
pub(crate) fn secret(name: &str) -> Result<String, String> {
    std::env::var(name)
        .map_err(|_| format!("the environment variable {name} is not set, or is not UTF-8"))
}
