//! A typed operation and its JSON twin are one operation.
#![allow(clippy::unwrap_used)]

mod common;

use std::collections::BTreeSet;

use common::*;
use pawl_control::{
    Decision::{Apply, Reject, Rollback},
    Proposal, Scalar,
    json::Call,
};
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use serde_json::json;

#[test]
fn both_forms_give_the_same_receipts_and_state() {
    let values = [
        json!(10),
        json!(20.0),
        json!(3e1),
        json!(99),
        json!(-0.0),
        json!(2.5),
        json!(1e21),
        json!("é"),
    ];
    let turns = prop::collection::vec((0..8, 0..4, 0..values.len(), 0..3_usize), 60);
    let (mut runner, mut succeeded) = (TestRunner::deterministic(), BTreeSet::new());
    for _ in 0..40 {
        let (mut typed, mut twin) = (bench(), bench());
        for (kind, n, value, decision) in turns.new_tree(&mut runner).unwrap().current() {
            let (id, value, decision) =
                (format!("c-{n}"), &values[value], [Apply, Reject, Rollback][decision]);
            let (target, goal) = (json!({ "id": id }), "é".repeat(n as usize * 100));
            let codes = match kind {
                0 | 1 => {
                    let input = json!({ "request_id": id, "scenario": "pool", "field": "workers", "value": value, "rationale": "🦀" });
                    let proposal =
                        Proposal::new(&id, "workers", Scalar::from_json(value).unwrap(), "🦀");
                    (code(typed.propose(proposal)), code(twin.run(Call::propose(&input))))
                }
                2 => (code(typed.set_goal(&goal)), code(twin.run(Call::set_goal(&json!(goal))))),
                _ => {
                    if kind > 3 {
                        let input = json!({ "id": id, "operation": decision.as_str() });
                        assert_eq!(
                            code(typed.arm(&id, decision)),
                            code(twin.run(Call::arm(&input)))
                        );
                    }
                    match decision {
                        Apply => (code(typed.apply(&id)), code(twin.run(Call::apply(&target)))),
                        Reject => (code(typed.reject(&id)), code(twin.run(Call::reject(&target)))),
                        _ => (code(typed.rollback(&id)), code(twin.run(Call::rollback(&target)))),
                    }
                }
            };
            assert_eq!(codes.0, codes.1);
        }
        assert_eq!(typed.recorder(), twin.recorder());
        let [typed_state, twin_state] =
            [&typed, &twin].map(|it| pawl_control::json::snapshot(&it.snapshot().unwrap()));
        assert_eq!(typed_state, twin_state);
        let rows = typed.recorder().rows().iter();
        succeeded.extend(rows.filter(|row| row.result_ok()).map(|row| row.tool().to_owned()));
    }
    assert_eq!(
        Vec::from_iter(succeeded),
        ["apply", "arm", "propose", "reject", "rollback", "set_goal"]
    );
}
