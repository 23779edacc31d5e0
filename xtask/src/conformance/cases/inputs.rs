//! Input of the wrong shape, type or size.

use anyhow::Result;
use pawl_control::{Adapter, Assessment, Field, Proposal, Risk, json::Call, op::Apply};
use serde_json::json;

use crate::conformance::bench::{Bench, proposal, same};

cases! {
    "malformed objects" {
        content_publication: a_proposal_has_exactly_its_five_members,
        access_control: a_malformed_decision_leaves_the_arm_alone,
        spending_policy: a_value_is_never_coerced,
        content_publication: a_rationale_is_neither_blank_nor_too_long,
    }
    "safe integers" {
        spending_policy: integers_are_whole_and_safe,
    }
}

fn a_proposal_has_exactly_its_five_members(b: &Bench<'_>) -> Result<()> {
    let good = b.input("r", "visibility", json!("public"));
    let mut extended = good.clone();
    extended["approved"] = json!(true);
    for input in [json!(null), json!("public"), json!([good]), json!({}), extended] {
        b.refuses(Call::propose(&input), "INVALID_INPUT")?;
    }
    for member in ["request_id", "scenario", "field", "value", "rationale"] {
        let mut input = good.as_object().cloned().unwrap_or_default();
        input.remove(member);
        b.refuses(Call::propose(&input.into()), "INVALID_INPUT")?;
    }
    b.ok(Call::propose(&good)).map(drop)
}

fn a_malformed_decision_leaves_the_arm_alone(b: &Bench<'_>) -> Result<()> {
    let id = b.armed("guest_access", true)?;
    for input in [json!(id), json!([id]), json!({ "id": 1 }), json!({ "id": id, "force": true })] {
        for call in [Call::apply(&input), Call::reject(&input), Call::rollback(&input)] {
            b.refuses(call, "INVALID_INPUT")?;
        }
    }
    b.refuses(Call::arm(&json!({ "id": id, "operation": "anything" })), "INVALID_ARM_REQUEST")?;
    b.ok(Apply(&id))?;
    b.holds("guest_access", true)
}

fn a_value_is_never_coerced(b: &Bench<'_>) -> Result<()> {
    [
        ("monthly_budget", json!("6000")),
        ("monthly_budget", json!([6000])),
        ("purchase_limit", json!(true)),
        ("purchase_limit", json!(null)),
        ("receipts_required", json!(0)),
        ("merchants", json!({ "value": "any" })),
    ]
    .into_iter()
    .try_for_each(|(field, value)| {
        b.refuses(Call::propose(&b.input("r", field, value)), "INVALID_VALUE_TYPE")
    })
}

fn a_rationale_is_neither_blank_nor_too_long(b: &Bench<'_>) -> Result<()> {
    let because = |rationale| Proposal::new("r", "visibility", "partners", rationale);
    let (longest, too_long) = ("🦀".repeat(600), "x".repeat(601));
    for blank in ["", " \t\n", "\u{feff}"] {
        b.refuses(because(blank), "INVALID_INPUT")?;
    }
    b.refuses(because(&too_long), "INPUT_TOO_LONG")?;
    b.ok(because(&longest)).map(drop)
}

fn integers_are_whole_and_safe(b: &Bench<'_>) -> Result<()> {
    const SAFEST: i64 = (1 << 53) - 1;
    for value in [6_000.5, (SAFEST + 1) as f64, f64::INFINITY] {
        b.refuses(proposal("r", "monthly_budget", value), "INVALID_VALUE_TYPE")?;
    }
    b.refuses(proposal("r", "monthly_budget", 5e3), "NO_EFFECT")?;

    let up_to = |most| {
        Adapter::builder("ledger")
            .field(Field::integer("cents", 0..=most, 0).describe("Cents", "The balance."))
            .policy(|_| Assessment::allow(Risk::Low, "Harmless."))
    };
    let fault = up_to(SAFEST + 1).err().map(|error| error.code());
    same("an unsafe bound", fault, Some("INVALID_FIELD_RANGE"))?;
    let ledger = b.with_adapter(up_to(SAFEST)?)?;
    ledger.change("cents", SAFEST)?;
    ledger.holds("cents", SAFEST)
}
