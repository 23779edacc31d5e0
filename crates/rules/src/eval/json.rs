//! A value as JSON.

use pawl_control::Scalar;
use serde_json::{Value as Json, json};

use super::{Number, Value};
use crate::budget::{Budget, Outcome, fail};

/// A value shares its parts and JSON does not, so each is paid for here.
pub(super) fn of(value: &Value<'_>, budget: &mut Budget) -> Outcome<Json> {
    budget.allocate(size_of::<Json>())?;
    Ok(match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => json!(flag),
        Value::Number(Number::Int(whole) | Number::WholeArgument(whole)) => json!(whole),
        Value::Number(Number::Uint(whole)) => json!(whole),
        Value::Number(Number::Double(number) | Number::DoubleArgument(number))
            if number.is_finite() =>
        {
            json!(Scalar::from(*number))
        }
        Value::Text(text) => {
            budget.allocate(text.len())?;
            json!(&**text)
        }
        Value::List(list) => list.items().map(|item| of(&item, budget)).collect::<Outcome<_>>()?,
        Value::Map(map) => {
            let mut members = serde_json::Map::new();
            for (key, member) in map.entries() {
                let Json::String(key) = of(&key, budget)? else {
                    return fail("a key in JSON is a string");
                };
                members.insert(key, of(&member, budget)?);
            }
            Json::Object(members)
        }
        Value::Number(_) => return fail("JSON has only finite numbers"),
        Value::Bytes(_) | Value::Type(_) => {
            return fail(format!("JSON has no {}", value.type_name()));
        }
    })
}
