//! Takes due work from the outbox, and gives each piece a task.

use std::{
    collections::{BTreeMap, HashMap},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::FutureExt;
use tokio::{
    task::{self, JoinError, JoinSet},
    time::sleep,
};

use super::{
    gate::or_refuse,
    records::{TIMERS, queue},
    worker::ready,
};
use crate::{Answer, Error, Gate, RequestId};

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
        Dispatcher { gate: self.clone(), concurrency: 16, poll: Duration::from_millis(100) }
    }
}

type Finished = Result<(task::Id, Result<Answer<()>, Error>), JoinError>;

/// The tasks at work, each counted against its lot: its subject, or the timers.
#[derive(Default)]
struct Crew {
    tasks: JoinSet<Result<Answer<()>, Error>>,
    jobs: HashMap<task::Id, (String, RequestId)>,
    busy: BTreeMap<String, usize>,
    /// `None` unless the dispatcher is long-lived.
    stopping: Option<Arc<AtomicBool>>,
}

impl Crew {
    fn start(&mut self, gate: &Gate, lot: String, id: RequestId) {
        let (gate, request, stopping) = (gate.clone(), id.clone(), self.stopping.clone());
        let is_timer = lot == TIMERS;
        let task = self.tasks.spawn(async move {
            match is_timer {
                true => gate.request(&request).await.map(|answer| answer.map(drop)),
                false => gate
                    .work(&request, None, stopping.as_deref())
                    .await
                    .map(|answer| answer.map(drop)),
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
        let stopping = Arc::new(AtomicBool::new(false));
        let mut crew = Crew { stopping: Some(stopping.clone()), ..Crew::default() };
        let mut shutdown = pin!(shutdown.fuse());
        let (mut trouble, mut pause) = (None, self.poll);
        let log = |finished: Result<_, Error>| {
            if let Err(error) = finished {
                tracing::error!(%error, "a worker stopped; its effect is taken up again after the lease");
            }
        };
        loop {
            let round = self.round(&mut crew).await;
            pause = match &round {
                Ok(Ok(true)) => Duration::ZERO,
                Ok(_) => self.poll,
                Err(_) => (pause * 2).clamp(self.poll, self.poll.max(Duration::from_secs(2))),
            };
            let now = round.map_or_else(
                |error| Some(error.to_string()),
                |answer| answer.err().map(|it| it.to_string()),
            );
            if now != trouble {
                match &now {
                    Some(why) => tracing::warn!(why, "not dispatching"),
                    None => tracing::info!("dispatching again"),
                }
                trouble = now;
            }
            let mut rest = pin!(sleep(pause));
            loop {
                let is_full = crew.busy.values().any(|busy| *busy >= self.concurrency);
                tokio::select! {
                    biased;
                    () = &mut shutdown => {
                        stopping.store(true, Relaxed);
                        while let Some(finished) = crew.tasks.join_next_with_id().await {
                            log(crew.finish(finished));
                        }
                        return;
                    }
                    Some(finished) = crew.tasks.join_next_with_id() => {
                        log(crew.finish(finished));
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
        let (gate, machine) = (&self.gate, self.gate.0.setup.machine.as_str());
        gate.0.memos.sweep();
        let (policy, active) = gate.active().await?;
        or_refuse!(active.admits(&policy));

        let (mut queues, mut limit) = (Vec::new(), usize::MAX);
        let mut has_room = |lot: &str| {
            let room = self.concurrency.saturating_sub(crew.busy.get(lot).copied().unwrap_or(0));
            limit = if room > 0 { limit.min(room) } else { limit };
            room > 0
        };
        queues.extend(has_room(TIMERS).then(|| TIMERS.to_owned()));
        for subject in policy.document().subjects.keys() {
            let Some(outlet) = policy.outlet(subject).filter(|outlet| ready(outlet).is_ok()) else {
                continue;
            };
            if has_room(&subject.to_string()) {
                // Freezing stops dispatch, never observation.
                for verb in ["look"].into_iter().chain((!active.frozen).then_some("send")) {
                    queues.push(queue(verb, subject, None));
                    queues.extend(
                        outlet.target.identity.local.then(|| queue(verb, subject, Some(machine))),
                    );
                }
            }
        }
        if queues.is_empty() {
            return Ok(Ok(false));
        }
        let leased = gate.0.store.lease(&queues, limit, gate.lease()).await?;
        for due in &leased {
            match due
                .stream
                .parse()
                .ok()
                .and_then(|subject| RequestId::from_parts(subject, &due.key))
            {
                Some(id) => crew.start(
                    gate,
                    if due.queue == TIMERS { &due.queue } else { &due.stream }.clone(),
                    id,
                ),
                None => {
                    tracing::error!(stream = ?due.stream, key = ?due.key, "an outbox entry names no request")
                }
            }
        }
        Ok(Ok(leased.len() == limit))
    }
}
