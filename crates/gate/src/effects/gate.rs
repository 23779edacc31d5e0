//! The gate's public face. Each method takes one of the protocol's steps, or a few.

use std::{
    collections::BTreeMap,
    fmt,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use pawl_control::Values;
use pawl_protocol::{
    model::{
        Agent, CheckedIntent, Detail, Draft, Intent, Motion, PreviewAnswer, PreviewCall, Request,
        RequestId, SignedVote, Status, Subject, check_subject,
    },
    reason::Reason,
    refusal::Answer,
    step::{self, Activation, Previewed, Proposed, Proposing, Route, ScenarioState, Taken, Voted},
    values::drift,
};
use pawl_receipts::{Checkpoint, Digest};
use serde_json::Value;
use tokio::time::{Instant, timeout};
use tracing::instrument;

use super::{
    activate,
    chains::{self, LogRow},
    dispatcher::Dispatcher,
    driver::{Driver, or_refuse},
    filter::Filter,
    list::{self, Page, Pager},
    outliving::Outliving,
    overview::{self, Observed, Overview},
    policy::Policy,
    presence::Presence,
    worker::{Order, Worker, no_preview},
};
use crate::error::Error;

/// Takes agents' requests and approvers' votes, and keeps both on a store. Cheap to clone.
///
/// Any number of gates, in any number of processes, may share one store. Each method gives `Err`
/// if the store failed, and otherwise an [`Answer`], which may be a refusal. Nothing is sent until
/// a [`Dispatcher`](crate::Dispatcher) runs, or [`dispatch`](Self::dispatch) is called.
#[derive(Clone)]
pub struct Gate {
    pub(super) driver: Driver,
    presence: Arc<Presence>,
    pager: Arc<Pager>,
    /// The interface that this process last read of each tool.
    pub(super) noticed: Arc<Mutex<BTreeMap<String, Digest>>>,
}

/// For agents.
impl Gate {
    /// Has policy assess what an agent asks for. The request is `denied`, `pending` or, under a
    /// standing approval, past that. An agent that asks again for what it has open gets that request.
    pub async fn propose(&self, agent: &Agent, intent: &Intent) -> Result<Answer<Request>, Error> {
        Ok(self.propose_or_merge(agent, intent).await?.map(|proposed| proposed.request))
    }

    /// [`propose`](Self::propose), which also says whether the request was open already. Tell the
    /// agent if so: it may have meant a second effect, and gets one for both.
    #[instrument(name = "propose", skip_all, fields(agent = ?agent.name()))]
    pub async fn propose_or_merge(
        &self,
        agent: &Agent,
        intent: &Intent,
    ) -> Result<Answer<Proposed>, Error> {
        let checked = &or_refuse!(CheckedIntent::new(agent, intent));
        let mut previewed = None;
        loop {
            match or_refuse!(self.put_to_policy(agent, checked, previewed.as_ref()).await?) {
                (Taken::Answered(proposed), _) => {
                    self.presence.stay_for(&proposed.request);
                    return Ok(Ok(*proposed));
                }
                (Taken::Preview(call), policy) => {
                    let answer = or_refuse!(preview(&policy, checked, &call).await);
                    previewed = Some((call, answer));
                }
            }
        }
    }

    async fn put_to_policy(
        &self,
        agent: &Agent,
        checked: &CheckedIntent<'_>,
        previewed: Option<&Previewed>,
    ) -> Result<Answer<(Taken, Policy)>, Error> {
        let subject = checked.subject();
        let setup = self.driver.setup();
        if setup.has_session(self.policy().outlet(subject)) {
            self.presence.arrive(subject).await?;
        }
        let random = &setup.random();
        let propose = |ended| {
            self.driver.take_under(move |policy| {
                let has_session = setup.has_session(policy.outlet(subject));
                let may_be_granted = policy.has_grants();
                step::propose(Proposing {
                    checked,
                    random,
                    has_session,
                    ended,
                    may_be_granted,
                    previewed,
                })
            })
        };
        let mut ended = 0;
        loop {
            let answer = propose(ended).await?;
            if !matches!(&answer, Err(refusal) if *Reason::of(refusal) == Reason::TooManyOpen) {
                return Ok(answer);
            }
            // The agent's other proposals may take the room that a count has found.
            match list::count_ended(&self.driver, agent.name()).await? {
                counted if counted > ended => ended = counted,
                _ => return Ok(answer),
            }
        }
    }

    /// Cancels an agent's own request, as an approver's [`Cancel`](crate::Act::Cancel) would.
    #[instrument(skip_all, fields(request = %id))]
    pub async fn withdraw(&self, agent: &Agent, id: &RequestId) -> Result<Answer<Request>, Error> {
        self.driver.take(|| step::withdraw(agent, id)).await
    }
}

/// Takes a call's first preview, on the session that the call would be sent on.
async fn preview(
    policy: &Policy,
    checked: &CheckedIntent<'_>,
    call: &PreviewCall,
) -> Answer<PreviewAnswer> {
    let route = checked.bound().map_or(Route::Common, Route::Bound);
    let answer = match policy.outlet(checked.subject()) {
        Some(outlet) => outlet.for_attempt(route).preview(call).await,
        None => Err("it has no target".into()),
    };
    answer.map_err(|cause| {
        Reason::NoPreview.because(format!("no request was made: {}", no_preview(call, &cause)))
    })
}

/// For approvers.
impl Gate {
    /// Approves, rejects, revokes or cancels. The approval that completes the quorum applies the
    /// change and readies its effect in one commit. The other three, and a [freeze](Self::freeze),
    /// are checked against the stored policy, so they work even if this process holds another.
    #[instrument(skip_all, fields(request = %id, act = signed.vote.act.as_str()))]
    pub async fn decide(
        &self,
        id: &RequestId,
        signed: &SignedVote,
    ) -> Result<Answer<Request>, Error> {
        let mut observed = None;
        loop {
            match or_refuse!(self.driver.take(|| step::vote(id, signed, observed.as_ref())).await?)
            {
                Voted::Counted(request) => return Ok(Ok(*request)),
                Voted::Observe => {
                    let held = or_refuse!(overview::look_at(&self.driver, id.subject()).await?);
                    observed = Some(held.unwrap_or_default());
                }
            }
        }
    }

    /// Words an approver's own request, for them to see and sign. It stores nothing. If the same
    /// motion is already pending, that one is the draft.
    pub async fn draft(
        &self,
        approver: &str,
        motion: &Motion,
        rationale: &str,
    ) -> Result<Answer<Draft>, Error> {
        let observed = or_refuse!(self.observe_for(motion).await?);
        let random = self.driver.setup().random();
        self.driver
            .take(|| step::draft(motion, approver, rationale, observed.as_ref(), &random))
            .await
    }

    /// Makes a draft a request, with the approval of whoever asks as its first.
    #[instrument(skip_all, fields(request = %draft.statement.request))]
    pub async fn submit(
        &self,
        draft: &Draft,
        signed: &SignedVote,
    ) -> Result<Answer<Request>, Error> {
        let observed = or_refuse!(self.observe_for(&or_refuse!(Motion::of(draft))).await?);
        self.driver.take(|| step::submit(draft, signed, observed.as_ref())).await
    }

    async fn observe_for(&self, motion: &Motion) -> Result<Answer<Option<Values>>, Error> {
        let Motion::Adopt { scenario, .. } = motion else { return Ok(Ok(None)) };
        let subject = Subject::Scenario(scenario.clone());
        or_refuse!(check_subject(&subject));
        overview::look_at(&self.driver, &subject).await
    }

    /// Stops all dispatch, on any one approver's [`Freeze`](crate::Act::Freeze). Requests are still
    /// taken and decided, and effects in flight still observed. [`Motion::thaw`] ends it.
    #[instrument(skip_all)]
    pub async fn freeze(&self, signed: &SignedVote) -> Result<Answer<()>, Error> {
        let answer = self.driver.take(|| step::freeze(signed)).await?;
        Ok(answer.inspect(|()| tracing::warn!(approver = signed.approver, "the gate is frozen")))
    }
}

/// For sending what is approved.
impl Gate {
    /// A dispatcher for this gate's targets.
    pub fn dispatcher(&self) -> Dispatcher {
        Dispatcher::new(&self.driver, self.presence.clone())
    }

    /// Does here and now whatever is due for one request: claims and sends its effect, or looks for
    /// one that was lost. It is safe beside any number of dispatchers, and gives the request as it
    /// then stands, which is still `approved` if another worker has it or the gate is frozen.
    ///
    /// If you stop waiting, it claims nothing more, and an attempt that it has claimed goes on to
    /// its outcome in a task of its own.
    pub async fn dispatch(&self, id: &RequestId) -> Result<Answer<Request>, Error> {
        let (gate, id) = (self.clone(), id.clone());
        Outliving::new(|stopping| async move {
            let worker =
                Worker { driver: &gate.driver, id: &id, stopping: &stopping, is_long_lived: false };
            gate.finish(&worker, None).await
        })
        .await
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
        Outliving::new(|stopping| async move {
            let worker =
                Worker { driver: &gate.driver, id: &id, stopping: &stopping, is_long_lived: false };
            let claimed = worker.approve_and_claim(&signed).await?;
            if claimed.is_none() {
                let decided = or_refuse!(gate.decide(&id, &signed).await?);
                if decided.status != Status::Approved {
                    return Ok(Ok(decided));
                }
            }
            match gate.finish(&worker, claimed).await? {
                // The vote stands, and what is left of the effect is for another worker.
                Err(_) => gate.request(&id).await,
                finished => Ok(finished),
            }
        })
        .await
    }

    async fn finish(
        &self,
        worker: &Worker<'_>,
        claimed: Option<Order>,
    ) -> Result<Answer<Request>, Error> {
        match or_refuse!(worker.work(claimed).await?) {
            Some(ended) => Ok(Ok(ended)),
            None => self.request(worker.id).await,
        }
    }
}

/// For reading.
impl Gate {
    /// The request as it stands. If it has expired or gone stale, that is stored first.
    pub async fn request(&self, id: &RequestId) -> Result<Answer<Request>, Error> {
        self.driver.take(|| step::request(id)).await
    }

    /// What the executor gave for the request, if anything, and unless it was erased.
    pub async fn result(&self, id: &RequestId) -> Result<Answer<Option<Value>>, Error> {
        self.driver.take(|| step::result(id)).await
    }

    /// The request, as soon as it is neither pending nor approved, or [awaits](Request::awaits_claim)
    /// its agent's claim; or else after `patience`.
    ///
    /// A commit of this process wakes it at once. For those of others it reads the store at
    /// intervals that grow to a quarter of a second.
    pub async fn wait(&self, id: &RequestId, patience: Duration) -> Result<Answer<Request>, Error> {
        let stream = self.driver.shared.locks.of(&id.subject().to_string());
        let began = Instant::now();
        let mut interval = Duration::from_millis(10);
        // A call's arguments are read once, at the end.
        let bare = self.driver.with_detail(Detail::Bare);
        while began.elapsed() < patience {
            let mut changed = pin!(stream.changed.notified());
            changed.as_mut().enable();
            let request = or_refuse!(bare.take(|| step::request(id)).await?);
            if !request.status.is_waiting() || request.awaits_claim() {
                break;
            }
            let left = patience.saturating_sub(began.elapsed());
            if timeout(interval.min(left), changed).await.is_err() {
                interval = (interval * 2).min(Duration::from_millis(250));
            }
        }
        self.request(id).await
    }

    /// One page of requests, each as [`request`](Self::request) would give it, except that a call
    /// with secrets or a preview is [abridged](Request::abridged).
    pub async fn list(&self, filter: &Filter) -> Result<Page, Error> {
        self.pager.page(&self.driver, filter).await
    }

    /// The state of the gate itself.
    pub async fn overview(&self) -> Result<Overview, Error> {
        overview::overview(&self.driver).await
    }

    /// The desired values of a scenario. It does not touch the target.
    pub async fn scenario(&self, name: &str) -> Result<Answer<ScenarioState>, Error> {
        let subject = Subject::Scenario(name.into());
        or_refuse!(check_subject(&subject));
        self.driver.take(|| step::scenario(&subject)).await
    }

    /// What a scenario's target holds now, or `None` if it has none that can be observed.
    pub async fn observe(&self, name: &str) -> Result<Answer<Option<Observed>>, Error> {
        let desired = or_refuse!(self.scenario(name).await?).desired;
        let values = overview::look_at(&self.driver, &Subject::Scenario(name.into())).await?;
        Ok(
            Ok(or_refuse!(values)
                .map(|values| Observed { drift: drift(&desired, &values), values })),
        )
    }

    /// Where each subject's chain ends, at one moment. Subjects that left the policy are included.
    pub async fn chains(&self) -> Result<BTreeMap<Subject, Checkpoint>, Error> {
        chains::ends(self.store()).await
    }

    /// Up to `limit` rows (at most 10,000) that follow number `after`, oldest first and unverified.
    pub async fn log(
        &self,
        subject: &Subject,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogRow>, Error> {
        chains::log(self.store(), subject, after, limit).await
    }
}

/// For whoever runs it.
impl Gate {
    pub(super) fn new(driver: Driver) -> Self {
        Self {
            presence: Arc::new(Presence::new(driver.clone())),
            pager: Arc::default(),
            noticed: Arc::default(),
            driver,
        }
    }

    /// This process's policy, which is not always the [active](crate::Overview::policy_is_active) one.
    pub fn policy(&self) -> Policy {
        self.driver.policy()
    }

    /// This process's policy, unless it is not the active one and cannot be reloaded as that.
    pub async fn active_policy(&self) -> Result<Answer<Policy>, Error> {
        overview::active_policy(&self.driver).await
    }

    /// Makes `policy` the store's active one, and this process's.
    ///
    /// It is refused if a stored value would no longer fit its field, or if an unfinished effect
    /// would lose its target. Other processes then [reload](crate::GateBuilder::reload) or stop deciding.
    #[instrument(skip_all)]
    pub async fn apply_policy(&self, policy: Policy) -> Result<Answer<Activation>, Error> {
        activate::apply(&self.driver, policy).await
    }

    /// What [`apply_policy`](Self::apply_policy) would answer, without applying it.
    pub async fn preview_policy(&self, policy: &Policy) -> Result<Answer<Activation>, Error> {
        activate::preview(&self.driver, policy).await
    }

    /// Tells the gate what interface a tool has now, such as its JSON Schema, where that is known
    /// only at run time. If another one was declared last, the tool's waiting requests go stale,
    /// and this gives true.
    pub async fn declare_interface(
        &self,
        tool: &str,
        interface: &Value,
    ) -> Result<Answer<bool>, Error> {
        let subject = Subject::Tool(tool.into());
        or_refuse!(check_subject(&subject));
        let digest = Digest::of_json(interface);
        self.driver.take(|| step::declare_interface(&subject, digest)).await
    }

    /// Deletes an ended request's values, arguments, rationale and result. Its statement, votes and
    /// receipts stay, and still verify. Who may ask for this is for the host to decide.
    #[instrument(skip_all, fields(request = %id))]
    pub async fn erase(&self, id: &RequestId) -> Result<Answer<Request>, Error> {
        self.driver.take(|| step::erase(id)).await
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").field("store", &self.store()).finish_non_exhaustive()
    }
}
