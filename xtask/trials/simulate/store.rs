//! One process's way to the store, with all that can go wrong on it.

use std::{
    fmt,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use pawl_receipts::Digest;
use pawl_store::{
    Change, Commit, CommitError, Due, ErrorKind, LogEntry, Read, Record, Scan, Store, StoreError,
    StreamInfo, View,
};
use tokio::time::Instant;

use super::{
    Bug,
    fleet::{FRONTS, Process, lock},
    ledger::{Event, Written},
    rules::{AGENTS, BUDGET},
    world::{Fault, World},
};

/// The record that says which policy is active, and whether the gate is frozen.
const ACTIVE: (&str, &str) = ("gate", "active");

pub struct FaultyStore {
    process: Arc<Process>,
    down_until: Mutex<Instant>,
    /// What a worker that skips the recheck goes on believing.
    first_active: OnceLock<Vec<u8>>,
}

impl FaultyStore {
    pub fn new(process: Arc<Process>) -> Self {
        Self { process, down_until: Mutex::new(Instant::now()), first_active: OnceLock::new() }
    }

    fn world(&self) -> &Arc<World> {
        &self.process.world
    }

    fn is_down(&self) -> bool {
        Instant::now() < *lock(&self.down_until)
    }

    /// Each way takes time, so that other processes get in between.
    async fn travel(&self, site: &str, rarity: u64) {
        self.world().pause(0..=4).await;
        self.process.step(site, rarity).await;
    }

    async fn query<T>(
        &self,
        query: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.travel("before a read", 200).await;
        if self.is_down() || self.world().strikes(Fault::ReadFails) {
            return Err(unavailable());
        }
        let found = query.await;
        self.travel("after a read", 100).await;
        found
    }

    async fn send(&self, commit: &Commit) -> Result<(), CommitError> {
        let (world, life) = (self.world(), self.process.life);
        if self.is_down() || world.strikes(Fault::CommitRefused) {
            return Err(CommitError::NotWritten(unavailable()));
        } else if world.strikes(Fault::CommitLate) {
            let (later, commit) = (world.clone(), commit.clone());
            world.delay(async move { drop(apply(&later, life, &commit).await) });
        } else if !world.strikes(Fault::CommitLost) {
            let verdict = apply(world, life, commit).await;
            if !world.strikes(Fault::CommitReplyLost) {
                return verdict;
            }
        }
        // Some outlast the gate's attempts to settle the commit.
        if world.strikes(Fault::StoreOutage) {
            *lock(&self.down_until) = Instant::now() + world.span(100..=3_500);
        }
        Err(CommitError::Unknown(unavailable()))
    }

    fn skips_recheck(&self) -> bool {
        self.world().bug == Some(Bug::SkipRecheck) && self.process.machine >= FRONTS
    }
}

#[async_trait]
impl Store for FaultyStore {
    async fn read(&self, read: &Read) -> Result<View, StoreError> {
        let mut view = self.query(self.world().store.read(read)).await?;
        let (stream, key) = ACTIVE;
        if let Some(active) = view.record(stream, key).filter(|_| self.skips_recheck()) {
            let believed = self.first_active.get_or_init(|| active.to_vec()).clone();
            view.set_record(stream, key, believed);
        }
        let forgotten = match self.world().bug {
            Some(Bug::OverspendGrant) => {
                AGENTS.map(|name| (format!("agent/{name}"), "uses".into(), "{}")).into()
            }
            Some(Bug::OverspendBudget) => {
                vec![(format!("budget/{BUDGET}"), format!("spent/{}", Digest::of_bytes(b"")), "[]")]
            }
            _ => Vec::new(),
        };
        for (stream, key, empty) in forgotten {
            if view.record(&stream, &key).is_some() {
                view.set_record(&stream, &key, empty.into());
            }
        }
        Ok(view)
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        self.travel("before a commit", 8).await;
        let verdict = match self.skips_recheck() {
            true => self.send(&unconditional(commit)).await,
            false => self.send(commit).await,
        };
        self.travel("after a commit", 8).await;
        match verdict {
            Err(CommitError::Unknown(_))
                if self.world().bug == Some(Bug::DispatchOnUnknownCommit) && is_claim(commit) =>
            {
                Ok(())
            }
            verdict => verdict,
        }
    }

    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError> {
        self.query(self.world().store.records(scan)).await
    }

    async fn log(
        &self,
        stream: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogEntry>, StoreError> {
        self.query(self.world().store.log(stream, after, limit)).await
    }

    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError> {
        self.query(self.world().store.streams(prefix, after, limit)).await
    }

    async fn lease(
        &self,
        queues: &[String],
        limit: usize,
        duration: Duration,
    ) -> Result<Vec<Due>, StoreError> {
        self.query(self.world().store.lease(queues, limit, duration)).await
    }

    async fn now(&self) -> Result<i64, StoreError> {
        self.query(self.world().store.now()).await
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultyStore").field("machine", &self.process.machine).finish()
    }
}

/// The commit reaches the store. That never yields, so the ledger sees commits in the store's order.
async fn apply(world: &World, life: u64, commit: &Commit) -> Result<(), CommitError> {
    world.store.commit(commit).await?;
    if world.state().ledger.is_new(commit.token()) {
        let written = Written::of(commit);
        for row in written.iter().flat_map(|written| &written.rows) {
            world.tell(format_args!("{row}"));
        }
        world.judge(|ledger| ledger.commit(written?, life, world.now_ms()));
    }
    Ok(())
}

fn is_claim(commit: &Commit) -> bool {
    let rows = Written::of(commit).map(|written| written.rows).unwrap_or_default();
    rows.iter().flat_map(|row| &row.input.events).any(|it| matches!(it, Event::Claimed { .. }))
}

/// The same writes, with no deadline and relying on no other stream.
fn unconditional(commit: &Commit) -> Commit {
    let mut copy = Commit::with_token(commit.token());
    for (stream, write) in commit.writes() {
        let copy = copy.write(stream, write.expected_revision());
        for change in write.changes().iter().cloned() {
            match change {
                Change::Put { key, value, listed: true } => copy.put_listed(key, value),
                Change::Put { key, value, .. } => copy.put(key, value),
                Change::Delete { key } => copy.delete(key),
                Change::Append { bytes } => copy.append(bytes),
                Change::Schedule { key, queue, due_ms } => copy.schedule(key, queue, due_ms),
                Change::Unschedule { key } => copy.unschedule(key),
            };
        }
    }
    copy
}

fn unavailable() -> StoreError {
    StoreError::new(ErrorKind::Unavailable, "the connection broke")
}
