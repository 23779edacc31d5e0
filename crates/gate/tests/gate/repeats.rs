//! The same call, asked for twice.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_standing_approval_does_not_cover_a_recent_repeat() {
    let rig = Rig::with(Plan::default().quorum(0)).await;
    let first = rig.send(&rig.ask(refund(1)).await).await;
    assert_eq!((first.status, rig.attention().len()), (Status::Done, 0));
    let repeat = rig.propose(&Agent::new("other"), &refund(1)).await.granted();
    assert_eq!((repeat.status, repeat.repeats.unwrap().request), (Status::Pending, first.id));
    assert_eq!(rig.ask(refund(2)).await.status, Status::Approved);
    rig.jump(24 * 60 * MINUTE);
    assert_eq!(rig.ask(refund(1)).await.status, Status::Approved);
}

#[tokio::test(start_paused = true)]
async fn two_agents_pending_copies_of_a_call_are_never_in_flight_together() {
    let rig = Rig::new().await;
    let copy = rig.propose(&Agent::new("other"), &refund(1)).await.granted();
    let first = rig.approved(refund(1)).await;
    assert_eq!(rig.approve("bob", &copy).await.refused(), "BLOCKED");
    rig.send(&first).await;
    assert_eq!(rig.now(&copy).await.repeats.unwrap().request, first.id);
}

async fn ask_as(rig: &Rig, agent: &str) -> Request {
    rig.propose(&Agent::new(agent), &refund(1)).await.granted()
}

#[tokio::test(start_paused = true)]
async fn an_approval_signed_before_the_same_call_ran_does_not_count() {
    let rig = Rig::new().await;
    let shown = ask_as(&rig, "other").await;
    let first = rig.cycle(refund(1)).await;
    let signed = vote(Act::Approve, "bob", &shown);
    assert_eq!(rig.decide(&shown.id, &signed).await.refused(), "RAN_MEANWHILE");
    assert_eq!(rig.decide_and_dispatch(&shown.id, &signed).await.refused(), "RAN_MEANWHILE");
    assert_eq!((rig.writes(), rig.attention()), (1, vec!["pending".into(); 3]));

    let warned = rig.now(&shown).await;
    assert_eq!(warned.statement.nonce, format!("{}+{}", shown.statement.nonce, first.id));
    assert_eq!(warned.repeats.as_ref().unwrap().request, first.id);
    assert_eq!(rig.send(&rig.approve("bob", &warned).await.granted()).await.status, Status::Done);
    assert_eq!(rig.writes(), 2);
    assert!(evidence::Audit::new().verifier(Asserted).store(&rig).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn approvals_that_were_given_before_the_same_call_ran_are_void() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    let waiting = ask_as(&rig, "other").await;
    rig.approve("ann", &waiting).await.granted();
    rig.send(&rig.approve("bob", &rig.approved(refund(1)).await).await.granted()).await;
    let warned = rig.now(&waiting).await;
    assert_eq!(warned.approvals, [""; 0]);
    assert_eq!(rig.approve("bob", &warned).await.granted().status, Status::Pending);
    assert_eq!(rig.approve("ann", &warned).await.granted().status, Status::Approved);
}

#[tokio::test(start_paused = true)]
async fn a_warning_of_one_repeat_does_not_cover_the_next() {
    let rig = Rig::new().await;
    let first = rig.cycle(refund(1)).await;
    let shown = ask_as(&rig, "other").await;
    assert!(shown.statement.nonce.ends_with(&format!("+{}", first.id)));
    rig.cycle(refund(1)).await;
    assert_eq!(rig.approve("bob", &shown).await.refused(), "RAN_MEANWHILE");
}

#[tokio::test(start_paused = true)]
async fn a_twin_that_was_never_sent_changes_nothing() {
    let rig = Rig::new().await;
    let shown = ask_as(&rig, "other").await;
    rig.cast(Act::Cancel, "ann", &rig.approved(refund(1)).await).await.granted();
    assert_eq!(rig.approve("bob", &shown).await.granted().status, Status::Approved);
}

#[tokio::test(start_paused = true)]
async fn a_proposal_that_is_merged_into_an_open_one_says_so_each_time() {
    let rig = Rig::new().await;
    let ask = async |own_id| {
        let proposed = rig.propose_or_merge(&bot(), &refund(1).request_id(own_id)).await.granted();
        (proposed.request.id, proposed.is_merged)
    };
    let (id, is_merged) = ask("order-1").await;
    assert!(!is_merged);
    assert_eq!(ask("order-2").await, (id.clone(), true));
    assert!(rig.propose_or_merge(&bot(), &refund(1)).await.granted().is_merged);

    rig.send(&rig.approve("ann", &rig.request(&id).await.granted()).await.granted()).await;
    assert_eq!(ask("order-1").await, (id.clone(), false));
    assert_eq!(ask("order-2").await, (id.clone(), true));
    assert!(!ask("order-3").await.1);
}

#[tokio::test(start_paused = true)]
async fn a_twin_that_ran_while_a_call_waited_counts_however_short_the_window() {
    let limits = Limits::default().repeat_window(Duration::ZERO);
    let rig = Rig::with(Plan { limits, ..Plan::default() }).await;
    let shown = ask_as(&rig, "other").await;
    rig.jump(MINUTE);
    let first = rig.cycle(refund(1)).await;
    rig.jump(MINUTE);
    assert_eq!(rig.approve("bob", &shown).await.refused(), "RAN_MEANWHILE");
    assert_eq!(rig.now(&shown).await.repeats.unwrap().request, first.id);
    assert_eq!(rig.ask(refund(1)).await.repeats, None);
}
