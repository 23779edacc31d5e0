//! One request's effect, from its claim to its outcome. The only code that calls an executor to act.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use pawl_protocol::{
    model::{Effect, Finding, Observation, PreviewCall, Request, RequestId, SignedVote, Subject},
    refusal::Answer,
    step::{self, Evidence, Inspect, Inspection, Next, Queue, Sequel},
};
use pawl_receipts::Digest;
use pawl_store::ErrorKind;
use tokio::time::{Instant, sleep};

use super::{
    driver::{Driver, or_refuse},
    executor::Claim,
    policy::Policy,
    rooms::Room,
    subjects::Outlet,
};
use crate::error::Error;

/// How long a worker that must finish goes on offering its answer to a store that is down.
const LAST_WORDS: Duration = Duration::from_secs(30);
/// How soon a call asks again whether it is its turn, and how long it waits behind one that nobody sends.
const TURN_POLL: Duration = Duration::from_millis(25);
const TURN_PATIENCE: Duration = Duration::from_secs(5);

/// What a worker has come by since it began.
#[derive(Default)]
struct Holding {
    room: Option<Room>,
    /// What it last waited for, and since when.
    queued: Option<(Queue, Instant)>,
}

impl Holding {
    async fn wait_in(&mut self, queue: Queue) {
        self.room = None;
        let since =
            self.queued.filter(|(last, _)| *last == queue).map_or_else(Instant::now, |it| it.1);
        self.queued = Some((queue, since));
        sleep((since.elapsed() / 4).clamp(TURN_POLL, 10 * TURN_POLL)).await;
    }

    fn is_impatient(&self) -> bool {
        matches!(self.queued, Some((Queue::Behind(_), since)) if since.elapsed() >= TURN_PATIENCE)
    }
}

pub(super) struct Worker<'a> {
    pub(super) driver: &'a Driver,
    pub(super) id: &'a RequestId,
    /// The signal to claim nothing more.
    pub(super) stopping: &'a AtomicBool,
    /// Until that signal, it waits for a store that is down for as long as it takes.
    pub(super) is_long_lived: bool,
}

/// What the protocol told a worker to do, under which policy, and when it was asked.
pub(super) struct Order {
    next: Next,
    policy: Policy,
    asked: Instant,
}

impl Worker<'_> {
    /// Casts the vote and claims the first attempt in one commit, if the target has nothing to
    /// inspect in between. With `None`, the vote has not been cast.
    pub(super) async fn approve_and_claim(
        &self,
        signed: &SignedVote,
    ) -> Result<Option<Order>, Error> {
        let asked = Instant::now();
        let is_direct = |outlet: &Outlet| outlet.is_blind() && !outlet.has_sessions;
        if !self.driver.policy().outlet(self.id.subject()).is_some_and(is_direct) {
            return Ok(None);
        }
        let holding = Holding::default();
        let plan = |policy: &Policy| {
            step::approve_and_claim(self.id, signed, self.knowledge(policy, &holding, None))
        };
        let claimed = self.driver.take_under(plan).await?;
        Ok(claimed.ok().map(|(next, policy)| Order { next, policy, asked }))
    }

    /// Does what is due, and gives the request if this worker ended it. `claimed` is a first step
    /// that is stored already.
    #[tracing::instrument(name = "effect", skip_all, fields(request = %self.id))]
    pub(super) async fn work(
        &self,
        mut claimed: Option<Order>,
    ) -> Result<Answer<Option<Request>>, Error> {
        let mut inspected: Option<(Outlet, Inspection)> = None;
        let (mut holding, began) = (Holding::default(), Instant::now());
        while claimed.is_some() || !self.stopping.load(Relaxed) {
            let (inspected_outlet, inspection) = inspected.take().unzip();
            let Order { next, policy, asked } = match claimed.take() {
                Some(order) => order,
                // An error here leaves a claim that may or may not be stored, and nothing is sent on it.
                None => or_refuse!(self.ask(&holding, inspection.as_ref()).await?),
            };
            let Some(outlet) = policy.outlet(self.id.subject()) else { break };
            // An executor may hold room for its answer, so it is kept until that is stored.
            let (attempt, evidence, _outlet) = match next {
                Next::Idle => break,
                Next::Pause(ms) => {
                    sleep(Duration::from_millis(ms.unsigned_abs())).await;
                    continue;
                }
                Next::MakeRoom(bulk) => {
                    holding.room = Some(self.driver.shared.rooms.take(bulk).await);
                    continue;
                }
                // By now the outbox gives it to another worker.
                Next::Queue(_)
                    if self.is_long_lived
                        && began.elapsed() >= self.driver.lease().max(2 * TURN_PATIENCE) =>
                {
                    break;
                }
                Next::Queue(queue) => {
                    holding.wait_in(queue).await;
                    continue;
                }
                Next::Inspect(wanted) => {
                    let outlet = outlet.for_attempt(wanted.route);
                    let inspection = inspect(&outlet, &policy, self.id.subject(), wanted).await;
                    inspected = Some((outlet, inspection));
                    continue;
                }
                Next::Send { effect, route } => {
                    let was_inspected =
                        inspection.is_some_and(|it| it.of.attempt == effect.attempt);
                    let outlet = inspected_outlet
                        .filter(|_| was_inspected)
                        .unwrap_or_else(|| outlet.for_attempt(route));
                    (effect.attempt, self.send(&outlet, &effect, asked).await, outlet)
                }
                Next::Look(effect) => {
                    let finding = outlet.guarded(outlet.executor.recover(&effect)).await;
                    let finding = finding.unwrap_or_else(Finding::Inconclusive);
                    let evidence = Evidence::finding(finding, outlet.target.identity.fenced);
                    (effect.attempt, evidence, outlet.clone())
                }
            };
            match or_refuse!(self.report(attempt, &evidence).await?) {
                Sequel::Soon => {}
                Sequel::Later => break,
                Sequel::Ended(request) => return Ok(Ok(Some(*request))),
            }
        }
        Ok(Ok(None))
    }

    fn knowledge<'i>(
        &self,
        policy: &Policy,
        holding: &Holding,
        inspection: Option<&'i Inspection>,
    ) -> step::Worker<'i> {
        let outlet = policy.outlet(self.id.subject());
        step::Worker {
            unready: outlet.and_then(|outlet| self.driver.setup().ready(outlet).err()),
            is_blind: outlet.is_some_and(Outlet::is_blind),
            writes_all: outlet.is_some_and(|outlet| outlet.target.writes_all),
            has_room: holding.room.is_some(),
            is_impatient: holding.is_impatient(),
            inspection,
            term_ms: None,
        }
    }

    async fn ask(
        &self,
        holding: &Holding,
        inspection: Option<&Inspection>,
    ) -> Result<Answer<Order>, Error> {
        let asked = Instant::now();
        let plan =
            |policy: &Policy| step::next(self.id, self.knowledge(policy, holding, inspection));
        let answer = self.driver.take_under(plan).await?;
        Ok(answer.map(|(next, policy)| Order { next, policy, asked }))
    }

    async fn send(&self, outlet: &Outlet, effect: &Effect, asked: Instant) -> Evidence {
        let claim = self.claim(effect.attempt);
        // This only spares people a doubt: a worker can also stall just after any such check.
        let observation = if asked.elapsed() >= self.driver.lease() && !claim.is_live().await {
            Observation::NotSubmitted(
                "its worker stalled past its lease, and did not send it".into(),
            )
        } else {
            tracing::debug!(attempt = effect.attempt, "sending");
            tokio::select! {
                biased;
                answer = outlet.guarded(outlet.executor.dispatch(claim, effect)) => answer.unwrap_or_else(Observation::Unknown),
                never = self.keep_claim(effect.attempt) => match never {},
            }
        };
        Evidence::answer(observation, effect.changes.is_empty())
    }

    fn claim(&self, attempt: u32) -> Claim {
        let driver = self.driver.clone();
        Claim::new(self.id.clone(), attempt, move |id, attempt| {
            let driver = driver.clone();
            Box::pin(async move {
                matches!(driver.take(|| step::is_live(id, attempt)).await, Ok(Ok(true)))
            })
        })
    }

    async fn keep_claim(&self, attempt: u32) -> Infallible {
        loop {
            sleep(self.driver.lease() / 3).await;
            if let Ok(Ok(false)) = self.driver.take(|| step::renew(self.id, attempt)).await {
                tracing::warn!(attempt, "lost its claim; its answer will still be kept");
                return std::future::pending().await;
            }
        }
    }

    /// An answer exists only in this task until it is stored, so an outage of the store is waited out.
    async fn report(&self, attempt: u32, evidence: &Evidence) -> Result<Answer<Sequel>, Error> {
        let began = Instant::now();
        let mut pause = Duration::from_millis(20);
        loop {
            let error = match self.driver.take(|| step::report(self.id, attempt, evidence)).await {
                Err(error) => error,
                answer => return answer,
            };
            let may_pass = matches!(&error, Error::Store(cause) | Error::Unsettled(cause) if cause.kind() == ErrorKind::Unavailable);
            let must_finish = !self.is_long_lived || self.stopping.load(Relaxed);
            if !may_pass || (must_finish && began.elapsed() >= LAST_WORDS) {
                return Err(error);
            }
            tracing::warn!(attempt, %error, "could not store an answer; trying again");
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }
}

/// A tool has no values to see, but its interface and its preview may have changed since the approval.
async fn inspect(outlet: &Outlet, policy: &Policy, subject: &Subject, of: Inspect) -> Inspection {
    let mut gaps = BTreeMap::new();
    if matches!(subject, Subject::Tool(_)) {
        let seen = outlet.interface().await;
        let interface = seen.iter().flatten().next().map(Digest::of_json);
        let (observed, preview) = match (seen, &of.preview) {
            (Ok(_), Some(call)) => match outlet.preview(call).await {
                Ok(answer) => (Ok(None), Some(answer)),
                Err(cause) => (Err(no_preview(call, &cause)), None),
            },
            (seen, _) => (seen.map(|_| None), None),
        };
        let is_session_gone = outlet.executor.is_session_gone();
        return Inspection { of, preview, observed, gaps, interface, is_session_gone };
    }
    let observed = outlet.observe().await;
    let fields = policy.scenario(subject.name()).map_or(0, |adapter| adapter.fields().len());
    if matches!(&observed, Ok(Some(values)) if values.iter().len() < fields) {
        gaps = outlet.guarded(outlet.executor.gaps()).await.unwrap_or_default();
    }
    Inspection { of, preview: None, observed, gaps, interface: None, is_session_gone: false }
}

/// The agent is told this, so the cause goes only to the log: it may quote what the preview read.
pub(super) fn no_preview(call: &PreviewCall, cause: &str) -> String {
    tracing::warn!(tool = call.tool, cause, "a preview gave no answer");
    format!("its preview, {}, gave no answer, and the gate's log says why", call.tool)
}
