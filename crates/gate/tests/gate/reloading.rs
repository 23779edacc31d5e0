//! A process that follows another's `apply_policy`.

use std::sync::{Mutex, mpsc};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_process_reloads_the_active_policy_and_no_other() {
    let rig = Rig::new().await;
    let strict = rig.plan.quorum(2).policy();
    let peer =
        Desk::open(rig.plan.gate(rig.store.clone()).reload(move || Ok(strict.clone()))).await;
    rig.activate(&rig.plan.quorum(3)).await;
    assert_eq!(peer.propose(&bot(), &refund(1)).await.refused(), "POLICY_NOT_ACTIVE");
    rig.activate(&rig.plan.quorum(2)).await;
    assert_eq!(peer.ask(refund(1)).await.statement.quorum, 2);
}

#[tokio::test(start_paused = true)]
async fn a_process_that_has_yet_to_reload_adopts_nothing_from_a_retired_target() {
    let rig = Rig::new().await;
    let moved = Plan::on(Target::new("the new setting"));
    let policy = moved.policy();
    let peer =
        Desk::open(rig.plan.gate(rig.store.clone()).reload(move || Ok(policy.clone()))).await;
    rig.activate(&moved).await;
    rig.plan.setting.set_rate(66);
    moved.setting.set_rate(15);
    let draft = peer.word("ann", Motion::adopt("limits")).await.granted();
    assert_eq!(draft.content.changes[0].after, 15);
}

/// A process whose every reload waits for the test to hand it a policy.
async fn slow_peer(rig: &Rig) -> (Desk, mpsc::Sender<Policy>) {
    let (give, given) = mpsc::channel();
    let given = Mutex::new(given);
    let reload = move || Ok(given.lock().unwrap().recv_timeout(MINUTE)?);
    (Desk::open(rig.plan.gate(rig.store.clone()).reload(reload)).await, give)
}

#[tokio::test]
async fn a_reload_holds_up_only_what_needs_its_policy() {
    let rig = Rig::new().await;
    let request = rig.ask(refund(1)).await;
    let (peer, give) = slow_peer(&rig).await;
    let next = Plan { limits: Limits::default().per_minute(60), ..rig.plan.clone() };
    rig.activate(&next).await;
    let proposer = peer.clone();
    let proposal = tokio::spawn(async move { proposer.ask(refund(2)).await });

    assert!(!peer.overview().await.unwrap().policy_is_active);
    assert_eq!(peer.list(&Filter::new()).await.unwrap().requests.len(), 1);
    assert_eq!(peer.cast(Act::Cancel, "ann", &request).await.granted().status, Status::Cancelled);
    peer.freeze_as("ann").await;
    assert!(!proposal.is_finished());
    give.send(next.policy()).unwrap();
    assert_eq!(proposal.await.unwrap().status, Status::Pending);
}

#[tokio::test]
async fn a_policy_that_is_applied_during_a_reload_is_reloaded_next() {
    let rig = Rig::new().await;
    let (peer, give) = slow_peer(&rig).await;
    for quorum in [2, 3] {
        rig.activate(&rig.plan.quorum(quorum)).await;
        assert!(!peer.overview().await.unwrap().policy_is_active);
    }
    for quorum in [2, 3] {
        give.send(rig.plan.quorum(quorum).policy()).unwrap();
    }
    assert_eq!(peer.ask(refund(1)).await.statement.quorum, 3);
}

#[tokio::test(start_paused = true)]
async fn a_reload_that_panics_is_one_that_failed() {
    let rig = Rig::new().await;
    let peer = Desk::open(rig.plan.gate(rig.store.clone()).reload(|| panic!("a bug"))).await;
    rig.activate(&rig.plan.quorum(2)).await;
    assert_eq!(peer.propose(&bot(), &refund(1)).await.refused(), "POLICY_NOT_ACTIVE");
}

#[test]
fn a_reload_that_its_runtime_never_ran_is_begun_again_on_the_next() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let first = runtime();
    let (peer, request) = first.block_on(async {
        let rig = Rig::new().await;
        let strict = rig.plan.quorum(2).policy();
        let peer = rig.plan.gate(rig.store.clone()).reload(move || Ok(strict.clone()));
        let peer = Desk::open(peer).await;
        rig.activate(&rig.plan.quorum(2)).await;
        (peer, rig.ask(refund(1)).await)
    });
    let closed = first.handle().clone();
    drop(first);
    closed.block_on(peer.now(&request));
    assert_eq!(runtime().block_on(peer.ask(refund(2))).statement.quorum, 2);
}
