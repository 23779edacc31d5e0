//! The backend that keeps everything in ordered maps.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;

use crate::{
    Change, Commit, CommitError, Due, LogEntry, Read, Record, Scan, Store, StoreError, StreamInfo,
    View, Write, limits,
};

/// A store that lasts as long as its clones, which share the data. Given a deterministic clock, it
/// is deterministic.
#[derive(Clone)]
pub struct MemoryStore {
    data: Arc<Mutex<Data>>,
    clock: Arc<dyn Fn() -> i64 + Send + Sync>,
}

#[derive(Default)]
struct Data {
    streams: BTreeMap<String, Stream>,
    /// The `(key, stream)` of each listed record.
    listed: BTreeSet<(String, String)>,
    outbox: Outbox,
    /// The tokens of commits that were refused for their deadline.
    expired: BTreeSet<[u8; 16]>,
}

#[derive(Default)]
struct Stream {
    /// The token of the commit behind each revision.
    tokens: Vec<[u8; 16]>,
    records: BTreeMap<String, Vec<u8>>,
    log: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Outbox {
    /// The queue and due time of each `(stream, key)`.
    entries: BTreeMap<(String, String), (String, i64)>,
    /// Each queue's `(due time, stream, key)`.
    queues: BTreeMap<String, BTreeSet<(i64, String, String)>>,
}

impl MemoryStore {
    /// An empty store on the system's clock.
    pub fn new() -> Self {
        Self::with_clock(crate::system_time)
    }

    /// An empty store whose time, in milliseconds since the Unix epoch, comes from `clock`.
    pub fn with_clock(clock: impl Fn() -> i64 + Send + Sync + 'static) -> Self {
        Self { data: Arc::default(), clock: Arc::new(clock) }
    }

    fn lock(&self) -> MutexGuard<'_, Data> {
        // Only the caller's clock can panic under the lock, and it runs before any change.
        self.data.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn read(&self, read: &Read) -> Result<View, StoreError> {
        read.check()?;
        let data = self.lock();
        let mut view = View::new((self.clock)());
        for (name, keys) in read.streams() {
            let Some(stream) = data.streams.get(name) else { continue };
            view.set_revision(name, stream.revision());
            for (key, value) in keys.filter_map(|key| stream.records.get_key_value(key)) {
                view.set_record(name, key, value.clone());
            }
        }
        Ok(view)
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        commit.check().map_err(CommitError::NotWritten)?;
        let mut data = self.lock();
        if commit
            .expectations()
            .any(|(name, expected)| data.streams.get(name).map_or(0, Stream::revision) != expected)
        {
            return if data.has_applied(commit) { Ok(()) } else { Err(CommitError::Conflict) };
        }
        let token = commit.token();
        if commit
            .deadline_ms()
            .is_some_and(|deadline| (self.clock)() >= deadline || data.expired.contains(&token))
        {
            if commit.writes().next().is_some() {
                data.expired.insert(token);
            }
            return Err(CommitError::Conflict);
        }
        commit.writes().for_each(|(name, write)| data.apply(name, write, token));
        Ok(())
    }

    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError> {
        scan.check()?;
        let (data, range) = (self.lock(), scan.range());
        let Some(name) = scan.stream_name() else {
            let found = data.listed.range(range);
            return Ok(page(scan, found.filter_map(|(key, name)| data.record(name, key))));
        };
        let found =
            data.streams.get(name).map(|stream| stream.records.range(range.start.0..range.end.0));
        Ok(page(
            scan,
            found.unwrap_or_default().map(|(key, value)| Record::new(name, key, value.clone())),
        ))
    }

    async fn log(
        &self,
        stream: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogEntry>, StoreError> {
        limits::check_log(stream, limit)?;
        let data = self.lock();
        let rest = data
            .streams
            .get(stream)
            .and_then(|stream| stream.log.get(usize::try_from(after).ok()?..));
        let numbered = rest.unwrap_or_default().iter().take(limit).zip(1..);
        Ok(numbered.map(|(bytes, offset)| LogEntry::new(after + offset, bytes.clone())).collect())
    }

    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError> {
        let range = limits::check_streams(prefix, after, limit)?;
        let data = self.lock();
        let found = data.streams.range(range).take(limit);
        Ok(found
            .map(|(name, stream)| StreamInfo::new(name, stream.revision(), stream.log.len() as u64))
            .collect())
    }

    async fn lease(
        &self,
        queues: &[String],
        limit: usize,
        duration: Duration,
    ) -> Result<Vec<Due>, StoreError> {
        let millis = limits::check_lease(queues, limit, duration)?;
        let outbox = &mut self.lock().outbox;
        let now = (self.clock)();
        let leased = outbox.due(queues, now, limit);
        for due in &leased {
            outbox.schedule(&due.stream, &due.key, &due.queue, now.saturating_add(millis));
        }
        Ok(leased)
    }

    async fn now(&self) -> Result<i64, StoreError> {
        Ok((self.clock)())
    }
}

fn page(scan: &Scan, found: impl DoubleEndedIterator<Item = Record>) -> Vec<Record> {
    if scan.is_reverse() {
        found.rev().take(scan.page_size()).collect()
    } else {
        found.take(scan.page_size()).collect()
    }
}

impl Stream {
    fn revision(&self) -> u64 {
        self.tokens.len() as u64
    }
}

impl Data {
    fn record(&self, stream: &str, key: &str) -> Option<Record> {
        Some(Record::new(stream, key, self.streams.get(stream)?.records.get(key)?.clone()))
    }

    fn has_applied(&self, commit: &Commit) -> bool {
        let token = commit.writes().next().and_then(|(name, write)| {
            self.streams.get(name)?.tokens.get(usize::try_from(write.expected_revision()).ok()?)
        });
        token == Some(&commit.token())
    }

    fn apply(&mut self, name: &str, write: &Write, token: [u8; 16]) {
        let stream = match self.streams.get_mut(name) {
            Some(stream) => stream,
            None => self.streams.entry(name.to_owned()).or_default(),
        };
        stream.tokens.push(token);
        for change in write.changes() {
            let position = |key: &str| (key.to_owned(), name.to_owned());
            match change {
                Change::Put { key, value, listed } => {
                    match stream.records.get_mut(key) {
                        Some(stored) => stored.clone_from(value),
                        None => drop(stream.records.insert(key.clone(), value.clone())),
                    }
                    if *listed {
                        self.listed.insert(position(key));
                    } else if !self.listed.is_empty() {
                        self.listed.remove(&position(key));
                    }
                }
                Change::Delete { key } => {
                    stream.records.remove(key);
                    self.listed.remove(&position(key));
                }
                Change::Append { bytes } => stream.log.push(bytes.clone()),
                Change::Schedule { key, queue, due_ms } => {
                    self.outbox.schedule(name, key, queue, *due_ms)
                }
                Change::Unschedule { key } => self.outbox.unschedule(name, key),
            }
        }
    }
}

impl Outbox {
    fn schedule(&mut self, stream: &str, key: &str, queue: &str, due: i64) {
        self.unschedule(stream, key);
        self.entries.insert((stream.to_owned(), key.to_owned()), (queue.to_owned(), due));
        self.queues.entry(queue.to_owned()).or_default().insert((
            due,
            stream.to_owned(),
            key.to_owned(),
        ));
    }

    fn unschedule(&mut self, stream: &str, key: &str) {
        if let Some(((stream, key), (queue, due))) =
            self.entries.remove_entry(&(stream.to_owned(), key.to_owned()))
        {
            let entries = self.queues.entry(queue.clone()).or_default();
            entries.remove(&(due, stream, key));
            // So that an idle poll searches only among the queues that hold anything.
            if entries.is_empty() {
                self.queues.remove(&queue);
            }
        }
    }

    fn due(&self, queues: &[String], now: i64, limit: usize) -> Vec<Due> {
        let mut found = BTreeMap::new();
        for (queue, entries) in queues.iter().filter_map(|queue| self.queues.get_key_value(queue)) {
            found.extend(
                entries
                    .iter()
                    .take_while(|(due, ..)| *due <= now)
                    .take(limit)
                    .map(|entry| (entry, queue)),
            );
        }
        found
            .into_iter()
            .take(limit)
            .map(|((_, stream, key), queue)| Due::new(stream, key, queue))
            .collect()
    }
}
