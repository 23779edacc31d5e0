//! Calls that their agent runs.

use crate::rig::*;

async fn rig() -> Rig {
    let rig = Rig::new().await;
    let policy = rig.plan.builder().tool(Tool::run_by_caller("run", Risk::Low, 10 * MINUTE));
    let policy = policy.budget(Budget::new("runs", ["run"], 9.0, 60 * MINUTE));
    rig.apply_policy(policy.build().unwrap()).await.granted();
    rig
}

fn run() -> Intent {
    Intent::call("run", json!({ "n": 1 }))
}

async fn claim(rig: &Rig, request: &Request) -> Result<Answer<Claimed>, Error> {
    rig.claim(&bot(), &request.id, &Claiming::default()).await
}

#[tokio::test(start_paused = true)]
async fn only_its_agent_claims_it_once_and_no_dispatcher_does() {
    let rig = rig().await;
    let request = rig.ask(run()).await;
    assert_eq!(claim(&rig, &request).await.refused(), "NOT_APPROVED");
    rig.decide_and_dispatch(&request.id, &vote(Act::Approve, "ann", &request)).await.granted();
    rig.dispatcher().run_due().await.granted();
    assert!(rig.wait(&request.id, MINUTE).await.granted().awaits_claim());
    assert_eq!(
        rig.claim(&Agent::new("other"), &request.id, &Claiming::default()).await.refused(),
        "NOT_FOUND"
    );
    assert_eq!(claim(&rig, &rig.approved(refund(1)).await).await.refused(), "NOT_CLAIMABLE");
    rig.freeze_as("ann").await;
    assert_eq!(claim(&rig, &request).await.refused(), "FROZEN");
    rig.table("ann", Motion::thaw()).await;

    let Claimed { ticket, effect, .. } = claim(&rig, &request).await.granted();
    assert_eq!(effect.arguments, json!({ "n": 1 }));
    assert_eq!(claim(&rig, &request).await.refused(), "ALREADY_CLAIMED");
    assert_eq!(
        rig.report(&bot(), &request.id, "guess", Outcome::Done, None).await.refused(),
        "BAD_TICKET"
    );
    for outcome in [Outcome::Failed, Outcome::Done] {
        let ended = rig.report(&bot(), &request.id, &ticket, outcome, None).await.granted();
        assert_eq!((ended.status, ended.basis), (Status::Failed, Some(Basis::Reported)));
    }
    assert_eq!(rig.budgets().await.granted()[0].left.to_string(), "8");
    assert!(rig.ask(run()).await.repeats.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_silent_caller_is_unknown_until_it_reports() {
    for (how, silence) in
        [(Claiming::default(), LEASE), (Claiming::default().unrenewed(), 10 * MINUTE)]
    {
        let rig = rig().await;
        let request = rig.approved(run()).await;
        rig.claim(&bot(), &request.id, &how.ticket("own")).await.granted();
        for _ in 0..2 {
            rig.jump(LEASE - Duration::from_secs(2));
            assert_eq!(
                rig.renew(&bot(), &request.id, "own").await.granted().status,
                Status::Approved
            );
        }
        rig.jump(silence);
        rig.dispatcher().run_due().await.granted();
        assert_eq!(rig.attention().last().unwrap(), "unknown OUTCOME_UNKNOWN");
        assert_eq!(rig.ask(run()).await.id, request.id);
        let id = rig.claimed_under(&bot(), "own").await.granted().unwrap();
        rig.report(&bot(), &id, "own", Outcome::Done, Some(json!(7))).await.granted();
        assert_eq!(
            (rig.state(&request).await.as_str(), rig.result(&id).await.granted()),
            ("done", Some(json!(7)))
        );
    }
}
