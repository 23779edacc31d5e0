//! `[scenarios.NAME.fields.NAME]`. The control engine checks the definition; this says where a fault lies.

use pawl_control::{Assessment, Field, Risk, json::definition};
use serde_json::{Map, Value, json};

use crate::reader::{Node, Table, suggest};

const TYPES: [&str; 4] = ["boolean", "integer", "number", "string"];
/// Each bound's key here, and in the engine's JSON.
const BOUNDS: [(&str, &str); 5] = [
    ("minimum", "minimum"),
    ("maximum", "maximum"),
    ("enum", "enum"),
    ("min_length", "minLength"),
    ("max_length", "maxLength"),
];

pub(crate) fn table<'a>(node: &Node<'a>) -> Table<'a> {
    node.table(&[
        "label",
        "description",
        "type",
        "minimum",
        "maximum",
        "enum",
        "min_length",
        "max_length",
        "initial",
        "at",
    ])
}

pub(crate) fn read(table: &Table<'_>) -> Option<Field> {
    let name = table.node.key;
    let text = |key, example| table.need(key, example).and_then(Node::text);
    let (label, description) =
        (text("label", "\"A short name\""), text("description", "\"What it does.\""));
    let (kind, initial) = (
        text("type", "\"integer\""),
        table.need("initial", "the value that it has today").and_then(Node::scalar),
    );
    let bound = |node: &Node<'_>| match node.key {
        "enum" => node
            .each("[\"staging\", \"production\"]", |choice| choice.text().map(Value::from))
            .map(Value::from),
        _ => node.scalar().map(|bound| json!(bound)),
    };
    let bounds = Vec::from_iter(
        BOUNDS.iter().filter_map(|(ours, theirs)| Some((*theirs, bound(table.get(ours)?)))),
    );
    if !TYPES.contains(&kind?) {
        return table.mistake_at(
            "type",
            format!("there is no type {:?}", kind?),
            suggest(kind?, TYPES),
        );
    }
    let mut members = bounds
        .into_iter()
        .map(|(key, bound)| Some((key.to_owned(), bound?)))
        .collect::<Option<Map<_, _>>>()?;
    members.extend(
        [("type", kind?), ("label", label?), ("description", description?)]
            .map(|(key, text)| (key.into(), text.into())),
    );

    let alone = json!({ "scenario": "s", "fieldOrder": [name], "fieldDefinitions": { name: members }, "initialValues": { name: initial? } });
    let fault = match definition(&alone)
        .and_then(|builder| builder.policy(|_| Assessment::allow(Risk::Low, "-")))
    {
        Ok(adapter) => return adapter.fields().first().cloned(),
        Err(_) if !table.is_clean => return None,
        Err(fault) => fault,
    };
    let first = |keys: &[&'static str]| {
        keys.iter().copied().find(|key| table.get(key).is_some()).unwrap_or_default()
    };
    let (key, help) = match fault.code() {
        "INVALID_FIELD_ORDER" => {
            return table.node.key_mistake(
                "a field is named like [a-z][a-z0-9_]{0,63}",
                "rename it; at = \"…\" can keep its name in a file target",
            );
        }
        "UNKNOWN_FIELD_DEFINITION_KEY" if kind? == "string" => {
            (first(&["minimum", "maximum"]), "a string takes enum, min_length and max_length")
        }
        "UNKNOWN_FIELD_DEFINITION_KEY" => (
            first(&["enum", "min_length", "max_length", "minimum", "maximum"]),
            "a number takes minimum and maximum, and a boolean no bounds",
        ),
        "INVALID_FIELD_COPY" if (1..=80).contains(&label?.chars().count()) => {
            ("description", "say it in one short sentence")
        }
        "INVALID_FIELD_COPY" => ("label", "give it a short name"),
        "INVALID_FIELD_ENUM" | "INVALID_FIELD_ENUM_LENGTH" => ("enum", "list each choice once"),
        "INVALID_FIELD_LENGTH" => {
            (first(&["max_length", "min_length"]), "write it like max_length = 200")
        }
        "UNBOUNDED_STRING_FIELD" => ("", "add enum = [\"…\"], or max_length = 200"),
        "INVALID_FIELD_RANGE" => {
            (first(&["maximum", "minimum"]), "write both, like minimum = 1 and maximum = 8")
        }
        _ => ("initial", "give a value of the field's type, within its bounds"),
    };
    table.mistake_at(key, format!("{name}: {}", fault.rule()), help)
}
