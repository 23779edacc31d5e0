//! The suite on each backend, the suite against planted bugs, and `settle` against planted faults.

#![allow(clippy::unwrap_used)]

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use pawl_store::{
    Commit, CommitError, Due, ErrorKind, LogEntry, MemoryStore, Read, Record, Scan, SqliteStore,
    Store, StoreError, StreamInfo, View, settle, testkit,
};

#[tokio::test(flavor = "multi_thread")]
async fn the_memory_store_passes() {
    let report = testkit::run(|| async { Ok(MemoryStore::new()) }).await;
    assert!(report.passed(), "{report}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_sqlite_store_passes() {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    let report = testkit::run(|| {
        count += 1;
        SqliteStore::open(folder.path().join(format!("{count}.db")))
    })
    .await;
    assert!(report.passed(), "{report}");
}

#[tokio::test]
async fn the_suite_catches_planted_bugs() {
    for (bug, case) in [
        (Bug::CallsConflictsApplied, "one_of_many_rivals_wins"),
        (Bug::TearsReads, "reads_never_see_half_a_commit"),
        (Bug::LeasesForNoTime, "an_entry_is_leased_to_one_worker"),
        (Bug::CutsPages, "agrees_with_a_naive_model"),
    ] {
        let report =
            testkit::run(|| async move { Ok(Faulty { bug: Some(bug), ..Faulty::default() }) })
                .await;
        let caught =
            report.cases().iter().any(|found| found.name == case && found.failure.is_some());
        assert!(caught && !report.passed(), "{bug:?}\n{report}");
    }
}

#[tokio::test]
async fn the_suite_fails_without_a_store() {
    let report = testkit::run(|| async { Err::<MemoryStore, _>(outage()) }).await;
    assert!(!report.passed() && report.cases().iter().all(|case| case.failure.is_some()));
}

#[tokio::test(start_paused = true)]
async fn settling_repeats_only_what_is_unknown() {
    use Fault::{LoseAnswer, LoseRequest, Refuse};
    for (faults, expected, revision) in [
        (vec![LoseAnswer, Refuse, LoseAnswer], "Ok", 1),
        (vec![LoseRequest; 7], "Ok", 1),
        (vec![LoseRequest; 8], "Err(Unknown", 0),
        (vec![Refuse], "Err(NotWritten", 0),
        ([&[LoseAnswer][..], &[Refuse; 7]].concat(), "Err(Unknown", 1),
    ] {
        let store = Faulty { faults: Mutex::new(faults.clone().into_iter()), ..Faulty::default() };
        let outcome = format!("{:?}", settle(&store, &creation()).await);
        assert!(outcome.starts_with(expected), "{faults:?} gave {outcome}");
        assert_eq!(
            store.read(&Read::new().stream("a")).await.unwrap().revision("a"),
            revision,
            "{faults:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_settled_conflict_outlasts_a_clock_that_jumps_back() {
    let clock = Arc::new(AtomicI64::new(100));
    let time = clock.clone();
    let inner = MemoryStore::with_clock(move || time.load(Ordering::Relaxed));
    let store =
        Faulty { inner, bug: None, faults: Mutex::new(vec![Fault::LoseRequest].into_iter()) };
    let mut commit = creation();
    commit.deadline(100);
    assert!(matches!(settle(&store, &commit).await, Err(CommitError::Conflict)));
    clock.store(99, Ordering::Relaxed);
    assert!(
        matches!(store.commit(&commit).await, Err(CommitError::Conflict)),
        "the lost copy landed"
    );
    store.commit(creation().deadline(100)).await.unwrap();
}

fn creation() -> Commit {
    let mut commit = Commit::new();
    commit.write("a", 0);
    commit
}

fn outage() -> StoreError {
    StoreError::new(ErrorKind::Unavailable, "the link is down")
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    CallsConflictsApplied,
    TearsReads,
    LeasesForNoTime,
    CutsPages,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    LoseRequest,
    LoseAnswer,
    Refuse,
}

#[derive(Debug, Default)]
struct Faulty {
    inner: MemoryStore,
    bug: Option<Bug>,
    /// What befalls each of the next commits.
    faults: Mutex<std::vec::IntoIter<Fault>>,
}

#[async_trait]
impl Store for Faulty {
    async fn read(&self, read: &Read) -> Result<View, StoreError> {
        let mut view = self.inner.read(read).await?;
        if let (Some(Bug::TearsReads), Some((stream, _))) = (self.bug, read.streams().last()) {
            tokio::task::yield_now().await;
            view.set_revision(stream, self.inner.read(read).await?.revision(stream));
        }
        Ok(view)
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        let fault = self.faults.lock().unwrap().next();
        match fault {
            Some(Fault::Refuse) => Err(CommitError::NotWritten(outage())),
            Some(Fault::LoseRequest) => Err(CommitError::Unknown(outage())),
            Some(Fault::LoseAnswer) => {
                self.inner.commit(commit).await.and(Err(CommitError::Unknown(outage())))
            }
            None => match self.inner.commit(commit).await {
                Err(CommitError::Conflict) if self.bug == Some(Bug::CallsConflictsApplied) => {
                    Ok(())
                }
                outcome => outcome,
            },
        }
    }

    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError> {
        let most = if self.bug == Some(Bug::CutsPages) { 15 } else { usize::MAX };
        Ok(self.inner.records(scan).await?.into_iter().take(most).collect())
    }

    async fn log(
        &self,
        stream: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogEntry>, StoreError> {
        self.inner.log(stream, after, limit).await
    }

    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError> {
        self.inner.streams(prefix, after, limit).await
    }

    async fn lease(
        &self,
        queues: &[String],
        limit: usize,
        duration: Duration,
    ) -> Result<Vec<Due>, StoreError> {
        let duration =
            if self.bug == Some(Bug::LeasesForNoTime) { Duration::ZERO } else { duration };
        self.inner.lease(queues, limit, duration).await
    }

    async fn now(&self) -> Result<i64, StoreError> {
        self.inner.now().await
    }
}
