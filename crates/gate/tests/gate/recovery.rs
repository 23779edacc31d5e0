//! Lost outcomes, late answers and attestations.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn an_executor_that_panics_or_times_out_leaves_the_outcome_unknown() {
    for play in [Play::Panic, Play::Hang] {
        let rig = Rig::new().await;
        rig.plan.payments.will(play);
        let request = rig.cycle(refund(1)).await;
        rig.jump(10 * MINUTE);
        rig.dispatcher().run_due().await.granted();
        assert_eq!((rig.now(&request).await.attempts, rig.writes()), (1, 0));
        assert_eq!(rig.attention(), ["pending", "unknown OUTCOME_UNKNOWN"]);
    }
}

/// A change whose worker died before it wrote, once its lease has ended.
async fn orphan(target: Target) -> (Rig, Request) {
    let rig = Rig::with(Plan::on(target)).await;
    rig.plan.setting.will(Play::Hang);
    let request = rig.approved(rate(20)).await;
    rig.die_sending(&request, &rig.plan.setting).await;
    rig.jump(LEASE);
    (rig, request)
}

#[tokio::test(start_paused = true)]
async fn absence_from_a_contained_target_proves_nothing() {
    let (rig, request) = orphan(Target::new("contained")).await;
    assert_eq!(rig.send(&request).await.status, Status::Unknown);
    rig.plan.setting.set_rate(20);
    rig.jump(MINUTE);
    let done = rig.send(&request).await;
    assert_eq!((done.status, done.attempts, rig.writes()), (Status::Done, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn absence_from_a_fenced_target_allows_another_attempt_at_the_same_effect() {
    let (rig, request) = orphan(Target::new("fenced").fenced()).await;
    assert_eq!(rig.send(&request).await.status, Status::Done);
    let writes =
        Vec::from_iter(rig.plan.setting.writes().into_iter().map(|it| (it.id, it.attempt)));
    assert_eq!(writes, [(request.id, 2)]);
}

#[tokio::test(start_paused = true)]
async fn another_attempt_needs_approvals_that_still_hold() {
    let (rig, request) = orphan(Target::new("fenced").fenced()).await;
    rig.cast(Act::Revoke, "ann", &request).await.granted();
    assert_eq!(state(&rig.send(&request).await), "failed CANCELLED");
    assert_eq!((rig.writes(), rig.desired().await), (0, 10));
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_wakes_behind_the_fence_writes_nothing() {
    let rig = Rig::with(Plan::on(Target::new("fenced").fenced())).await;
    rig.plan.setting.will(Play::Careful);
    let request = rig.approved(rate(20)).await;
    let sleeper = rig.strand(&request, &rig.plan.setting).await;
    rig.jump(LEASE);
    assert_eq!(rig.peer("there").await.send(&request).await.attempts, 2);
    rig.plan.setting.release();
    assert_eq!((sleeper.await.unwrap().status, rig.writes()), (Status::Done, 1));
}

#[tokio::test(start_paused = true)]
async fn an_effect_on_a_local_target_stays_with_its_machine() {
    let (rig, request) = orphan(Target::new("a file").local().fenced()).await;
    let elsewhere = rig.peer("there").await;
    assert_eq!(elsewhere.dispatcher().run_due().await.granted(), []);
    assert_eq!((elsewhere.send(&request).await.status, rig.writes()), (Status::Approved, 0));
    rig.peer("here").await.dispatcher().run_due().await.granted();
    assert_eq!((rig.now(&request).await.status, rig.writes()), (Status::Done, 1));
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_claim_becomes_unknown_so_that_people_can_end_it() {
    let (rig, request) = orphan(Target::new("a file").local()).await;
    rig.jump(MINUTE);
    let elsewhere = rig.peer("there").await;
    assert_eq!(elsewhere.now(&request).await.status, Status::Unknown);
    elsewhere.table("bob", Motion::resolve(request.id.clone(), false)).await;
    let failed = rig.now(&request).await;
    assert_eq!(
        (failed.status, failed.basis, rig.desired().await),
        (Status::Failed, Some(Basis::Attested), 10)
    );
}

/// Stalls `intent` until it is unknown and perhaps attested, and then lets the target play `late`.
async fn answer_late(rig: &Rig, intent: Intent, attested: Option<bool>, late: Play) -> Request {
    let request = rig.approved(intent).await;
    let is_call = request.statement.kind == Kind::Call;
    let target = if is_call { &rig.plan.payments } else { &rig.plan.setting };
    target.will(Play::Late(late.into()));
    let worker = rig.strand(&request, target).await;
    rig.jump(LEASE);
    assert_eq!(rig.send(&request).await.status, Status::Unknown);
    if let Some(happened) = attested {
        rig.table("bob", Motion::resolve(request.id.clone(), happened)).await;
    }
    target.release();
    worker.await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_is_kept_with_its_result() {
    for (attested, basis) in [(None, Basis::Observed), (Some(true), Basis::Attested)] {
        let rig = Rig::new().await;
        let done = answer_late(&rig, refund(1), attested, Play::Land).await;
        assert_eq!((done.status, done.basis), (Status::Done, Some(basis)));
        assert!(rig.result(&done.id).await.granted().is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_that_contradicts_an_attestation_reopens_the_request() {
    let declined = Play::Say(Observation::NoEffect("declined".into()));
    for (attested, late) in [(false, Play::Land), (true, declined)] {
        let rig = Rig::new().await;
        let request = answer_late(&rig, refund(1), Some(attested), late).await;
        assert_eq!(rig.attention().last().unwrap(), "unknown CONTRADICTED");
        assert_eq!(rig.list(&Filter::new().open()).await.unwrap().requests[0], request);
        assert_eq!(rig.propose(&Agent::new("other"), &refund(1)).await.refused(), "BLOCKED");
        rig.table("bob", Motion::resolve(request.id.clone(), !attested)).await;
        assert_eq!(rig.now(&request).await.status == Status::Done, !attested);
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_asks_again_gets_its_reopened_request() {
    for intent in [refund(1), rate(20)] {
        let rig = Rig::new().await;
        let reopened = answer_late(&rig, intent.clone(), Some(false), Play::Land).await;
        assert_eq!(rig.ask(intent).await, reopened);
        assert_eq!(rig.ask(rate(30)).await.status, Status::Pending);
    }
}

#[tokio::test(start_paused = true)]
async fn a_restored_change_that_happened_after_all_shows_as_drift() {
    let rig = Rig::new().await;
    let request = answer_late(&rig, rate(20), Some(false), Play::Land).await;
    rig.table("bob", Motion::resolve(request.id.clone(), true)).await;
    assert_eq!(rig.observe("limits").await.granted().unwrap().drift.len(), 1);
    rig.table("bob", Motion::adopt("limits")).await;
    assert_eq!(rig.desired().await, 20);
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_turns_up_after_a_false_attestation_is_flagged() {
    let (rig, request) = orphan(Target::new("contained")).await;
    rig.send(&request).await;
    rig.table("bob", Motion::resolve(request.id.clone(), false)).await;
    rig.plan.setting.set_rate(20);
    rig.jump(MINUTE);
    rig.dispatcher().run_due().await.granted();
    assert_eq!(rig.state(&request).await, "unknown CONTRADICTED");
}
