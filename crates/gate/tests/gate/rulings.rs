//! Rules that name approvers, call a call repeatable, or read the time.

use pawl_gate::rules::{CallRules, Rule, Zone};

use crate::rig::*;

async fn rig(plan: Plan, rules: &[Rule]) -> Rig {
    let rig = Rig::with(plan).await;
    let rules =
        CallRules::compile(&["run"], rules).unwrap().in_zone(Zone::named("Asia/Tokyo").unwrap());
    let tool =
        Tool::new("run", Risk::Low, rig.plan.payments.clone()).rules(rules, "run", Risk::Low);
    rig.apply_policy(rig.plan.builder().tool(tool).build().unwrap()).await.granted();
    rig
}

fn run(number: i64) -> Intent {
    Intent::call("run", json!({ "n": number }))
}

#[tokio::test(start_paused = true)]
async fn named_approvers_intersect_and_outrank_a_standing_approval_and_anothers_grant() {
    let named = |when, names: &[&str]| Rule::new(when, "Theirs.").approvers(names.to_vec());
    let rules = [
        named("args.n > 0", &["ann", "bob"]),
        named("args.n > 1", &["bob", "cy"]),
        named("args.n > 2", &["cy"]),
    ];
    let plan = Plan::default().quorum(0);
    let rig =
        rig(Plan { approval: plan.approval.grants(MINUTE, Risk::High), ..plan }, &rules).await;
    rig.table("ann", Motion::grant(Grant::new("bot", ["run"]))).await;
    assert!(rig.ask(run(1)).await.grant.is_some());
    let request = rig.ask(run(2)).await;
    assert_eq!(rig.approve("ann", &request).await.refused(), "NOT_ALLOWED");
    assert_eq!(rig.approve("bob", &request).await.granted().status, Status::Approved);
    assert_eq!(rig.ask(run(3)).await.statement.code, "TOO_FEW_APPROVERS");
}

#[tokio::test(start_paused = true)]
async fn a_repeatable_call_is_no_repeat_and_its_doubt_blocks_nothing() {
    let rig =
        rig(Plan::default().quorum(0), &[Rule::new("args.n == 1", "Harmless.").repeatable()]).await;
    rig.plan.payments.will(Play::LoseReply);
    for status in [Status::Unknown, Status::Done, Status::Done] {
        assert_eq!(rig.send(&rig.ask(run(1)).await).await.status, status);
    }
    rig.send(&rig.ask(run(2)).await).await;
    assert_eq!(rig.ask(run(2)).await.status, Status::Pending);
}

#[tokio::test(start_paused = true)]
async fn a_rule_on_the_time_is_asked_again_at_the_approval_and_the_claim() {
    let when = "time.weekday == 'fri' && time.date == '2027-01-15' && time.hour >= 18";
    let rig = rig(Plan::default(), &[Rule::new(when, "It is late.").deny("LATE")]).await;
    rig.jump(59 * MINUTE);
    let (pending, approved) = (rig.ask(run(1)).await, rig.approved(run(2)).await);
    rig.jump(MINUTE);
    assert_eq!(rig.approve("ann", &pending).await.refused(), "STALE");
    assert_eq!(state(&rig.send(&approved).await), "stale VERDICT_CHANGED");
    assert_eq!((rig.ask(run(3)).await.statement.code.as_str(), rig.writes()), ("LATE", 0));
}
