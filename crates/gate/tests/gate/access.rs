//! What agents may use, at the proposal and until the claim.

use pawl_protocol::policy::{Access, Listing, Offer};
use pawl_receipts::Digest;
use pawl_store::{Commit, Read, Store};

use crate::rig::*;

/// Adds the upstream `bank` with its tool `pay`, and lists `bot`, or does not.
fn policy(rig: &Rig, bot: Option<(Option<&str>, &[&str])>) -> Policy {
    let bank = Offer([("pay".into(), Some(Risk::High))].into(), "1".into(), Digest::ZERO);
    let agents = bot.map(|(token, may_use)| {
        let token = token.map(|token| Digest::of_bytes(token.as_bytes()));
        ("bot".into(), Listing(token, may_use.iter().map(|name| name.to_string()).collect()))
    });
    let access = Access([("bank".into(), bank)].into(), agents.into_iter().collect(), 60);
    let pay = Tool::new("bank_pay", Risk::High, rig.plan.payments.clone());
    rig.plan.builder().tool(pay).access(access).build().unwrap()
}

async fn apply(rig: &Rig, bot: Option<(Option<&str>, &[&str])>) -> Vec<RequestId> {
    rig.apply_policy(policy(rig, bot)).await.granted().stale
}

fn pay(order: i64) -> Intent {
    Intent::call("bank_pay", json!({ "order": order }))
}

#[tokio::test(start_paused = true)]
async fn a_listed_agent_may_propose_only_what_it_may_use() {
    let rig = Rig::new().await;
    apply(&rig, Some((None, &[]))).await;
    for agent in [bot(), Agent::unverified("bot")] {
        assert_eq!(rig.propose(&agent, &pay(1)).await.refused(), "NO_ACCESS");
        assert_eq!(rig.propose(&agent, &rate(20)).await.refused(), "NO_ACCESS");
    }
    assert_eq!(rig.ask(refund(1)).await.status, Status::Pending);
    assert_eq!(rig.propose(&Agent::new("other"), &pay(1)).await.granted().status, Status::Pending);
}

#[tokio::test(start_paused = true)]
async fn what_an_agent_queued_is_listed_and_never_sent_once_it_may_not_use_that() {
    let rig = Rig::new().await;
    apply(&rig, Some((None, &["bank", "limits"]))).await;
    let (pending, queued) = (rig.ask(pay(1)).await, rig.approved(pay(2)).await);
    let kept = rig.approved(rate(20)).await;
    let narrower = policy(&rig, Some((None, &["limits"])));
    let listed = [queued.id.clone(), pending.id.clone()];
    assert_eq!(rig.preview_policy(&narrower).await.granted().stale, listed);
    assert_eq!(rig.apply_policy(narrower).await.granted().stale, listed);

    apply(&rig, Some((None, &["bank", "limits"]))).await;
    assert_eq!(state(&rig.send(&queued).await), "stale NO_ACCESS");
    assert_eq!(rig.approve("ann", &pending).await.refused(), "STALE");
    assert_eq!((rig.send(&kept).await.status, rig.writes()), (Status::Done, 1));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_was_void_is_not_made_again_once_access_is_gone() {
    let rig = Rig::new().await;
    apply(&rig, Some((None, &["bank"]))).await;
    let old = policy(&rig, Some((None, &["bank"])));
    let old = Desk::open(Gate::builder(rig.store.clone(), old).verifier(Asserted)).await;
    rig.plan.payments.will(Play::Late(Play::Say(Observation::NotSubmitted("down".into())).into()));
    let request = rig.approved(pay(1)).await;
    let worker = old.strand(&request, &rig.plan.payments).await;
    apply(&rig, Some((None, &[]))).await;
    rig.plan.payments.release();
    assert_eq!((state(&worker.await.unwrap()), rig.writes()), ("failed NO_ACCESS".into(), 0));
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_loses_its_token_is_not_mistaken_for_one_that_never_had_any() {
    for after in [None, Some((None, &["bank"][..]))] {
        let rig = Rig::new().await;
        apply(&rig, Some((Some("old"), &["bank"]))).await;
        let queued = rig.approved(pay(1)).await;
        let local = rig.propose(&Agent::unverified("bot"), &pay(2)).await.granted();
        assert_eq!(apply(&rig, Some((Some("new"), &["bank"]))).await, []);

        assert_eq!(apply(&rig, after).await, std::slice::from_ref(&queued.id));
        assert_eq!((state(&rig.send(&queued).await), rig.writes()), ("stale NO_ACCESS".into(), 0));
        assert_eq!(rig.propose(&bot(), &pay(3)).await.refused(), "NO_ACCESS");
        assert_eq!(rig.state(&local).await, "pending");

        apply(&rig, Some((Some("newer"), &["bank"]))).await;
        assert_eq!(rig.cycle(pay(3)).await.status, Status::Done);
    }
}

#[tokio::test(start_paused = true)]
async fn stored_access_that_the_policy_does_not_digest_is_not_believed() {
    let rig = Rig::new().await;
    apply(&rig, Some((Some("token"), &["bank"]))).await;
    let queued = rig.approved(pay(1)).await;
    let revision = rig.store.read(&Read::new().stream("gate")).await.unwrap().revision("gate");
    let mut commit = Commit::new();
    commit.write("gate", revision).put("access", r#"[{},{"bot":[null,[]]},60]"#);
    rig.store.commit(&commit).await.unwrap();

    assert_eq!(apply(&rig, None).await, [queued.id]);
    rig.jump(MINUTE);
    assert_eq!(rig.ask(pay(2)).await.status, Status::Pending);
}
