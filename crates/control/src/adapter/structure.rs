//! A struct as the settings: its members are the fields.

use serde::Serialize;
use serde_json::Value;

use super::{AdapterBuilder, AdapterError, Field, FieldType};
use crate::{Scalar, Text, Values};

impl AdapterBuilder {
    /// Adds a field for each member of a struct, from its JSON Schema, such as `schemars` derives.
    /// `initial` is the struct as it is to begin with.
    ///
    /// A member's `description` and its `title`, or else its name, describe it. A number needs a
    /// `minimum` and a `maximum`, and a string a `maxLength` or a list of choices, as an enum of
    /// unit variants has. A fault shows when the builder is given its policy.
    pub fn fields_of(mut self, schema: &Value, initial: &impl Serialize) -> Self {
        let initial = serde_json::to_string(initial).and_then(|json| serde_json::from_str(&json));
        let (Ok(Value::Object(initial)), Some(members)) =
            (initial, schema["properties"].as_object())
        else {
            let fault = AdapterError::new(
                "INVALID_FIELD_DEFINITION",
                "settings are a struct, and their schema has its properties",
            );
            self.fields.push(("settings".into(), Err(fault)));
            return self;
        };
        for (name, member) in members {
            let field = field(name, member, schema, initial.get(name));
            self.fields.push((name.as_str().into(), field.map_err(|fault| fault.at(name))));
        }
        self
    }
}

fn field(
    name: &str,
    member: &Value,
    root: &Value,
    initial: Option<&Value>,
) -> Result<Field, AdapterError> {
    // A member of a named type refers to that, and may say more itself.
    let named = member["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    let says = |key: &str| member.get(key).or_else(|| named?.get(key));
    let choices = choices(says("enum"), says("oneOf"));
    let kind = match says("type").and_then(Value::as_str) {
        Some("boolean") => FieldType::Boolean,
        Some("integer") => FieldType::Integer,
        Some("number") => FieldType::Number,
        Some("string") => FieldType::String,
        None if choices.is_some() => FieldType::String,
        _ => {
            let rule = "a member is a bool, a number, a string or an enum of unit variants; never optional or nested";
            return Err(AdapterError::new("INVALID_FIELD_TYPE", rule));
        }
    };
    let is_unkept = ["pattern", "multipleOf", "exclusiveMinimum", "exclusiveMaximum", "const"]
        .into_iter()
        .any(|key| says(key).is_some());
    let rule = "a field has only a range, lengths or choices of strings; enforce any other constraint in the policy";
    AdapterError::new("INVALID_FIELD_DEFINITION", rule)
        .unless(!is_unkept && (says("enum").is_none() || choices.is_some()))?;
    let number = |key| says(key).and_then(Value::as_f64);
    let length =
        |key| says(key).and_then(Value::as_u64).map(|it| it.try_into().unwrap_or(usize::MAX));
    let text = |key| says(key).and_then(Value::as_str).unwrap_or(name);
    let initial = initial.and_then(Scalar::from_json).unwrap_or(Scalar::INVALID);
    Ok(Field {
        range: number("minimum").zip(number("maximum")).map(|(least, most)| least..=most),
        choices,
        min_length: length("minLength"),
        max_length: length("maxLength"),
        ..Field::new(name, kind, initial).describe(text("title"), text("description"))
    })
}

/// An enum's variants are listed, or if any has a description of its own, given as alternatives.
fn choices(listed: Option<&Value>, alternatives: Option<&Value>) -> Option<Vec<Text>> {
    if let Some(listed) = listed {
        return listed.as_array()?.iter().map(|choice| choice.as_str().map(Text::from)).collect();
    }
    let mut all = Vec::new();
    for alternative in alternatives?.as_array()? {
        match alternative["const"].as_str() {
            Some(choice) => all.push(choice.into()),
            None => all.extend(choices(alternative.get("enum"), None)?),
        }
    }
    Some(all)
}

impl Values {
    /// The members of a struct, each of which is a bool, a finite number, a string or a unit variant.
    pub fn from_struct(settings: &impl Serialize) -> serde_json::Result<Self> {
        // By way of text, so that an `f32` keeps the digits that it is written with.
        let members: serde_json::Map<String, Value> =
            serde_json::from_str(&serde_json::to_string(settings)?)?;
        let value = |(name, member): (&String, &Value)| match Scalar::from_json(member) {
            Some(value) => Ok((name.clone(), value)),
            None => Err(serde::ser::Error::custom(format!(
                "{name} is not a bool, a finite number or a string"
            ))),
        };
        members.iter().map(value).collect()
    }

    /// The values as a struct that has a member for each.
    pub fn to_struct<T: serde::de::DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_value(serde_json::to_value(self)?)
    }
}
