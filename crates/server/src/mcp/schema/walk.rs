//! What a schema says of a value in any of its parts: behind `$ref`, in `allOf`, in each branch of
//! a choice. A branch counts whether or not it is the one that fits.

use std::{collections::HashSet, ptr};

use serde_json::{Value, json};

/// Whether the tool has a parameter of this name.
pub(super) fn names(root: &Value, name: &str) -> bool {
    let lists = |names: &Value| items(names).any(|it| it == name);
    parts(root, vec![root]).into_iter().any(|part| {
        let dependencies =
            ["dependencies", "dependentRequired", "dependentSchemas"].map(|key| &part[key]);
        part["properties"].get(name).is_some()
            || lists(&part["required"])
            || lists(&part["propertyNames"]["enum"])
            || part["propertyNames"]["const"] == name
            || dependencies.iter().any(|all| all.get(name).is_some() || members(all).any(lists))
    })
}

/// Whether one of the patterns of the tool's parameters matches `name`.
pub(super) fn matches(root: &Value, name: &str) -> bool {
    let parts = parts(root, vec![root]);
    let patterns = parts.iter().filter_map(|part| part["patternProperties"].as_object());
    patterns.flat_map(|all| all.keys()).any(|pattern| {
        jsonschema::validator_for(&json!({ "pattern": pattern }))
            .is_ok_and(|it| it.is_valid(&json!(name)))
    })
}

pub(super) fn secrets(root: &Value, arguments: &Value) -> Vec<String> {
    let mut found = Vec::new();
    find_secrets(root, &parts(root, vec![root]), arguments, "", &mut found);
    found
}

fn find_secrets(
    root: &Value,
    about: &[&Value],
    value: &Value,
    pointer: &str,
    found: &mut Vec<String>,
) {
    if about.iter().any(|part| part["writeOnly"] == true || part["format"] == "password") {
        return found.push(pointer.into());
    }
    match value {
        _ if about.is_empty() => {}
        Value::Object(object) => {
            for (key, member) in object {
                let about =
                    parts(root, about.iter().flat_map(|part| about_member(part, key)).collect());
                let token = key.replace('~', "~0").replace('/', "~1");
                find_secrets(root, &about, member, &format!("{pointer}/{token}"), found);
            }
        }
        Value::Array(array) => {
            let about = parts(root, about.iter().flat_map(|part| about_items(part)).collect());
            for (index, item) in array.iter().enumerate() {
                find_secrets(root, &about, item, &format!("{pointer}/{index}"), found);
            }
        }
        _ => {}
    }
}

fn about_member<'s>(part: &'s Value, key: &str) -> Vec<&'s Value> {
    match part["properties"].get(key) {
        Some(declared) => vec![declared],
        None => members(&part["patternProperties"])
            .chain([&part["additionalProperties"], &part["unevaluatedProperties"]])
            .collect(),
    }
}

fn about_items(part: &Value) -> impl Iterator<Item = &Value> {
    let each = ["items", "additionalItems", "unevaluatedItems", "contains"].map(|key| &part[key]);
    each.into_iter().chain(items(&part["items"])).chain(items(&part["prefixItems"]))
}

/// `schemas`, and every schema that one of them applies to the same value, each once.
fn parts<'s>(root: &'s Value, mut schemas: Vec<&'s Value>) -> Vec<&'s Value> {
    let mut seen = HashSet::new();
    let mut parts = Vec::new();
    while let Some(schema) = schemas.pop() {
        if !schema.is_object() || !seen.insert(ptr::from_ref(schema)) {
            continue;
        }
        parts.push(schema);
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                "$ref" | "$dynamicRef" | "$recursiveRef" => {
                    schemas.extend(value.as_str().and_then(|to| resolve(root, to)))
                }
                "allOf" | "anyOf" | "oneOf" => schemas.extend(items(value)),
                "if" | "then" | "else" | "not" => schemas.push(value),
                "dependencies" | "dependentSchemas" => schemas.extend(members(value)),
                _ => {}
            }
        }
    }
    parts
}

fn resolve<'s>(root: &'s Value, reference: &str) -> Option<&'s Value> {
    let (id, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8().ok()?;
    let has_id =
        |it: &Value| it["$id"].as_str().is_some_and(|own| own.trim_end_matches('#').ends_with(id));
    let document = if id.is_empty() { root } else { find(root, &has_id)? };
    let is_anchor = |it: &Value| {
        it["$anchor"] == *fragment || it["$dynamicAnchor"] == *fragment || it["$id"] == reference
    };
    document.pointer(&fragment).or_else(|| find(document, &is_anchor))
}

fn find<'s>(schema: &'s Value, is_it: &impl Fn(&Value) -> bool) -> Option<&'s Value> {
    if is_it(schema) {
        return Some(schema);
    }
    items(schema).chain(members(schema)).find_map(|child| find(child, is_it))
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(|object| object.values())
}
