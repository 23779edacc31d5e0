//! Votes: whose count, for what, and for how long.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_quorum_takes_distinct_approvers() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    let request = rig.approved(refund(1)).await;
    assert_eq!(rig.approve("ann", &request).await.refused(), "ALREADY_APPROVED");
    assert_eq!(rig.approve("eve", &request).await.refused(), "NOT_AN_APPROVER");
    assert_eq!(state(&rig.send(&request).await), "pending");
    rig.approve("bob", &request).await.granted();
    assert_eq!(rig.approve("cy", &request).await.refused(), "NOT_PENDING");
    rig.send(&request).await;
    assert_eq!(rig.plan.payments.writes()[0].approvers, ["ann", "bob"]);
}

#[tokio::test(start_paused = true)]
async fn only_the_subjects_approvers_decide_but_any_approver_cancels() {
    let rig = Rig::with(Plan { own: Approval::new().approvers(["bob"]), ..Plan::default() }).await;
    let request = rig.ask(refund(1)).await;
    for act in [Act::Approve, Act::Reject] {
        assert_eq!(rig.cast(act, "ann", &request).await.refused(), "NOT_ALLOWED");
    }
    assert_eq!(rig.cast(Act::Cancel, "ann", &request).await.granted().status, Status::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn an_agent_with_an_approvers_name_does_not_count() {
    let rig = Rig::new().await;
    let request = rig.propose(&Agent::new("ann"), &refund(1)).await.granted();
    assert_eq!(rig.approve("ann", &request).await.refused(), "OWN_REQUEST");
}

/// A proof is the key followed by the message.
#[derive(Debug)]
struct Stamped;

impl Verifier for Stamped {
    fn scheme(&self) -> &str {
        "stamp"
    }

    fn verify(&self, key: &str, signed: &SignedVote) -> Result<(), pawl_control::Cause> {
        (signed.proof == stamp(key, &signed.vote)).then_some(()).ok_or("another stamp".into())
    }
}

fn stamp(key: &str, vote: &Vote) -> String {
    format!("{key}{}", String::from_utf8(vote.message()).unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_proof_binds_its_approver_act_and_reason() {
    let rig = Rig::new().await;
    let gate =
        Desk::open(Gate::builder(rig.store.clone(), rig.plan.policy()).verifier(Stamped)).await;
    let request = gate.ask(refund(1)).await;
    assert_eq!(gate.approve("ann", &request).await.refused(), "UNKNOWN_SCHEME");
    let yes = Vote::new(Act::Approve, request.digest);
    let proof = stamp("key-a", &yes);
    for (vote, who) in [
        (yes.clone(), "bob"),
        (yes.clone().because("Fine."), "ann"),
        (Vote::new(Act::Reject, request.digest), "ann"),
    ] {
        assert_eq!(
            gate.decide(&request.id, &vote.proved(who, "stamp", &proof)).await.refused(),
            "BAD_PROOF"
        );
    }
    gate.decide(&request.id, &yes.proved("ann", "stamp", proof)).await.granted();
    // A process that cannot verify the proof again sends nothing.
    assert_eq!(rig.dispatch(&request.id).await.refused(), "UNKNOWN_SCHEME");
    assert_eq!(state(&gate.send(&request).await), "done");
}

#[tokio::test(start_paused = true)]
async fn an_approval_is_not_spent_on_other_arguments_or_another_target() {
    let rig = Rig::new().await;
    let seen = rig.ask(refund(1)).await;
    let signed = vote(Act::Approve, "ann", &seen);
    let other = rig.ask(refund(2)).await;
    assert_eq!(rig.decide(&other.id, &signed).await.refused(), "DIGEST_MISMATCH");
    rig.activate(&Plan { payments: Fake::new(Target::new("another bank")), ..rig.plan.clone() })
        .await;
    assert_eq!(rig.decide(&seen.id, &signed).await.refused(), "STALE");
    let same = rig.ask(refund(1)).await;
    assert_eq!(rig.decide(&same.id, &signed).await.refused(), "DIGEST_MISMATCH");
}

#[tokio::test(start_paused = true)]
async fn calls_decided_in_reverse_order_each_get_their_own_decision() {
    let rig = Rig::new().await;
    let calls = [rig.ask(refund(0)).await, rig.ask(refund(1)).await, rig.ask(refund(2)).await];
    for (call, act) in calls.iter().zip([Act::Approve, Act::Reject, Act::Approve]).rev() {
        rig.cast(act, "ann", call).await.granted();
    }
    rig.dispatcher().run_due().await.granted();
    let mut results = Vec::new();
    for call in &calls {
        results.push(rig.result(&call.id).await.granted());
    }
    let echo = |order| Some(json!({ "echo": { "order": order } }));
    assert_eq!((results, rig.writes()), (vec![echo(0), None, echo(2)], 2));
}

#[tokio::test(start_paused = true)]
async fn one_rejection_ends_a_request() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    let request = rig.approved(rate(20)).await;
    let no = Vote::new(Act::Reject, request.digest).because("Not today.").asserted_by("bob");
    let rejected = rig.decide(&request.id, &no).await.granted();
    assert_eq!(
        (rejected.status, rejected.detail.as_deref()),
        (Status::Rejected, Some("Not today."))
    );
    assert_eq!(rig.approve("cy", &request).await.refused(), "NOT_PENDING");
}

#[tokio::test(start_paused = true)]
async fn a_revoked_approval_cannot_be_replayed() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    let request = rig.approved(refund(1)).await;
    assert_eq!(rig.cast(Act::Revoke, "bob", &request).await.refused(), "NOT_APPROVED");
    assert!(rig.cast(Act::Revoke, "ann", &request).await.granted().approvals.is_empty());
    assert_eq!(rig.approve("ann", &request).await.refused(), "REVOKED");
    assert_eq!(rig.approve("bob", &request).await.granted().status, Status::Pending);
    assert_eq!(rig.approve("cy", &request).await.granted().status, Status::Approved);
}

#[tokio::test(start_paused = true)]
async fn an_expired_request_is_expired_on_every_surface() {
    let rig = Rig::new().await;
    let mut old = Vec::new();
    for order in 0..6 {
        old.push(rig.approved(refund(order).request_id(order.to_string())).await);
    }
    let (pending, _) = (rig.ask(refund(9)).await, rig.approved(rate(20)).await);
    rig.jump(EXPIRY);
    assert_eq!(rig.now(&old[0]).await.status, Status::Expired);
    assert_eq!(rig.wait(&old[1].id, MINUTE).await.granted().status, Status::Expired);
    assert_eq!(rig.send(&old[2]).await.status, Status::Expired);
    assert_eq!(rig.ask(refund(3).request_id("3")).await.status, Status::Expired);
    assert_eq!(rig.withdraw(&bot(), &old[4].id).await.refused(), "EXPIRED");
    assert_eq!(rig.approve("ann", &pending).await.refused(), "EXPIRED");
    assert_eq!(rig.desired().await, 10);
    assert_eq!(rig.list(&Filter::new().open()).await.unwrap().requests, []);
    assert_eq!(rig.list(&Filter::new().status(Status::Expired)).await.unwrap().requests.len(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_jumps_back_revives_nothing() {
    let rig = Rig::new().await;
    let request = rig.ask(refund(1)).await;
    rig.jump(EXPIRY);
    assert_eq!(rig.now(&request).await.status, Status::Expired);
    rig.jump_back(EXPIRY);
    assert_eq!(rig.approve("ann", &request).await.refused(), "EXPIRED");
}

#[tokio::test(start_paused = true)]
async fn an_approval_behind_an_unfinished_effect_is_refused_unspent() {
    let rig = Rig::new().await;
    let first = rig.approved(rate(20)).await;
    let second = rig.ask(rate(30)).await;
    assert_eq!(rig.approve("bob", &second).await.refused(), "BLOCKED");
    rig.send(&first).await;
    assert_eq!(rig.approve("bob", &second).await.granted().status, Status::Approved);
}

#[tokio::test(start_paused = true)]
async fn a_risk_with_no_quorum_takes_the_highest_below_it() {
    let approval = Approval::new().quorum(Risk::Low, 2).quorum(Risk::Medium, 0);
    let rig = Rig::with(Plan { approval, ..Plan::default() }).await;
    let request = rig.approved(refund(1)).await;
    assert_eq!(
        (request.status, request.statement.risk, request.statement.quorum),
        (Status::Pending, Risk::High, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_revocation_that_leaves_too_few_approvers_ends_the_request() {
    let rig = Rig::with(Plan::default().quorum(3)).await;
    let request = rig.approved(refund(1)).await;
    assert_eq!(state(&rig.cast(Act::Revoke, "ann", &request).await.granted()), "cancelled REVOKED");
    assert_ne!(rig.ask(refund(1)).await.id, request.id);
}

#[tokio::test(start_paused = true)]
async fn the_agent_itself_and_a_removed_approver_cannot_make_up_for_a_revocation() {
    let rig = Rig::with(Plan::default().quorum(2)).await;
    let own = rig.propose(&Agent::new("cy"), &refund(1)).await.granted();
    let other = rig.approved(refund(2)).await;
    rig.approve("ann", &own).await.granted();
    assert_eq!(rig.cast(Act::Revoke, "ann", &own).await.granted().status, Status::Cancelled);
    assert_eq!(rig.cast(Act::Revoke, "ann", &other).await.granted().status, Status::Pending);

    rig.activate(&Plan { approvers: rig.plan.approvers[..2].into(), ..rig.plan.clone() }).await;
    let cancelled = rig.list(&Filter::new().status(Status::Cancelled)).await.unwrap();
    assert_eq!(cancelled.requests.len(), 2);
}
