//! What this process's latest commits leave in each stream, and the view that they add up to.
//!
//! That view is only a guess. What is decided on it counts only if its commit is applied, and that
//! commit relies on the revision of every stream in it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use pawl_protocol::{
    view::View,
    writes::{Write, Writes},
};
use pawl_store::{Commit, Read};

use super::reading::Reading;

/// A step that comes later than this is as likely to follow another process's.
pub(super) const LIFE: Duration = Duration::from_millis(250);

/// A record's value. `None` is known to be absent.
type Slot = Option<Arc<[u8]>>;

/// What one commit does to one stream.
#[derive(Debug, Clone, Default)]
struct Part {
    before: u64,
    after: u64,
    /// It changes with every step that writes the stream, as the revision does with every commit.
    stamp: u64,
    /// The store's time for the last of those steps.
    written_ms: Option<i64>,
    /// Every record that it writes, and some that it only read.
    records: BTreeMap<String, Slot>,
}

/// The streams of one commit.
#[derive(Default)]
pub(super) struct Layer(BTreeMap<String, Arc<Part>>);

impl Layer {
    /// A layer that tells only how far `commit` has brought its streams.
    pub(super) fn after(commit: &Commit, stamp: u64) -> Self {
        let part = |revision| Part { before: revision, after: revision, stamp, ..Part::default() };
        let parts = commit
            .writes()
            .map(|(name, write)| (name.to_owned(), Arc::new(part(write.expected_revision() + 1))));
        Self(parts.collect())
    }

    /// The revision at which the commit expects each of its streams.
    pub(super) fn expectations(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, part)| (name.as_str(), part.before))
    }

    pub(super) fn expected(&self, stream: &str) -> u64 {
        self.0.get(stream).map_or(0, |part| part.before)
    }

    /// Whether a step on `basis` can be added, without the commit naming more than `most` streams.
    pub(super) fn has_room_for(&self, basis: &Basis<'_>, most: usize) -> bool {
        let mut count = self.0.len();
        for seen in &basis.streams {
            match self.0.get(seen.name) {
                Some(part) if part.after != seen.revision => return false,
                Some(_) => {}
                None => count += 1,
            }
        }
        count <= most
    }

    /// Adds a step, which takes `stamp` for the streams that it writes.
    pub(super) fn add(&mut self, basis: Basis<'_>, writes: &Writes, stamp: u64) {
        for Seen { name, revision, stamp: last, records } in basis.streams {
            let part = self.0.entry(name.into()).or_insert_with(|| {
                let stamp = last.unwrap_or(stamp);
                Arc::new(Part { before: revision, after: revision, stamp, ..Part::default() })
            });
            for (key, slot) in records {
                if !part.records.contains_key(key) {
                    Arc::make_mut(part).records.insert(key.into(), slot);
                }
            }
            if let Some(writes) = writes.streams.get(name) {
                Arc::make_mut(part).write(writes, stamp, basis.now_ms);
            }
        }
    }
}

impl Part {
    fn write(&mut self, writes: &[Write], stamp: u64, now_ms: i64) {
        (self.after, self.stamp, self.written_ms) = (self.before + 1, stamp, Some(now_ms));
        for write in writes {
            match write {
                Write::Put { key, value } | Write::PutListed { key, value } => {
                    self.records.insert(key.clone(), Some(value.as_slice().into()));
                }
                Write::Delete { key } => drop(self.records.insert(key.clone(), None)),
                Write::Append { .. } | Write::Schedule { .. } | Write::Unschedule { .. } => {}
            }
        }
    }
}

/// One stream in a guess.
#[derive(Debug)]
struct Stack {
    revision: u64,
    /// That of the stream's newest part, if it has any.
    stamp: Option<u64>,
    /// The parts that lead to that revision with no gap, newest first.
    parts: Vec<Arc<Part>>,
}

impl Stack {
    /// `None` if nothing is known of the stream, or if the layers do not reach back to `stored`.
    fn of<'l>(
        stream: &str,
        layers: impl Iterator<Item = &'l Layer>,
        stored: Option<u64>,
    ) -> Option<Self> {
        let mut parts = Vec::<Arc<Part>>::new();
        for part in layers.filter_map(|layer| layer.0.get(stream)) {
            if parts.last().is_some_and(|newer| newer.before != part.after) {
                break;
            }
            parts.push(part.clone());
        }
        let (Some(newest), Some(oldest)) = (parts.first(), parts.last()) else {
            return Some(Self { revision: stored?, stamp: None, parts });
        };
        let stamp = Some(newest.stamp);
        match stored {
            Some(stored) if stored < oldest.before => None,
            // Another process has written since.
            Some(stored) if stored > newest.after => {
                Some(Self { revision: stored, stamp, parts: Vec::new() })
            }
            _ => Some(Self { revision: newest.after, stamp, parts }),
        }
    }
}

/// The streams of a read, as they will be once this process's commits are applied.
#[derive(Debug)]
pub(super) struct Guess<'r> {
    read: &'r Read,
    stacks: BTreeMap<&'r str, Stack>,
    /// What the store gave for that read, if it was asked.
    reading: Option<&'r Reading>,
}

impl<'r> Guess<'r> {
    /// Lays `layers`, newest first, over `reading`. `None` if they leave a record of `read` unknown.
    pub(super) fn new<'l>(
        read: &'r Read,
        reading: Option<&'r Reading>,
        layers: impl Iterator<Item = &'l Layer> + Clone,
    ) -> Option<Self> {
        let stack = |(name, _)| {
            let stored = reading.map(|reading| reading.view.revision(name));
            Some((name, Stack::of(name, layers.clone(), stored)?))
        };
        let guess =
            Self { read, stacks: read.streams().map(stack).collect::<Option<_>>()?, reading };
        let is_whole =
            read.streams().all(|(name, mut keys)| keys.all(|key| guess.was_read(name, key)));
        is_whole.then_some(guess)
    }

    fn slot(&self, stream: &str, key: &str) -> Option<&Slot> {
        self.stacks.get(stream)?.parts.iter().find_map(|part| part.records.get(key))
    }

    pub(super) fn has(&self, stream: &str) -> bool {
        self.stacks.contains_key(stream)
    }

    /// The time for a step that asked the store at `asked_ms`. A step that has overtaken it since
    /// moves that on, so that a chain's times keep their order. A clock that jumps does not.
    pub(super) fn time(&self, asked_ms: i64) -> i64 {
        let soon = asked_ms..asked_ms.saturating_add(LIFE.as_millis() as i64);
        let parts = self.stacks.values().flat_map(|stack| &stack.parts);
        let written = parts.filter_map(|part| part.written_ms);
        written.filter(|ms| soon.contains(ms)).max().unwrap_or(asked_ms)
    }

    /// Lets go of the layers, which can then change in place.
    pub(super) fn into_basis(self, now_ms: i64) -> Basis<'r> {
        let mut streams = Vec::new();
        for ((name, keys), stack) in self.read.streams().zip(self.stacks.values()) {
            let record = |key| match self.slot(name, key) {
                Some(slot) => (key, slot.clone()),
                None => (key, self.record(name, key).map(Arc::from)),
            };
            let Stack { revision, stamp, .. } = *stack;
            streams.push(Seen { name, revision, stamp, records: keys.map(record).collect() });
        }
        Basis { streams, now_ms }
    }
}

impl View for Guess<'_> {
    fn record(&self, stream: &str, key: &str) -> Option<&[u8]> {
        match self.slot(stream, key) {
            Some(slot) => slot.as_deref(),
            None => self.reading?.record(stream, key),
        }
    }

    fn was_read(&self, stream: &str, key: &str) -> bool {
        self.reading.is_some_and(|it| it.was_read(stream, key)) || self.slot(stream, key).is_some()
    }

    fn has_stream(&self, stream: &str) -> bool {
        self.stacks.get(stream).is_some_and(|stack| stack.revision > 0)
    }
}

/// What a step was decided on.
pub(super) struct Basis<'r> {
    streams: Vec<Seen<'r>>,
    now_ms: i64,
}

struct Seen<'r> {
    name: &'r str,
    revision: u64,
    stamp: Option<u64>,
    records: Vec<(&'r str, Slot)>,
}

impl Basis<'_> {
    /// Whether none of its streams has been written, or forgotten, in `layers` since the guess.
    pub(super) fn stands<'l>(&self, layers: impl Iterator<Item = &'l Layer> + Clone) -> bool {
        self.streams.iter().all(|seen| {
            let newest = layers.clone().find_map(|layer| layer.0.get(seen.name));
            newest.map(|part| part.stamp) == seen.stamp
        })
    }
}
