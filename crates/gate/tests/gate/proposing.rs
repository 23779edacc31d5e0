//! What an agent gets for asking, and for asking again.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_change_reaches_its_target_only_once_it_is_approved() {
    let rig = Rig::new().await;
    let request = rig.ask(rate(20)).await;
    assert_eq!(state(&rig.send(&request).await), "pending");
    assert_eq!((rig.desired().await, rig.writes()), (10, 0));
    rig.approve("ann", &request).await.granted();
    assert_eq!((rig.desired().await, rig.plan.setting.rate()), (20, 10));
    let done = rig.send(&request).await;
    assert_eq!((done.status, done.basis, done.attempts), (Status::Done, Some(Basis::Observed), 1));
    rig.send(&request).await;
    assert_eq!((rig.plan.setting.rate(), rig.writes()), (20, 1));
}

#[tokio::test(start_paused = true)]
async fn a_denial_is_a_request_that_nobody_can_approve() {
    let rig = Rig::new().await;
    let denied = rig.ask(rate(901)).await;
    assert_eq!((denied.status, denied.statement.code.as_str()), (Status::Denied, "TOO_FAST"));
    assert_eq!(rig.approve("ann", &denied).await.refused(), "NOT_PENDING");
    assert!(rig.attention().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_tool_policy_that_panics_admits_nothing() {
    let rig = Rig::new().await;
    let tool =
        Tool::new("wire", Risk::Low, rig.plan.payments.clone()).policy(1, |_| panic!("a bug"));
    rig.apply_policy(rig.plan.builder().tool(tool).build().unwrap()).await.granted();
    let answer = rig.propose(&bot(), &Intent::call("wire", json!({}))).await;
    assert_eq!(answer.refused(), "POLICY_EVALUATION_FAILED");
}

#[tokio::test(start_paused = true)]
async fn a_scenario_with_no_target_is_done_when_it_is_approved() {
    let rig = Rig::new().await;
    let policy =
        Policy::builder().approver("ann", "a").scenario(Scenario::new(rig.plan.adapter.clone()));
    rig.apply_policy(policy.build().unwrap()).await.granted();
    assert_eq!(state(&rig.approved(rate(20)).await), "done");
    assert_eq!((rig.desired().await, rig.observe("limits").await.granted()), (20, None));
}

#[tokio::test(start_paused = true)]
async fn retries_make_one_request_and_one_prompt() {
    let rig = Rig::new().await;
    for intent in [rate(20), refund(1)] {
        let first = rig.ask(intent.clone()).await;
        for retry in 0..5 {
            let again =
                intent.clone().request_id(format!("{}.{retry}", first.id)).because("Again.");
            assert_eq!(rig.ask(again).await, first);
        }
    }
    assert_eq!(rig.attention(), ["pending", "pending"]);
    assert_eq!(rig.list(&Filter::new()).await.unwrap().requests.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn asking_again_under_a_new_id_after_a_lost_reply_pays_once() {
    let rig = Rig::new().await;
    rig.plan.payments.will(Play::LoseReply);
    let first = rig.cycle(refund(1).request_id("first")).await;
    assert_eq!(state(&first), "unknown OUTCOME_UNKNOWN");
    let again = rig.ask(refund(1).request_id("second")).await;
    assert_eq!(rig.send(&again).await, first);
    assert_eq!(rig.propose(&Agent::new("other"), &refund(1)).await.refused(), "BLOCKED");
    assert_eq!(rig.writes(), 1);
    assert_eq!(state(&rig.cycle(refund(2)).await), "done");
}

#[tokio::test(start_paused = true)]
async fn reordered_keys_and_respelt_numbers_are_the_same_request() {
    let rig = Rig::new().await;
    let call = |text| Intent::call("refund", serde_json::from_str(text).unwrap()).request_id("r");
    let first = rig.ask(call(r#"{"order": 1, "cents": 2500}"#)).await;
    assert_eq!(rig.ask(call(r#"{"cents": 2.5e3, "order": 1}"#)).await.id, first.id);
}

#[tokio::test(start_paused = true)]
async fn a_request_id_is_scoped_to_its_agent_and_outlives_its_request() {
    let rig = Rig::new().await;
    let intent = refund(1).request_id("r");
    let done = rig.cycle(intent.clone()).await;
    assert_eq!(rig.ask(intent.clone()).await, done);
    assert_ne!(rig.propose(&Agent::new("other"), &intent).await.granted().id, done.id);
    for other in [refund(2), refund(1).because("Else."), rate(20)] {
        assert_eq!(
            rig.propose(&bot(), &other.request_id("r")).await.refused(),
            "IDEMPOTENCY_CONFLICT"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_went_away_and_came_back_revives_no_old_request() {
    let rig = Rig::new().await;
    let mut old = Vec::new();
    for value in 30..35 {
        old.push(rig.ask(rate(value).request_id(value.to_string())).await);
    }
    rig.cycle(rate(20)).await;
    rig.cycle(rate(10)).await;
    // Each entry point is the first to meet its own request.
    assert_eq!(rig.approve("bob", &old[0]).await.refused(), "STALE");
    assert_eq!(state(&rig.send(&old[1]).await), "stale STALE_BASELINE");
    assert_eq!(rig.ask(rate(32).request_id("32")).await.status, Status::Stale);
    assert_ne!(rig.ask(rate(33)).await.id, old[3].id);
    let stale = rig.list(&Filter::new().status(Status::Stale)).await.unwrap();
    assert_eq!((stale.requests.len(), rig.plan.setting.rate(), rig.writes()), (5, 10, 2));
}

#[tokio::test(start_paused = true)]
async fn an_agent_withdraws_only_its_own_request() {
    let rig = Rig::new().await;
    let request = rig.approved(rate(20)).await;
    assert_eq!(rig.withdraw(&Agent::new("other"), &request.id).await.refused(), "NOT_FOUND");
    assert_eq!(state(&rig.withdraw(&bot(), &request.id).await.granted()), "cancelled WITHDRAWN");
    rig.send(&request).await;
    assert_eq!((rig.desired().await, rig.writes()), (10, 0));
}

#[tokio::test(start_paused = true)]
async fn a_malformed_request_is_refused_and_leaves_no_receipt() {
    let rig = Rig::new().await;
    let chains = rig.chains().await.unwrap();
    for (intent, reason) in [
        (Intent::change("other", "rate", 1).because("x"), "UNKNOWN_SCENARIO"),
        (Intent::call("a/b\0", json!({})), "UNKNOWN_TOOL"),
        (Intent::change("limits", "rate", 20), "INVALID_INPUT"),
        (refund(1).request_id("a b"), "INVALID_INPUT"),
        (refund(1).because("x".repeat(2_001)), "INPUT_TOO_LONG"),
        (rate(10), "NO_EFFECT"),
    ] {
        assert_eq!(rig.propose(&bot(), &intent).await.refused(), reason);
    }
    assert_eq!(rig.propose(&Agent::new("a/b"), &refund(1)).await.refused(), "INVALID_INPUT");
    assert_eq!(rig.chains().await.unwrap(), chains);
}
