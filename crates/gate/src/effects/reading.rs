//! The edge between the store and the protocol: a read becomes its view, and its writes a commit.

use pawl_protocol::{
    format::{
        Active,
        keys::{ACTIVE, GATE},
    },
    writes::{Write, Writes},
};
use pawl_store::{Commit, Read, View};

use crate::{error::Error, stored::decode};

/// What was asked of the store, and what it gave.
#[derive(Debug)]
pub(super) struct Reading {
    pub(super) read: Read,
    pub(super) view: View,
}

impl Reading {
    /// The size of the values that it found.
    pub(super) fn bytes(&self) -> usize {
        let found = self
            .read
            .streams()
            .flat_map(|(stream, keys)| keys.filter_map(move |key| self.view.record(stream, key)));
        found.map(<[u8]>::len).sum()
    }
}

impl pawl_protocol::view::View for Reading {
    fn record(&self, stream: &str, key: &str) -> Option<&[u8]> {
        self.view.record(stream, key)
    }

    fn was_read(&self, stream: &str, key: &str) -> bool {
        self.read.has(stream, key)
    }

    fn has_stream(&self, stream: &str) -> bool {
        self.view.revision(stream) > 0
    }
}

pub(super) fn with(read: Read, records: Vec<(String, String)>) -> Read {
    records.into_iter().fold(read, |read, (stream, key)| read.record(stream, key))
}

pub(super) fn active(view: &View) -> Result<Active, Error> {
    decode_active(view.record(GATE, ACTIVE))
}

pub(super) fn active_in(view: &dyn pawl_protocol::view::View) -> Result<Active, Error> {
    decode_active(view.record(GATE, ACTIVE))
}

fn decode_active(record: Option<&[u8]>) -> Result<Active, Error> {
    decode(GATE, ACTIVE, record.ok_or_else(|| Error::missing(GATE, ACTIVE))?)
}

/// Puts `writes` into `commit`, on the revisions that they were decided on.
pub(super) fn fill(mut commit: Commit, writes: Writes, revision: impl Fn(&str) -> u64) -> Commit {
    commit.rely(GATE, revision(GATE));
    if let Some(deadline) = writes.deadline_ms {
        commit.deadline(deadline);
    }
    for (name, writes) in writes.streams {
        let revision = revision(&name);
        let stream = commit.write(name, revision);
        for write in writes {
            match write {
                Write::Put { key, value } => stream.put(key, value),
                Write::PutListed { key, value } => stream.put_listed(key, value),
                Write::Delete { key } => stream.delete(key),
                Write::Append { row } => stream.append(row),
                Write::Schedule { key, queue, due_ms } => stream.schedule(key, queue, due_ms),
                Write::Unschedule { key } => stream.unschedule(key),
            };
        }
    }
    commit
}
