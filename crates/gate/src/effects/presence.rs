//! Tells other processes that this one lives, for as long as a call waits that belongs to one of
//! its sessions. Nobody else sends such a call meanwhile.

use std::{
    collections::{BTreeSet, VecDeque},
    convert::Infallible,
    sync::Mutex,
    time::Duration,
};

use pawl_protocol::{
    format::{
        Alive, PRESENCE_MS,
        keys::{ALIVE, PROCESSES},
    },
    model::{Request, RequestId, Subject, session_of},
};
use pawl_store::Read;
use tokio::time::{Instant, sleep};

use super::{driver::Driver, list, locks::lock};
use crate::{
    error::Error,
    stored::{encode, load, try_commit},
};

pub(super) struct Presence {
    driver: Driver,
    state: Mutex<State>,
    /// Of proposals that come together, the first speaks for all.
    arriving: tokio::sync::Mutex<()>,
}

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
pub(super) struct Attendance<'a>(&'a Presence);

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).dispatchers -= 1;
    }
}

impl Presence {
    pub(super) fn new(driver: Driver) -> Self {
        Self { driver, state: Mutex::default(), arriving: Default::default() }
    }

    pub(super) fn attend(&self) -> Attendance<'_> {
        lock(&self.state).dispatchers += 1;
        Attendance(self)
    }

    /// The subjects that can have a call in this process's own queue.
    pub(super) fn subjects(&self) -> BTreeSet<Subject> {
        lock(&self.state).subjects.clone()
    }

    fn life(&self) -> Duration {
        self.driver.lease().min(Duration::from_millis(PRESENCE_MS.unsigned_abs()))
    }

    /// Comes before the proposal, since a standing approval makes its call due at once.
    pub(super) async fn arrive(&self, subject: &Subject) -> Result<(), Error> {
        lock(&self.state).subjects.insert(subject.clone());
        if !self.is_due() {
            return Ok(());
        }
        let _first = self.arriving.lock().await;
        if self.is_due() { self.announce_life(self.life()).await } else { Ok(()) }
    }

    fn is_due(&self) -> bool {
        let state = lock(&self.state);
        let is_recent = |at: Instant| at.elapsed() < self.life() / 3;
        state.dispatchers > 0 && !state.announced.is_some_and(is_recent)
    }

    pub(super) fn stay_for(&self, request: &Request) {
        let mut state = lock(&self.state);
        let is_ours = session_of(&request.statement) == Some(&self.driver.setup().process.id);
        if is_ours && request.status.is_waiting() && state.dispatchers > 0 {
            state.waiting.push_back(request.id.clone());
        }
    }

    pub(super) async fn stay_present(&self) -> Infallible {
        loop {
            sleep(self.life() / 3).await;
            if let Err(error) = self.renew().await {
                tracing::debug!(%error, "could not tell other processes that this one lives");
            }
        }
    }

    /// Lets others take its calls at once. If this fails, they do so when its word runs out.
    pub(super) async fn depart(&self) {
        let was_present = {
            let state = lock(&self.state);
            state.dispatchers == 0 && state.announced.is_some()
        };
        if was_present {
            drop(self.announce_life(Duration::ZERO).await);
        }
    }

    async fn renew(&self) -> Result<(), Error> {
        // Half at a time keeps up with any rate of proposals.
        let batch = {
            let state = lock(&self.state);
            Vec::from_iter(state.waiting.iter().take(200.max(state.waiting.len() / 2)).cloned())
        };
        if batch.is_empty() {
            return Ok(());
        }
        self.announce_life(self.life()).await?;
        let requests = list::bare_requests(&self.driver, &batch).await?;
        let waiting = requests.into_iter().filter(|it| it.status.is_waiting()).map(|it| it.id);
        let mut state = lock(&self.state);
        if state.waiting.iter().take(batch.len()).eq(&batch) {
            state.waiting.drain(..batch.len());
            state.waiting.extend(BTreeSet::from_iter(waiting));
        }
        Ok(())
    }

    async fn announce_life(&self, life: Duration) -> Result<(), Error> {
        let stream = self.driver.shared.locks.of(PROCESSES);
        let _turn = stream.turn.lock().await;
        loop {
            let asked = Instant::now();
            let view = self.driver.store().read(&Read::new().record(PROCESSES, ALIVE)).await?;
            let mut alive: Alive = load(&view, PROCESSES, ALIVE)?.unwrap_or_default();
            alive.note(&self.driver.setup().process.id, view.now(), life.as_millis() as i64);
            let mut commit = self.driver.setup().commit();
            commit.write(PROCESSES, view.revision(PROCESSES)).put(ALIVE, encode(&alive));
            if try_commit(self.driver.store(), &commit).await? {
                lock(&self.state).announced = (!life.is_zero()).then_some(asked);
                return Ok(());
            }
        }
    }
}
