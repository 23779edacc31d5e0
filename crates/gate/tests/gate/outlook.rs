//! What the gate says before a vote is what it answers to that vote, and what it says afterwards.

use crate::rig::*;

async fn outlook(rig: &Rig, who: &str, request: &Request) -> Outlook {
    rig.outlook(Some(who), &request.statement, None).await.granted()
}

fn ids(requests: &[Request]) -> Vec<&RequestId> {
    requests.iter().map(|request| &request.id).collect()
}

#[tokio::test(start_paused = true)]
async fn every_vote_of_every_short_history_is_answered_as_foreseen() {
    let acts = [Act::Approve, Act::Reject, Act::Revoke, Act::Cancel];
    let votes = Vec::from_iter(acts.into_iter().flat_map(|act| [(act, "ann"), (act, "bob")]));
    let plan = Plan::default().quorum(2);
    for history in 0..votes.len().pow(3) {
        let rig = Rig::with(plan.clone()).await;
        let request = rig.ask(rate(20)).await;
        for place in 0..3 {
            let (act, who) = votes[history / votes.len().pow(place) % votes.len()];
            let foreseen = outlook(&rig, who, &request).await.foreseen;
            let answer = rig.cast(act, who, &request).await.unwrap();
            assert_eq!(foreseen.allows(act), answer.map(drop));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn rivals_are_named_before_and_the_cause_afterwards() {
    let rig = Rig::new().await;
    let [chosen, rival] = [rig.ask(rate(20)).await, rig.ask(rate(30)).await];
    assert_eq!(ids(&outlook(&rig, "ann", &chosen).await.rivals), [&rival.id]);
    rig.approve("ann", &chosen).await.granted();
    assert_eq!(ids(&outlook(&rig, "ann", &chosen).await.displaced), [&rival.id]);
    assert_eq!(rig.now(&rival).await.ended_by(), Some(chosen.id.clone()));

    let blocked = rig.ask(rate(40)).await;
    let refusal = outlook(&rig, "ann", &blocked).await.foreseen.allows(Act::Approve).unwrap_err();
    assert_eq!(refusal.cause(), Some(&*chosen.id.to_string()));
}

#[tokio::test(start_paused = true)]
async fn history_is_found_by_time_approver_and_text() {
    let rig = Rig::new().await;
    let old = rig
        .cycle(Intent::call("refund", json!({ "note": format!("{}Zoë", "x".repeat(9_000)) })))
        .await;
    rig.jump(MINUTE);
    let new = rig.ask(refund(2)).await;
    let signed = Vote::new(Act::Reject, new.digest).because("Too late.").asserted_by("bob");
    rig.decide(&new.id, &signed).await.granted();
    let at = new.statement.created_at;
    for (filter, wanted) in [
        (Filter::new().since(at), &new),
        (Filter::new().until(at), &old),
        (Filter::new().approver("ann"), &old),
        (Filter::new().approver("bob"), &new),
        (Filter::new().text("ZOË"), &old),
        (Filter::new().text("too late"), &new),
    ] {
        assert_eq!(
            ids(&rig.brief().list(&filter).await.unwrap().requests),
            [&wanted.id],
            "{filter:?}"
        );
    }
}
