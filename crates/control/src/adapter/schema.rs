//! The catalog and the JSON Schemas, generated from the bounds that the engine checks.

use serde_json::{Value, json};

use super::{Adapter, Field};
use crate::Scalar;

impl Field {
    /// The JSON Schema of the field's value.
    pub fn schema(&self) -> Value {
        let mut schema = json!({ "type": self.kind, "description": self.description });
        if let Some(range) = &self.range {
            schema["minimum"] = json!(Scalar::from(*range.start()));
            schema["maximum"] = json!(Scalar::from(*range.end()));
        }
        if let Some(choices) = &self.choices {
            schema["enum"] = json!(choices);
        }
        if let Some(least) = self.min_length {
            schema["minLength"] = json!(least);
        }
        if let Some(most) = self.max_length {
            schema["maxLength"] = json!(most);
        }
        schema
    }
}

impl Adapter {
    /// The fields as a JSON array: each one's schema, with its `name` and `label`.
    pub fn catalog(&self) -> Value {
        let entry = |field: &Field| {
            let mut entry = field.schema();
            entry["name"] = json!(field.name);
            entry["label"] = json!(field.label);
            entry
        };
        self.fields().iter().map(entry).collect()
    }

    /// The JSON Schema of [a proposal](crate::json::Call::propose).
    pub fn proposal_schema(&self) -> Value {
        let mut schema = self.schema_for_one_field();
        if !self.is_together() {
            return schema;
        }
        let fields = Value::from_iter(self.fields().iter().map(|it| (it.name(), it.schema())));
        let mut same = |name| schema["properties"][name].take();
        json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["request_id", "scenario", "values", "rationale"],
            "properties": {
                "request_id": same("request_id"),
                "scenario": same("scenario"),
                "values": {
                    "description": "The settings to change, each with its new value. They move as one.",
                    "type": "object",
                    "additionalProperties": false,
                    "minProperties": 1,
                    "properties": fields,
                },
                "rationale": same("rationale"),
            },
        })
    }

    fn schema_for_one_field(&self) -> Value {
        let limits = self.limits();
        let choice = |field: &Field| {
            json!({
                "properties": { "field": { "type": "string", "enum": [field.name] }, "value": field.schema() },
                "required": ["field", "value"],
            })
        };
        json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["request_id", "scenario", "field", "value", "rationale"],
            "properties": {
                "request_id": {
                    "description": "Your own id for this proposal. Send it again, with the same input, to retry safely.",
                    "type": "string",
                    "minLength": 1,
                    "maxLength": limits.request_id,
                    "pattern": "^[A-Za-z0-9._:-]+$",
                },
                "scenario": {
                    "description": "The group of settings that the field belongs to.",
                    "type": "string",
                    "enum": [self.scenario()],
                },
                "field": {
                    "description": "The one setting to change.",
                    "type": "string",
                    "enum": Vec::from_iter(self.fields().iter().map(Field::name)),
                },
                "value": { "description": "The new value, within the field's bounds." },
                "rationale": {
                    "description": "Why the change is needed, for the person who decides.",
                    "type": "string",
                    "minLength": 1,
                    "maxLength": limits.rationale,
                    "pattern": "\\S",
                },
            },
            "oneOf": Vec::from_iter(self.fields().iter().map(choice)),
        })
    }

    /// The JSON Schema of the input to apply, reject and rollback.
    pub fn decision_schema(&self) -> Value {
        json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["id"],
            "properties": {
                "id": {
                    "description": "The id of the change, as its proposal was answered.",
                    "type": "string",
                    "minLength": 1,
                    "maxLength": self.limits().id,
                },
            },
        })
    }
}
