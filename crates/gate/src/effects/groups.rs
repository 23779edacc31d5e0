//! Steps that share a commit. One group is with the store at a time, and the next gathers meanwhile.
//!
//! A group's steps may rest on those of earlier groups. So it is sent only once those are applied,
//! and when one is not, every later one is dropped unsent.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::{Arc, Mutex},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use pawl_protocol::writes::Writes;
use pawl_store::{Commit, CommitError, Read, Store};
use tokio::{
    sync::{RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Instant,
};

use super::{
    layers::{Basis, Guess, LIFE, Layer},
    locks::lock,
    meter::Meter,
    outliving::Outliving,
    reading::{self, Reading},
    setup::Setup,
};

/// On PostgreSQL, a commit that names more streams holds all others up.
const MAX_STREAMS: usize = 64;
/// A group that writes this much takes no further step.
const MAX_BYTES: usize = 512 << 10;
/// How many applied commits are remembered.
const KEPT: usize = 6;

type Sending = BoxFuture<'static, Result<(), CommitError>>;

/// Whoever awaits a group's outcome does the sending, and may be the only one to be woken for
/// it. So each must wait to the end, in [`Outliving`] work.
pub(super) type Outcome = Shared<Sending>;

struct Group {
    id: u64,
    layer: Layer,
    /// `None` once it is with the store.
    writes: Option<Writes>,
    bytes: usize,
    /// The streams for which one of its steps has made sure that the store was not restored.
    checked: BTreeSet<String>,
    outcome: Option<WeakShared<Sending>>,
}

impl Group {
    fn has_room_for(&self, basis: &Basis<'_>) -> bool {
        self.writes.is_some()
            && self.bytes < MAX_BYTES
            && self.layer.has_room_for(basis, MAX_STREAMS)
    }
}

#[derive(Default)]
struct State {
    /// Oldest first, as are the groups.
    applied: VecDeque<(Instant, Layer)>,
    waiting: VecDeque<Group>,
    /// The source of stamps and of groups' ids.
    count: u64,
}

impl State {
    fn next(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> + Clone {
        let waiting = self.waiting.iter().rev().map(|group| &group.layer);
        waiting.chain(self.applied.iter().rev().map(|(_, layer)| layer))
    }

    fn keep(&mut self, layer: Layer) {
        if self.applied.len() == KEPT {
            self.applied.pop_front();
        }
        self.applied.push_back((Instant::now(), layer));
    }

    fn sweep(&mut self) {
        while self.applied.pop_front_if(|(at, _)| at.elapsed() >= LIFE).is_some() {}
    }
}

pub(super) struct Groups {
    state: Arc<Mutex<State>>,
    door: RwLock<()>,
    store: Arc<dyn Store>,
    meter: Arc<Meter>,
}

impl Groups {
    pub(super) fn new(store: Arc<dyn Store>, meter: Arc<Meter>) -> Self {
        Self { state: Arc::default(), door: RwLock::default(), store, meter }
    }

    /// Lets a step that has its turn join a group, until this is dropped.
    pub(super) async fn admit(&self) -> RwLockReadGuard<'_, ()> {
        self.door.read().await
    }

    /// Waits until there is no group, and lets none gather until this is dropped.
    pub(super) async fn pause(&self) -> RwLockWriteGuard<'_, ()> {
        let closed = self.door.write().await;
        self.drain().await;
        closed
    }

    /// The streams of `read` as this process's commits leave them, if those and `reading` tell.
    pub(super) fn guess<'r>(
        &self,
        read: &'r Read,
        reading: Option<&'r Reading>,
    ) -> Option<Guess<'r>> {
        let mut state = lock(&self.state);
        state.sweep();
        Guess::new(read, reading, state.layers())
    }

    /// Whether the group that gathers has had `stream` checked for a restore.
    pub(super) fn has_checked(&self, stream: &str) -> bool {
        let state = lock(&self.state);
        state.waiting.back().is_some_and(|it| it.writes.is_some() && it.checked.contains(stream))
    }

    /// Adds a step's writes to the group that gathers, unless another step has overtaken its basis.
    pub(super) fn join(
        &self,
        setup: &Setup,
        basis: Basis<'_>,
        writes: Writes,
        checked: Option<&str>,
    ) -> Option<Outcome> {
        let mut state = lock(&self.state);
        if !basis.stands(state.layers()) {
            return None;
        }
        let (stamp, last) = (state.next(), state.waiting.back());
        let outcome = match last {
            Some(last) if last.has_room_for(&basis) => last.outcome.as_ref()?.upgrade()?,
            Some(last) => {
                let before = last.outcome.as_ref()?.upgrade()?;
                self.open(&mut state, setup.commit(), Some(before))
            }
            None => self.open(&mut state, setup.commit(), None),
        };
        if let Some(Group { layer, writes: Some(all), bytes, checked: streams, .. }) =
            state.waiting.back_mut()
        {
            layer.add(basis, &writes, stamp);
            *bytes += writes.bytes();
            all.extend(writes);
            streams.extend(checked.map(String::from));
        }
        Some(outcome)
    }

    fn open(&self, state: &mut State, commit: Commit, before: Option<Outcome>) -> Outcome {
        let place = Place { state: self.state.clone(), id: state.next() };
        let (id, store, meter) = (place.id, self.store.clone(), self.meter.clone());
        let sending = async move {
            if let Some(before) = before {
                drop(before.await);
            }
            let commit = place.seal(commit).ok_or(CommitError::Conflict)?;
            let began = Instant::now();
            let outcome = pawl_store::settle(&*store, &commit).await;
            meter.time_commit(began.elapsed());
            outcome.inspect(|()| place.note_applied())
        };
        let outcome = sending.boxed().shared();
        state.waiting.push_back(Group {
            id,
            layer: Layer::default(),
            writes: Some(Writes::default()),
            bytes: 0,
            checked: BTreeSet::new(),
            outcome: outcome.downgrade(),
        });
        outcome
    }

    /// Waits until every group that there is now has ended.
    pub(super) async fn drain(&self) {
        let outcomes = || lock(&self.state).waiting.iter().rev().find_map(upgrade);
        if let Some(last) = outcomes() {
            drop(Outliving::new(|_| last).await);
        }
    }

    /// Notes a commit that was applied outside of any group, which outdates what is known of its streams.
    pub(super) fn note(&self, commit: &Commit) {
        let mut state = lock(&self.state);
        let layer = Layer::after(commit, state.next());
        state.keep(layer);
    }

    /// Forgets what is too old to use, since it holds values that may be erased.
    pub(super) fn sweep(&self) {
        lock(&self.state).sweep();
    }
}

fn upgrade(group: &Group) -> Option<Outcome> {
    group.outcome.as_ref()?.upgrade()
}

/// A group's place among those that wait. Dropped while it still has that, it takes all later ones with it.
struct Place {
    state: Arc<Mutex<State>>,
    id: u64,
}

impl Place {
    /// Closes the group and puts it into `commit`, unless an earlier one has failed.
    fn seal(&self, mut commit: Commit) -> Option<Commit> {
        let mut state = lock(&self.state);
        let group = state.waiting.front_mut().filter(|group| group.id == self.id)?;
        for (stream, revision) in group.layer.expectations() {
            commit.rely(stream, revision);
        }
        Some(reading::fill(commit, group.writes.take()?, |stream| group.layer.expected(stream)))
    }

    fn note_applied(&self) {
        let mut state = lock(&self.state);
        if let Some(group) = state.waiting.pop_front_if(|group| group.id == self.id) {
            state.keep(group.layer);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        if let Some(at) = state.waiting.iter().position(|group| group.id == self.id) {
            state.waiting.truncate(at);
            state.applied.clear();
        }
    }
}
