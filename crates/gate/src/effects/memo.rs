//! What this process's last commit left in each stream, so that the next can be tried with no read.
//!
//! A memo is only a guess. What is decided on one counts only if its commit is applied, and that
//! commit names the memo's revisions; any other ending is thrown away, and decided again on a read.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
    time::Duration,
};

use pawl_protocol::format::keys::{ACTIVE, GATE};
use pawl_store::{Change, Commit, Read, View};
use tokio::time::Instant;

use super::{locks::lock, reading::Reading};

/// A step that comes later than this is as likely to follow another process's.
const LIFE: Duration = Duration::from_millis(250);
const MAX_BYTES: usize = 32 << 10;
const MAX_STREAMS: usize = 256;

pub(super) struct Memo {
    made: Instant,
    gate_revision: u64,
    active: Vec<u8>,
    revision: u64,
    /// `None` is known to be absent.
    records: BTreeMap<String, Option<Vec<u8>>>,
}

impl Memo {
    /// As if the stream had just been read.
    pub(super) fn into_reading(self, stream: &str, now: i64) -> Reading {
        let (mut read, mut view) = (Read::new(), View::new(now));
        view.set_revision(GATE, self.gate_revision);
        view.set_record(GATE, ACTIVE, self.active);
        view.set_revision(stream, self.revision);
        for (key, value) in self.records {
            read = read.record(stream, &key);
            value.into_iter().for_each(|value| view.set_record(stream, &key, value));
        }
        Reading { read, view }
    }
}

#[derive(Default)]
pub(super) struct Memos(Mutex<HashMap<String, Memo>>);

impl Memos {
    /// The stream's memo, if it is recent and has all that `read` asks for.
    pub(super) fn take(&self, stream: &str, read: &Read) -> Option<Memo> {
        let memo = lock(&self.0).remove(stream)?;
        let is_enough = read.streams().all(|(name, mut keys)| {
            keys.all(|key| {
                (name, key) == (GATE, ACTIVE) || (name == stream && memo.records.contains_key(key))
            })
        });
        (is_enough && memo.made.elapsed() < LIFE).then_some(memo)
    }

    /// Notes the stream as it is now that `commit`, which was decided on `view`, has been applied.
    pub(super) fn note(&self, stream: &str, Reading { read, view }: &Reading, commit: &Commit) {
        let write = commit.writes().find(|(name, _)| *name == stream && stream != GATE);
        let (Some((_, write)), Some(active)) = (write, view.record(GATE, ACTIVE)) else { return };
        let keys = read.streams().filter(|(name, _)| *name == stream).flat_map(|(_, keys)| keys);
        let mut records = BTreeMap::from_iter(keys.map(|key| (key, view.record(stream, key))));
        for change in write.changes() {
            match change {
                Change::Put { key, value, .. } => records.insert(key, Some(value)),
                Change::Delete { key } => records.insert(key, None),
                Change::Append { .. } | Change::Schedule { .. } => None,
                // No step follows, and the request's values can now be erased.
                Change::Unschedule { .. } => return,
            };
        }
        if records
            .iter()
            .map(|(key, value)| key.len() + value.map_or(0, <[u8]>::len))
            .sum::<usize>()
            > MAX_BYTES
        {
            return;
        }
        let memo = Memo {
            made: Instant::now(),
            gate_revision: view.revision(GATE),
            active: active.into(),
            revision: write.expected_revision() + 1,
            records: records
                .into_iter()
                .map(|(key, value)| (key.into(), value.map(Into::into)))
                .collect(),
        };
        let mut memos = lock(&self.0);
        if memos.len() >= MAX_STREAMS {
            memos.clear();
        }
        memos.insert(stream.into(), memo);
    }

    /// Forgets what is too old to use, since it holds values that may be erased.
    pub(super) fn sweep(&self) {
        lock(&self.0).retain(|_, memo| memo.made.elapsed() < LIFE);
    }
}
