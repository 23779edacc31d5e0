//! Schemas as servers write them: in older drafts or OpenAPI's dialect, and often without saying so.

use serde_json::{Map, Value, json};

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
/// Signs of what that draft would pass over: later keywords, and whatever stands beside a reference.
const BEYOND_DRAFT_7: [&str; 7] = [
    "\"unevaluated",
    "\"prefixItems",
    "\"dependent",
    "Contains\"",
    "\"$dynamicRef",
    "\"$recursiveRef",
    "\"$ref",
];
/// The keywords whose value is a schema or a list of them, and those whose members are schemas.
const HOLD_SCHEMAS: [&str; 15] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const NAME_SCHEMAS: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

/// What `schema` may mean, the likeliest first. None drops a constraint.
pub(super) fn readings(schema: &Value) -> impl Iterator<Item = Value> {
    let mut modern = schema.clone();
    modernise(&mut modern);
    let in_draft = |draft: Option<&str>| {
        let mut members = modern.as_object()?.clone();
        members.retain(|key, _| key != "$schema");
        members.extend(draft.map(|draft| ("$schema".into(), json!(draft))));
        Some(Value::Object(members))
    };
    let text = modern.to_string();
    let is_within_draft_7 = !BEYOND_DRAFT_7.iter().any(|keyword| text.contains(keyword));
    let undeclared = [in_draft(None), in_draft(Some(DRAFT_7)).filter(|_| is_within_draft_7)];
    [modern, schema.clone()].into_iter().chain(undeclared.into_iter().flatten())
}

fn modernise(schema: &mut Value) {
    let members = match schema {
        Value::Array(schemas) => return schemas.iter_mut().for_each(modernise),
        Value::Object(members) => members,
        _ => return,
    };
    // Some languages write what is absent as null.
    members.retain(|key, value| !value.is_null() || key == "const" || key == "default");
    // A `required` that is a flag is its parent's to deal with, and that has been visited.
    members.retain(|key, value| key != "required" || !value.is_boolean());
    modernise_bounds(members);
    gather_required(members);
    if members.get("nullable") == Some(&json!(true))
        && let Some(kind) = members.get_mut("type").filter(|it| it.is_string() && *it != "null")
    {
        *kind = json!([kind.take(), "null"]);
    }
    for (keyword, value) in members {
        match value {
            Value::Object(named) if NAME_SCHEMAS.contains(&keyword.as_str()) => {
                named.values_mut().for_each(modernise);
            }
            _ if HOLD_SCHEMAS.contains(&keyword.as_str()) => modernise(value),
            _ => {}
        }
    }
}

/// In draft 4, `exclusiveMinimum` is a flag on `minimum`.
fn modernise_bounds(members: &mut Map<String, Value>) {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        match (members.get(exclusive).and_then(Value::as_bool), members.get(bound).cloned()) {
            (Some(true), Some(bound)) => drop(members.insert(exclusive.into(), bound)),
            (Some(_), _) => members.retain(|key, _| key != exclusive),
            (None, _) => {}
        }
    }
}

/// In draft 3, `required` is a flag on the property.
fn gather_required(members: &mut Map<String, Value>) {
    let properties = members.get("properties").and_then(Value::as_object).into_iter().flatten();
    let flagged = properties.filter(|(_, property)| property["required"] == true);
    for name in Vec::from_iter(flagged.map(|(name, _)| json!(name))) {
        if let Value::Array(required) = members.entry("required").or_insert(json!([]))
            && !required.contains(&name)
        {
            required.push(name);
        }
    }
}
