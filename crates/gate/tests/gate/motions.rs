//! An approver's own requests: how they are made, and resolve, adopt and thaw.

use crate::rig::*;

fn adopt() -> Motion {
    Motion::adopt("limits")
}

#[tokio::test(start_paused = true)]
async fn a_motion_takes_a_signature_even_under_a_standing_approval() {
    let rig = Rig::with(Plan::default().quorum(0)).await;
    let change = rig.send(&rig.ask(rate(20)).await).await;
    let draft = rig.word("ann", Motion::rollback(change.id)).await.granted();
    assert_eq!(draft.statement.quorum, 1);
    assert_eq!(rig.submit(&draft, &sign("eve", &draft)).await.refused(), "NOT_AN_APPROVER");
    assert_eq!(rig.request(&draft.statement.request).await.refused(), "NOT_FOUND");
}

#[tokio::test(start_paused = true)]
async fn a_second_approver_joins_a_pending_motion() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    rig.plan.payments.will(Play::LoseReply);
    let call = rig.approved(refund(1)).await;
    rig.send(&rig.approve("bob", &call).await.granted()).await;
    let resolve = |happened| Motion::resolve(call.id.clone(), happened);
    let (first, rival) =
        (rig.table("ann", resolve(true)).await, rig.table("cy", resolve(false)).await);
    assert_eq!((first.status, first.statement.risk), (Status::Pending, Risk::High));
    let second = rig.table("bob", resolve(true)).await;
    assert_eq!((second.id, second.status), (first.id, Status::Done));
    assert_eq!(rig.state(&call).await, "done ATTESTED");
    assert_eq!(rig.approve("bob", &rival).await.refused(), "STALE");
    assert_eq!(rig.word("bob", resolve(false)).await.refused(), "NOT_UNKNOWN");
}

#[tokio::test(start_paused = true)]
async fn adopting_takes_what_the_target_holds_and_writes_nothing() {
    let rig = Rig::new().await;
    assert_eq!(rig.word("ann", adopt()).await.refused(), "NO_EFFECT");
    rig.plan.setting.set_rate(5_000);
    assert!(rig.word("ann", adopt()).await.unwrap().is_err());
    rig.plan.setting.set_rate(15);
    let waiting = rig.ask(rate(20)).await;
    let adopted = rig.table("ann", adopt()).await;
    assert_eq!((adopted.status, adopted.statement.risk), (Status::Done, Risk::High));
    assert_eq!((rig.desired().await, rig.writes()), (15, 0));
    assert_eq!(rig.now(&waiting).await.status, Status::Stale);
    assert_eq!(rig.cycle(rate(20)).await.status, Status::Done);
}

#[tokio::test(start_paused = true)]
async fn a_draft_goes_stale_with_its_target_its_policy_or_its_time() {
    let rig = Rig::new().await;
    rig.plan.setting.set_rate(15);
    let draft = rig.word("ann", adopt()).await.granted();
    let submit = async || rig.submit(&draft, &sign("ann", &draft)).await.refused();
    rig.plan.setting.set_rate(16);
    assert_eq!(submit().await, "STALE");
    rig.plan.setting.set_rate(15);
    rig.jump(EXPIRY);
    assert_eq!(submit().await, "EXPIRED");
    rig.jump_back(EXPIRY);
    rig.activate(&rig.plan.quorum(2)).await;
    rig.activate(&rig.plan).await;
    assert_eq!(submit().await, "STALE");
}

#[tokio::test(start_paused = true)]
async fn an_edited_draft_is_refused_although_it_is_signed() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    rig.plan.setting.set_rate(15);
    let draft = rig.word("ann", adopt()).await.granted();
    let edits: [fn(&mut Draft); 6] = [
        |it| it.statement.quorum = 1,
        |it| it.statement.risk = Risk::Low,
        |it| it.statement.expires_at = it.statement.retain_until,
        |it| it.statement.requester.name = "bob".into(),
        |it| it.statement.nonce.clear(),
        |it| it.content.changes[0].after = 900.into(),
    ];
    for edit in edits {
        let mut edited = draft.clone();
        edit(&mut edited);
        edited.statement.content = edited.content.digest();
        assert_eq!(rig.submit(&edited, &sign("ann", &edited)).await.refused(), "STALE");
    }
    assert_eq!(rig.list(&Filter::new()).await.unwrap().requests, []);
}

#[tokio::test(start_paused = true)]
async fn neither_a_freeze_nor_a_thaw_can_be_replayed() {
    let rig = Rig::new().await;
    assert_eq!(rig.word("ann", Motion::thaw()).await.refused(), "NOT_FROZEN");
    let freeze = rig.freeze_as("cy").await;
    let used = rig.word("ann", Motion::thaw()).await.granted();
    let unused = rig.word("bob", Motion::thaw()).await.granted();
    rig.submit(&used, &sign("ann", &used)).await.granted();
    assert_eq!(rig.freeze(&freeze).await.refused(), "DIGEST_MISMATCH");
    assert!(!rig.overview().await.unwrap().frozen);
    rig.freeze_as("cy").await;
    assert_eq!(rig.submit(&used, &sign("ann", &used)).await.refused(), "NOT_PENDING");
    assert_eq!(rig.submit(&unused, &sign("bob", &unused)).await.refused(), "STALE");
    assert!(rig.overview().await.unwrap().frozen);
}

#[tokio::test(start_paused = true)]
async fn an_adopt_goes_stale_if_its_target_changes_between_two_signatures() {
    for (held, expected) in
        [(10, "stale STALE_BASELINE"), (16, "stale STALE_BASELINE"), (15, "done")]
    {
        for is_dispatching in [false, true] {
            let rig = Rig::with(Plan::default().quorum(2)).await;
            rig.plan.setting.set_rate(15);
            let adopt = rig.table("ann", adopt()).await;
            rig.plan.setting.set_rate(held);
            let signed = vote(Act::Approve, "bob", &adopt);
            let answer = match is_dispatching {
                true => rig.decide_and_dispatch(&adopt.id, &signed).await,
                false => rig.decide(&adopt.id, &signed).await,
            };
            assert_eq!(answer.unwrap().is_ok(), held == 15);
            assert_eq!(rig.state(&adopt).await, expected);
            assert_eq!(rig.desired().await, if held == 15 { 15 } else { 10 });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_adopt_that_is_joined_by_its_draft_is_observed_again_too() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    rig.plan.setting.set_rate(15);
    let request = rig.table("ann", adopt()).await;
    let draft = rig.word("bob", adopt()).await.granted();
    rig.plan.setting.set_rate(10);
    assert_eq!(rig.submit(&draft, &sign("bob", &draft)).await.refused(), "STALE");
    assert_eq!(rig.state(&request).await, "stale STALE_BASELINE");
}
