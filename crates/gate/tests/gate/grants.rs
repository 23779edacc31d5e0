//! What a grant covers, and how it ends.

use crate::rig::*;

fn granting(plan: Plan) -> Plan {
    Plan { approval: plan.approval.grants(60 * MINUTE, Risk::High), ..plan }
}

async fn rig() -> Rig {
    Rig::with(granting(Plan::default())).await
}

fn refunds() -> Grant {
    Grant::new("bot", ["refund"])
}

fn why(request: &Request) -> &str {
    request.content.as_ref().unwrap().reasons.last().unwrap()
}

#[tokio::test(start_paused = true)]
async fn it_covers_its_agent_subject_and_condition_and_says_why_not() {
    let rig = rig().await;
    let waiting = rig.ask(refund(1)).await;
    assert_eq!(why(&waiting), "No grant covers it.");
    let grant = rig.table("ann", Motion::grant(refunds().when("args.order < 10").uses(2))).await;
    assert_eq!(rig.state(&waiting).await, "pending");

    let covered = rig.send(&rig.ask(refund(2)).await).await;
    assert_eq!((covered.status, covered.grant), (Status::Done, Some(grant.id.clone())));
    assert_eq!(rig.plan.payments.writes()[0].approvers, ["ann"]);
    let outside = rig.ask(refund(10)).await;
    assert_eq!(why(&outside), format!("No grant covers it: it is outside {}.", grant.id));
    let foreign = rig.propose(&Agent::new("other"), &refund(3)).await.granted();
    let broken = rig.ask(Intent::call("refund", json!({}))).await;
    for request in [outside, foreign, broken, rig.ask(rate(5)).await, rig.ask(refund(2)).await] {
        assert_eq!(request.status, Status::Pending);
    }

    assert_eq!(rig.grants().await.granted()[0].uses_left, Some(1));
    assert_eq!(rig.ask(refund(4)).await.status, Status::Approved);
    assert_eq!(why(&rig.ask(refund(5)).await), format!("The grant {} is used up.", grant.id));
    assert_eq!(rig.grants().await.granted(), []);
}

#[tokio::test(start_paused = true)]
async fn the_policy_caps_it_and_it_takes_the_quorum_of_its_risk() {
    assert_eq!(Rig::new().await.word("ann", Motion::grant(refunds())).await.refused(), "NO_GRANTS");
    let approval = Approval::new().quorum(Risk::High, 2);
    let rig = Rig::with(granting(Plan { approval, ..Plan::default() })).await;
    for (grant, reason) in [
        (refunds().lasting(61 * MINUTE), "NO_GRANTS"),
        (refunds().risk(Risk::Critical), "NO_GRANTS"),
        (refunds().uses(0), "INVALID_INPUT"),
        (refunds().when("proposed > 1"), "INVALID_INPUT"),
        (Grant::new("bot", ["nothing"]), "UNKNOWN_TOOL"),
    ] {
        assert_eq!(rig.word("ann", Motion::grant(grant)).await.refused(), reason);
    }
    rig.table("ann", Motion::grant(refunds().risk(Risk::Medium))).await;
    let grant = rig.table("ann", Motion::grant(refunds())).await;
    assert_eq!(rig.ask(refund(1)).await.status, Status::Pending);
    assert_eq!(rig.table("bob", Motion::grant(refunds())).await.id, grant.id);
    assert_eq!(rig.ask(refund(2)).await.grant, Some(grant.id));

    let own = rig.word("ann", Motion::grant(Grant::new("ann", ["refund"]))).await.granted();
    assert_eq!(rig.submit(&own, &sign("ann", &own)).await.refused(), "NOT_ALLOWED");
}

#[tokio::test(start_paused = true)]
async fn what_it_covered_is_not_sent_once_it_has_ended() {
    for end in ["cancel", "revoke", "time", "tenure", "generation", "cap"] {
        let rig = rig().await;
        let grant = rig.table("ann", Motion::grant(refunds().lasting(MINUTE))).await;
        let covered = rig.ask(refund(1)).await;
        let plan = rig.plan.clone();
        match end {
            "cancel" => drop(rig.cast(Act::Cancel, "bob", &grant).await.granted()),
            "revoke" => drop(rig.cast(Act::Revoke, "ann", &grant).await.granted()),
            "time" => rig.jump(MINUTE),
            _ => {
                rig.activate(&match end {
                    "tenure" => Plan { approvers: vec![("bob", "key-b")], ..plan.clone() },
                    "generation" => granting(plan.quorum(2)),
                    _ => Plan { own: Approval::new().no_grants(), ..plan.clone() },
                })
                .await;
                if end != "cap" {
                    rig.activate(&plan).await;
                }
            }
        }
        drop(rig.dispatch(&covered.id).await.unwrap());
        assert_eq!((rig.now(&covered).await.status, rig.writes()), (Status::Stale, 0), "{end}");
        assert_eq!(rig.ask(refund(2)).await.status, Status::Pending, "{end}");
        assert_eq!(rig.grants().await.granted(), [], "{end}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_outranks_no_denial_freeze_or_unfinished_effect() {
    let rig = rig().await;
    rig.table("ann", Motion::grant(Grant::new("bot", ["limits"]).when("proposed > previous")))
        .await;
    assert_eq!(rig.ask(rate(950)).await.status, Status::Denied);
    assert_eq!(rig.ask(rate(5)).await.status, Status::Pending);
    rig.freeze_as("bob").await;
    let held = rig.ask(rate(20)).await;
    drop(rig.dispatch(&held.id).await.unwrap());
    assert_eq!((rig.state(&held).await.as_str(), rig.writes()), ("approved", 0));
    assert_eq!(rig.propose(&bot(), &rate(30)).await.refused(), "BLOCKED");
}

#[tokio::test]
async fn of_forty_that_race_for_ten_uses_ten_win() {
    let rig = rig().await;
    rig.table("ann", Motion::grant(refunds().uses(10))).await;
    let mut racers = tokio::task::JoinSet::new();
    for order in 0..40 {
        let peer = rig.peer("there").await;
        racers.spawn(async move { peer.ask(refund(order)).await.grant });
    }
    assert_eq!(racers.join_all().await.into_iter().flatten().count(), 10);
}
