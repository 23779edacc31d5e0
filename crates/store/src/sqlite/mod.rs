//! The backend that keeps everything in one SQLite file.

mod anchor;
mod file;
mod migrate;
mod packing;
mod pool;
mod queries;
mod upkeep;
mod writer;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use tokio::sync::oneshot;

use self::{
    anchor::{Anchor, Anchored, Pinned},
    pool::Pool,
    writer::{Job, Lease, Writer},
};
use crate::{
    Commit, CommitError, Due, ErrorKind, LogEntry, Read, Record, Scan, Store, StoreError,
    StreamInfo, View, limits, poll, system_time,
};

/// Enough that a long scan or two holds up no other read.
const READERS: usize = 4;
/// The most commits and leases in one transaction, which bounds how long other processes wait.
const BATCH: usize = 256;

/// Waking a thread can take as long as a sync does on a fast disk. So the writer stays awake this
/// long after its last job, and a caller that finds it so stays awake this long for the answer.
const LINGER: Duration = Duration::from_micros(500);
/// The most streams and records in a read that the writer may do while it has nothing else to, and
/// the most changes in a commit for which its caller stays awake.
const SMALL: usize = 16;

type Query = Box<dyn FnOnce(&Anchored) + Send>;

enum Task {
    Write(Job),
    Read(Query),
}

impl From<Query> for Task {
    fn from(query: Query) -> Self {
        Self::Read(query)
    }
}

/// A durable store in one SQLite file, which many processes on one machine may share.
///
/// It works on threads of its own. Concurrent commits through a handle and its clones share a
/// sync, and reads never wait for one. Dropping the last clone blocks until the file is closed.
///
/// Once its file is deleted, moved or replaced, every call but [`now`](Store::now) fails.
#[derive(Clone)]
pub struct SqliteStore(Arc<Shared>);

struct Shared {
    path: PathBuf,
    // Dropped in this order, so that the writer closes last and folds the WAL into the file.
    readers: Pool<Query>,
    writer: Pool<Task>,
    syncs: Arc<AtomicU64>,
}

impl SqliteStore {
    /// Opens the store at `path`, creating it if the file is missing or empty. Its folder must exist.
    /// On Unix, a file that this creates is for its owner alone.
    ///
    /// The path is never read as a URI or as `:memory:`. A file that holds anything else, or a store
    /// of a newer format, is refused as [`ErrorKind::Format`] and left as it was. A store of an older
    /// format keeps that until it is [migrated](Self::migrate).
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let path = file::absolute(path.as_ref())?;
        let (reply, opened) = oneshot::channel();
        thread::Builder::new()
            .spawn(move || drop(reply.send(Shared::open(path))))
            .map_err(no_thread)?;
        Ok(Self(Arc::new(opened.await.map_err(stopped)??)))
    }

    /// How many transactions this handle and its clones have synced to disk for commits. The syncs
    /// of opening and of SQLite's occasional checkpoints are not counted.
    #[doc(hidden)]
    pub fn synced_commits(&self) -> u64 {
        self.0.syncs.load(Ordering::Relaxed)
    }

    /// Runs `query` on a reader's thread, against one snapshot.
    async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Anchored) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.query_sized(false, query).await
    }

    /// As [`query`](Self::query), but a small one goes to the writer if
    /// that is awake and idle, since its cache is also the warm one.
    async fn query_sized<T: Send + 'static>(
        &self,
        is_small: bool,
        query: impl FnOnce(&Anchored) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let query: Query = Box::new(move |db| {
            if !reply.is_closed() {
                let answer = queries::in_snapshot(db, query)
                    .map_err(|error| file::explain(db.anchor.path(), error));
                drop(reply.send(db.anchor.check().and(answer)));
            }
        });
        let offered = if is_small { self.0.writer.offer(query) } else { Err(query) };
        let is_near = offered.map_err(|query| self.0.readers.push(query)).is_ok();
        receive(answer, is_near).await.map_err(stopped)?
    }
}

/// An answer that is near is awaited without sleeping, though other tasks still get their turns.
async fn receive<T>(
    answer: oneshot::Receiver<T>,
    is_near: bool,
) -> Result<T, oneshot::error::RecvError> {
    let since = Instant::now();
    while is_near && answer.is_empty() && since.elapsed() < LINGER {
        tokio::task::yield_now().await;
    }
    answer.await
}

impl Shared {
    fn open(path: PathBuf) -> Result<Self, StoreError> {
        let syncs = Arc::default();
        let db = open_anchored(&path)?;
        let (anchor, format) = (Arc::clone(&db.anchor), db.format);
        let mut writing = Writer::new(db, Arc::clone(&syncs));
        let (mut writer, mut readers) = (Pool::new(LINGER), Pool::new(Duration::ZERO));
        writer.spawn("pawl-writer", BATCH, move |tasks| writing.work(tasks)).map_err(no_thread)?;
        for _ in 0..READERS {
            let db = file::open_reader(&path).map_err(|error| file::explain(&path, error))?;
            let db = Anchored::new(db, format, &anchor);
            let work = move |queries: Vec<Query>| queries.into_iter().for_each(|query| query(&db));
            readers.spawn("pawl-reader", 1, work).map_err(no_thread)?;
        }
        anchor.check()?;
        Ok(Self { path, readers, writer, syncs })
    }
}

/// Opens the connection that writes, and notes which files it has.
fn open_anchored(path: &Path) -> Result<Anchored, StoreError> {
    file::create(path)?;
    let main = Pinned::new(path.to_owned())?;
    let (db, format) = file::open_writer(path)?;
    Ok(Anchored::new(db, format, &Arc::new(Anchor::new(main)?)))
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.0.path).finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn read(&self, read: &Read) -> Result<View, StoreError> {
        read.check()?;
        let (is_small, read) = (
            read.streams().map(|(_, keys)| 1 + keys.count()).sum::<usize>() <= SMALL,
            read.clone(),
        );
        self.query_sized(is_small, move |db| queries::view(db, &read)).await
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        commit.check().map_err(CommitError::NotWritten)?;
        let commit = commit.clone();
        if commit.writes().next().is_none() {
            let holds = self
                .query(move |db| queries::holds(db, &commit))
                .await
                .map_err(CommitError::NotWritten)?;
            return if holds { Ok(()) } else { Err(CommitError::Conflict) };
        }
        let is_small = commit.writes().map(|(_, it)| it.changes().len()).sum::<usize>() <= SMALL;
        let (reply, outcome) = oneshot::channel();
        let is_next = self.0.writer.push(Task::Write(Job::Commit(commit, reply)));
        receive(outcome, is_next && is_small)
            .await
            .map_err(|error| CommitError::Unknown(stopped(error)))?
    }

    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError> {
        scan.check()?;
        let scan = scan.clone();
        self.query(move |db| queries::records(db, &scan)).await
    }

    async fn log(
        &self,
        stream: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogEntry>, StoreError> {
        limits::check_log(stream, limit)?;
        let stream = stream.to_owned();
        self.query(move |db| queries::log(db, &stream, after, limit)).await
    }

    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError> {
        let range = limits::check_streams(prefix, after, limit)?;
        self.query(move |db| queries::streams(db, range, limit)).await
    }

    async fn lease(
        &self,
        queues: &[String],
        limit: usize,
        duration: Duration,
    ) -> Result<Vec<Due>, StoreError> {
        let millis = limits::check_lease(queues, limit, duration)?;
        let queues: Arc<[String]> = match poll::survey_size(queues) {
            Some(size) => {
                let survey =
                    self.query(move |db| queries::occupied(db, system_time(), size)).await?;
                poll::narrow(queues, &survey).into()
            }
            None => queues.into(),
        };
        // Idle workers poll often, so they look before they take the write lock.
        let polled = Arc::clone(&queues);
        if self
            .query(move |db| queries::due(db, &polled, system_time(), limit.min(1)))
            .await?
            .is_empty()
        {
            return Ok(Vec::new());
        }
        let (reply, leased) = oneshot::channel();
        self.0.writer.push(Task::Write(Job::Lease(Lease { queues, limit, millis }, reply)));
        leased.await.map_err(stopped)?
    }

    async fn now(&self) -> Result<i64, StoreError> {
        Ok(system_time())
    }
}

fn no_thread(error: std::io::Error) -> StoreError {
    let message = format!(
        "the store could not start a thread ({error}); check this user's limit on processes"
    );
    StoreError::new(ErrorKind::Unavailable, message)
}

fn stopped(_: oneshot::error::RecvError) -> StoreError {
    StoreError::new(
        ErrorKind::Unavailable,
        "a thread of the store stopped without answering; open the store again",
    )
}
