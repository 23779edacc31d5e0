//! The durable workbench, on real stores.
#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../common/children.rs"]
mod children;
mod faults;
mod processes;

use std::path::Path;

use pawl_control::{
    Adapter, Assessment, Decision, Field, Host, Proposal, Refusal, Risk, Status, Text, json,
    op::{Apply, Arm, Decide, Rebase},
};
use pawl_gate::{DurableWorkbench, Error};
use pawl_store::{Commit, MemoryStore, Read, SqliteStore, Store};
use serde_json::json;

fn adapter_with(revision: &str) -> Adapter {
    Adapter::builder("limits")
        .policy_revision(revision)
        .field(Field::integer("rate", 0..=10_000, 10).describe("Rate", "Requests a second."))
        .policy(|_| Assessment::allow(Risk::Low, "Within bounds."))
        .unwrap()
}

fn bench(store: impl Store) -> DurableWorkbench {
    DurableWorkbench::new(store, "main", adapter_with(""), Host::system()).unwrap()
}

async fn on_file(folder: &Path) -> DurableWorkbench {
    bench(SqliteStore::open(folder.join("pawl.db")).await.unwrap())
}

async fn propose(bench: &DurableWorkbench, request_id: &str, rate: i64) -> Text {
    bench.run(Proposal::new(request_id, "rate", rate, "Load.")).await.unwrap().unwrap().id
}

async fn approval<'a>(bench: &DurableWorkbench, id: &'a str, decision: Decision) -> Decide<'a> {
    let digest = bench.change(id).await.unwrap().unwrap().binding_digest(decision).unwrap();
    Decide::new(id, decision, digest, "lead")
}

async fn set(bench: &DurableWorkbench, request_id: &str, rate: i64) {
    let id = propose(bench, request_id, rate).await;
    bench.run(approval(bench, &id, Decision::Apply).await).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_value_that_went_away_and_came_back_revives_no_old_proposal() {
    let folder = tempfile::tempdir().unwrap();
    let bench = on_file(folder.path()).await;
    let old = propose(&bench, "old", 15).await;
    set(&bench, "up", 20).await;
    set(&bench, "down", 10).await;

    let decided = bench.run(approval(&bench, &old, Decision::Apply).await).await.unwrap();
    bench.run(Arm(&old, Decision::Apply)).await.unwrap().unwrap();
    let typed = bench.run(Apply(&old)).await.unwrap();
    bench.run(Arm(&old, Decision::Apply)).await.unwrap().unwrap();
    let from_json = bench.run(json::Call::apply(&json!({ "id": old }))).await.unwrap();

    for refusal in [decided.unwrap_err(), typed.unwrap_err(), from_json.unwrap_err()] {
        assert_eq!(refusal.code(), "STALE_BASELINE");
    }
    assert!(bench.values().await.unwrap().is("rate", 10));
}

#[tokio::test]
async fn a_request_id_stays_bound_to_its_payload_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let first = propose(&on_file(folder.path()).await, "r1", 20).await;

    let bench = on_file(folder.path()).await;
    let other = bench.run(Proposal::new("r1", "rate", 30, "Load.")).await.unwrap();
    assert_eq!(other.unwrap_err().code(), "IDEMPOTENCY_CONFLICT");
    let same = bench.run(Proposal::new("r1", "rate", 20, "Load.")).await.unwrap().unwrap();
    assert_eq!((same.id, same.replayed), (first, true));
    assert_eq!(bench.verify().await.unwrap().count(), 3);
}

#[tokio::test]
async fn an_arm_does_not_outlive_its_process() {
    let store = MemoryStore::new();
    let (before, after) = (bench(store.clone()), bench(store));
    let id = propose(&before, "r1", 20).await;
    before.run(Arm(&id, Decision::Apply)).await.unwrap().unwrap();

    assert_eq!(after.snapshot().await.unwrap().armed(), None);
    assert_eq!(
        after.run(Apply(&id)).await.unwrap().unwrap_err().code(),
        "USER_ACTIVATION_REQUIRED"
    );
}

#[tokio::test]
async fn there_is_no_lifetime_limit_unless_asked() {
    let bench = bench(MemoryStore::new());
    for rate in 11..1_211 {
        set(&bench, &format!("r{rate}"), rate).await;
    }
    assert_eq!(bench.snapshot().await.unwrap().with_status(Status::Applied).count(), 1_200);
    assert_eq!(bench.verify().await.unwrap().count(), 2_400);

    let answer = bench.with_session_limits().run(Proposal::new("more", "rate", 1, "Load.")).await;
    assert!(matches!(answer, Ok(Err(Refusal::SessionRequestLimit { limit: 50, .. }))));
}

#[tokio::test]
async fn instances_on_one_store_share_nothing() {
    let store = MemoryStore::new();
    let other =
        DurableWorkbench::new(store.clone(), "other", adapter_with(""), Host::system()).unwrap();
    let main = bench(store);
    let id = propose(&main, "r1", 20).await;

    assert_eq!(other.change(&id).await.unwrap(), None);
    assert_ne!(propose(&other, "r1", 30).await, id);
}

#[tokio::test]
async fn ids_that_cannot_be_keys_are_refused_like_any_other() {
    let bench = bench(MemoryStore::new());
    let long = "x".repeat(5_000);
    for (id, code) in [("a\0b", "NOT_FOUND"), ("", "INVALID_INPUT"), (&long, "INVALID_INPUT")] {
        assert_eq!(bench.run(Apply(id)).await.unwrap().unwrap_err().code(), code);
        assert_eq!(bench.change(id).await.unwrap(), None);
    }
    assert!(
        DurableWorkbench::new(MemoryStore::new(), "a\0b", adapter_with(""), Host::system())
            .is_err()
    );
}

#[tokio::test]
async fn another_policy_decides_nothing_until_it_is_rebased_onto() {
    let store = MemoryStore::new();
    let old = bench(store.clone());
    let new = DurableWorkbench::new(store, "main", adapter_with("2"), Host::system()).unwrap();
    let id = propose(&old, "r1", 20).await;
    let is_shut_out = async |bench: &DurableWorkbench| {
        matches!(
            bench.run(Apply(&id)).await,
            Err(Error::Engine(pawl_control::Error::AdapterChanged))
        )
    };

    assert!(is_shut_out(&new).await);
    new.run(Rebase).await.unwrap().unwrap();
    assert!(is_shut_out(&old).await);
    let answer = new.run(approval(&new, &id, Decision::Apply).await).await.unwrap();
    assert_eq!(answer.unwrap_err().code(), "STALE_BASELINE");
}

#[tokio::test]
async fn a_damaged_or_missing_head_is_never_taken_for_a_fresh_start() {
    for damage in [Some(&b"{}"[..]), None] {
        let store = MemoryStore::new();
        let bench = bench(store.clone());
        set(&bench, "r1", 20).await;

        let stream = "workbench/main";
        let mut commit = Commit::new();
        let write = commit
            .write(stream, store.read(&Read::new().stream(stream)).await.unwrap().revision(stream));
        match damage {
            Some(bytes) => write.put("head", bytes),
            None => write.delete("head"),
        };
        store.commit(&commit).await.unwrap();
        assert!(matches!(bench.values().await, Err(Error::Unreadable { .. })));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_snapshot_is_one_moment_while_another_writes() {
    let bench = bench(MemoryStore::new());
    let writer = tokio::spawn({
        let bench = bench.clone();
        async move {
            for rate in 11..611 {
                set(&bench, &format!("r{rate}"), rate).await;
            }
        }
    });
    loop {
        let snapshot = bench.snapshot().await.unwrap();
        assert_eq!(snapshot.with_status(Status::Applied).count() as u64, snapshot.policy_version());
        assert_eq!(snapshot.changes().len() as u64, snapshot.request_count());
        if writer.is_finished() {
            break writer.await.unwrap();
        }
    }
}
