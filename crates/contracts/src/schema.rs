//! The structure of the artifacts as JSON Schema, from the declarations that the reader uses.

use serde_json::{Map, Value, json};

use crate::{
    Artifact, SCHEMA_VERSION,
    text::Rule,
    wire::{Count, List, Member},
};

/// The structure of an [`Artifact`] in JSON Schema 2020-12, with the id
/// `urn:dpf:trusted-agent:0.1.0`. It cannot state the JSON bounds or the rules of meaning.
pub fn json_schema() -> Value {
    let mut defs = Defs(Map::new());
    let mut schema = Artifact::describe(&mut defs);
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["$id"] = format!("urn:dpf:trusted-agent:{SCHEMA_VERSION}").into();
    schema["$defs"] = defs.0.into();
    schema
}

pub(crate) trait Describe {
    fn describe(defs: &mut Defs) -> Value;
}

/// The schemas that have names.
pub(crate) struct Defs(Map<String, Value>);

impl Defs {
    /// Files `schema` under `name`, and returns a reference to it.
    pub fn name(&mut self, name: &str, schema: Value) -> Value {
        self.0.insert(name.into(), schema);
        json!({ "$ref": format!("#/$defs/{name}") })
    }
}

pub(crate) struct Property {
    key: &'static str,
    schema: Value,
    required: bool,
}

impl Property {
    pub fn of<M: Member<Value: Describe>>(key: &'static str, defs: &mut Defs) -> Self {
        Self { key, schema: M::Value::describe(defs), required: M::IS_REQUIRED }
    }

    pub fn fixed(key: &'static str, word: &str) -> Self {
        Self { key, schema: json!({ "const": word }), required: true }
    }
}

pub(crate) fn closed_object(members: &[Property]) -> Value {
    let properties: Map<_, _> = members.iter().map(|m| (m.key.into(), m.schema.clone())).collect();
    let required: Vec<_> = members.iter().filter(|m| m.required).map(|m| m.key).collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

pub(crate) fn string(rule: &Rule) -> Value {
    let mut schema = json!({ "type": "string", "minLength": 1 });
    if let Some(most) = rule.most {
        schema["maxLength"] = most.into();
    }
    if let Some(shape) = &rule.shape {
        schema["pattern"] = shape.pattern.into();
    }
    schema
}

impl<T: Describe, const MIN: usize, const MAX: usize> Describe for List<T, MIN, MAX> {
    fn describe(defs: &mut Defs) -> Value {
        json!({ "type": "array", "items": T::describe(defs), "minItems": MIN, "maxItems": MAX })
    }
}

impl<const MIN: u32, const MAX: u32> Describe for Count<MIN, MAX> {
    fn describe(_: &mut Defs) -> Value {
        json!({ "type": "integer", "minimum": MIN, "maximum": MAX })
    }
}

impl Describe for bool {
    fn describe(_: &mut Defs) -> Value {
        json!({ "type": "boolean" })
    }
}

impl Describe for Value {
    fn describe(_: &mut Defs) -> Value {
        json!({})
    }
}
