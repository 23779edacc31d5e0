//! Takes due work from the outbox, and gives each piece a task.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::FutureExt;
use pawl_protocol::{
    format::{
        Active,
        keys::{self, TIMERS},
    },
    model::{Detail, RequestId},
    refusal::Answer,
    step::{self, SLACK_MS},
};
use pawl_store::limits::MAX_PAGE;
use tokio::{
    task::{self, JoinError, JoinSet},
    time::sleep,
};

use super::{
    driver::{Driver, or_refuse},
    list,
    locks::lock,
    policy::Policy,
    presence::Presence,
    worker::Worker,
};
use crate::error::Error;

/// Sends approved effects, recovers lost ones, and expires requests.
///
/// Any number may run on one store, with no leader. One that is dropped or killed at any point
/// loses nothing: its claims lapse, and are then only looked for.
#[must_use = "a dispatcher does nothing until it is run"]
pub struct Dispatcher {
    driver: Driver,
    presence: Arc<Presence>,
    concurrency: usize,
    poll: Duration,
}

type Finished = Result<(task::Id, Result<Answer<()>, Error>), JoinError>;

/// The tasks at work, each counted against its lot: its subject, or the timers.
#[derive(Default)]
struct Crew {
    tasks: JoinSet<Result<Answer<()>, Error>>,
    jobs: HashMap<task::Id, (String, RequestId)>,
    busy: BTreeMap<String, usize>,
    stopping: Arc<AtomicBool>,
    is_long_lived: bool,
    /// The store's time at the last round.
    last_round_ms: Option<i64>,
}

impl Crew {
    fn start(&mut self, driver: &Driver, lot: String, id: RequestId) {
        let (driver, request, stopping) = (driver.clone(), id.clone(), self.stopping.clone());
        let is_long_lived = self.is_long_lived;
        let is_timer = lot == TIMERS;
        let task = self.tasks.spawn(async move {
            if is_timer {
                return Ok(driver.take(|| step::request(&request)).await?.map(drop));
            }
            let worker =
                Worker { driver: &driver, id: &request, stopping: &stopping, is_long_lived };
            Ok(worker.work(None).await?.map(drop))
        });
        *self.busy.entry(lot.clone()).or_default() += 1;
        self.jobs.insert(task.id(), (lot, id));
    }

    /// Whatever went wrong, the outbox entry comes due again when its lease ends.
    fn finish(&mut self, finished: Finished) -> Result<Option<RequestId>, Error> {
        let task = finished.as_ref().map_or_else(JoinError::id, |(task, _)| *task);
        let Some((lot, id)) = self.jobs.remove(&task) else { return Ok(None) };
        self.busy.entry(lot).and_modify(|busy| *busy -= 1);
        match finished {
            Ok((_, Ok(Ok(())))) => {}
            Ok((_, Ok(Err(refusal)))) => {
                tracing::warn!(request = %id, reason = refusal.reason(), "left for another worker")
            }
            Ok((_, Err(error))) => return Err(error),
            Err(_) => tracing::error!(request = %id, "a worker panicked"),
        }
        Ok(Some(id))
    }

    fn finish_aloud(&mut self, finished: Finished) {
        if let Err(error) = self.finish(finished) {
            tracing::error!(%error, "a worker stopped; its effect is taken up again after the lease");
        }
    }
}

impl Dispatcher {
    pub(super) fn new(driver: &Driver, presence: Arc<Presence>) -> Self {
        let driver = driver.with_detail(Detail::Bare);
        Self { driver, presence, concurrency: 16, poll: Duration::from_millis(100) }
    }

    /// How many effects of one scenario or tool may be under way here at once: 16 by default. Each
    /// has its own allowance, so a slow target holds up no other.
    pub fn concurrency(self, per_target: usize) -> Self {
        Self { concurrency: per_target.clamp(1, 1_000), ..self }
    }

    /// How often to look for work that other processes have stored: every 100 ms by default. This
    /// process's own approvals are noticed at once.
    pub fn poll(self, interval: Duration) -> Self {
        Self { poll: interval.max(Duration::from_millis(1)), ..self }
    }

    /// Works until `shutdown` completes. Then it claims nothing more, and returns once the effects
    /// under way have their outcomes stored. It waits out a store that is down.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let mut crew = Crew { is_long_lived: true, ..Crew::default() };
        let attendance = self.presence.attend();
        tokio::select! {
            biased;
            () = self.serve(&mut crew, shutdown) => {}
            never = self.presence.stay_present() => match never {},
        }
        crew.stopping.store(true, Relaxed);
        drop(attendance);
        self.presence.depart().await;
        while let Some(finished) = crew.tasks.join_next_with_id().await {
            crew.finish_aloud(finished);
        }
    }

    async fn serve(&self, crew: &mut Crew, shutdown: impl Future<Output = ()>) {
        let mut shutdown = pin!(shutdown.fuse());
        let mut pause = self.poll;
        loop {
            let round = self.round(crew).await;
            pause = match &round {
                Ok(Ok(true)) => Duration::ZERO,
                Ok(_) => self.poll,
                Err(_) => (pause * 2).clamp(self.poll, self.poll.max(Duration::from_secs(2))),
            };
            self.note_trouble(match round {
                Ok(Ok(_)) => None,
                Ok(Err(refusal)) => Some(refusal.to_string()),
                Err(error) => Some(error.to_string()),
            });
            let mut rest = pin!(sleep(pause));
            loop {
                let is_full = crew.busy.values().any(|busy| *busy >= self.concurrency);
                tokio::select! {
                    biased;
                    () = &mut shutdown => return,
                    Some(finished) = crew.tasks.join_next_with_id() => {
                        crew.finish_aloud(finished);
                        if is_full {
                            break;
                        }
                    }
                    () = self.driver.shared.work.notified() => break,
                    () = std::future::ready(()), if pause.is_zero() => break,
                    () = &mut rest => break,
                }
            }
        }
    }

    fn note_trouble(&self, now: Option<String>) {
        let mut trouble = lock(&self.driver.shared.trouble);
        if now != *trouble {
            match &now {
                Some(why) => tracing::warn!(why, "not dispatching"),
                None => tracing::info!("dispatching again"),
            }
            *trouble = now;
        }
    }

    /// Does what is due, until nothing is, and gives the requests that it worked on.
    pub async fn run_due(self) -> Result<Answer<Vec<RequestId>>, Error> {
        let (mut crew, mut worked) = (Crew::default(), Vec::new());
        let outcome = self.drain(&mut crew, &mut worked).await;
        // An effect under way gets its outcome stored, whatever has happened to the others.
        while crew.tasks.join_next().await.is_some() {}
        or_refuse!(outcome?);
        worked.sort();
        worked.dedup();
        Ok(Ok(worked))
    }

    async fn drain(
        &self,
        crew: &mut Crew,
        worked: &mut Vec<RequestId>,
    ) -> Result<Answer<()>, Error> {
        loop {
            if !or_refuse!(self.round(crew).await?) {
                let Some(finished) = crew.tasks.join_next_with_id().await else {
                    return Ok(Ok(()));
                };
                worked.extend(crew.finish(finished)?);
            }
        }
    }

    /// Leases what is due and can be served here. Gives whether there may be more.
    async fn round(&self, crew: &mut Crew) -> Result<Answer<bool>, Error> {
        let driver = &self.driver;
        driver.shared.groups.sweep();
        let view = driver.read_active().await?;
        let (policy, active) = or_refuse!(driver.active_policy(&view).await?);
        if crew.last_round_ms.is_none_or(|last| view.now() < last - SLACK_MS) {
            self.rewind().await?;
        }
        crew.last_round_ms = Some(view.now());

        let (queues, limit) = self.queues(crew, &policy, &active);
        let mut may_be_more = false;
        // A call of this process's own session is in two queues.
        let mut started = BTreeSet::new();
        for queues in queues.chunks(MAX_PAGE) {
            let leased = driver.store().lease(queues, limit, driver.lease()).await?;
            may_be_more |= leased.len() == limit;
            for due in leased {
                let Some(id) = keys::request_of(&due.stream, &due.key) else {
                    tracing::error!(stream = ?due.stream, key = ?due.key, "an outbox entry names no request");
                    continue;
                };
                if started.insert(id.clone()) {
                    crew.start(
                        driver,
                        if due.queue == TIMERS { due.queue } else { due.stream },
                        id,
                    );
                }
            }
        }
        Ok(Ok(may_be_more))
    }

    /// The queues that this process can serve and has room for, and how much all have room for.
    fn queues(&self, crew: &Crew, policy: &Policy, active: &Active) -> (Vec<String>, usize) {
        let setup = self.driver.setup();
        let own_subjects = self.presence.subjects();
        let mut queues = Vec::new();
        let mut limit = usize::MAX;
        let mut has_room = |lot: &str| {
            let room = self.concurrency.saturating_sub(crew.busy.get(lot).copied().unwrap_or(0));
            limit = if room > 0 { limit.min(room) } else { limit };
            room > 0
        };
        queues.extend(has_room(TIMERS).then(|| TIMERS.to_owned()));
        for (subject, outlet) in policy.outlets() {
            if setup.ready(outlet).is_err() || !has_room(&subject.to_string()) {
                continue;
            }
            let here = outlet.target.identity.local.then_some(Some(&*setup.process.machine));
            let machines = || [None].into_iter().chain(here);
            queues.extend(machines().map(|machine| keys::look_queue(subject, machine)));
            // Freezing stops dispatch, never observation.
            if active.frozen {
                continue;
            }
            queues.extend(machines().map(|machine| keys::send_queue(subject, machine)));
            if own_subjects.contains(subject) {
                queues.push(keys::own_queue(subject, &setup.process.id));
            }
        }
        (queues, limit)
    }

    /// Brings forward whatever was put off by a clock that has since been set back.
    async fn rewind(&self) -> Result<(), Error> {
        for id in &list::unfinished_ids(&self.driver).await? {
            if self.driver.take(|| step::rewind(id)).await? == Ok(true) {
                tracing::warn!(request = %id, "the store's clock was set back, so its next step is brought forward");
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher").field("store", &self.driver.store()).finish_non_exhaustive()
    }
}
