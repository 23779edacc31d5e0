//! Threads and real processes on one SQLite file.

use std::{fs, sync::Arc};

use super::{children::in_eight_processes, *};

/// Half of the racers apply the change and half reject it. Gives "won" or the refusal's code.
async fn race(bench: &DurableWorkbench, change: &pawl_control::Change, racer: usize) -> String {
    let decision = [Decision::Apply, Decision::Reject][racer % 2];
    let decide =
        Decide::new(change.id(), decision, change.binding_digest(decision).unwrap(), "racer");
    bench.run(decide).await.unwrap().map_or_else(|refusal| refusal.code(), |_| "won").into()
}

async fn assert_one_winner(bench: &DurableWorkbench, results: &[String]) {
    let winner = results.iter().position(|result| result == "won").unwrap();
    assert_eq!(results.iter().filter(|result| *result == "NOT_FOUND").count(), results.len() - 1);
    let snapshot = bench.snapshot().await.unwrap();
    assert_eq!(snapshot.changes()[0].status(), [Status::Applied, Status::Rejected][winner % 2]);
    assert_eq!(bench.verify().await.unwrap().count(), 1 + results.len() as u64);
}

#[tokio::test]
async fn of_eight_processes_that_decide_one_change_exactly_one_wins() {
    let folder = tempfile::tempdir().unwrap();
    let bench = on_file(folder.path()).await;
    let change = bench.change(&propose(&bench, "r1", 20).await).await.unwrap();
    fs::write(folder.path().join("seen"), json!(change).to_string()).unwrap();

    let work = async |folder: &Path, racer| {
        let seen = serde_json::from_slice(&fs::read(folder.join("seen")).unwrap()).unwrap();
        race(&on_file(folder).await, &seen, racer).await
    };
    if let Some(results) = in_eight_processes(folder.path(), work).await {
        assert_one_winner(&bench, &results).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_sixteen_threads_that_decide_one_change_exactly_one_wins() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("pawl.db")).await.unwrap();
    let first = bench(store.clone());
    let change = first.change(&propose(&first, "r1", 20).await).await.unwrap().unwrap();

    let start = Arc::new(std::sync::Barrier::new(16));
    let racers = Vec::from_iter((0..16).map(|racer| {
        let (bench, change, start) = (bench(store.clone()), change.clone(), start.clone());
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || {
            start.wait();
            runtime.block_on(race(&bench, &change, racer))
        })
    }));
    let mut results = Vec::new();
    for racer in racers {
        results.push(racer.await.unwrap());
    }
    assert_one_winner(&first, &results).await;
}

#[tokio::test]
async fn eight_processes_on_an_empty_file_lose_none_of_their_proposals() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("pawl.db"), "").unwrap();
    let work = async |folder: &Path, racer| {
        let bench = on_file(folder).await;
        let mut ids = String::new();
        for number in 0..100 {
            ids +=
                &format!("{}\n", propose(&bench, &format!("r{racer}.{number}"), 11 + number).await);
        }
        ids
    };
    if let Some(results) = in_eight_processes(folder.path(), work).await {
        let bench = on_file(folder.path()).await;
        let snapshot = bench.snapshot().await.unwrap();
        let mut stored =
            Vec::from_iter(snapshot.with_status(Status::Pending).map(|change| change.id()));
        let mut answered = Vec::from_iter(results.iter().flat_map(|ids| ids.lines()));
        stored.sort_unstable();
        answered.sort_unstable();
        assert_eq!((stored.len(), &stored), (800, &answered));
        assert_eq!(bench.verify().await.unwrap().count(), 800);
    }
}
