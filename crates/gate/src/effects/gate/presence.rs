//! Tells other processes that this one lives, for as long as a call waits that belongs to one of
//! its sessions. Nobody else sends such a call meanwhile.

use std::{
    collections::{BTreeSet, VecDeque},
    convert::Infallible,
    sync::Mutex,
    time::Duration,
};

use pawl_store::Read;
use tokio::time::{Instant, sleep};

use super::{Gate, driver::lock};
use crate::{
    Error, Request, RequestId, Subject,
    effects::records::{ALIVE, Alive, PRESENCE_MS, PROCESSES},
    stored::{encode, load, try_commit},
};

#[derive(Default)]
pub(crate) struct Presence(Mutex<State>);

#[derive(Default)]
struct State {
    /// With no dispatcher, this process would never send what others leave to it.
    dispatchers: usize,
    /// Its calls that may still be waiting, in the order in which they are checked.
    waiting: VecDeque<RequestId>,
    subjects: BTreeSet<Subject>,
    announced: Option<Instant>,
}

/// Counts a long-lived dispatcher, until it is dropped.
pub(crate) struct Attendance<'a>(&'a Presence);

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).dispatchers -= 1;
    }
}

impl Presence {
    pub(crate) fn attend(&self) -> Attendance<'_> {
        lock(&self.0).dispatchers += 1;
        Attendance(self)
    }

    /// The subjects that can have a call in this process's own queue.
    pub(crate) fn subjects(&self) -> BTreeSet<Subject> {
        lock(&self.0).subjects.clone()
    }
}

impl Gate {
    fn presence_life(&self) -> Duration {
        self.lease().min(Duration::from_millis(PRESENCE_MS.unsigned_abs()))
    }

    /// Comes before the proposal, since a standing approval makes its call due at once.
    pub(super) async fn arrive(&self, subject: &Subject) -> Result<(), Error> {
        let is_due = {
            let mut state = lock(&self.0.presence.0);
            state.subjects.insert(subject.clone());
            let is_recent = |at: Instant| at.elapsed() < self.presence_life() / 3;
            state.dispatchers > 0 && !state.announced.is_some_and(is_recent)
        };
        if is_due { self.announce_life(self.presence_life()).await } else { Ok(()) }
    }

    pub(super) fn stay_for(&self, request: &Request) {
        let mut state = lock(&self.0.presence.0);
        let is_ours = request.statement.process() == Some(&self.0.setup.process);
        if is_ours && request.status.is_waiting() && state.dispatchers > 0 {
            state.waiting.push_back(request.id.clone());
        }
    }

    pub(crate) async fn stay_present(&self) -> Infallible {
        loop {
            sleep(self.presence_life() / 3).await;
            if let Err(error) = self.renew_presence().await {
                tracing::debug!(%error, "could not tell other processes that this one lives");
            }
        }
    }

    /// Lets others take its calls at once. If this fails, they do so when its word runs out.
    pub(crate) async fn depart(&self) {
        let was_present = {
            let state = lock(&self.0.presence.0);
            state.dispatchers == 0 && state.announced.is_some()
        };
        if was_present {
            drop(self.announce_life(Duration::ZERO).await);
        }
    }

    async fn renew_presence(&self) -> Result<(), Error> {
        // Half at a time keeps up with any rate of proposals.
        let batch = {
            let state = lock(&self.0.presence.0);
            Vec::from_iter(state.waiting.iter().take(200.max(state.waiting.len() / 2)).cloned())
        };
        if batch.is_empty() {
            return Ok(());
        }
        self.announce_life(self.presence_life()).await?;
        let requests = self.bare_requests(&batch).await?;
        let waiting = requests.into_iter().filter(|it| it.status.is_waiting()).map(|it| it.id);
        let mut state = lock(&self.0.presence.0);
        if state.waiting.iter().take(batch.len()).eq(&batch) {
            state.waiting.drain(..batch.len());
            state.waiting.extend(BTreeSet::from_iter(waiting));
        }
        Ok(())
    }

    async fn announce_life(&self, life: Duration) -> Result<(), Error> {
        let post = self.0.posts.of(PROCESSES);
        let _turn = post.turn.lock().await;
        loop {
            let asked = Instant::now();
            let view = self.0.store.read(&Read::new().record(PROCESSES, ALIVE)).await?;
            let mut alive: Alive = load(&view, PROCESSES, ALIVE)?.unwrap_or_default();
            alive.note(&self.0.setup.process, view.now(), life.as_millis() as i64);
            let mut commit = self.0.setup.commit();
            commit.write(PROCESSES, view.revision(PROCESSES)).put(ALIVE, encode(&alive));
            if try_commit(&*self.0.store, &commit).await? {
                lock(&self.0.presence.0).announced = (!life.is_zero()).then_some(asked);
                return Ok(());
            }
        }
    }
}
