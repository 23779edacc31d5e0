//! What a schema says of a value in any of its parts: behind `$ref`, in `allOf`, in each branch of
//! a choice. A branch counts whether or not it is the one that fits.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow::{self, Break, Continue},
    ptr,
};

use serde_json::{Value, json};

/// Each pointer repeats the keys above it, so together they could far outgrow the arguments.
const MAX_POINTER_BYTES: usize = 64 << 10;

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
    parts(root, vec![root]).into_iter().any(|part| by_pattern(part, name).next().is_some())
}

/// What the patterns of `part` that match `key` say of that member.
fn by_pattern<'s>(part: &'s Value, key: &str) -> impl Iterator<Item = &'s Value> {
    let patterns = part["patternProperties"].as_object().into_iter().flatten();
    let is_match = move |pattern: &String| {
        jsonschema::validator_for(&json!({ "pattern": pattern }))
            .is_ok_and(|it| it.is_valid(&json!(key)))
    };
    patterns.filter(move |(pattern, _)| is_match(pattern)).map(|(_, schema)| schema)
}

/// The JSON pointers of the secrets in `arguments`. Once those take too many bytes, a parameter that
/// holds a secret is one as a whole.
pub(super) fn secrets(root: &Value, arguments: &Value) -> Vec<String> {
    let mut search = Search {
        root,
        pointer: String::new(),
        found: Vec::new(),
        bytes: 0,
        declared: HashMap::new(),
    };
    _ = search.visit(&parts(root, vec![root]), arguments);
    search.found
}

struct Search<'s> {
    root: &'s Value,
    /// Of the value that is being visited.
    pointer: String,
    found: Vec<String>,
    bytes: usize,
    /// What is said of each declared property, since a pattern is too slow to try for each row.
    declared: HashMap<*const Value, Vec<&'s Value>>,
}

impl<'s> Search<'s> {
    /// It breaks off at a secret for whose pointer there is no room.
    fn visit(&mut self, about: &[&'s Value], value: &Value) -> ControlFlow<()> {
        if about.iter().any(|part| part["writeOnly"] == true || part["format"] == "password") {
            self.bytes += self.pointer.len();
            if self.bytes > MAX_POINTER_BYTES {
                return Break(());
            }
            self.found.push(self.pointer.clone());
            return Continue(());
        }
        match value {
            _ if about.is_empty() => {}
            Value::Object(object) => {
                for (key, member) in object {
                    let said = about.iter().flat_map(|part| self.about_member(part, key)).collect();
                    let token = key.replace('~', "~0").replace('/', "~1");
                    self.enter(&token, &parts(self.root, said), member)?;
                }
            }
            Value::Array(array) => {
                let said = about.iter().flat_map(|part| about_items(part)).collect();
                let about = parts(self.root, said);
                for (index, item) in array.iter().enumerate() {
                    self.enter(&index.to_string(), &about, item)?;
                }
            }
            _ => {}
        }
        Continue(())
    }

    fn enter(&mut self, token: &str, about: &[&'s Value], value: &Value) -> ControlFlow<()> {
        let parent = self.pointer.len();
        self.pointer.extend(["/", token]);
        let mut flow = self.visit(about, value);
        if flow.is_break() && parent == 0 {
            self.found.push(self.pointer.clone());
            flow = Continue(());
        }
        self.pointer.truncate(parent);
        flow
    }

    fn about_member(&mut self, part: &'s Value, key: &str) -> Vec<&'s Value> {
        let Some(declared) = part["properties"].get(key) else {
            let others = [&part["additionalProperties"], &part["unevaluatedProperties"]];
            return members(&part["patternProperties"]).chain(others).collect();
        };
        let said = || by_pattern(part, key).chain([declared]).collect();
        self.declared.entry(ptr::from_ref(declared)).or_insert_with(said).clone()
    }
}

pub(super) fn about_items(part: &Value) -> impl Iterator<Item = &Value> {
    let each = ["items", "additionalItems", "unevaluatedItems", "contains"].map(|key| &part[key]);
    each.into_iter().chain(items(&part["items"])).chain(items(&part["prefixItems"]))
}

/// `schemas`, and every schema that one of them applies to the same value, each once.
pub(super) fn parts<'s>(root: &'s Value, mut schemas: Vec<&'s Value>) -> Vec<&'s Value> {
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

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(|object| object.values())
}
