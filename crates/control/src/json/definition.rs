//! An adapter's definition, read from JSON.
//!
//! A member of the wrong type becomes a value that the typed checks refuse with the same code, so
//! each rule, and their order, is written once.

use serde::Deserialize;
use serde_json::Value;

use super::call::scalar;
use crate::{
    Adapter, AdapterBuilder, AdapterError, Field, FieldType, Limits, Text, scalar::safe_integer,
};

/// Reads `scenario`, `fieldOrder`, `fieldDefinitions`, `initialValues`, and optionally `idPrefix`
/// and `limits`. An unknown key fails here; any other fault, when the builder is given its policy.
pub fn definition(definition: &Value) -> Result<AdapterBuilder, AdapterError> {
    const KEYS: [&str; 6] =
        ["scenario", "fieldOrder", "fieldDefinitions", "initialValues", "idPrefix", "limits"];
    AdapterError::new(
        "UNKNOWN_ADAPTER_KEY",
        "an adapter is an object with only scenario, fieldOrder, fieldDefinitions, initialValues, idPrefix and limits",
    )
    .unless(has_only(definition, |key| KEYS.contains(&key)))?;

    let names = Vec::from_iter(definition["fieldOrder"].as_array().into_iter().flatten().map(text));
    let (definitions, initial) = (&definition["fieldDefinitions"], &definition["initialValues"]);
    let has_all_names = |map: &Value| {
        map.as_object().is_some_and(|map| {
            map.len() == names.len() && names.iter().all(|name| map.contains_key(*name))
        })
    };

    let mut builder = Adapter::builder(text(&definition["scenario"]));
    builder.keys_agree = has_all_names(definitions) && has_all_names(initial);
    // One more than is allowed is enough to be refused.
    for name in names.iter().take(65) {
        let field = field(name, &definitions[name], &initial[name]).map_err(|fault| fault.at(name));
        builder.fields.push((Text::from(*name), field));
    }
    if let Some(given) = definition.get("limits") {
        builder.limits = limits(given);
    }
    Ok(match definition.get("idPrefix") {
        Some(prefix) => builder.id_prefix(prefix.as_str().unwrap_or("?")),
        None => builder,
    })
}

fn field(name: &str, definition: &Value, initial: &Value) -> Result<Field, AdapterError> {
    AdapterError::new("INVALID_FIELD_DEFINITION", "a field's definition is an object")
        .unless(definition.is_object())?;
    let kind = FieldType::deserialize(&Value::from(text(&definition["type"]))).map_err(|_| {
        AdapterError::new("INVALID_FIELD_TYPE", "a type is boolean, integer, number or string")
    })?;
    let bounds: &[&str] = match kind {
        FieldType::Boolean => &[],
        FieldType::Integer | FieldType::Number => &["minimum", "maximum"],
        FieldType::String => &["enum", "minLength", "maxLength"],
    };
    AdapterError::new(
        "UNKNOWN_FIELD_DEFINITION_KEY",
        "a definition has a type, label, description and that type's bounds",
    )
    .unless(has_only(definition, |key| {
        ["type", "label", "description"].contains(&key) || bounds.contains(&key)
    }))?;

    let choices = |list: &Value| {
        list.as_array()?.iter().map(|choice| choice.as_str().map(Text::from)).collect()
    };
    Ok(Field {
        range: definition["minimum"]
            .as_f64()
            .zip(definition["maximum"].as_f64())
            .map(|(least, most)| least..=most),
        choices: definition.get("enum").map(|list| Option::unwrap_or_default(choices(list))),
        min_length: definition.get("minLength").map(count),
        max_length: definition.get("maxLength").map(count),
        ..Field::new(name, kind, scalar(initial))
            .describe(text(&definition["label"]), text(&definition["description"]))
    })
}

fn limits(given: &Value) -> Result<Limits, AdapterError> {
    let fault = || {
        let rule =
            "limits is an object with only rationale, request_id, requests, goal, id and items";
        AdapterError::new("INVALID_ADAPTER_LIMITS", rule)
    };
    let mut limits = Limits::default();
    for (key, value) in given.as_object().ok_or_else(fault)? {
        *match key.as_str() {
            "rationale" => &mut limits.rationale,
            "request_id" => &mut limits.request_id,
            "requests" => &mut limits.requests,
            "goal" => &mut limits.goal,
            "id" => &mut limits.id,
            "items" => &mut limits.items,
            _ => return Err(fault()),
        } = count(value);
    }
    Ok(limits)
}

fn has_only(value: &Value, is_known: impl Fn(&str) -> bool) -> bool {
    value.as_object().is_some_and(|object| object.keys().all(|key| is_known(key)))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> usize {
    value
        .as_f64()
        .and_then(safe_integer)
        .and_then(|whole| whole.try_into().ok())
        .unwrap_or(usize::MAX)
}
