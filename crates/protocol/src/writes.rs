//! What a step wants stored.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::json::encode;

/// Writes that count only together, and only if the gate's own stream and each of theirs is still as
/// it was read.
#[derive(Debug, Default)]
pub struct Writes {
    /// By stream, in order.
    pub streams: BTreeMap<String, Vec<Write>>,
    /// They count only if the store applies them before this time.
    pub deadline_ms: Option<i64>,
}

/// One change to a stream. Exhaustive, as a wildcard arm could lose data.
#[derive(Debug)]
#[expect(missing_docs, reason = "each is the store's operation of the same name")]
pub enum Write {
    Put { key: String, value: Vec<u8> },
    PutListed { key: String, value: Vec<u8> },
    Delete { key: String },
    Append { row: Vec<u8> },
    Schedule { key: String, queue: String, due_ms: i64 },
    Unschedule { key: String },
}

impl Writes {
    /// The size of their values and rows.
    pub fn bytes(&self) -> usize {
        let size = |write: &Write| match write {
            Write::Put { value, .. } | Write::PutListed { value, .. } => value.len(),
            Write::Append { row } => row.len(),
            Write::Delete { .. } | Write::Schedule { .. } | Write::Unschedule { .. } => 0,
        };
        self.streams.values().flatten().map(size).sum()
    }

    /// Adds the writes of a later step, which then count only together with these.
    pub fn extend(&mut self, later: Self) {
        self.deadline_ms = self.deadline_ms.into_iter().chain(later.deadline_ms).min();
        for (stream, writes) in later.streams {
            self.streams.entry(stream).or_default().extend(writes);
        }
    }

    pub(crate) fn push(&mut self, stream: &str, write: Write) {
        match self.streams.get_mut(stream) {
            Some(writes) => writes.push(write),
            None => drop(self.streams.insert(stream.into(), vec![write])),
        }
    }

    pub(crate) fn put(&mut self, stream: &str, key: impl Into<String>, value: &impl Serialize) {
        self.push(stream, Write::Put { key: key.into(), value: encode(value) });
    }
}
