//! Every answer leaves one row in a chain that shows tampering.

use anyhow::{Context, Result};
use pawl_control::{
    Decision, Digest,
    json::{self, Call},
    op::{Apply, SetGoal},
};
use pawl_receipts::{Checkpoint, Fault, Receipt, Verifier};
use serde_json::json;

use crate::conformance::bench::{Bench, proposal, same};

cases! {
    "receipts" {
        spending_policy: each_answer_has_one_receipt_and_a_read_has_none,
        content_publication: a_receipt_digests_the_input_and_the_answer,
        spending_policy: the_chain_shows_a_changed_missing_or_cut_row,
    }
}

fn each_answer_has_one_receipt_and_a_read_has_none(b: &Bench<'_>) -> Result<()> {
    b.ok(SetGoal("Fund the launch."))?;
    b.denies("receipts_required", false, "RECEIPTS_REQUIRED")?;
    b.ok(proposal("r", "monthly_budget", 6_000))?;
    let id = b.ok(proposal("r", "monthly_budget", 6_000))?.id;
    b.refuses(Apply(&id), "USER_ACTIVATION_REQUIRED")?;
    b.arm(&id, Decision::Apply)?;
    b.ok(Apply(&id))?;
    b.state()?;

    let rows = b.receipts()?;
    let expected = [
        (1, "set_goal", None),
        (2, "propose", Some("POLICY_DENIED")),
        (3, "propose", None),
        (4, "propose", None),
        (5, "apply", Some("USER_ACTIVATION_REQUIRED")),
        (6, "arm", None),
        (7, "apply", None),
    ];
    let got = Vec::from_iter(rows.iter().map(|row| (row.seq(), row.tool(), row.reason())));
    same("the receipts", got, expected)
}

fn a_receipt_digests_the_input_and_the_answer(b: &Bench<'_>) -> Result<()> {
    for (input, ok) in [(b.input("r", "visibility", json!("public")), true), (json!([1]), false)] {
        let answer = json::answer(&b.session.run(Call::propose(&input))?);
        let row = b.receipts()?.pop().context("expected a receipt, got none")?;
        same("the input's digest", row.input_digest(), Digest::of_json(&input))?;
        same("the answer's digest", row.result_digest(), Digest::of_json(&answer))?;
        same("result_ok", row.result_ok(), ok)?;
        same("the time", row.ts().as_str(), "2026-01-01T00:00:00.000Z")?;
    }
    Ok(())
}

fn the_chain_shows_a_changed_missing_or_cut_row(b: &Bench<'_>) -> Result<()> {
    b.change("merchants", "domestic")?;
    let rows = b.receipts()?;
    let [propose, arm, apply] = rows.as_slice() else {
        return same("the receipts", rows.len(), 3);
    };
    let mut forged = json!(arm);
    forged["tool"] = json!("set_goal");
    let forged: Receipt = serde_json::from_str(&forged.to_string())?;

    let fault = |rows: &[&Receipt]| {
        let verifier = Verifier::ending_at(Checkpoint::new(3, apply.hash()));
        verifier.verify(rows.iter().copied()).err().map(|broken| broken.fault)
    };
    same("the chain as it is", fault(&[propose, arm, apply]), None)?;
    same("a changed row", fault(&[propose, &forged, apply]), Some(Fault::Changed))?;
    same("a missing row", fault(&[propose, apply]), Some(Fault::Misplaced(3)))?;
    same("a cut tail", fault(&[propose, arm]), Some(Fault::Cut))
}
