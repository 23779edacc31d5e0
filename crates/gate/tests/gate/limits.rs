//! How much an agent may ask.

use crate::rig::*;

async fn limited(limits: Limits) -> Rig {
    Rig::with(Plan { limits, ..Plan::default() }).await
}

#[tokio::test(start_paused = true)]
async fn an_agent_past_its_rate_is_told_how_long_to_wait() {
    let rig = limited(Limits::default().per_minute(3)).await;
    let first = rig.ask(refund(1).request_id("r")).await;
    rig.ask(rate(20)).await;
    rig.ask(rate(999)).await;
    let refusal = rig.propose(&bot(), &refund(2)).await.unwrap().unwrap_err();
    assert_eq!((refusal.reason(), refusal.retry_after_ms()), ("RATE_LIMITED", Some(20_000)));
    assert_eq!(rig.ask(refund(1).request_id("r")).await, first);
    rig.propose(&Agent::new("other"), &refund(2)).await.granted();
    rig.jump(Duration::from_secs(20));
    rig.ask(refund(2)).await;
    assert_eq!(rig.propose(&bot(), &refund(3)).await.refused(), "RATE_LIMITED");
}

#[tokio::test(start_paused = true)]
async fn the_cap_counts_only_requests_that_are_open() {
    let rig = limited(Limits::default().open_requests(2)).await;
    let (first, _) = (rig.ask(refund(1)).await, rig.ask(rate(20)).await);
    assert_eq!(rig.propose(&bot(), &refund(2)).await.refused(), "TOO_MANY_OPEN");
    rig.propose(&Agent::new("other"), &refund(2)).await.granted();
    rig.withdraw(&bot(), &first.id).await.granted();
    rig.ask(refund(2)).await;
    assert_eq!(rig.propose(&bot(), &refund(3)).await.refused(), "TOO_MANY_OPEN");
    rig.jump(EXPIRY);
    for order in 3..13 {
        assert_eq!(rig.cycle(refund(order)).await.status, Status::Done);
    }
}

#[tokio::test(start_paused = true)]
async fn stale_requests_behind_many_open_ones_do_not_count_toward_the_cap() {
    let rig = limited(Limits::default().open_requests(40)).await;
    for order in 0..20 {
        rig.ask(refund(order)).await;
    }
    rig.jump(MINUTE);
    for value in 20..39 {
        rig.ask(rate(value)).await;
    }
    rig.cycle(rate(50)).await;
    for order in 20..40 {
        rig.ask(refund(order)).await;
    }
    assert_eq!(rig.propose(&bot(), &refund(40)).await.refused(), "TOO_MANY_OPEN");
}

fn nested(levels: usize) -> Value {
    (1..levels).fold(json!({}), |inner, _| json!({ "a": inner }))
}

/// An object that takes `bytes` as JSON.
fn sized(bytes: usize) -> Value {
    json!({ "a": "x".repeat(bytes - 8) })
}

#[tokio::test(start_paused = true)]
async fn arguments_at_the_limits_are_sent_exactly_and_those_past_them_refused() {
    let rig = Rig::new().await;
    let most = (1_i64 << 53) - 1;
    for arguments in [nested(64), sized(1 << 20), json!({ "n": [most, -most, 0.1], "\0": "é" })] {
        assert_eq!(rig.cycle(Intent::call("refund", arguments.clone())).await.status, Status::Done);
        assert_eq!(rig.plan.payments.writes().pop().unwrap().arguments, arguments);
    }
    for arguments in [
        nested(65),
        sized((1 << 20) + 1),
        json!({ "n": [most + 1] }),
        json!({ "n": -1e300 }),
        json!([]),
    ] {
        let answer = rig.propose(&bot(), &Intent::call("refund", arguments)).await;
        assert_eq!(answer.refused(), "INVALID_ARGUMENTS");
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_would_not_read_back_is_refused() {
    let rig = Rig::new().await;
    for key in ["$serde_json::private::RawValue", "$serde_json::private::Number"] {
        let call = Intent::call("refund", json!({ "a": [{ key: 1 }] }));
        assert_eq!(rig.propose(&bot(), &call).await.refused(), "INVALID_ARGUMENTS");
    }
}

#[tokio::test(start_paused = true)]
async fn an_oversized_result_is_dropped_but_its_effect_is_done() {
    let rig = Rig::new().await;
    rig.plan.payments.will(Play::Say(Observation::Done(Some(nested(65)))));
    let done = rig.cycle(refund(1)).await;
    assert_eq!((done.status, rig.result(&done.id).await.granted()), (Status::Done, None));
    assert!(done.detail.unwrap().contains("not kept"));
}
