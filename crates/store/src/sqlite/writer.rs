//! The one connection that writes, and how waiting jobs share its transactions.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use rusqlite::Connection;
use tokio::sync::oneshot::Sender;

use super::{
    Task,
    anchor::Anchored,
    file,
    queries::{self, Head, execute, signed},
};
use crate::{Change, Commit, CommitError, Due, StoreError, Write, system_time};

const ADVANCE: &str =
    "INSERT INTO revisions (stream, revision, log_len, token) VALUES (?, ?, ?, ?)";
const APPLIED: &str = "SELECT 1 FROM revisions WHERE stream = ? AND revision = ? AND token = ?";
const EXPIRE: &str = "INSERT OR IGNORE INTO expired (token) VALUES (?)";
const EXPIRED: &str = "SELECT 1 FROM expired WHERE token = ?";
/// Leaves `listed` unassigned, since assigning it rewrites the index entry even when it is unchanged.
const REPLACE: &str =
    "UPDATE records SET value = ?4 WHERE stream = ?1 AND key = ?2 AND listed = ?3";
const PUT: &str = "INSERT INTO records (stream, key, listed, value) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET listed = ?3, value = ?4";
const DELETE: &str = "DELETE FROM records WHERE stream = ? AND key = ?";
const APPEND: &str = "INSERT INTO log (stream, seq, bytes) VALUES (?, ?, ?)";
const SCHEDULE: &str =
    "INSERT OR REPLACE INTO outbox (stream, key, queue, due) VALUES (?, ?, ?, ?)";
const UNSCHEDULE: &str = "DELETE FROM outbox WHERE stream = ? AND key = ?";

pub(super) enum Job {
    Commit(Commit, Sender<Result<(), CommitError>>),
    Lease(Lease, Sender<Result<Vec<Due>, StoreError>>),
}

pub(super) struct Lease {
    pub queues: Arc<[String]>,
    pub limit: usize,
    pub millis: i64,
}

/// What a job came to. Nobody hears of it until its transaction has committed.
enum Outcome {
    Applied,
    Conflict,
    Leased(Vec<Due>),
}

pub(super) struct Writer {
    db: Anchored,
    syncs: Arc<AtomicU64>,
    /// Whether `synchronous` is known to be `FULL`.
    syncing: bool,
}

impl Writer {
    pub fn new(db: Anchored, syncs: Arc<AtomicU64>) -> Self {
        Self { db, syncs, syncing: false }
    }

    /// Reads come first, so that none waits for a sync.
    pub fn work(&mut self, tasks: Vec<Task>) {
        let job = |task| match task {
            Task::Write(job) => Some(job),
            Task::Read(query) => {
                query(&self.db);
                None
            }
        };
        let jobs = tasks.into_iter().filter_map(job).collect();
        self.run(jobs);
    }

    /// Runs the jobs in one transaction, and answers each.
    fn run(&mut self, mut jobs: Vec<Job>) {
        jobs.retain(Job::is_awaited);
        if jobs.is_empty() {
            return;
        }
        let durable = jobs.iter().any(|job| matches!(job, Job::Commit(..)));
        if let Err(error) = self.begin(durable) {
            return self.abandon(jobs, &error, CommitError::NotWritten);
        }
        let changes = self.db.total_changes();
        let outcomes =
            match jobs.iter().map(|job| job.run(&self.db)).collect::<rusqlite::Result<Vec<_>>>() {
                Ok(outcomes) => outcomes,
                // Running each alone finds the one at fault, and spares the usual case a savepoint a job.
                Err(_) if jobs.len() > 1 && queries::roll_back(&self.db).is_ok() => {
                    return jobs.into_iter().for_each(|job| self.run(vec![job]));
                }
                Err(error) => {
                    return self.abandon(jobs, &self.explain(error), CommitError::NotWritten);
                }
            };
        if let Err(error) = self.commit(changes) {
            // Even a conflict is unknown now, as it may rest on an earlier job of this transaction.
            return self.abandon(jobs, &error, CommitError::Unknown);
        }
        if durable && self.db.total_changes() != changes {
            self.syncs.fetch_add(1, Ordering::Relaxed);
        }
        jobs.into_iter().zip(outcomes).for_each(|(job, outcome)| job.answer(outcome));
    }

    fn begin(&mut self, durable: bool) -> Result<(), StoreError> {
        let locked = self.lock(durable);
        // After the lock, for which the wait can be long.
        self.db.anchor.check()?;
        let version = locked.map_err(|error| self.explain(error))?;
        // A newer version may have upgraded the file since this one opened it.
        file::check_format(self.db.anchor.path(), version, self.db.format)
    }

    /// Succeeds only if the files were still in place after the sync.
    fn commit(&self, changes_before: u64) -> Result<(), StoreError> {
        let has_written = self.db.total_changes() != changes_before;
        if has_written {
            self.db.anchor.note_write();
        }
        let committed = execute(&self.db, "COMMIT", []).map_err(|error| self.explain(error));
        self.db.anchor.check()?;
        if has_written {
            self.db.anchor.note_commit();
        }
        committed
    }

    /// Takes the write lock, and gives the file's format.
    fn lock(&mut self, durable: bool) -> rusqlite::Result<i32> {
        if !durable {
            self.syncing = false;
            self.db.execute_batch("PRAGMA synchronous = NORMAL")?;
        } else if !self.syncing {
            self.db.execute_batch("PRAGMA synchronous = FULL")?;
            self.syncing = true;
        }
        execute(&self.db, "BEGIN IMMEDIATE", [])?;
        self.db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))
    }

    fn abandon(&self, jobs: Vec<Job>, error: &StoreError, verdict: fn(StoreError) -> CommitError) {
        // If this fails so does the next BEGIN, and the transaction is still never committed.
        drop(queries::roll_back(&self.db));
        for job in jobs {
            match job {
                Job::Commit(_, reply) => drop(reply.send(Err(verdict(error.clone())))),
                Job::Lease(_, reply) => drop(reply.send(Err(error.clone()))),
            }
        }
    }

    fn explain(&self, error: rusqlite::Error) -> StoreError {
        file::explain(self.db.anchor.path(), error)
    }
}

impl Job {
    fn is_awaited(&self) -> bool {
        match self {
            Self::Commit(_, reply) => !reply.is_closed(),
            Self::Lease(_, reply) => !reply.is_closed(),
        }
    }

    fn run(&self, db: &Anchored) -> rusqlite::Result<Outcome> {
        match self {
            Self::Commit(commit, _) => attempt(db, commit),
            Self::Lease(lease, _) => lease.take(db).map(Outcome::Leased),
        }
    }

    fn answer(self, outcome: Outcome) {
        match (self, outcome) {
            (Self::Commit(_, reply), Outcome::Applied) => drop(reply.send(Ok(()))),
            (Self::Commit(_, reply), Outcome::Conflict) => {
                drop(reply.send(Err(CommitError::Conflict)))
            }
            (Self::Lease(_, reply), Outcome::Leased(due)) => drop(reply.send(Ok(due))),
            // No job has the other kind's outcome, and a dropped reply reads as unknown.
            (Self::Commit(..), Outcome::Leased(_)) | (Self::Lease(..), _) => {}
        }
    }
}

impl Lease {
    fn take(&self, db: &Connection) -> rusqlite::Result<Vec<Due>> {
        let now = system_time();
        let leased = queries::due(db, &self.queues, now, self.limit)?;
        for Due { stream, key, queue } in &leased {
            execute(db, SCHEDULE, (stream, key, queue, now.saturating_add(self.millis)))?;
        }
        Ok(leased)
    }
}

/// Makes every check before the first change, so a conflict has nothing to undo.
fn attempt(db: &Anchored, commit: &Commit) -> rusqlite::Result<Outcome> {
    let token = commit.token();
    let Some(heads) = queries::expected_heads(db, commit)? else {
        return Ok(if was_applied(db, commit)? { Outcome::Applied } else { Outcome::Conflict });
    };
    if let Some(deadline) = commit.deadline_ms()
        && (db.prepare_cached(EXPIRED)?.exists([token])? || system_time() >= deadline)
    {
        execute(db, EXPIRE, [token])?;
        return Ok(Outcome::Conflict);
    }
    for (stream, write) in commit.writes() {
        apply(db, stream, heads[stream], write, token)?;
    }
    Ok(Outcome::Applied)
}

fn was_applied(db: &Connection, commit: &Commit) -> rusqlite::Result<bool> {
    let Some((stream, write)) = commit.writes().next() else { return Ok(false) };
    db.prepare_cached(APPLIED)?.exists((
        stream,
        signed(write.expected_revision().saturating_add(1)),
        commit.token(),
    ))
}

fn apply(
    db: &Anchored,
    stream: &str,
    mut head: Head,
    write: &Write,
    token: [u8; 16],
) -> rusqlite::Result<()> {
    for change in write.changes() {
        match change {
            Change::Put { key, value, listed } => {
                let row = (stream, key, listed, &*db.format.pack(value)?);
                if db.prepare_cached(REPLACE)?.execute(row)? == 0 {
                    execute(db, PUT, row)?;
                }
            }
            Change::Delete { key } => execute(db, DELETE, (stream, key))?,
            Change::Append { bytes } => {
                head.log_len += 1;
                let bytes = db.format.pack(bytes)?;
                execute(db, APPEND, (stream, signed(head.log_len), bytes))?;
            }
            Change::Schedule { key, queue, due_ms } => {
                execute(db, SCHEDULE, (stream, key, queue, due_ms))?
            }
            Change::Unschedule { key } => execute(db, UNSCHEDULE, (stream, key))?,
        }
    }
    execute(db, ADVANCE, (stream, signed(head.revision + 1), signed(head.log_len), token))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_transaction_during_which_the_file_vanishes_does_not_succeed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let mut writer = Writer::new(super::super::open_anchored(&path).unwrap(), Arc::default());
        writer.begin(true).unwrap();
        let changes = writer.db.total_changes();
        execute(&writer.db, EXPIRE, [[0_u8; 16]]).unwrap();
        std::fs::remove_file(&path).unwrap();
        assert!(writer.commit(changes).unwrap_err().to_string().contains("was deleted"));
    }
}
