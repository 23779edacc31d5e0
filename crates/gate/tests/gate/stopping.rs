//! Whatever stops something needs only the store.

use crate::rig::*;

/// A process that could not read its policy.
async fn stray(rig: &Rig) -> Desk {
    let builder = Gate::builder(rig.store.clone(), Policy::none()).verifier(Asserted);
    Desk(builder.open_existing().await.unwrap().unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_process_with_no_policy_freezes_rejects_revokes_and_cancels_but_never_approves() {
    let rig = Rig::new().await;
    let stray = stray(&rig).await;
    let pending = rig.ask(refund(1)).await;
    assert_eq!(stray.approve("ann", &pending).await.refused(), "POLICY_NOT_ACTIVE");
    assert_eq!(
        state(&stray.cast(Act::Reject, "ann", &pending).await.granted()),
        "rejected REJECTED"
    );

    let call = rig.approved(refund(2)).await;
    assert_eq!(state(&stray.cast(Act::Revoke, "ann", &call).await.granted()), "cancelled REVOKED");
    let change = rig.approved(rate(20)).await;
    assert_eq!(
        state(&stray.cast(Act::Cancel, "bob", &change).await.granted()),
        "cancelled CANCELLED"
    );

    stray.freeze_as("cy").await;
    assert_eq!(rig.cycle(refund(3)).await.status, Status::Approved);
    rig.dispatcher().run_due().await.granted();
    assert_eq!((rig.desired().await, rig.writes()), (10, 0));
}

#[tokio::test(start_paused = true)]
async fn who_may_stop_is_what_the_store_says_and_not_what_the_process_holds() {
    let rig = Rig::with(Plan { own: Approval::new().approvers(["ann"]), ..Plan::default() }).await;
    let edited = Plan { approvers: vec![("eve", "key-e"), ("bob", "key-b")], ..Plan::default() };
    let editor = Desk::open(edited.gate(rig.store.clone())).await;
    let request = rig.ask(refund(1)).await;
    assert_eq!(editor.cast(Act::Cancel, "eve", &request).await.refused(), "NOT_AN_APPROVER");
    assert_eq!(editor.cast(Act::Reject, "bob", &request).await.refused(), "NOT_ALLOWED");
    assert_eq!(editor.cast(Act::Reject, "ann", &request).await.granted().status, Status::Rejected);
}
