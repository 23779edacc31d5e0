//! Undoing the latest change that landed.

use crate::rig::*;

fn undo(request: &Request) -> Motion {
    Motion::rollback(request.id.clone())
}

#[tokio::test(start_paused = true)]
async fn only_the_latest_change_rolls_back_and_only_once() {
    let rig = Rig::new().await;
    let (older, latest) = (rig.cycle(rate(20)).await, rig.cycle(rate(30)).await);
    let refusal = rig.word("bob", undo(&older)).await.unwrap().unwrap_err();
    assert!(refusal.message().ends_with("propose limits rate 10"), "{refusal}");
    let rollback = rig.send(&rig.table("bob", undo(&latest)).await).await;
    assert_eq!((rollback.status, rollback.statement.risk), (Status::Done, Risk::Medium));
    assert_eq!((rig.desired().await, rig.plan.setting.rate()), (20, 20));
    for change in [older, latest, rollback] {
        assert_eq!(rig.word("bob", undo(&change)).await.refused(), "NOT_LATEST");
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_change_that_is_done_rolls_back() {
    let rig = Rig::new().await;
    let (call, pending) = (rig.cycle(refund(1)).await, rig.ask(rate(20)).await);
    rig.freeze_as("ann").await;
    for request in [call, pending, rig.table("ann", Motion::thaw()).await] {
        assert_eq!(rig.word("bob", undo(&request)).await.refused(), "NOT_REVERSIBLE");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_fails_is_restored() {
    let rig = Rig::new().await;
    let change = rig.cycle(rate(20)).await;
    rig.plan.setting.will(Play::Say(Observation::NoEffect("read-only".into())));
    let rollback = rig.send(&rig.table("bob", undo(&change)).await).await;
    assert_eq!((rollback.status, rig.desired().await), (Status::Failed, 20));
}

fn fail_next(rig: &Rig) {
    rig.plan.setting.will(Play::Say(Observation::NoEffect("read-only".into())));
}

async fn edit_rules(rig: &Rig, revision: &str) {
    let adapter = adapter(revision, [rate_field(1_000)]);
    rig.activate(&Plan { adapter, ..rig.plan.clone() }).await;
}

/// Each moves the scenario's version, and leaves its values as they were.
async fn detour(rig: &Rig, kind: usize) {
    match kind {
        0 => drop(rig.cast(Act::Cancel, "ann", &rig.approved(rate(70)).await).await.granted()),
        1 => {
            let later = rig.approved(rate(70)).await;
            rig.jump(EXPIRY);
            assert_eq!(rig.now(&later).await.status, Status::Expired);
        }
        2 => {
            fail_next(rig);
            assert_eq!(rig.cycle(rate(70)).await.status, Status::Failed);
        }
        3 => edit_rules(rig, &rig.overview().await.unwrap().epoch.to_string().repeat(2)).await,
        _ => {
            let later = rig.approved(rate(70)).await;
            edit_rules(rig, &rig.overview().await.unwrap().epoch.to_string().repeat(3)).await;
            assert_eq!(rig.now(&later).await.status, Status::Stale);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_latest_change_that_landed_rolls_back_after_any_that_did_not() {
    for kinds in (0..5).flat_map(|first| (0..5).map(move |second| [first, second])) {
        let rig = Rig::new().await;
        let older = rig.cycle(rate(20)).await;
        detour(&rig, kinds[1]).await;
        let latest = rig.cycle(rate(30)).await;
        for kind in kinds {
            detour(&rig, kind).await;
            assert_eq!(rig.word("bob", undo(&older)).await.refused(), "NOT_LATEST", "{kinds:?}");
            rig.word("bob", undo(&latest)).await.granted();
        }
        let rollback = rig.send(&rig.table("bob", undo(&latest)).await).await;
        assert_eq!(rollback.status, Status::Done);
        assert_eq!((rig.desired().await, rig.plan.setting.rate()), (20, 20));
        for change in [&older, &latest, &rollback] {
            assert_eq!(rig.word("bob", undo(change)).await.refused(), "NOT_LATEST", "{kinds:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_failed_can_be_tried_again() {
    let rig = Rig::new().await;
    let change = rig.cycle(rate(20)).await;
    for _ in 0..3 {
        fail_next(&rig);
        let rollback = rig.send(&rig.table("bob", undo(&change)).await).await;
        assert_eq!((rollback.status, rig.desired().await), (Status::Failed, 20));
    }
    assert_eq!(rig.send(&rig.table("bob", undo(&change)).await).await.status, Status::Done);
    assert_eq!((rig.desired().await, rig.plan.setting.rate()), (10, 10));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_after_a_rule_was_edited_is_assessed_by_the_new_rule() {
    let rig = Rig::new().await;
    let change = rig.cycle(rate(20)).await;
    let edit = async |revision: &str, verdict: Assessment| {
        let builder = Adapter::builder("limits").policy_revision(revision).field(rate_field(1_000));
        let adapter = builder.policy(move |change| match change.lowers() {
            true => verdict.clone(),
            false => Assessment::allow(Risk::Low, "Up."),
        });
        let adapter = adapter.unwrap();
        rig.activate(&Plan { adapter, ..rig.plan.clone() }).await;
        rig.word("bob", undo(&change)).await
    };
    let risk =
        async |revision, risk| edit(revision, Assessment::allow(risk, "So.")).await.granted();
    assert_eq!(risk("2", Risk::High).await.statement.risk, Risk::High);
    assert_eq!(risk("3", Risk::Low).await.statement.risk, Risk::Medium);
    assert_eq!(
        edit("4", Assessment::deny("FLOOR", Risk::High, "No.")).await.refused(),
        "POLICY_DENIED"
    );
}

#[tokio::test(start_paused = true)]
async fn a_rollback_says_so_if_its_change_went_to_another_target() {
    let rig = Rig::new().await;
    let change = rig.cycle(rate(20)).await;
    rig.activate(&Plan::on(Target::new("the new setting"))).await;
    let reasons = rig.word("bob", undo(&change)).await.granted().content.reasons;
    assert_eq!(reasons[1], "The change went to another target, which keeps it: the setting");
}
