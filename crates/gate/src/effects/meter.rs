//! What this process has counted and timed, for a monitor.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use pawl_protocol::{model::Status, reason::Reason, refusal::Refusal};

use super::locks::lock;

/// How long calls of one kind took.
#[derive(Debug, Clone, Default)]
pub struct Latencies {
    /// How many took no longer than each of [`BOUNDS`](Self::BOUNDS).
    pub within: [u64; Self::BOUNDS.len()],
    /// How many there were.
    pub count: u64,
    /// Their time in all.
    pub total: Duration,
}

impl Latencies {
    /// In seconds.
    pub const BOUNDS: [f64; 8] = [0.0002, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0];

    fn add(&mut self, took: Duration) {
        for (count, bound) in self.within.iter_mut().zip(Self::BOUNDS) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
        self.count += 1;
        self.total += took;
    }
}

/// Counts since this process began.
#[derive(Debug, Clone, Default)]
pub struct Counts {
    /// How often a request took each status.
    pub moves: BTreeMap<&'static str, u64>,
    /// Refusals, by reason.
    pub refusals: BTreeMap<String, u64>,
    /// The store's reads.
    pub reads: Latencies,
    /// Its commits.
    pub commits: Latencies,
}

#[derive(Default)]
pub(super) struct Meter(Mutex<Counts>);

impl Meter {
    pub(super) fn counts(&self) -> Counts {
        lock(&self.0).clone()
    }

    pub(super) fn time_read(&self, took: Duration) {
        lock(&self.0).reads.add(took);
    }

    pub(super) fn time_commit(&self, took: Duration) {
        lock(&self.0).commits.add(took);
    }

    pub(super) fn count_move(&self, status: Status) {
        *lock(&self.0).moves.entry(status.as_str()).or_default() += 1;
    }

    /// Every reason is a constant of ours or of the engine's, so there are only so many.
    pub(super) fn count_refusal(&self, refusal: &Refusal) {
        *lock(&self.0).refusals.entry(Reason::of(refusal).as_str().into()).or_default() += 1;
    }
}
