//! How much a team's cards may spend.

use pawl_control::{Adapter, Assessment, Field, Question, Risk, Scalar};

/// The most that the budget can be without the finance department.
const BUDGET_CEILING: f64 = 50_000.0;

/// The limits on a team's cards. Receipts are always required, the budget has a ceiling, and one
/// purchase can never exceed the budget.
#[expect(clippy::expect_used, reason = "the definition is constant, and the tests build it")]
pub fn spending_policy() -> Adapter {
    Adapter::builder("spending_policy")
        .id_prefix("spend-")
        .field(
            Field::integer("monthly_budget", 0..=100_000, 5_000)
                .describe("Monthly budget", "What the team may spend in a month, in dollars."),
        )
        .field(
            Field::number("purchase_limit", 0.0..=10_000.0, 250.0)
                .describe("Purchase limit", "The most that one purchase may cost, in dollars."),
        )
        .field(
            Field::boolean("receipts_required", true)
                .describe("Require receipts", "Each purchase needs a receipt. Always on."),
        )
        .field(
            Field::one_of("merchants", ["approved", "domestic", "any"], "approved")
                .describe("Merchants", "Where the cards are accepted."),
        )
        .policy(assess)
        .expect("the definition is valid")
}

fn assess(change: &Question<'_>) -> Assessment {
    let after = |field| {
        let value =
            if field == change.field { Some(change.proposed) } else { change.values.get(field) };
        value.and_then(Scalar::as_f64)
    };
    let doubled = change.previous.as_f64().is_some_and(|before| change.exceeds(2.0 * before));
    match change.field {
        "receipts_required" if change.proposed == false => {
            Assessment::deny("RECEIPTS_REQUIRED", Risk::Critical, "The audit needs every receipt.")
        }
        "monthly_budget" if change.exceeds(BUDGET_CEILING) => {
            Assessment::deny("BUDGET_CEILING", Risk::Critical, "Only finance can go above $50,000.")
        }
        "monthly_budget" | "purchase_limit"
            if after("purchase_limit") > after("monthly_budget") =>
        {
            let reason = "One purchase could cost more than the month's budget.";
            Assessment::deny("LIMIT_ABOVE_BUDGET", Risk::High, reason)
        }
        "monthly_budget" | "purchase_limit" if doubled => {
            Assessment::allow(Risk::High, "The amount would more than double.")
        }
        "monthly_budget" | "purchase_limit" if change.raises() => {
            Assessment::allow(Risk::Medium, "The team could spend more.")
        }
        "merchants" if change.proposed == "any" => {
            Assessment::allow(Risk::High, "The cards would work anywhere in the world.")
        }
        "merchants" if change.proposed == "domestic" && change.previous == "approved" => {
            Assessment::allow(Risk::Medium, "The cards would work at unvetted merchants.")
        }
        _ => Assessment::allow(Risk::Low, "The team could spend no more than today."),
    }
}
