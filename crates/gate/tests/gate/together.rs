//! Several fields in one request.

use pawl_control::Values;

use crate::rig::*;

fn pair(is_together: bool) -> Adapter {
    let burst = Field::integer("burst", 0..=1_000, 10).describe("Burst", "Requests at once.");
    let builder = Adapter::builder("limits").field(rate_field(1_000)).field(burst);
    let builder = if is_together { builder.together() } else { builder };
    builder.policy(|_| Assessment::allow(Risk::Medium, "Within bounds.")).unwrap()
}

async fn rig_on(target: Target) -> Rig {
    let rig = Rig::with(Plan { adapter: pair(true), ..Plan::on(target) }).await;
    rig.plan.setting.set("burst", 10);
    rig
}

fn both(rate: i64, burst: i64) -> Intent {
    Intent::values("limits", Values::default().with("rate", rate).with("burst", burst))
        .because("Load.")
}

#[tokio::test(start_paused = true)]
async fn they_are_one_request_one_write_and_one_rollback_even_after_a_detour() {
    let rig = rig_on(Target::new("the setting").together()).await;
    let change = rig.cycle(both(20, 30)).await;
    rig.cast(Act::Cancel, "ann", &rig.approved(both(40, 50)).await).await.granted();
    rig.send(&rig.table("ann", Motion::rollback(change.id)).await).await;
    let moved = |effect: &Effect| {
        json!(effect.changes.iter().map(|it| (&it.field, &it.after)).collect::<Vec<_>>())
    };
    assert_eq!(
        Vec::from_iter(rig.plan.setting.writes().iter().map(moved)),
        [json!([["rate", 20], ["burst", 30]]), json!([["rate", 10], ["burst", 10]])]
    );
    assert!(evidence::Audit::new().verifier(Asserted).store(&rig).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn an_executor_that_was_written_for_one_field_never_gets_two() {
    let fault = Plan { adapter: pair(true), ..Plan::default() }.builder().build().unwrap_err();
    assert!(fault.to_string().contains("its target takes one at a time"), "{fault}");

    let rig = rig_on(Target::new("the setting").together()).await;
    let (landed, unsent) = (rig.cycle(both(20, 30)).await, rig.approved(both(40, 50)).await);
    let alone = Plan { adapter: pair(false), ..Plan::default() };
    assert_eq!(rig.apply_policy(alone.policy()).await.refused(), "EFFECT_UNFINISHED");
    rig.cast(Act::Cancel, "ann", &unsent).await.granted();
    rig.activate(&alone).await;
    assert_eq!(rig.propose(&bot(), &both(40, 50)).await.refused(), "ONE_FIELD_AT_A_TIME");
    assert_eq!(rig.word("ann", Motion::rollback(landed.id)).await.refused(), "ONE_FIELD_AT_A_TIME");
    assert_eq!(rig.ask(both(20, 50)).await.content.unwrap().changes.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn drift_in_either_field_writes_neither_and_restores_both() {
    let rig = rig_on(Target::new("the setting").together()).await;
    rig.plan.setting.set("burst", 11);
    assert_eq!((state(&rig.cycle(both(20, 30)).await), rig.writes()), ("failed DRIFT".into(), 0));
    assert_eq!(rig.scenario("limits").await.granted().desired, *pair(true).initial_values());
    assert_eq!(rig.cycle(rate(20)).await.status, Status::Done);
}

#[tokio::test(start_paused = true)]
async fn drift_in_any_field_stops_a_target_that_writes_them_all() {
    let rig = rig_on(Target::new("the setting").together().writes_all_fields()).await;
    rig.plan.setting.set("burst", 11);
    let stopped = rig.cycle(rate(20)).await;
    assert!(
        stopped.detail.unwrap().contains("burst = 11, not 10, and this write would set that too")
    );
    rig.plan.setting.set("burst", 10);
    rig.cycle(rate(20)).await;
    assert_eq!(json!(rig.plan.setting.writes()[0].desired), json!({ "burst": 10, "rate": 20 }));
}

#[tokio::test(start_paused = true)]
async fn half_of_a_lost_change_on_the_target_is_no_outcome() {
    let rig = rig_on(Target::new("the setting").together().fenced()).await;
    rig.plan.setting.will(Play::Hang);
    let request = rig.approved(both(20, 30)).await;
    rig.die_sending(&request, &rig.plan.setting).await;
    rig.plan.setting.set_rate(20);
    rig.jump(LEASE);
    assert_eq!((rig.send(&request).await.status, rig.writes()), (Status::Unknown, 0));
}
