//! Approved work is not lost or stuck, whatever becomes of its target, its caller or the clock.

use tokio::time::sleep;

use crate::rig::*;

const HOUR: Duration = Duration::from_secs(3_600);

fn unreachable(rig: &Rig, times: usize) {
    for _ in 0..times {
        rig.plan.payments.will(Play::Say(Observation::NotSubmitted("no route".into())));
    }
}

#[tokio::test(start_paused = true)]
async fn what_never_left_is_tried_until_its_request_expires() {
    let rig = Rig::new().await;
    let _running = background(rig.dispatcher());
    unreachable(&rig, 40);
    let request = rig.approved(refund(1)).await;
    let request = rig.wait(&request.id, EXPIRY).await.granted();
    assert_eq!((request.status, request.attempts, rig.writes()), (Status::Done, 41, 1));

    unreachable(&rig, 100);
    let request = rig.approved(refund(2)).await;
    let early = rig.wait(&request.id, EXPIRY - MINUTE).await.granted();
    assert_eq!((early.status, early.detail.as_deref()), (Status::Approved, Some("no route")));
    let ended = rig.wait(&request.id, 2 * MINUTE).await.granted();
    assert_eq!((state(&ended).as_str(), ended.attempts), ("failed ATTEMPTS_SPENT", 64));
}

#[tokio::test(start_paused = true)]
async fn a_claimed_effect_outlives_its_caller() {
    let rig = Rig::new().await;
    rig.plan.payments.will(Play::Late(Play::Land.into()));
    let request = rig.ask(refund(1)).await;
    let approval = vote(Act::Approve, "ann", &request);
    tokio::select! {
        _ = rig.decide_and_dispatch(&request.id, &approval) => panic!("it was not held"),
        () = rig.plan.payments.stuck() => {}
    }
    sleep(Duration::from_secs(45)).await;
    rig.plan.payments.release();
    let ended = rig.wait(&request.id, MINUTE).await.granted();
    assert_eq!((ended.status, ended.attempts, rig.writes()), (Status::Done, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_was_approved_by_a_clock_ahead_is_sent_at_once() {
    let rig = Rig::new().await;
    let _running = background(rig.dispatcher());
    sleep(MINUTE).await;
    rig.jump(HOUR);
    let request = rig.peer("ahead").await.approved(rate(20)).await;
    rig.jump_back(HOUR);
    assert_eq!(rig.wait(&request.id, Duration::from_secs(1)).await.granted().status, Status::Done);
}

#[tokio::test(start_paused = true)]
async fn retries_and_recoveries_that_a_clock_ahead_put_off_are_brought_forward() {
    for was_running in [false, true] {
        let rig = Rig::new().await;
        rig.jump(HOUR);
        unreachable(&rig, 6);
        let retried = rig.cycle(refund(1)).await;
        rig.plan.setting.will(Play::LandAndHang);
        let lost = rig.approved(rate(20)).await;
        rig.die_sending(&lost, &rig.plan.setting).await;
        assert_eq!(retried.status, Status::Approved);

        let _before = was_running.then(|| background(rig.dispatcher()));
        sleep(Duration::from_millis(200)).await;
        rig.jump_back(HOUR);
        let _after = (!was_running).then(|| background(rig.dispatcher()));
        for request in [retried, lost] {
            assert_eq!(rig.wait(&request.id, MINUTE).await.granted().status, Status::Done);
        }
        assert_eq!(rig.writes(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_with_more_queues_than_one_lease_takes_still_dispatches() {
    let target = Fake::new(Target::new("the service").local());
    let mut policy = Policy::builder().approver("ann", "key-a");
    for number in 0..2_600 {
        policy = policy.tool(Tool::new(format!("t{number:04}"), Risk::Low, target.clone()));
    }
    let gate = Gate::builder(store::MemoryStore::default(), policy.build().unwrap());
    let desk = Desk::open(gate.verifier(Asserted)).await;
    for tool in ["t0000", "t2599"] {
        desk.approved(Intent::call(tool, json!({}))).await;
    }
    assert_eq!(desk.dispatcher().run_due().await.granted().len(), 2);
    assert_eq!(target.writes().len(), 2);
}
