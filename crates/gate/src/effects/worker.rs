//! One request's effect, from its claim to its outcome. The only code that calls an executor to act.

use std::{
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use futures_util::FutureExt;
use pawl_control::Values;
use pawl_store::ErrorKind;
use tokio::time::{Instant, sleep, timeout};

use super::{
    gate::{driver::Scope, or_refuse},
    outliving::Outliving,
    policy::subjects::Outlet,
    tx::{
        claim::{Inspection, Step},
        report::{Evidence, Sequel},
    },
};
use crate::{
    Answer, Claim, Effect, Error, Finding, Gate, Observation, Request, RequestId, SignedVote,
    Status, Subject,
};

/// When a worker's work is over.
#[derive(Clone, Copy)]
pub(super) struct Shift<'a> {
    /// The signal to claim nothing more.
    pub(super) stopping: &'a AtomicBool,
    /// Until that signal, it waits for a store that is down for as long as it takes.
    pub(super) is_long_lived: bool,
}

/// How long a worker that must finish goes on offering its answer to a store that is down.
const LAST_WORDS: Duration = Duration::from_secs(30);

impl Gate {
    /// Does here and now whatever is due for one request: claims and sends its effect, or looks for
    /// one that was lost. It is safe beside any number of dispatchers, and gives the request as it
    /// then stands, which is still `approved` if another worker has it or the gate is frozen.
    ///
    /// If you stop waiting, it claims nothing more, and an attempt that it has claimed goes on to
    /// its outcome in a task of its own.
    pub async fn dispatch(&self, id: &RequestId) -> Result<Answer<Request>, Error> {
        let (gate, id) = (self.clone(), id.clone());
        Outliving::new(|stopping| async move { gate.finish(&id, None, &stopping).await }).await
    }

    /// [`decide`](Self::decide), and then [`dispatch`](Self::dispatch), for a host that sends what
    /// it approves. If the target has nothing to [observe](crate::Executor::observe) in between, the
    /// approval and the claim share a commit, and so a sync. A refusal means that the vote did not count.
    pub async fn decide_and_dispatch(
        &self,
        id: &RequestId,
        signed: &SignedVote,
    ) -> Result<Answer<Request>, Error> {
        let (gate, id, signed) = (self.clone(), id.clone(), signed.clone());
        Outliving::new(
            |stopping| async move { gate.decide_and_finish(&id, &signed, &stopping).await },
        )
        .await
    }

    async fn decide_and_finish(
        &self,
        id: &RequestId,
        signed: &SignedVote,
        stopping: &AtomicBool,
    ) -> Result<Answer<Request>, Error> {
        let asked = Instant::now();
        let mut claimed = None;
        if self
            .policy()
            .outlet(id.subject())
            .is_some_and(|it| it.blind.load(Relaxed) && self.0.setup.ready(it).is_ok())
        {
            let scope = Scope::vote(id).writing("claim");
            claimed = self.transact(scope, |tx| tx.approve_and_claim(id, signed)).await?.ok();
        }
        if claimed.is_none() {
            let decided = or_refuse!(self.decide(id, signed).await?);
            if decided.status != Status::Approved {
                return Ok(Ok(decided));
            }
        }
        match self.finish(id, claimed.map(|send| (asked, send)), stopping).await? {
            // The vote stands, and what is left of the effect is for another worker.
            Err(_) => self.request(id).await,
            finished => Ok(finished),
        }
    }

    async fn finish(
        &self,
        id: &RequestId,
        claimed: Option<(Instant, Step)>,
        stopping: &AtomicBool,
    ) -> Result<Answer<Request>, Error> {
        let shift = Shift { stopping, is_long_lived: false };
        match or_refuse!(self.work(id, claimed, shift).await?) {
            Some(ended) => Ok(Ok(ended)),
            None => self.request(id).await,
        }
    }

    /// Gives the request if this worker ended it. `claimed` is a first step that is stored already.
    #[tracing::instrument(name = "effect", skip_all, fields(request = %id))]
    pub(super) async fn work(
        &self,
        id: &RequestId,
        mut claimed: Option<(Instant, Step)>,
        shift: Shift<'_>,
    ) -> Result<Answer<Option<Request>>, Error> {
        let mut inspection = None;
        let mut room = None;
        while claimed.is_some() || !shift.stopping.load(Relaxed) {
            let (asked, step) = match claimed.take() {
                Some(claimed) => claimed,
                None => {
                    let (asked, seen) = (Instant::now(), inspection.take());
                    // An error here leaves a claim that may or may not be stored, and nothing is sent on it.
                    let step = self.transact(Scope::request(id).writing("claim"), |tx| {
                        tx.next_step(id, seen.as_ref(), room.is_some())
                    });
                    (asked, or_refuse!(step.await?))
                }
            };
            // An executor may hold room for its answer, so it is kept until that is stored.
            let (attempt, evidence, _outlet) = match step {
                Step::Idle => break,
                Step::Pause(ms) => {
                    sleep(Duration::from_millis(ms.unsigned_abs())).await;
                    continue;
                }
                Step::MakeRoom(bulk) => {
                    room = Some(self.make_room(bulk).await);
                    continue;
                }
                Step::Inspect(outlet, attempt) => {
                    let observed = match id.subject() {
                        Subject::Tool(name) => or_refuse!(self.inspect_tool(name, &outlet).await?),
                        _ => observe(&outlet).await,
                    };
                    inspection = Some(Inspection { outlet, attempt, observed });
                    continue;
                }
                Step::Send(outlet, effect) => {
                    (effect.attempt, self.send(&outlet, &effect, asked).await, outlet)
                }
                Step::Look(outlet, effect) => {
                    let finding = guarded(&outlet, outlet.executor.recover(&effect))
                        .await
                        .unwrap_or_else(Finding::Inconclusive);
                    (
                        effect.attempt,
                        Evidence::finding(finding, outlet.target.identity.fenced),
                        outlet,
                    )
                }
            };
            match or_refuse!(self.report(id, attempt, &evidence, shift).await?) {
                Sequel::Soon => {}
                Sequel::Later => break,
                Sequel::Ended(request) => return Ok(Ok(Some(*request))),
            }
        }
        Ok(Ok(None))
    }

    /// A tool has no values to see, but its interface may have changed since the approval.
    async fn inspect_tool(
        &self,
        name: &str,
        outlet: &Outlet,
    ) -> Result<Answer<Result<Option<Values>, String>>, Error> {
        match guarded(outlet, outlet.executor.interface())
            .await
            .and_then(|it| it.map_err(|cause| cause.to_string()))
        {
            Ok(Some(interface)) => {
                or_refuse!(self.declare_interface(name, &interface).await?);
            }
            Ok(None) => outlet.blind.store(true, Relaxed),
            Err(cause) => return Ok(Ok(Err(cause))),
        }
        Ok(Ok(Ok(None)))
    }

    async fn send(&self, outlet: &Outlet, effect: &Effect, asked: Instant) -> Evidence {
        let claim = Claim { gate: self.clone(), id: effect.id.clone(), attempt: effect.attempt };
        // This only spares people a doubt: a worker can also stall just after any such check.
        let observation = if asked.elapsed() >= self.lease() && !claim.is_live().await {
            Observation::NotSubmitted(
                "its worker stalled past its lease, and did not send it".into(),
            )
        } else {
            tracing::debug!(attempt = effect.attempt, "sending");
            tokio::select! {
                biased;
                answer = guarded(outlet, outlet.executor.dispatch(claim, effect)) => answer.unwrap_or_else(Observation::Unknown),
                never = self.keep_claim(effect) => match never {},
            }
        };
        Evidence::answer(observation, effect.changes.is_empty())
    }

    async fn keep_claim(&self, Effect { id, attempt, .. }: &Effect) -> Infallible {
        loop {
            sleep(self.lease() / 3).await;
            if let Ok(Ok(false)) = self
                .transact(Scope::request(id).writing("renew"), |tx| tx.renew(id, *attempt))
                .await
            {
                tracing::warn!(attempt, "lost its claim; its answer will still be kept");
                return std::future::pending().await;
            }
        }
    }

    /// An answer exists only in this task until it is stored, so an outage of the store is waited out.
    async fn report(
        &self,
        id: &RequestId,
        attempt: u32,
        evidence: &Evidence,
        shift: Shift<'_>,
    ) -> Result<Answer<Sequel>, Error> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(20));
        loop {
            let error = match self
                .transact(Scope::request(id).writing("observe"), |tx| {
                    tx.report(id, attempt, evidence)
                })
                .await
            {
                Err(error) => error,
                answer => return answer,
            };
            let may_pass = matches!(&error, Error::Store(cause) | Error::Unsettled(cause) if cause.kind() == ErrorKind::Unavailable);
            let must_finish = !shift.is_long_lived || shift.stopping.load(Relaxed);
            if !may_pass || (must_finish && began.elapsed() >= LAST_WORDS) {
                return Err(error);
            }
            tracing::warn!(attempt, %error, "could not store an answer; trying again");
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }

    pub(super) async fn is_live(&self, id: &RequestId, attempt: u32) -> bool {
        matches!(
            self.transact(Scope::request(id), |tx| tx.is_live(id, attempt)).await,
            Ok(Ok(true))
        )
    }

    pub(super) fn lease(&self) -> Duration {
        Duration::from_millis(self.0.setup.lease_ms(&self.policy()).unsigned_abs())
    }
}

pub(super) async fn observe(outlet: &Outlet) -> Result<Option<Values>, String> {
    let observed =
        guarded(outlet, outlet.executor.observe()).await?.map_err(|cause| cause.to_string())?;
    outlet.blind.store(observed.is_none(), Relaxed);
    Ok(observed)
}

/// Runs a call of an executor, or says why it gave no answer.
async fn guarded<T>(outlet: &Outlet, call: impl Future<Output = T>) -> Result<T, String> {
    match timeout(outlet.target.timeout, AssertUnwindSafe(call).catch_unwind()).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(_)) => Err("the executor panicked".into()),
        Err(_) => Err(format!("the executor gave no answer within {:?}", outlet.target.timeout)),
    }
}
