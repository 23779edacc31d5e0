//! Takes due work from the outbox, and gives each piece a task.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::FutureExt;
use pawl_store::{Due, limits::MAX_PAGE};
use tokio::{
    task::{self, JoinError, JoinSet},
    time::sleep,
};

use super::{
    gate::{
        driver::{Scope, lock},
        or_refuse,
    },
    outline::Detail,
    records::{Active, OWN, TIMERS, own_queue, queue},
    tx::clock::SLACK_MS,
    worker::Shift,
};
use crate::{Answer, Error, Gate, Policy, RequestId};

/// Sends approved effects, recovers lost ones, and expires requests.
///
/// Any number may run on one store, with no leader. One that is dropped or killed at any point
/// loses nothing: its claims lapse, and are then only looked for.
#[derive(Debug)]
#[must_use = "a dispatcher does nothing until it is run"]
pub struct Dispatcher {
    gate: Gate,
    concurrency: usize,
    poll: Duration,
}

impl Gate {
    /// A dispatcher for this gate's targets.
    pub fn dispatcher(&self) -> Dispatcher {
        Dispatcher {
            gate: self.with_detail(Detail::Bare),
            concurrency: 16,
            poll: Duration::from_millis(100),
        }
    }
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
    fn start(&mut self, gate: &Gate, lot: String, id: RequestId) {
        let (gate, request, stopping) = (gate.clone(), id.clone(), self.stopping.clone());
        let is_long_lived = self.is_long_lived;
        let is_timer = lot == TIMERS;
        let task = self.tasks.spawn(async move {
            let shift = Shift { stopping: &stopping, is_long_lived };
            match is_timer {
                true => gate.request(&request).await.map(|answer| answer.map(drop)),
                false => gate.work(&request, None, shift).await.map(|answer| answer.map(drop)),
            }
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
        let attendance = self.gate.0.presence.attend();
        tokio::select! {
            biased;
            () = self.serve(&mut crew, shutdown) => {}
            never = self.gate.stay_present() => match never {},
        }
        crew.stopping.store(true, Relaxed);
        drop(attendance);
        self.gate.depart().await;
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
                    () = self.gate.0.work.notified() => break,
                    () = std::future::ready(()), if pause.is_zero() => break,
                    () = &mut rest => break,
                }
            }
        }
    }

    fn note_trouble(&self, now: Option<String>) {
        let mut trouble = lock(&self.gate.0.trouble);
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
        let gate = &self.gate;
        gate.0.memos.sweep();
        let view = gate.read_active().await?;
        let (policy, active) = gate.policy_for(&view)?;
        or_refuse!(active.admits(&policy));
        if crew.last_round_ms.is_none_or(|last| view.now() < last - SLACK_MS) {
            self.rewind().await?;
        }
        crew.last_round_ms = Some(view.now());

        let (queues, limit) = self.queues(crew, &policy, &active);
        let mut may_be_more = false;
        // A call of this process's own session is in two queues.
        let mut started = BTreeSet::new();
        for queues in queues.chunks(MAX_PAGE) {
            let leased = gate.0.store.lease(queues, limit, gate.lease()).await?;
            may_be_more |= leased.len() == limit;
            for due in leased {
                let Some(id) = request_of(&due) else {
                    tracing::error!(stream = ?due.stream, key = ?due.key, "an outbox entry names no request");
                    continue;
                };
                if started.insert(id.clone()) {
                    crew.start(gate, if due.queue == TIMERS { due.queue } else { due.stream }, id);
                }
            }
        }
        Ok(Ok(may_be_more))
    }

    /// The queues that this process can serve and has room for, and how much all have room for.
    fn queues(&self, crew: &Crew, policy: &Policy, active: &Active) -> (Vec<String>, usize) {
        let setup = &self.gate.0.setup;
        let own_subjects = self.gate.0.presence.subjects();
        let mut queues = Vec::new();
        let mut limit = usize::MAX;
        let mut has_room = |lot: &str| {
            let room = self.concurrency.saturating_sub(crew.busy.get(lot).copied().unwrap_or(0));
            limit = if room > 0 { limit.min(room) } else { limit };
            room > 0
        };
        queues.extend(has_room(TIMERS).then(|| TIMERS.to_owned()));
        // Freezing stops dispatch, never observation.
        let verbs: &[&str] = if active.frozen { &["look"] } else { &["look", "send"] };
        for subject in policy.document().subjects.keys() {
            let outlet = policy.outlet(subject).filter(|outlet| setup.ready(outlet).is_ok());
            let Some(outlet) = outlet.filter(|_| has_room(&subject.to_string())) else { continue };
            for verb in verbs {
                queues.push(queue(verb, subject, None));
                if outlet.target.identity.local {
                    queues.push(queue(verb, subject, Some(&setup.machine)));
                }
            }
            if !active.frozen && own_subjects.contains(subject) {
                queues.push(own_queue(subject, &setup.process));
            }
        }
        (queues, limit)
    }

    /// Brings forward whatever was put off by a clock that has since been set back.
    async fn rewind(&self) -> Result<(), Error> {
        for id in &self.gate.unfinished_ids().await? {
            let scope = Scope::showing(id, Detail::Bare).writing("rewind");
            if self.gate.transact(scope, |tx| tx.rewind(id)).await? == Ok(true) {
                tracing::warn!(request = %id, "the store's clock was set back, so its next step is brought forward");
            }
        }
        Ok(())
    }
}

fn request_of(due: &Due) -> Option<RequestId> {
    RequestId::from_parts(due.stream.parse().ok()?, due.key.trim_end_matches(OWN))
}
