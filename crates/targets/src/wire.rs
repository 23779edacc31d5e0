//! What commands and HTTP services are sent, and what they answer when observed.

use std::{collections::BTreeMap, time::Duration};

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
