//! Which policy is in force, and what a new one does to what waits.

use crate::rig::*;

fn with_fields(rig: &Rig, fields: impl IntoIterator<Item = Field>) -> Plan {
    Plan { adapter: adapter("1", fields), ..rig.plan.clone() }
}

#[tokio::test(start_paused = true)]
async fn a_process_with_another_policy_decides_and_sends_nothing() {
    let rig = Rig::new().await;
    let (pending, approved) = (rig.ask(refund(1)).await, rig.approved(refund(2)).await);
    let stray = Desk::open(rig.plan.quorum(0).gate(rig.store.clone())).await;
    let overview = stray.overview().await.unwrap();
    assert_eq!((overview.epoch, overview.policy_is_active), (1, false));
    let refusals = [
        stray.propose(&bot(), &refund(3)).await.refused(),
        stray.approve("ann", &pending).await.refused(),
        stray.dispatch(&approved.id).await.refused(),
        stray.dispatcher().run_due().await.refused(),
        stray.observe("limits").await.refused(),
    ];
    assert_eq!(refusals, ["POLICY_NOT_ACTIVE"; 5]);
    assert_eq!((stray.now(&pending).await, rig.writes()), (pending, 0));
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_stored_although_its_workers_policy_was_replaced() {
    let rig = Rig::new().await;
    rig.plan.setting.will(Play::Late(Play::Say(Observation::NoEffect("no".into())).into()));
    let request = rig.approved(rate(20)).await;
    let worker = rig.peer("old").await.strand(&request, &rig.plan.setting).await;
    rig.activate(&with_fields(&rig, [rate_field(500)])).await;
    rig.plan.setting.release();
    assert_eq!(state(&worker.await.unwrap()), "failed NO_EFFECT");
    assert_eq!(rig.desired().await, 10);
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_went_away_and_came_back_revives_nothing() {
    let rig = Rig::new().await;
    let request = rig.ask(refund(1)).await;
    rig.activate(&rig.plan.quorum(2)).await;
    assert_eq!(rig.activate(&rig.plan).await.epoch, 3);
    assert!(!rig.activate(&rig.plan).await.changed);
    assert_eq!(rig.approve("ann", &request).await.refused(), "STALE");
}

#[tokio::test(start_paused = true)]
async fn only_the_requests_of_a_changed_subject_go_stale() {
    let rig = Rig::new().await;
    let (change, call) = (rig.ask(rate(20)).await, rig.ask(refund(1)).await);
    let mut next = with_fields(&rig, [rate_field(500)]);
    next.approvers.push(("di", "key-d"));
    let preview = rig.preview_policy(&next.policy()).await.granted();
    assert_eq!(preview.stale, std::slice::from_ref(&change.id));
    assert_eq!(rig.state(&change).await, "pending");
    assert_eq!(rig.activate(&next).await, preview);
    assert_eq!(
        [rig.state(&change).await, rig.state(&call).await],
        ["stale POLICY_CHANGED", "pending"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_removed_approvers_vote_leaves_the_count() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    let request = rig.approved(refund(1)).await;
    rig.activate(&Plan { approvers: rig.plan.approvers[1..].into(), ..rig.plan.clone() }).await;
    let request = rig.approve("bob", &request).await.granted();
    assert_eq!((request.status, request.approvals), (Status::Pending, vec!["bob".into()]));
}

#[tokio::test(start_paused = true)]
async fn stored_values_must_fit_and_new_fields_take_their_initial_ones() {
    let rig = Rig::new().await;
    rig.cycle(rate(200)).await;
    let narrow = with_fields(&rig, [rate_field(100)]).policy();
    assert_eq!(rig.apply_policy(narrow).await.refused(), "VALUES_DO_NOT_FIT");
    assert_eq!(rig.overview().await.unwrap().epoch, 1);
    let burst = Field::integer("burst", 0..=9, 3).describe("Burst", "Requests at once.");
    rig.activate(&with_fields(&rig, [rate_field(1_000), burst])).await;
    assert_eq!(
        json!(rig.scenario("limits").await.granted().desired),
        json!({ "rate": 200, "burst": 3 })
    );
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_effect_keeps_its_target() {
    let rig = Rig::new().await;
    rig.plan.payments.will(Play::LoseReply);
    let call = rig.cycle(refund(1)).await;
    let moved = Plan { payments: Fake::new(Target::new("another bank")), ..rig.plan.clone() };
    for policy in [moved.policy(), Policy::builder().approver("ann", "key-a").build().unwrap()] {
        let refusal = rig.apply_policy(policy).await.unwrap().unwrap_err();
        assert_eq!(refusal.reason(), "EFFECT_UNFINISHED");
        assert!(refusal.message().contains(&call.id.to_string()));
    }
    rig.table("ann", Motion::resolve(call.id, true)).await;
    assert!(rig.activate(&moved).await.changed);
}

#[test]
fn a_quorum_that_nobody_could_reach_is_refused_at_load() {
    let plan = Plan::default();
    for (plan, fault) in [
        (plan.quorum(4), "only 3 may approve"),
        (Plan { own: Approval::new().approvers(["ann"]), ..plan.quorum(2) }, "only 1 may approve"),
        (
            Plan { own: Approval::new().approvers(["eve"]), ..plan.clone() },
            "not among the approvers",
        ),
        (Plan { approvers: vec![("ann", "k"), ("bob", "k")], ..plan.quorum(2) }, "the same key"),
        (Plan { approvers: vec![], ..plan.quorum(0) }, "nobody may approve"),
    ] {
        let error = plan.builder().build().unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_approvers_tenure_begins_anew_after_a_removal_or_a_new_key() {
    let rig = Rig::new().await;
    let tenures = async || {
        let approvers = rig.approvers().await.unwrap();
        ["ann", "bob", "cy"].map(|name| approvers.get(name).map(|(_, since)| *since))
    };
    rig.activate(&Plan {
        approvers: vec![("ann", "key-a"), ("bob", "key-new")],
        ..rig.plan.clone()
    })
    .await;
    assert_eq!(tenures().await, [Some(1), Some(2), None]);
    let outdated = rig.peer("outdated").await;
    assert_eq!(outdated.approvers().await.unwrap()["bob"], ("key-new".into(), 2));
    rig.activate(&rig.plan).await;
    assert_eq!(tenures().await, [Some(1), Some(3), Some(3)]);
}
