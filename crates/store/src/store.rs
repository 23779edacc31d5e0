//! The trait that every backend implements.

use std::{fmt::Debug, sync::Arc, time::Duration};

use async_trait::async_trait;

use crate::{Commit, CommitError, Due, LogEntry, Read, Record, Scan, StoreError, StreamInfo, View};

/// Streams of records, log entries and outbox entries, changed by optimistic commits.
///
/// Every call sees all the commits that returned before it began. A backend starts each method
/// with the matching check from [`limits`](crate::limits).
#[async_trait]
pub trait Store: Send + Sync + Debug + 'static {
    /// Gives one consistent view across streams, with the store's time.
    async fn read(&self, read: &Read) -> Result<View, StoreError>;

    /// Applies a commit whole or not at all. Dropping the future leaves the outcome unknown.
    ///
    /// Commits are serializable, over the streams that they rely on too, absent ones included. The
    /// first of these that holds decides the outcome:
    ///
    /// 1. The commit was already applied, however long ago: `Ok`, and nothing changes.
    /// 2. A stream is not at its expected revision: [`Conflict`](CommitError::Conflict).
    /// 3. The deadline has come, or had at an earlier attempt: `Conflict`. The backend durably
    ///    remembers the token, so that a copy still in flight cannot land if the clock jumps back.
    /// 4. Otherwise it is applied: `Ok`.
    async fn commit(&self, commit: &Commit) -> Result<(), CommitError>;

    /// Gives one page of records.
    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError>;

    /// Gives up to `limit` log entries numbered above `after`, in order. The first is numbered 1.
    async fn log(
        &self,
        stream: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogEntry>, StoreError>;

    /// Gives up to `limit` streams whose names start with `prefix` and sort past `after`, in byte order.
    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError>;

    /// Takes up to `limit` outbox entries of these queues whose time has come, ordered by due time,
    /// stream and key, and atomically makes them due again `duration` from now.
    ///
    /// No revision changes. A lease is only a hint that spares duplicate work: a crash may undo it.
    async fn lease(
        &self,
        queues: &[String],
        limit: usize,
        duration: Duration,
    ) -> Result<Vec<Due>, StoreError>;

    /// Gives the store's time, in milliseconds since the Unix epoch. It may jump either way.
    async fn now(&self) -> Result<i64, StoreError>;
}

#[async_trait]
impl<S: Store + ?Sized> Store for Arc<S> {
    async fn read(&self, read: &Read) -> Result<View, StoreError> {
        S::read(self, read).await
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        S::commit(self, commit).await
    }

    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError> {
        S::records(self, scan).await
    }

    async fn log(
        &self,
        stream: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogEntry>, StoreError> {
        S::log(self, stream, after, limit).await
    }

    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError> {
        S::streams(self, prefix, after, limit).await
    }

    async fn lease(
        &self,
        queues: &[String],
        limit: usize,
        duration: Duration,
    ) -> Result<Vec<Due>, StoreError> {
        S::lease(self, queues, limit, duration).await
    }

    async fn now(&self) -> Result<i64, StoreError> {
        S::now(self).await
    }
}
