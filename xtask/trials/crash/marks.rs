//! What each process says that it is doing, in one file, so that the order is the true one.

use std::{fs::File, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use pawl_gate::Status;
use pawl_store::{
    Commit, CommitError, Due, LogEntry, Read, Record, Scan, Store, StoreError, StreamInfo, View,
};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::lines::{self, Lines};

const FILE: &str = "marks";

/// What a worker is doing. It does several things at once, and a kill counts for the first of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// In an executor's `dispatch`, for a request that nobody has begun to recover. So the claim is
    /// stored and the outcome is not. The commits on either side, which may have landed, do not count.
    ClaimToOutcome,
    /// In an executor's `recover`.
    Recovering,
    Voting,
    Proposing,
    /// In any commit. If in none of the above, that is a claim, a renewal or an outcome.
    Committing,
    /// Opening its store and gate.
    Starting,
    /// Between the others.
    Other,
}

/// A stretch of one worker's time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub worker: u32,
    pub phase: Phase,
    pub request: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Mark {
    Began(Span),
    Ended(Span),
    /// The worker's gate is open.
    Ready(u32),
    Frozen(u32),
    /// The worker has died of its kill.
    Killed(u32),
    /// An approver is about to approve the request, which they know to be for this value.
    Approving {
        request: String,
        by: String,
        value: u64,
    },
    /// The gate answered that it had stored this step of the request's timeline.
    Acknowledged {
        request: String,
        what: String,
        by: String,
        status: Status,
    },
}

/// One process's pen.
#[derive(Debug, Clone)]
pub struct Marks {
    file: Arc<File>,
    worker: u32,
    sending: Arc<Notify>,
}

impl Marks {
    pub fn open(folder: &Path, worker: u32) -> Result<Self> {
        Ok(Self {
            file: Arc::new(lines::open(&folder.join(FILE))?),
            worker,
            sending: Arc::default(),
        })
    }

    pub fn read(folder: &Path) -> Result<Vec<Mark>> {
        Lines::read(&folder.join(FILE))?.parse().collect()
    }

    pub fn put(&self, mark: &Mark) {
        // The gate would catch a panic, and the run would go on with a false record.
        if let Err(error) = lines::append(&self.file, mark) {
            eprintln!("cannot write a mark: {error}");
            std::process::abort();
        }
    }

    /// Marks a phase that lasts until the guard is dropped.
    pub fn during(&self, phase: Phase, request: Option<String>) -> Guard<'_> {
        let span = Span { worker: self.worker, phase, request };
        self.put(&Mark::Began(span.clone()));
        if phase == Phase::ClaimToOutcome {
            self.sending.notify_one();
        }
        Guard(self, span)
    }

    /// Completes once this process has begun to send an effect.
    pub async fn first_send(&self) {
        self.sending.notified().await;
    }
}

#[must_use]
pub struct Guard<'a>(&'a Marks, Span);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.put(&Mark::Ended(self.1.clone()));
    }
}

/// A store whose commits are marked.
#[derive(Debug)]
pub struct Marked(pub Arc<dyn Store>, pub Marks);

#[async_trait]
impl Store for Marked {
    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        let _phase = self.1.during(Phase::Committing, None);
        self.0.commit(commit).await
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
