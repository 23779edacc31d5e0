//! A consistent read, and what it finds.

use std::collections::{BTreeMap, BTreeSet};

use crate::{StoreError, limits};

/// The revisions and records to fetch as of one instant.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Read {
    streams: BTreeMap<String, BTreeSet<String>>,
}

impl Read {
    /// A read of nothing but the time.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also reads a stream's revision.
    pub fn stream(mut self, name: impl Into<String>) -> Self {
        self.streams.entry(name.into()).or_default();
        self
    }

    /// Also reads a record, and its stream's revision.
    pub fn record(mut self, stream: impl Into<String>, key: impl Into<String>) -> Self {
        self.streams.entry(stream.into()).or_default().insert(key.into());
        self
    }

    /// Whether it asks for this record.
    pub fn has(&self, stream: &str, key: &str) -> bool {
        self.streams.get(stream).is_some_and(|keys| keys.contains(key))
    }

    /// For backends: each stream with the keys wanted from it, once each and in byte order.
    pub fn streams(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
        self.streams.iter().map(|(name, keys)| (name.as_str(), keys.iter().map(String::as_str)))
    }

    /// For backends: refuses a read that breaks a [limit](limits).
    pub fn check(&self) -> Result<(), StoreError> {
        limits::items(
            "streams and records in a read",
            self.streams.values().map(|keys| 1 + keys.len()).sum(),
        )?;
        self.streams().try_for_each(|(stream, mut keys)| {
            limits::name("stream name", stream)?;
            keys.try_for_each(|key| limits::name("key", key))
        })
    }
}

/// What a [`Read`] found. Whatever it did not ask for looks absent.
#[derive(Clone, Debug)]
pub struct View {
    now: i64,
    streams: BTreeMap<String, Found>,
}

#[derive(Clone, Debug, Default)]
struct Found {
    revision: u64,
    records: BTreeMap<String, Vec<u8>>,
}

impl View {
    /// The store's time at the read, in milliseconds since the Unix epoch.
    pub fn now(&self) -> i64 {
        self.now
    }

    /// How many commits have written the stream: 0 if it does not exist.
    pub fn revision(&self, stream: &str) -> u64 {
        self.streams.get(stream).map_or(0, |found| found.revision)
    }

    /// The record's value, if it exists.
    pub fn record(&self, stream: &str, key: &str) -> Option<&[u8]> {
        self.streams.get(stream)?.records.get(key).map(Vec::as_slice)
    }

    /// For backends: an empty view at the given time.
    pub fn new(now: i64) -> Self {
        Self { now, streams: BTreeMap::new() }
    }

    /// For backends: sets a stream's revision.
    pub fn set_revision(&mut self, stream: impl Into<String>, revision: u64) {
        self.streams.entry(stream.into()).or_default().revision = revision;
    }

    /// For backends: adds a record that was found.
    pub fn set_record(
        &mut self,
        stream: impl Into<String>,
        key: impl Into<String>,
        value: Vec<u8>,
    ) {
        self.streams.entry(stream.into()).or_default().records.insert(key.into(), value);
    }
}
