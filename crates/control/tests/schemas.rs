//! The generated schemas accept exactly the inputs that the engine does.
#![allow(clippy::unwrap_used)]

mod common;

use std::collections::BTreeMap;

use common::{clock, code, host};
use pawl_control::{Adapter, Assessment, Field, Risk, Workbench, json, json::Call};
use proptest::{
    collection::vec, prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner,
};
use serde_json::{Value, json};

const SAFE: i64 = (1 << 53) - 1;

/// The refusals that a schema can foresee.
const MALFORMED: [&str; 6] = [
    "INPUT_TOO_LONG",
    "INVALID_INPUT",
    "INVALID_VALUE",
    "INVALID_VALUE_TYPE",
    "UNKNOWN_FIELD",
    "VALUE_OUT_OF_RANGE",
];

fn draw<S: Strategy>(runner: &mut TestRunner, strategy: &S) -> S::Value {
    strategy.new_tree(runner).unwrap().current()
}

fn text(alphabet: &str, length: std::ops::RangeInclusive<usize>) -> BoxedStrategy<Value> {
    vec(select(Vec::from_iter(alphabet.chars())), length)
        .prop_map(|chars| String::from_iter(chars).into())
        .boxed()
}

fn junk() -> impl Strategy<Value = Value> {
    select(vec![
        json!(null),
        json!(true),
        json!(1),
        json!(""),
        json!("f0"),
        json!("other"),
        json!([]),
        json!({}),
    ])
}

/// A field's bounds, and its initial value.
fn field() -> impl Strategy<Value = (Value, Value)> {
    let integer = || select(vec![-SAFE, -3, 0, 2, 100, SAFE]);
    let number = || select(vec![f64::MIN, -1.5, 0.0, 5e-324, 0.1, 2.0, 1e21, f64::MAX]);
    let range = |kind, least: Value, most: Value| {
        (json!({ "type": kind, "minimum": least, "maximum": most }), least)
    };
    prop_oneof![
        Just((json!({ "type": "boolean" }), json!(true))),
        (integer(), integer()).prop_map(move |(a, b)| range(
            "integer",
            a.min(b).into(),
            a.max(b).into()
        )),
        (number(), number()).prop_map(move |(a, b)| range(
            "number",
            a.min(b).into(),
            a.max(b).into()
        )),
        (0..3_usize, 0..3_usize).prop_map(|(least, more)| {
            (
                json!({ "type": "string", "minLength": least, "maxLength": least + more }),
                json!("a".repeat(least)),
            )
        }),
        prop::sample::subsequence(vec!["", "a", "🦀", "é", "e\u{301}", "1"], 1..=4)
            .prop_map(|choices| (json!({ "type": "string", "enum": choices }), json!(choices[0]))),
    ]
}

fn adapter() -> impl Strategy<Value = Adapter> {
    (vec(field(), 1..=4), [1..6, 1..6, 1..6]).prop_map(|(fields, [rationale, request_id, id])| {
        let mut definition = json!({
            "scenario": "s",
            "fieldOrder": Vec::from_iter((0..fields.len()).map(|n| format!("f{n}"))),
            "limits": { "rationale": rationale, "request_id": request_id, "id": id },
        });
        for (n, (mut bounds, initial)) in fields.into_iter().enumerate() {
            (bounds["label"], bounds["description"]) = (json!("F"), json!("A field."));
            definition["fieldDefinitions"][format!("f{n}")] = bounds;
            definition["initialValues"][format!("f{n}")] = initial;
        }
        json::definition(&definition)
            .unwrap()
            .policy(|_| Assessment::allow(Risk::Low, "Fine."))
            .unwrap()
    })
}

/// Mostly values at or beside the field's bounds.
fn value(field: &Field) -> BoxedStrategy<Value> {
    let near = if let Some(range) = field.range() {
        let around = |n: f64| [n, n - 1.0, n + 1.0, n + 0.5, n.next_down(), n.next_up()];
        let doubles = [*range.start(), *range.end(), -0.0, 2.0].into_iter().flat_map(around);
        let integers = [2, SAFE, SAFE + 1, SAFE + 2, -SAFE - 1, i64::MIN].map(Value::from);
        select(Vec::from_iter(doubles.map(Value::from).chain(integers).chain([u64::MAX.into()])))
            .boxed()
    } else if let Some(choices) = field.choices() {
        select(Vec::from_iter(choices.iter().map(|choice| json!(choice)))).boxed()
    } else if let Some(most) = field.max_length() {
        text("a🦀\u{301}\n", 0..=most + 1)
    } else {
        any::<bool>().prop_map(Value::from).boxed()
    };
    prop_oneof![8 => Just(json!(field.initial())), 6 => near, 1 => junk()].boxed()
}

/// Now and then drops, adds or spoils a member, or the whole input.
fn spoiled(input: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    let keys = select(vec!["request_id", "scenario", "field", "value", "rationale", "id"]);
    (input, 0..32, keys, junk()).prop_map(|(mut input, how, key, junk)| {
        match how {
            0 => input = junk,
            1 => drop(input.as_object_mut().unwrap().remove(key)),
            2 | 3 => input[key] = junk,
            _ => {}
        }
        input
    })
}

fn proposal(adapter: &Adapter) -> impl Strategy<Value = Value> {
    let limits = adapter.limits();
    let request_id = prop_oneof![
        16 => text("aZ9._:-", 1..=limits.request_id),
        1 => text("aaa\n é/", 0..=limits.request_id + 1),
    ];
    let rationale = prop_oneof![
        16 => text("abc🦀é ", 1..=limits.rationale),
        1 => text("a🦀", 0..=limits.rationale + 1),
        1 => text(" \n\u{b}\u{1c}\u{85}\u{a0}\u{180e}\u{200b}\u{2028}\u{3000}\u{feff}", 1..=2),
    ];
    let edit =
        select(adapter.fields().to_vec()).prop_flat_map(|field| (value(&field), Just(field)));
    spoiled((request_id, edit, rationale).prop_map(|(request_id, (value, field), rationale)| {
        json!({ "request_id": request_id, "scenario": "s", "field": field.name(), "value": value, "rationale": rationale })
    }))
}

/// Checks that the schema and the engine agree on each input, and counts the engine's answers.
fn compare(
    adapter: &Adapter,
    schema: &Value,
    call: for<'a> fn(&'a Value) -> Call<'a>,
    inputs: impl Iterator<Item = Value>,
    tally: &mut BTreeMap<&str, usize>,
) {
    let validator = jsonschema::validator_for(schema).unwrap();
    let bench = Workbench::new(adapter.clone(), host(&clock()));
    for input in inputs {
        let code = code(bench.prepare(call(&input)).map(|it| it.answer().clone()));
        let valid = !MALFORMED.contains(&code);
        assert_eq!(validator.is_valid(&input), valid, "{code} for {input} under {schema}");
        *tally.entry(if valid { "valid" } else { code }).or_default() += 1;
    }
}

#[test]
fn the_proposal_schema_agrees_with_the_engine() {
    let (mut runner, mut tally) = (TestRunner::deterministic(), BTreeMap::new());
    for _ in 0..60 {
        let adapter = draw(&mut runner, &adapter());
        let proposal = proposal(&adapter);
        let inputs = (0..200).map(|_| draw(&mut runner, &proposal));
        compare(
            &adapter,
            &adapter.proposal_schema(),
            |input| Call::propose(input),
            inputs,
            &mut tally,
        );
    }
    assert!(tally["valid"] > 6_000, "{tally:?}");
    assert!(MALFORMED.iter().all(|code| tally.contains_key(code)), "{tally:?}");
}

#[test]
fn the_decision_schema_agrees_with_the_engine() {
    let (mut runner, mut tally) = (TestRunner::deterministic(), BTreeMap::new());
    for _ in 0..30 {
        let adapter = draw(&mut runner, &adapter());
        let ids = text("a-🦀 \n", 0..=adapter.limits().id + 1);
        let decision = spoiled(ids.prop_map(|id| json!({ "id": id })));
        let inputs = (0..100).map(|_| draw(&mut runner, &decision));
        compare(
            &adapter,
            &adapter.decision_schema(),
            |input| Call::apply(input),
            inputs,
            &mut tally,
        );
    }
    assert!(tally["valid"] > 1_000 && tally["INVALID_INPUT"] > 300, "{tally:?}");
}

#[test]
fn both_read_each_character_alike_as_a_rationale_and_at_the_end_of_a_request_id() {
    let (adapter, mut tally) = (common::adapter(), BTreeMap::new());
    let input = |id: String, why: String| json!({ "request_id": id, "scenario": "pool", "field": "workers", "value": 2.0, "rationale": why });
    let rationales = ('\0'..='\u{3100}').chain(['\u{feff}']).map(|c| input("r".into(), c.into()));
    let ids = ('\0'..='\u{ff}').map(|c| input(format!("r{c}"), "Why.".into()));
    compare(
        &adapter,
        &adapter.proposal_schema(),
        |input| Call::propose(input),
        rationales.chain(ids),
        &mut tally,
    );
    // ECMAScript has 25 blank characters, and 66 of the first 256 may be in a token.
    assert_eq!(tally["INVALID_INPUT"], 25 + (256 - 66));
}
