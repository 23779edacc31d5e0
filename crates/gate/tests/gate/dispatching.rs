//! What is checked again before an effect is sent, and how the dispatcher shares its time.

use pawl_store::{Commit, Read, Store};

use crate::rig::*;

/// Approves a change, lets `meddle` at it, and gives its state after a dispatch that must not write.
async fn after_approval(meddle: impl AsyncFnOnce(&Rig, &Request)) -> String {
    let rig = Rig::new().await;
    let request = rig.approved(rate(20)).await;
    meddle(&rig, &request).await;
    rig.dispatcher().run_due().await.granted();
    assert_eq!((rig.writes(), rig.desired().await), (0, 10));
    rig.state(&request).await
}

#[tokio::test(start_paused = true)]
async fn a_policy_tightened_after_approval_stops_the_effect() {
    let quorum = after_approval(async |rig, _| drop(rig.activate(&rig.plan.quorum(2)).await)).await;
    let rules = after_approval(async |rig, _| {
        rig.activate(&Plan { adapter: adapter("2", [rate_field(1_000)]), ..rig.plan.clone() })
            .await;
    });
    assert_eq!([quorum, rules.await], ["stale POLICY_CHANGED"; 2]);
}

#[tokio::test(start_paused = true)]
async fn an_approver_removed_or_rekeyed_after_approval_stops_the_effect() {
    for approvers in [vec![("bob", "key-b")], vec![("ann", "new-key")]] {
        let state = after_approval(async |rig, _| {
            rig.activate(&Plan { approvers, ..rig.plan.clone() }).await;
        });
        assert_eq!(state.await, "stale APPROVAL_INVALID");
    }
}

#[tokio::test(start_paused = true)]
async fn revoking_or_cancelling_after_approval_stops_the_effect() {
    for (act, who, expected) in
        [(Act::Revoke, "ann", "cancelled REVOKED"), (Act::Cancel, "bob", "cancelled CANCELLED")]
    {
        let state = after_approval(async |rig, it| drop(rig.cast(act, who, it).await.granted()));
        assert_eq!(state.await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn expiry_after_approval_stops_the_effect() {
    assert_eq!(after_approval(async |rig, _| rig.jump(EXPIRY)).await, "expired EXPIRED");
}

#[tokio::test(start_paused = true)]
async fn stored_values_that_changed_after_approval_are_not_sent() {
    let state = after_approval(async |rig, request| {
        let (stream, id) = ("scenario/limits", request.id.to_string());
        let key = format!("request/{}/content", id.rsplit_once('-').unwrap().1);
        let mut content = json!(request.content);
        content["changes"][0]["after"] = json!(899);
        let revision = rig.store.read(&Read::new().stream(stream)).await.unwrap().revision(stream);
        let mut commit = Commit::new();
        commit.write(stream, revision).put(key, content.to_string());
        rig.store.commit(&commit).await.unwrap();
    });
    assert_eq!(state.await, "stale CONTENT_CHANGED");
}

#[tokio::test(start_paused = true)]
async fn drift_writes_nothing_and_restores_the_desired_value() {
    assert_eq!(after_approval(async |rig, _| rig.plan.setting.set_rate(15)).await, "failed DRIFT");
}

#[tokio::test(start_paused = true)]
async fn a_change_that_the_target_refuses_is_restored() {
    let refuse = || Play::Say(Observation::NoEffect("read-only".into()));
    assert_eq!(
        after_approval(async |rig, _| rig.plan.setting.will(refuse())).await,
        "failed NO_EFFECT"
    );
}

#[tokio::test(start_paused = true)]
async fn a_tools_error_blocks_nothing() {
    let rig = Rig::new().await;
    rig.plan.payments.will(Play::Say(Observation::Errored(json!("no such order"))));
    let errored = rig.cycle(refund(1)).await;
    assert_eq!(errored.status, Status::Errored);
    assert_eq!(rig.result(&errored.id).await.granted(), Some(json!("no such order")));
    assert_eq!(rig.cycle(refund(1)).await.status, Status::Done);
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_in_flight_ends_the_claim_and_all_retries() {
    let rig = Rig::new().await;
    rig.plan.payments.will(Play::Careful);
    let request = rig.approved(refund(1)).await;
    let worker = rig.strand(&request, &rig.plan.payments).await;
    assert_eq!(rig.cast(Act::Cancel, "bob", &request).await.granted().status, Status::Approved);
    assert_eq!(rig.cast(Act::Cancel, "bob", &request).await.refused(), "ALREADY_CANCELLED");
    rig.plan.payments.release();
    assert_eq!((state(&worker.await.unwrap()).as_str(), rig.writes()), ("failed CANCELLED", 0));
}

#[tokio::test(start_paused = true)]
async fn a_freeze_stops_dispatch_but_not_observation() {
    let rig = Rig::new().await;
    rig.plan.setting.will(Play::LandAndHang);
    let lost = rig.approved(rate(20)).await;
    rig.die_sending(&lost, &rig.plan.setting).await;
    rig.freeze_as("cy").await;
    let held = rig.cycle(refund(1)).await;
    rig.jump(LEASE);
    rig.dispatcher().run_due().await.granted();
    assert_eq!([rig.state(&lost).await, rig.state(&held).await], ["done", "approved"]);
    rig.table("ann", Motion::thaw()).await;
    rig.dispatcher().run_due().await.granted();
    assert_eq!((rig.now(&held).await.status, rig.writes()), (Status::Done, 2));
}

#[tokio::test(start_paused = true)]
async fn one_slow_target_holds_up_no_other() {
    let rig = Rig::new().await;
    let _running = background(rig.dispatcher().concurrency(2));
    let mut slow = Vec::new();
    for order in 0..5 {
        rig.plan.payments.will(Play::Hang);
        slow.push(rig.approved(refund(order)).await);
    }
    let quick = rig.approved(rate(20)).await;
    assert_eq!(rig.wait(&quick.id, Duration::from_secs(1)).await.granted().status, Status::Done);
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut claimed = 0;
    for request in &slow {
        claimed += rig.now(request).await.attempts;
    }
    assert_eq!(claimed, 2);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_finishes_what_is_under_way_and_claims_no_more() {
    let rig = Rig::new().await;
    rig.plan.payments.will(Play::Late(Play::Land.into()));
    let (stop, running) = background(rig.dispatcher());
    let first = rig.approved(refund(1)).await;
    rig.plan.payments.stuck().await;
    drop(stop);
    tokio::time::sleep(Duration::from_secs(1)).await;
    let second = rig.approved(refund(2)).await;
    assert!(!running.is_finished());
    rig.plan.payments.release();
    running.await.unwrap();
    assert_eq!([rig.state(&first).await, rig.state(&second).await], ["done", "approved"]);
}

#[tokio::test(start_paused = true)]
async fn a_live_worker_keeps_its_claim_however_slow_its_target() {
    let rig = Rig::with(Plan::on(Target::new("slow").fenced().timeout(10 * MINUTE))).await;
    rig.plan.setting.will(Play::Careful);
    let request = rig.approved(rate(20)).await;
    let worker = rig.strand(&request, &rig.plan.setting).await;
    let _rival = background(rig.peer("there").await.dispatcher());
    tokio::time::sleep(2 * MINUTE).await;
    rig.plan.setting.release();
    let done = worker.await.unwrap();
    assert_eq!((done.status, done.attempts, rig.writes()), (Status::Done, 1, 1));
}

struct NeverReady;

#[async_trait]
impl Executor for NeverReady {
    fn target(&self) -> Target {
        Target::new("a target whose readiness check panics")
    }

    fn ready(&self) -> Result<(), pawl_control::Cause> {
        std::panic::resume_unwind(Box::new(()))
    }

    async fn dispatch(&self, _: Claim, _: &Effect) -> Observation {
        Observation::Done(None)
    }
}

#[tokio::test(start_paused = true)]
async fn a_target_whose_readiness_check_panics_is_not_claimed_and_stops_no_other() {
    let rig = Rig::new().await;
    let broken = Tool::new("broken", Risk::Low, NeverReady);
    rig.apply_policy(rig.plan.builder().tool(broken).build().unwrap()).await.granted();
    let (stuck, other) =
        (rig.approved(Intent::call("broken", json!({}))).await, rig.approved(rate(20)).await);

    assert_eq!(rig.dispatcher().run_due().await.granted(), [other.id]);
    assert_eq!(rig.dispatch(&stuck.id).await.unwrap().unwrap_err().reason(), "TARGET_NOT_READY");
    assert_eq!((rig.now(&stuck).await.attempts, rig.writes()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn what_a_gate_remembers_of_its_last_commit_never_outweighs_another_process() {
    let rig = Rig::new().await;
    let peer = rig.peer("there").await;
    rig.cycle(refund(0)).await;

    let cancelled = rig.approved(refund(1)).await;
    peer.cast(Act::Cancel, "bob", &cancelled).await.granted();
    assert_eq!(rig.send(&cancelled).await.status, Status::Cancelled);

    let frozen = rig.approved(refund(2)).await;
    peer.freeze_as("bob").await;
    assert_eq!((rig.send(&frozen).await.attempts, rig.writes()), (0, 1));

    // Nor is a refusal given on it: this would be `NOT_APPROVED`.
    let approved = rig.ask(refund(3)).await;
    peer.approve("bob", &approved).await.granted();
    assert_eq!(
        state(&rig.cast(Act::Revoke, "bob", &approved).await.granted()),
        "cancelled REVOKED"
    );
}

#[tokio::test(start_paused = true)]
async fn a_vote_that_counted_is_never_answered_with_a_refusal() {
    // The first call's claim has a commit of its own, and the second's does not.
    for earlier in [0, 1] {
        let mut plan = Plan::default();
        plan.payments.ready_for = earlier + 1;
        let rig = Rig::with(plan).await;
        for _ in 0..earlier {
            rig.cycle(refund(0)).await;
        }
        let request = rig.ask(refund(1)).await;
        rig.plan.payments.will(Play::LoseReply);
        let sent = rig
            .decide_and_dispatch(&request.id, &vote(Act::Approve, "ann", &request))
            .await
            .granted();
        assert_eq!((sent.status, sent.attempts), (Status::Approved, 1));
    }
}
