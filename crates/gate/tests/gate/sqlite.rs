//! Restarts, races and the cost of a cycle, on a real file.

use std::{fs, path::Path};

use pawl_control::Scalar;
use pawl_store::SqliteStore;
use tokio::task::JoinSet;

use crate::{children::in_eight_processes, rig::*};

async fn store(folder: &Path) -> SqliteStore {
    SqliteStore::open(folder.join("pawl.db")).await.unwrap()
}

async fn open(plan: &Plan, folder: &Path) -> Desk {
    Desk::open(plan.gate(store(folder).await)).await
}

#[tokio::test]
async fn a_restart_just_after_the_target_commits_only_observes() {
    let (folder, plan) = (tempfile::tempdir().unwrap(), Plan::default());
    plan.setting.will(Play::LandAndHang);
    plan.payments.will(Play::LandAndHang);
    let first =
        Desk::open(plan.gate(store(folder.path()).await).lease(Duration::from_millis(200))).await;
    let (change, call) = (first.approved(rate(20)).await, first.approved(refund(1)).await);
    first.die_sending(&change, &plan.setting).await;
    first.die_sending(&call, &plan.payments).await;
    drop(first);

    let second = open(&plan, folder.path()).await;
    let (stop, running) = background(second.dispatcher());
    for request in [&change, &call] {
        second.wait(&request.id, MINUTE).await.granted();
    }
    drop(stop);
    running.await.unwrap();
    assert_eq!(
        [second.send(&change).await.status, second.send(&call).await.status],
        [Status::Done, Status::Unknown]
    );
    assert_eq!((plan.setting.writes().len(), plan.payments.writes().len()), (1, 1));
}

#[tokio::test]
async fn a_request_its_id_and_its_first_approval_survive_a_restart() {
    let (folder, plan) = (tempfile::tempdir().unwrap(), Plan::default().quorum(2));
    let request = open(&plan, folder.path()).await.approved(refund(1).request_id("r")).await;

    let desk = open(&plan, folder.path()).await;
    assert_eq!(desk.ask(refund(1).request_id("r")).await, request);
    assert_eq!(
        desk.propose(&bot(), &refund(2).request_id("r")).await.refused(),
        "IDEMPOTENCY_CONFLICT"
    );
    assert_eq!(desk.approve("ann", &request).await.refused(), "ALREADY_APPROVED");
    desk.approve("bob", &request).await.granted();
    drop(desk);

    for _ in 0..2 {
        open(&plan, folder.path()).await.dispatcher().run_due().await.granted();
        assert_eq!(plan.payments.writes().len(), 1);
    }
}

#[tokio::test]
async fn of_eight_processes_that_approve_or_reject_one_request_exactly_one_wins() {
    let (folder, plan) = (tempfile::tempdir().unwrap(), Plan::default());
    let desk = open(&plan, folder.path()).await;
    let request = desk.ask(refund(1)).await;
    fs::write(folder.path().join("seen"), json!(request).to_string()).unwrap();

    let work = async |folder: &Path, racer: usize| {
        let seen = serde_json::from_slice(&fs::read(folder.join("seen")).unwrap()).unwrap();
        let (desk, act) = (open(&plan, folder).await, [Act::Approve, Act::Reject][racer % 2]);
        let answer = desk.cast(act, plan.approvers[racer % 3].0, &seen).await.unwrap();
        desk.send(&seen).await;
        let answer = answer.as_ref().map_or_else(Refusal::reason, |_| "won");
        format!("{answer} {}", plan.payments.writes().len())
    };
    if let Some(results) = in_eight_processes(folder.path(), work).await {
        let count = |test: fn(&str) -> bool| results.iter().filter(|it| test(it)).count();
        let winner = results.iter().position(|it| it.starts_with("won")).unwrap();
        assert_eq!(count(|it| it.starts_with("NOT_PENDING")), 7, "{results:?}");
        let outcome = (desk.now(&request).await.status, count(|it| !it.ends_with(" 0")));
        assert_eq!(outcome, [(Status::Done, 1), (Status::Rejected, 0)][winner % 2]);
    }
}

#[tokio::test]
async fn a_cycle_costs_at_most_four_syncs() {
    for in_background in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let store = store(folder.path()).await;
        // No renewal falls due, however slow the machine.
        let desk = Desk::open(Plan::default().gate(store.clone()).lease(10 * MINUTE)).await;
        let _running = in_background.then(|| background(desk.dispatcher()));
        for intent in [rate(20), refund(1).request_id("r"), rate(30)] {
            let before = store.synced_commits();
            let request = desk.approved(intent).await;
            if !in_background {
                desk.send(&request).await;
            }
            assert_eq!(desk.wait(&request.id, MINUTE).await.granted().status, Status::Done);
            assert!((1..=4).contains(&(store.synced_commits() - before)));
        }
    }
}

#[tokio::test]
async fn an_approval_shares_its_sync_with_the_claim_only_if_nothing_stands_between_them() {
    let (folder, plan) = (tempfile::tempdir().unwrap(), Plan::default());
    let store = store(folder.path()).await;
    let desk = Desk::open(plan.gate(store.clone()).lease(10 * MINUTE)).await;
    let cycle = async |intent| {
        let (before, request) = (store.synced_commits(), desk.ask(intent).await);
        let ended =
            desk.decide_and_dispatch(&request.id, &vote(Act::Approve, "ann", &request)).await;
        (ended.granted().status, store.synced_commits() - before)
    };
    // The first call finds out that the tool has nothing to show. The setting has, every time.
    assert_eq!(cycle(refund(1)).await, (Status::Done, 4));
    assert_eq!(cycle(refund(2)).await, (Status::Done, 3));
    assert_eq!([cycle(rate(20)).await, cycle(rate(30)).await], [(Status::Done, 4); 2]);
    let receipts = desk.log(&Subject::Tool("refund".into()), 5, 9).await.unwrap();
    assert_eq!(
        Vec::from_iter(receipts.iter().map(|it| it.receipt.tool())),
        ["propose", "approve", "claim", "observe"]
    );

    let request = desk.ask(refund(3)).await;
    let forged = vote(Act::Approve, "nobody", &request);
    assert_eq!(desk.decide_and_dispatch(&request.id, &forged).await.refused(), "NOT_AN_APPROVER");
    desk.freeze_as("bob").await;
    assert_eq!((cycle(refund(4)).await.0, plan.payments.writes().len()), (Status::Approved, 2));
}

/// Has 64 clients each take one request through two gates on one file. Gives how each ended.
async fn crowd(plan: &Plan, intent: fn(i64) -> Intent) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let desks = [open(plan, folder.path()).await, open(plan, folder.path()).await];
    let _running = desks.each_ref().map(|desk| background(desk.dispatcher()));
    let clients = JoinSet::from_iter((0..64).map(|client| {
        let desk = desks[client as usize % 2].clone();
        async move {
            let agent = Agent::new(format!("bot{}", client % 5));
            let request = desk.propose(&agent, &intent(20 + client)).await.granted();
            match desk.approve("ann", &request).await.unwrap() {
                Ok(_) => state(&desk.wait(&request.id, MINUTE).await.granted()),
                Err(refusal) => refusal.reason().into(),
            }
        }
    }));
    clients.join_all().await
}

#[tokio::test(flavor = "multi_thread")]
async fn sixty_four_clients_of_one_scenario_all_get_answers() {
    let plan = Plan::default();
    let (endings, mut held) = (crowd(&plan, rate).await, Scalar::from(10));
    assert!(endings.iter().all(|it| ["done", "STALE", "BLOCKED"].contains(&&**it)), "{endings:?}");
    assert_eq!(endings.iter().filter(|it| *it == "done").count(), plan.setting.writes().len());
    assert_ne!(plan.setting.rate(), 10);
    for write in plan.setting.writes() {
        assert_eq!(write.changes[0].before, held);
        held = write.changes[0].after.clone();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sixty_four_clients_of_one_tool_are_each_served_once() {
    let plan = Plan::default();
    assert_eq!(crowd(&plan, refund).await, ["done"; 64]);
    assert_eq!(plan.payments.writes().len(), 64);
}
