//! What may become an adapter, and what its schemas promise.

use anyhow::{Context, Result, ensure};
use pawl_control::{
    Adapter, AdapterError, Assessment, Field, Risk,
    json::{self, Call},
};
use serde_json::{Value, json};

use crate::conformance::bench::{Bench, proposal, same};

cases! {
    "adapter closure" {
        content_publication: a_definition_takes_no_unknown_or_unbounded_part,
        access_control: only_fields_of_the_catalog_can_be_proposed,
    }
    "unsafe initial policy" {
        access_control: an_initial_value_that_policy_denies_is_refused,
    }
    "schema parity" {
        spending_policy: numeric_bounds_in_the_schema_are_the_enforced_ones,
        content_publication: string_bounds_in_the_schema_are_the_enforced_ones,
    }
}

/// The definition of `adapter`, as JSON.
fn definition(adapter: &Adapter) -> Value {
    let entry = |field: &Field| {
        let mut entry = field.schema();
        entry["label"] = json!(field.label());
        (field.name().to_owned(), entry)
    };
    json!({
        "scenario": adapter.scenario(),
        "fieldOrder": Value::from_iter(adapter.fields().iter().map(Field::name)),
        "fieldDefinitions": Value::from_iter(adapter.fields().iter().map(entry)),
        "initialValues": adapter.initial_values(),
    })
}

fn permissive(definition: &Value) -> Result<Adapter, AdapterError> {
    json::definition(definition)?.policy(|_| Assessment::allow(Risk::Low, "Harmless."))
}

/// What the proposal schema says of `value` when `field` is the one named.
fn value_schema(b: &Bench<'_>, field: &str) -> Result<Value> {
    let schema = b.adapter.proposal_schema();
    let mut branches = schema["oneOf"].as_array().into_iter().flatten().map(|it| &it["properties"]);
    let branch = branches.find(|branch| branch["field"]["enum"] == json!([field]));
    Ok(branch.with_context(|| format!("expected a branch for {field}, got {schema}"))?["value"]
        .clone())
}

fn a_definition_takes_no_unknown_or_unbounded_part(b: &Bench<'_>) -> Result<()> {
    let fault = |spoil: fn(&mut Value)| {
        let mut definition = definition(&b.adapter);
        spoil(&mut definition);
        permissive(&definition).err().map(|error| error.code())
    };
    same("the definition as it is", fault(|_| {}), None)?;
    same("an option", fault(|it| it["debug"] = json!(true)), Some("UNKNOWN_ADAPTER_KEY"))?;
    let stray = fault(|it| it["initialValues"]["owner"] = json!("me"));
    same("a value without a field", stray, Some("ADAPTER_FIELD_MISMATCH"))?;
    let pattern = fault(|it| it["fieldDefinitions"]["headline"]["pattern"] = json!(".*"));
    same("a pattern", pattern, Some("UNKNOWN_FIELD_DEFINITION_KEY"))?;
    let unbounded = fault(|it| it["fieldDefinitions"]["review_required"]["type"] = json!("string"));
    same("a string without bounds", unbounded, Some("UNBOUNDED_STRING_FIELD"))
}

fn only_fields_of_the_catalog_can_be_proposed(b: &Bench<'_>) -> Result<()> {
    for field in ["visibility", "Default_Role", "constructor", "__proto__", ""] {
        b.refuses(proposal("r", field, true), "UNKNOWN_FIELD")?;
    }
    let mut input = b.input("r", "guest_access", json!(true));
    input["scenario"] = json!("spending_policy");
    b.refuses(Call::propose(&input), "INVALID_INPUT")
}

fn an_initial_value_that_policy_denies_is_refused(b: &Bench<'_>) -> Result<()> {
    let mut definition = definition(&b.adapter);
    definition["initialValues"]["mfa_required"] = json!(false);
    let sample = b.adapter.clone();
    let built = json::definition(&definition)?
        .try_policy(move |it| Ok(sample.assess(it.field, it.previous, it.proposed, it.values)?));
    let error = built.err().context("expected UNSAFE_INITIAL_POLICY, got an adapter")?;
    same(
        "the fault",
        (error.code(), error.field()),
        ("UNSAFE_INITIAL_POLICY", Some("mfa_required")),
    )
}

fn numeric_bounds_in_the_schema_are_the_enforced_ones(b: &Bench<'_>) -> Result<()> {
    // Without the sample's policy, only the bounds can refuse.
    let b = b.with_adapter(permissive(&definition(&b.adapter))?)?;
    for (field, kind, step) in
        [("monthly_budget", "integer", 1.0), ("purchase_limit", "number", 0.01)]
    {
        let schema = value_schema(&b, field)?;
        same("the type", &schema["type"], kind)?;
        for (key, beyond) in [("minimum", -step), ("maximum", step)] {
            let bound =
                schema[key].as_f64().with_context(|| format!("expected {key} in {schema}"))?;
            b.propose(field, bound)?;
            b.refuses(proposal("beyond", field, bound + beyond), "VALUE_OUT_OF_RANGE")?;
        }
    }
    Ok(())
}

fn string_bounds_in_the_schema_are_the_enforced_ones(b: &Bench<'_>) -> Result<()> {
    let choices = value_schema(b, "visibility")?;
    same("the choices", &choices["enum"], &json!(["internal", "partners", "public"]))?;
    b.propose("visibility", "partners")?;
    b.refuses(proposal("r", "visibility", "Untitled draft"), "INVALID_VALUE")?;

    let text = value_schema(b, "headline")?;
    ensure!(text["minLength"] == 1 && text["maxLength"] == 120, "expected 1 to 120, got {text}");
    b.propose("headline", "🦀".repeat(120))?;
    b.refuses(proposal("r", "headline", "x".repeat(121)), "VALUE_OUT_OF_RANGE")?;
    b.refuses(proposal("r", "headline", ""), "VALUE_OUT_OF_RANGE")
}
