//! What a budget counts, and when it gives an amount back.

use crate::rig::*;

fn budget(limit: f64) -> Budget {
    Budget::new("refunds", ["refund"], limit, 10 * MINUTE).measure(1, |call| {
        let amount = call.arguments["amount"].as_f64().ok_or("it has no amount")?;
        Ok((amount, call.agent.into()))
    })
}

async fn rig(plan: Plan, budget: Budget) -> Rig {
    let rig = Rig::with(plan).await;
    rig.apply_policy(rig.plan.builder().budget(budget).build().unwrap()).await.granted();
    rig
}

fn pay(order: i64, amount: impl Into<Value>) -> Intent {
    Intent::call("refund", json!({ "order": order, "amount": amount.into() }))
}

async fn left(rig: &Rig) -> String {
    rig.budgets().await.granted()[0].left.to_string()
}

#[tokio::test(start_paused = true)]
async fn it_adds_money_exactly_for_each_holder_and_frees_it_with_time() {
    let rig = rig(Plan::default().quorum(0), budget(0.3)).await;
    rig.send(&rig.ask(pay(1, 0.1)).await).await;
    rig.jump(MINUTE);
    rig.send(&rig.ask(pay(2, 0.2)).await).await;
    let over = rig.ask(pay(3, 0.01)).await;
    assert_eq!((over.status, over.statement.code.as_str()), (Status::Denied, "OVER_BUDGET"));
    let reason = &over.content.unwrap().reasons[0];
    assert!(reason.ends_with("Enough is free again at 2027-01-15T08:10:00.000Z."), "{reason}");
    for amount in [json!(-1), json!("1"), json!(null)] {
        assert_eq!(rig.ask(pay(4, amount)).await.statement.code, "BUDGET_FAILED");
    }
    rig.jump(9 * MINUTE);
    assert_eq!(left(&rig).await, "0.1");
    let others = rig.propose(&Agent::new("other"), &pay(5, 0.3)).await.granted();
    assert_eq!(others.status, Status::Approved);
}

#[tokio::test(start_paused = true)]
async fn it_is_spent_at_approval_so_the_second_of_two_goes_stale() {
    let rig = rig(Plan::default(), budget(10.0)).await;
    let (first, second) = (rig.ask(pay(1, 6)).await, rig.ask(pay(2, 6)).await);
    rig.approve("ann", &first).await.granted();
    assert_eq!(rig.approve("ann", &second).await.refused(), "STALE");
    assert_eq!(rig.state(&second).await, "stale VERDICT_CHANGED");
    rig.cast(Act::Cancel, "ann", &first).await.granted();
    assert_eq!(left(&rig).await, "10");
}

#[tokio::test(start_paused = true)]
async fn only_what_is_known_not_to_have_happened_is_given_back() {
    let rig = rig(Plan::default(), budget(10.0)).await;
    rig.plan.payments.will(Play::Say(Observation::Errored("no".into())));
    rig.plan.payments.will(Play::LoseReply);
    rig.cycle(pay(1, 1)).await;
    let unknown = rig.cycle(pay(2, 2)).await;
    assert_eq!(left(&rig).await, "7");
    rig.table("ann", Motion::resolve(unknown.id, false)).await;
    assert_eq!(left(&rig).await, "9");
}

#[tokio::test(start_paused = true)]
async fn over_the_limit_it_takes_a_person_whatever_was_granted() {
    let plan = Plan::default().quorum(0);
    let plan = Plan { own: Approval::new().grants(MINUTE, Risk::Critical), ..plan };
    let rig = rig(plan, budget(10.0).over(Risk::Critical)).await;
    rig.table("ann", Motion::grant(Grant::new("bot", ["refund"]))).await;
    let over = rig.ask(pay(1, 11)).await;
    assert_eq!((over.status, over.statement.risk), (Status::Pending, Risk::Critical));
    rig.approve("ann", &over).await.granted();
    assert_eq!(rig.budgets().await.granted()[0].spent.to_string(), "11");
}
