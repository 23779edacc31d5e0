//! Several fields in one change, and a struct as the settings.
#![allow(clippy::unwrap_used)]

use pawl_control::{
    Adapter, AdapterBuilder, Assessment, Decision, Field, Host, Proposal, Refusal, Risk, Values,
    Workbench,
    json::{self, Call},
    op::Restore,
    testkit,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

fn bounds() -> AdapterBuilder {
    let field =
        |name, initial| Field::integer(name, 1..=50, initial).describe("Bound", "Replicas.");
    Adapter::builder("web").field(field("min", 2)).field(field("max", 4))
}

/// Its policy was written for one field at a time.
fn adapter(definition: AdapterBuilder) -> Adapter {
    let adapter = definition.policy(|change| {
        let held = |field| change.values.get(field).unwrap().as_f64();
        let proposed = change.proposed.as_f64();
        match change.field {
            "min" if proposed > held("max") => Assessment::deny("CROSSED", Risk::Low, "Too high."),
            "max" if proposed < held("min") => Assessment::deny("CROSSED", Risk::Low, "Too low."),
            "max" if change.exceeds(40) => Assessment::deny("COSTLY", Risk::Medium, "Too many."),
            "max" => Assessment::allow(Risk::High, "It costs money."),
            _ => Assessment::allow(Risk::Low, "It is a floor."),
        }
    });
    adapter.unwrap()
}

fn bench(definition: AdapterBuilder) -> Workbench {
    Workbench::new(adapter(definition), Host::system())
}

fn both(min: i64, max: i64) -> Values {
    Values::default().with("min", min).with("max", max)
}

#[test]
fn two_fields_move_roll_back_and_are_restored_as_one() {
    let mut bench = bench(bounds().together());
    let admitted = bench.propose(Proposal::values("r", both(6, 10), "A sale.")).unwrap().unwrap();
    assert_eq!(admitted.assessment.risk(), Risk::High);
    assert!(admitted.assessment.reasons().eq(["It costs money.", "It is a floor."]));
    for (decision, expected) in [(Decision::Apply, both(6, 10)), (Decision::Rollback, both(2, 4))] {
        let digest = bench.change(&admitted.id).unwrap().binding_digest(decision).unwrap();
        bench.decide(&admitted.id, decision, digest, "lead").unwrap().unwrap();
        assert_eq!(*bench.values(), expected);
    }
    bench.run(Restore(&admitted.id)).unwrap().unwrap();
    assert_eq!((bench.values(), bench.policy_version()), (&both(6, 10), 3));
    assert!(testkit::check(bench.adapter()).is_complete());
}

#[test]
fn two_halves_that_are_each_safe_are_denied_together() {
    let mut bench = bench(bounds().together());
    assert!(bench.propose(Proposal::new("a", "min", 4, "Up.")).unwrap().is_ok());
    assert!(bench.propose(Proposal::new("b", "max", 3, "Down.")).unwrap().is_ok());
    let refusal = bench.propose(Proposal::values("c", both(4, 3), "Both.")).unwrap().unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "policy denies this change to min (CROSSED): Too high. Too low."
    );
}

#[test]
fn a_denial_names_its_field_each_time() {
    let mut bench = bench(bounds().together());
    for (id, wanted, field) in [("a", both(3, 45), "max"), ("b", both(9, 8), "min")] {
        for _ in 0..2 {
            let answer =
                json::answer(&bench.propose(Proposal::values(id, wanted.clone(), "x")).unwrap());
            assert_eq!(answer["reason"], "POLICY_DENIED");
            assert_eq!(answer["field"], field);
        }
    }
}

#[test]
fn without_the_opt_in_only_one_field_may_differ_and_json_has_no_such_form() {
    let input =
        json!({ "request_id": "j", "scenario": "web", "values": { "max": 5 }, "rationale": "x" });
    let mut alone = bench(bounds());
    let mut ask = |id, values| alone.propose(Proposal::values(id, values, "x")).unwrap().map(drop);
    assert_eq!(ask("a", both(3, 5)), Err(Refusal::OneFieldAtATime));
    assert_eq!(ask("b", both(2, 4)).unwrap_err().code(), "NO_EFFECT");
    assert_eq!(ask("c", Values::default()), Err(Refusal::InvalidInput));
    assert_eq!(ask("d", both(2, 5)), Ok(()));
    assert_eq!(alone.run(Call::propose(&input)).unwrap(), Err(Refusal::InvalidInput));

    let mut together = bench(bounds().together());
    assert_ne!(together.adapter().fingerprint(), alone.adapter().fingerprint());
    assert!(jsonschema::is_valid(&together.adapter().proposal_schema(), &input));
    assert!(together.run(Call::propose(&input)).unwrap().is_ok());
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Settings {
    share: f32,
    mode: String,
    paused: bool,
}

#[test]
fn a_struct_gives_the_fields_and_takes_the_values() {
    let initial = Settings { share: 0.1, mode: "slow".into(), paused: false };
    let mut schema = json!({
        "properties": {
            "share": { "type": "number", "minimum": 0, "maximum": 1, "title": "Share", "description": "Of traffic." },
            "mode": { "$ref": "#/$defs/Mode" },
            "paused": { "type": "boolean" },
        },
        "$defs": { "Mode": { "oneOf": [{ "enum": ["slow"] }, { "const": "fast", "description": "Fast." }] } },
    });
    let build = |schema: &_| {
        Adapter::builder("s")
            .fields_of(schema, &initial)
            .policy(|_| Assessment::allow(Risk::Low, "-"))
    };
    let adapter = build(&schema).unwrap();
    assert!(adapter.initial_values().is("share", 0.1));
    assert_eq!(adapter.field("mode").unwrap().choices().unwrap(), ["slow", "fast"]);
    assert_eq!(*adapter.initial_values(), Values::from_struct(&initial).unwrap());
    assert_eq!(adapter.initial_values().to_struct::<Settings>().unwrap(), initial);

    schema["properties"]["share"] = json!({ "type": "number", "minimum": 0 });
    assert!(build(&schema).unwrap_err().to_string().starts_with("INVALID_FIELD_RANGE:share"));
    schema["properties"]["share"] = json!({ "type": ["number", "null"] });
    assert!(build(&schema).unwrap_err().to_string().starts_with("INVALID_FIELD_TYPE:share"));
    schema["properties"]["share"] =
        json!({ "type": "number", "minimum": 0, "maximum": 1, "multipleOf": 0.1 });
    assert!(
        build(&schema)
            .unwrap_err()
            .to_string()
            .contains("enforce any other constraint in the policy")
    );
    let nested = Values::from_struct(&json!({ "limits": { "cpu": 1 } })).unwrap_err();
    assert!(nested.to_string().starts_with("limits is not"));
}
