//! Values that a client sent as strings: `"true"`, `"5"` or `"[1, 2]"`, where the schema takes no string.

use pawl_protocol::bulk::Bulk;
use serde_json::Value;

use super::walk::{about_items, items, parts};

/// How many bytes of one call's strings may be read. They were not measured with their message.
const MAX_READ: usize = 16 << 10;
/// A number of no more characters than this is read exactly.
const EXACT: usize = 15;

/// Whether any string could be such a value. It needs no schema.
pub(in super::super) fn has_spelt_values(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            ["true", "false", "null"].contains(&text.as_str())
                || text.starts_with(|first: char| first.is_ascii_digit() || "-[{".contains(first))
        }
        Value::Array(values) => values.iter().any(has_spelt_values),
        Value::Object(members) => members.values().any(has_spelt_values),
        _ => false,
    }
}

/// Puts each such value in place of its string, and gives whether there was one.
pub(super) fn read(schema: &Value, arguments: &mut Value) -> bool {
    let mut reader = Reader { root: schema, left: MAX_READ };
    reader.visit(&parts(schema, vec![schema]), arguments);
    reader.left < MAX_READ
}

struct Reader<'s> {
    root: &'s Value,
    left: usize,
}

impl<'s> Reader<'s> {
    fn visit(&mut self, about: &[&'s Value], value: &mut Value) {
        if let Some(text) = value.as_str().filter(|text| text.len() <= self.left)
            && let Some(meant) = meaning(about, text)
        {
            self.left -= text.len();
            *value = meant;
        }
        match value {
            _ if about.is_empty() => {}
            Value::Object(members) => {
                for (key, member) in members {
                    let said = about.iter().map(|part| {
                        part["properties"].get(key).unwrap_or(&part["additionalProperties"])
                    });
                    self.visit(&parts(self.root, said.collect()), member);
                }
            }
            Value::Array(values) => {
                let said = about.iter().flat_map(|part| about_items(part));
                let about = parts(self.root, said.collect());
                values.iter_mut().for_each(|item| self.visit(&about, item));
            }
            _ => {}
        }
    }
}

/// The value that `text` spells, if some part of the schema takes that and none takes the text.
fn meaning(about: &[&Value], text: &str) -> Option<Value> {
    let has = |part: &Value, one: &str, many: &str, wanted: &str| {
        part[one] == wanted || items(&part[many]).any(|it| it == wanted)
    };
    let takes = |kind| about.iter().any(|part| has(part, "type", "type", kind));
    let is_listed = about.iter().any(|part| has(part, "const", "enum", text));
    if about.is_empty() || takes("string") || is_listed || !Bulk::of(text.as_bytes()).is_small() {
        return None;
    }
    let meant: Value = serde_json::from_str(text).ok()?;
    let is_taken = match &meant {
        Value::Null => takes("null"),
        Value::Bool(_) => takes("boolean"),
        Value::Number(number) => {
            (takes("number") || takes("integer"))
                && (text.len() <= EXACT || number.to_string() == text)
        }
        Value::Array(_) => takes("array"),
        Value::Object(_) => takes("object"),
        Value::String(_) => false,
    };
    is_taken.then_some(meant)
}
