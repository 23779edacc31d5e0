//! A store that fails at the commit.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use pawl_store::{
    CommitError, Due, ErrorKind, LogEntry, Record, Scan, StoreError, StreamInfo, View,
};

use super::*;

#[derive(Debug, Clone, Copy)]
enum Fault {
    NotWritten,
    RequestLost,
    ReplyLost,
}

#[derive(Debug)]
struct Flaky(MemoryStore, Mutex<VecDeque<Fault>>);

fn flaky(faults: &[Fault]) -> DurableWorkbench {
    bench(Flaky(MemoryStore::new(), Mutex::new(faults.iter().copied().collect())))
}

#[async_trait::async_trait]
impl Store for Flaky {
    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        let cause = StoreError::new(ErrorKind::Unavailable, "the cable is out");
        let fault = self.1.lock().unwrap().pop_front();
        match fault {
            None => self.0.commit(commit).await,
            Some(Fault::NotWritten) => Err(CommitError::NotWritten(cause)),
            Some(Fault::RequestLost) => Err(CommitError::Unknown(cause)),
            Some(Fault::ReplyLost) => {
                self.0.commit(commit).await.and(Err(CommitError::Unknown(cause)))
            }
        }
    }

    async fn read(&self, read: &Read) -> Result<View, StoreError> {
        self.0.read(read).await
    }

    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError> {
        self.0.records(scan).await
    }

    async fn log(
        &self,
        stream: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogEntry>, StoreError> {
        self.0.log(stream, after, limit).await
    }

    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError> {
        self.0.streams(prefix, after, limit).await
    }

    async fn lease(
        &self,
        queues: &[String],
        limit: usize,
        duration: Duration,
    ) -> Result<Vec<Due>, StoreError> {
        self.0.lease(queues, limit, duration).await
    }

    async fn now(&self) -> Result<i64, StoreError> {
        self.0.now().await
    }
}

#[tokio::test]
async fn a_commit_that_was_not_written_leaves_neither_state_nor_receipt() {
    let bench = flaky(&[Fault::NotWritten]);
    assert!(matches!(
        bench.run(Proposal::new("r1", "rate", 20, "Load.")).await,
        Err(Error::Store(_))
    ));
    assert_eq!(bench.snapshot().await.unwrap().request_count(), 0);
    assert_eq!(bench.receipts(0, 10).await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_commit_of_unknown_outcome_is_settled_and_counts_once() {
    for first in [Fault::RequestLost, Fault::ReplyLost] {
        let bench = flaky(&[first, Fault::NotWritten, Fault::ReplyLost]);
        let admitted = bench.run(Proposal::new("r1", "rate", 20, "Load.")).await.unwrap().unwrap();
        assert!(!admitted.replayed);
        assert_eq!(bench.verify().await.unwrap().count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_stays_unknown_says_so() {
    let bench = flaky(&[Fault::RequestLost; 20]);
    assert!(matches!(
        bench.run(Proposal::new("r1", "rate", 20, "Load.")).await,
        Err(Error::Unsettled(_))
    ));
}
