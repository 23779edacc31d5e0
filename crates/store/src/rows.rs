//! The rows that pages and leases return.

/// A keyed value in a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The stream that holds it.
    pub stream: String,
    /// Its key, unique in the stream.
    pub key: String,
    /// Its bytes, exactly as written.
    pub value: Vec<u8>,
}

impl Record {
    /// A record with these fields.
    pub fn new(
        stream: impl Into<String>,
        key: impl Into<String>,
        value: impl Into<Vec<u8>>,
    ) -> Self {
        Self { stream: stream.into(), key: key.into(), value: value.into() }
    }
}

/// An entry of a stream's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogEntry {
    /// Its number: from 1 in each stream, with no gaps.
    pub seq: u64,
    /// Its bytes, exactly as written.
    pub bytes: Vec<u8>,
}

impl LogEntry {
    /// An entry with these fields.
    pub fn new(seq: u64, bytes: impl Into<Vec<u8>>) -> Self {
        Self { seq, bytes: bytes.into() }
    }
}

/// A stream that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// Its name.
    pub name: String,
    /// How many commits have written it.
    pub revision: u64,
    /// How many entries its log holds.
    pub log_len: u64,
}

impl StreamInfo {
    /// A stream with these fields.
    pub fn new(name: impl Into<String>, revision: u64, log_len: u64) -> Self {
        Self { name: name.into(), revision, log_len }
    }
}

/// A leased outbox entry.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Due {
    /// The stream that scheduled it.
    pub stream: String,
    /// Its key, unique in the stream's outbox.
    pub key: String,
    /// The queue that it is in.
    pub queue: String,
}

impl Due {
    /// An entry with these fields.
    pub fn new(
        stream: impl Into<String>,
        key: impl Into<String>,
        queue: impl Into<String>,
    ) -> Self {
        Self { stream: stream.into(), key: key.into(), queue: queue.into() }
    }
}
