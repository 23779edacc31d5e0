//! The part of the model that needs no state: what makes a value or a text valid, and the shape of
//! an answer.

use pawl_control::{Adapter, FieldType, Scalar, Timestamp};
use serde_json::{Value, json};

/// `Err` holds a refusal, so that it can leave early.
pub type Step<T = Value> = Result<T, Value>;

pub fn success(data: Value) -> Value {
    json!({ "ok": true, "data": data })
}

pub fn refusal(reason: &str, details: Value) -> Value {
    merged(details, json!({ "ok": false, "reason": reason }))
}

pub fn require(holds: bool, reason: &str, details: Value) -> Step<()> {
    if holds { Ok(()) } else { Err(refusal(reason, details)) }
}

pub fn check_value(adapter: &Adapter, name: &str, value: &Value) -> Step<()> {
    let about = |details| merged(details, json!({ "field": name }));
    let field = adapter.fields().iter().find(|field| field.name() == name);
    let field = field.ok_or_else(|| refusal("UNKNOWN_FIELD", about(json!({}))))?;
    let typed = match field.kind() {
        FieldType::Boolean => value.is_boolean(),
        FieldType::Integer => {
            value.as_f64().is_some_and(|n| n.fract() == 0.0 && n.abs() < 2f64.powi(53))
        }
        FieldType::Number => value.is_number(),
        _ => value.is_string(),
    };
    require(typed, "INVALID_VALUE_TYPE", about(json!({})))?;
    if let Some(choices) = field.choices() {
        let listed = choices.iter().any(|choice| choice.as_str() == text(value));
        require(listed, "INVALID_VALUE", about(json!({ "allowed": choices })))?;
    }
    let within = |holds, bounds| require(holds, "VALUE_OUT_OF_RANGE", about(bounds));
    if let Some((range, number)) = field.range().zip(value.as_f64()) {
        let [minimum, maximum] = [*range.start(), *range.end()].map(Scalar::from);
        within(range.contains(&number), json!({ "minimum": minimum, "maximum": maximum }))?;
    }
    if let Some(minimum) = field.min_length() {
        within(length(text(value)) >= minimum, json!({ "minimum": minimum }))?;
    }
    if let Some(maximum) = field.max_length() {
        within(length(text(value)) <= maximum, json!({ "maximum": maximum }))?;
    }
    Ok(())
}

pub fn length(text: &str) -> usize {
    text.chars().count()
}

pub fn is_token(text: &str, limit: usize) -> bool {
    (1..=limit).contains(&length(text))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c))
}

pub fn is_ecmascript_space(c: char) -> bool {
    matches!(c, '\t'..='\r' | '\u{2000}'..='\u{200a}')
        || " \u{a0}\u{1680}\u{2028}\u{2029}\u{202f}\u{205f}\u{3000}\u{feff}".contains(c)
}

pub fn iso(unix_ms: i64) -> Value {
    json!(Timestamp::from_unix_ms(unix_ms).ok())
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The members of `object` that `keys` lists, with spaces between them.
pub fn pick(object: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| (key, object[key].clone())).collect()
}

pub fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(members), Value::Object(more)) = (&mut object, more) {
        members.extend(more);
    }
    object
}
