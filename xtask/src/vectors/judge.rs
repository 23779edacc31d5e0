//! Whether our answer is the recorded one.

use serde_json::Value;

/// The first difference between `answer` and what `case` recorded.
pub fn difference(kind: &str, case: &Value, mut answer: Value) -> Option<String> {
    match kind {
        "artifact" => super::artifact::difference(case, &answer),
        "session" => {
            let steps = case["steps"].as_array().into_iter().flatten();
            between(&steps.map(|step| step["expect"].clone()).collect(), &answer, "steps")
        }
        _ => {
            forget_wording(&mut answer);
            between(&case["expect"], &answer, "answer")
        }
    }
}

/// The descriptions of a schema's own properties are ours to word.
fn forget_wording(answer: &mut Value) {
    fn members<'a>(
        value: &'a mut Value,
        key: &str,
    ) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        value
            .get_mut(key)
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|object| object.values_mut())
    }
    for property in members(answer, "schemas").flat_map(|schema| members(schema, "properties")) {
        property.as_object_mut().map(|property| property.remove("description"));
    }
}

/// Compares as JSON does: numbers by value, and objects in any order.
pub fn between(want: &Value, got: &Value, at: &str) -> Option<String> {
    match (want, got) {
        (Value::Object(want), Value::Object(got))
            if want.len() == got.len() && want.keys().all(|key| got.contains_key(key)) =>
        {
            want.iter().find_map(|(key, want)| between(want, &got[key], &format!("{at}.{key}")))
        }
        (Value::Array(want), Value::Array(got)) if want.len() == got.len() => (0..want.len())
            .find_map(|index| between(&want[index], &got[index], &format!("{at}[{index}]"))),
        (Value::Number(want), Value::Number(got)) if want.as_f64() == got.as_f64() => None,
        _ if want == got => None,
        _ => Some(format!("at {at}: want {:.300}, got {:.300}", want.to_string(), got.to_string())),
    }
}
