//! An all-or-nothing change to any number of streams.

use std::collections::BTreeMap;

use crate::{ErrorKind, StoreError, limits};

/// Changes that apply together, if every stream named is still at its expected revision.
///
/// A commit that writes no stream only checks, each time that it is sent, and leaves no trace.
#[derive(Clone, Debug)]
pub struct Commit {
    token: [u8; 16],
    deadline: Option<i64>,
    streams: BTreeMap<String, Write>,
    /// A fault met while building, which [`Commit::check`] reports.
    fault: Option<StoreError>,
}

impl Commit {
    /// An empty commit with a random token.
    pub fn new() -> Self {
        let mut token = [0; 16];
        let fault = getrandom::fill(&mut token).err().map(|error| {
            let message = format!(
                "no commit token could be drawn ({error}); check the system's random source"
            );
            StoreError::new(ErrorKind::Unavailable, message)
        });
        Self { fault, ..Self::with_token(token) }
    }

    /// An empty commit with a chosen token, for simulations. A different commit with the same token
    /// may be taken for a repeat of this one.
    pub fn with_token(token: [u8; 16]) -> Self {
        Self { token, deadline: None, streams: BTreeMap::new(), fault: None }
    }

    /// Requires a stream to be at `revision`, without writing it. Revision 0 means still absent.
    pub fn rely(&mut self, stream: impl Into<String>, revision: u64) -> &mut Self {
        self.name(stream.into(), revision);
        self
    }

    /// Requires a stream to be at `expected_revision`, and raises that by one.
    ///
    /// Calling this again gives the same [`Write`]. Expecting two revisions of one stream, here or
    /// through [`rely`](Self::rely), makes the commit invalid.
    pub fn write(&mut self, stream: impl Into<String>, expected_revision: u64) -> &mut Write {
        let write = self.name(stream.into(), expected_revision);
        write.written = true;
        write
    }

    /// Makes the commit a conflict if the store's time has reached `ms` when it would be applied.
    /// Of several deadlines, the earliest holds.
    pub fn deadline(&mut self, ms: i64) -> &mut Self {
        self.deadline = Some(self.deadline.map_or(ms, |earlier| earlier.min(ms)));
        self
    }

    fn name(&mut self, stream: String, expected: u64) -> &mut Write {
        if let Some(first) = self
            .streams
            .get(&stream)
            .map(Write::expected_revision)
            .filter(|&first| first != expected)
        {
            self.fault = Some(StoreError::invalid(format!(
                "the commit expects stream {stream:?} at revisions {first} and {expected}; build it from one read"
            )));
        }
        self.streams.entry(stream).or_insert(Write {
            expected,
            written: false,
            changes: Vec::new(),
        })
    }

    /// For backends: what tells a repeat of this commit from any other.
    pub fn token(&self) -> [u8; 16] {
        self.token
    }

    /// For backends: the deadline, if there is one.
    pub fn deadline_ms(&self) -> Option<i64> {
        self.deadline
    }

    /// For backends: every stream written or relied on, with its expected revision. They come in
    /// byte order, so locking them in turn cannot deadlock.
    pub fn expectations(&self) -> impl Iterator<Item = (&str, u64)> {
        self.streams.iter().map(|(name, write)| (name.as_str(), write.expected))
    }

    /// For backends: the streams written, in byte order.
    pub fn writes(&self) -> impl Iterator<Item = (&str, &Write)> {
        self.streams
            .iter()
            .filter(|(_, write)| write.written)
            .map(|(name, write)| (name.as_str(), write))
    }

    /// For backends: refuses a commit that contradicts itself or breaks a [limit](limits).
    pub fn check(&self) -> Result<(), StoreError> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let items = self.streams.values().map(|write| 1 + write.changes.len()).sum();
        limits::items("streams and changes in a commit", items)?;
        self.streams.iter().try_for_each(|(stream, write)| {
            limits::name("stream name", stream)?;
            write.changes.iter().try_for_each(Change::check)
        })
    }
}

impl Default for Commit {
    fn default() -> Self {
        Self::new()
    }
}

/// A commit's changes to one stream, which apply in order.
#[derive(Clone, Debug)]
pub struct Write {
    expected: u64,
    /// False while the stream is only relied on.
    written: bool,
    changes: Vec<Change>,
}

impl Write {
    /// Inserts or replaces a record. If it was listed, it no longer is.
    pub fn put(&mut self, key: impl Into<String>, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.push(Change::Put { key: key.into(), value: bytes.into(), listed: false })
    }

    /// Inserts or replaces a record that [`Scan::listed`](crate::Scan::listed) also finds.
    pub fn put_listed(&mut self, key: impl Into<String>, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.push(Change::Put { key: key.into(), value: bytes.into(), listed: true })
    }

    /// Removes a record, if it exists.
    pub fn delete(&mut self, key: impl Into<String>) -> &mut Self {
        self.push(Change::Delete { key: key.into() })
    }

    /// Adds an entry to the log.
    pub fn append(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.push(Change::Append { bytes: bytes.into() })
    }

    /// Inserts or replaces an outbox entry, ending any lease on it. Outbox keys are apart from record keys.
    pub fn schedule(
        &mut self,
        key: impl Into<String>,
        queue: impl Into<String>,
        due_ms: i64,
    ) -> &mut Self {
        self.push(Change::Schedule { key: key.into(), queue: queue.into(), due_ms })
    }

    /// Removes an outbox entry, if it exists.
    pub fn unschedule(&mut self, key: impl Into<String>) -> &mut Self {
        self.push(Change::Unschedule { key: key.into() })
    }

    fn push(&mut self, change: Change) -> &mut Self {
        self.changes.push(change);
        self
    }

    /// For backends: the revision that the stream must have beforehand.
    pub fn expected_revision(&self) -> u64 {
        self.expected
    }

    /// For backends: the changes, in order.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}

/// One step of a [`Write`], as a backend sees it. Exhaustive, as a wildcard arm could lose data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Insert or replace a record.
    Put {
        /// The record's key.
        key: String,
        /// Its new value.
        value: Vec<u8>,
        /// Whether listings find it from now on.
        listed: bool,
    },
    /// Remove a record, if it exists.
    Delete {
        /// The record's key.
        key: String,
    },
    /// Add an entry to the log.
    Append {
        /// The entry.
        bytes: Vec<u8>,
    },
    /// Insert or replace an outbox entry.
    Schedule {
        /// The entry's key.
        key: String,
        /// The queue to lease it from.
        queue: String,
        /// When it falls due, in the store's time.
        due_ms: i64,
    },
    /// Remove an outbox entry, if it exists.
    Unschedule {
        /// The entry's key.
        key: String,
    },
}

impl Change {
    fn check(&self) -> Result<(), StoreError> {
        match self {
            Self::Put { key, value, .. } => limits::name("key", key).and(limits::value(value)),
            Self::Delete { key } | Self::Unschedule { key } => limits::name("key", key),
            Self::Append { bytes } => limits::value(bytes),
            Self::Schedule { key, queue, .. } => {
                limits::name("key", key).and(limits::name("queue name", queue))
            }
        }
    }
}
