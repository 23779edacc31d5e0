//! The gate's public face: each method is one transaction, or a few.

pub(super) mod activate;
pub(super) mod builder;
pub(super) mod driver;
pub(super) mod list;
pub(super) mod log;
mod memo;
pub(super) mod overview;
mod presence;
mod reload;

use std::{
    fmt,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

pub(crate) use builder::Setup;
use driver::{Posts, Scope, lock};
use list::Snapshot;
use memo::Memos;
use pawl_control::Values;
use pawl_store::{Read, Store};
use presence::Presence;
use reload::Held;
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};
use tracing::instrument;

use super::{
    bulk::Rooms,
    outline::Detail,
    records::{Quota, agent_stream, record_key, result_key},
    tx::propose::Petition,
};
use crate::{
    Agent, Answer, Bulk, Draft, Error, GateBuilder, Intent, Motion, Policy, Request, RequestId,
    Room, SignedVote, Subject,
    stored::{HEAD, load},
};

/// Takes agents' requests and approvers' votes, and keeps both on a store. Cheap to clone.
///
/// Any number of gates, in any number of processes, may share one store. Each method gives `Err`
/// if the store failed, and otherwise an [`Answer`], which may be a refusal. Nothing is sent until
/// a [`Dispatcher`](crate::Dispatcher) runs, or [`dispatch`](Self::dispatch) is called.
#[derive(Clone)]
pub struct Gate(pub(super) Arc<Shared>, Detail);

pub(crate) struct Shared {
    pub(super) store: Arc<dyn Store>,
    pub(super) setup: Setup,
    policy: Mutex<Held>,
    posts: Posts,
    pub(super) memos: Memos,
    /// Wakes a dispatcher of this process.
    pub(super) work: Notify,
    /// Why this process's dispatcher cannot work, while it cannot.
    pub(super) trouble: Mutex<Option<String>>,
    pub(super) presence: Presence,
    rooms: Rooms,
    open_list: Mutex<Option<Snapshot>>,
}

/// Gives a refusal back as the method's answer.
macro_rules! or_refuse {
    ($answer:expr) => {
        match $answer {
            Ok(value) => value,
            Err(refusal) => return Ok(Err(refusal)),
        }
    };
}
pub(super) use or_refuse;

impl Gate {
    fn new(store: Arc<dyn Store>, policy: Policy, setup: Setup) -> Self {
        let shared = Shared {
            store,
            setup,
            policy: Mutex::new(Held::new(policy)),
            posts: Posts::default(),
            memos: Memos::default(),
            work: Notify::new(),
            trouble: Mutex::default(),
            presence: Presence::default(),
            rooms: Rooms::default(),
            open_list: Mutex::default(),
        };
        Self(Arc::new(shared), Detail::Whole)
    }

    /// Starts setting up a gate on `store`.
    pub fn builder(store: impl Store, policy: Policy) -> GateBuilder {
        GateBuilder::new(Arc::new(store), policy)
    }

    /// This process's policy, which is not always the [active](crate::Overview::policy_is_active) one.
    pub fn policy(&self) -> Policy {
        lock(&self.0.policy).policy.clone()
    }

    /// The store, in which `pawl-server` keeps the streams `page` and `approver/…`.
    #[doc(hidden)]
    pub fn store(&self) -> &dyn Store {
        &*self.0.store
    }

    /// The same gate, but it answers with an [abridged](Request::abridged) request if a call's
    /// arguments are large or secret. For rows, and for agents, who know what they sent.
    #[doc(hidden)]
    #[must_use]
    pub fn brief(&self) -> Self {
        self.with_detail(Detail::Brief)
    }

    pub(super) fn with_detail(&self, detail: Detail) -> Self {
        Self(self.0.clone(), detail)
    }

    /// Waits until this process can hold JSON of this size parsed. Hold no other room meanwhile.
    #[doc(hidden)]
    pub async fn make_room(&self, bulk: Bulk) -> Room {
        self.0.rooms.take(bulk).await
    }

    /// Has policy assess what an agent asks for. The request is `denied`, `pending` or, under a
    /// standing approval, past that. An agent that asks again for what it has open gets that request.
    #[instrument(skip_all, fields(agent = ?agent.name()))]
    pub async fn propose(&self, agent: &Agent, intent: &Intent) -> Result<Answer<Request>, Error> {
        let mut petition = or_refuse!(Petition::new(agent, intent));
        let post = self.0.posts.of(&petition.agent_stream);
        let _turn = post.turn.lock().await;
        if self.policy().outlet(petition.subject()).is_some_and(|it| self.0.setup.has_session(it)) {
            self.arrive(petition.subject()).await?;
        }
        let mut answer = self.petition(&petition).await?;
        if answer.as_ref().is_err_and(|refusal| refusal.reason() == "TOO_MANY_OPEN") {
            petition.ended = self.count_ended(agent).await?;
            answer = self.petition(&petition).await?;
        }
        Ok(answer.inspect(|request| self.stay_for(request)))
    }

    async fn petition(&self, petition: &Petition<'_>) -> Result<Answer<Request>, Error> {
        let (subject_keys, agent_keys) = petition.keys();
        let mut scope = Scope::of(petition.subject()).with(subject_keys).writing("propose");
        scope.read = agent_keys
            .into_iter()
            .fold(scope.read, |read, key| read.record(&petition.agent_stream, key));
        self.transact(scope, |tx| tx.propose(petition)).await
    }

    /// A lower bound: the total is read first, so a request opened meanwhile only counts as open.
    async fn count_ended(&self, agent: &Agent) -> Result<u64, Error> {
        let stream = agent_stream(agent.name());
        let view = self.0.store.read(&Read::new().record(&stream, HEAD)).await?;
        let quota: Quota = load(&view, &stream, HEAD)?.unwrap_or_default();
        Ok(quota.opened.saturating_sub(self.count_open(agent.name()).await?))
    }

    /// Cancels an agent's own request, as an approver's [`Cancel`](crate::Act::Cancel) would.
    #[instrument(skip_all, fields(request = %id))]
    pub async fn withdraw(&self, agent: &Agent, id: &RequestId) -> Result<Answer<Request>, Error> {
        self.transact(Scope::showing(id, self.1).writing("withdraw"), |tx| tx.withdraw(agent, id))
            .await
    }

    /// Approves, rejects, revokes or cancels. The approval that completes the quorum applies the
    /// change and readies its effect in one commit. The other three, and a [freeze](Self::freeze),
    /// are checked against the stored policy, so they work even if this process holds another.
    #[instrument(skip_all, fields(request = %id, act = signed.vote.act.as_str()))]
    pub async fn decide(
        &self,
        id: &RequestId,
        signed: &SignedVote,
    ) -> Result<Answer<Request>, Error> {
        let scope = Scope::vote(id).writing(signed.vote.act.as_str());
        self.transact(scope, |tx| tx.decide(id, signed)).await
    }

    /// Words an approver's own request, for them to see and sign. It stores nothing. If the same
    /// motion is already pending, that one is the draft.
    pub async fn draft(
        &self,
        approver: &str,
        motion: &Motion,
        rationale: &str,
    ) -> Result<Answer<Draft>, Error> {
        let subject = or_refuse!(motion.subject());
        let observed = or_refuse!(self.observe_for(motion).await?);
        self.transact(Scope::of(&subject), |tx| {
            tx.draft(motion, approver, rationale, observed.as_ref())
        })
        .await
    }

    /// Makes a draft a request, with the approval of whoever asks as its first.
    #[instrument(skip_all, fields(request = %draft.statement.request))]
    pub async fn submit(
        &self,
        draft: &Draft,
        signed: &SignedVote,
    ) -> Result<Answer<Request>, Error> {
        let id = &draft.statement.request;
        let observed = or_refuse!(self.observe_for(&or_refuse!(Motion::of(draft))).await?);
        let scope = Scope::request(id).writing(draft.statement.kind.as_str());
        self.transact(scope, |tx| tx.submit(draft, signed, observed.as_ref())).await
    }

    async fn observe_for(&self, motion: &Motion) -> Result<Answer<Option<Values>>, Error> {
        match motion {
            Motion::Adopt { scenario } => self.look_at(scenario).await,
            _ => Ok(Ok(None)),
        }
    }

    /// Stops all dispatch, on any one approver's [`Freeze`](crate::Act::Freeze). Requests are still
    /// taken and decided, and effects in flight still observed. [`Motion::thaw`] ends it.
    #[instrument(skip_all)]
    pub async fn freeze(&self, signed: &SignedVote) -> Result<Answer<()>, Error> {
        let answer = self
            .transact(Scope::of(&Subject::Gate).writing("freeze"), |tx| tx.freeze(signed))
            .await?;
        Ok(answer.inspect(|()| tracing::warn!(approver = signed.approver, "the gate is frozen")))
    }

    /// The request as it stands. If it has expired or gone stale, that is stored first.
    pub async fn request(&self, id: &RequestId) -> Result<Answer<Request>, Error> {
        self.transact(Scope::showing(id, self.1), |tx| tx.request(id)).await
    }

    /// What the executor gave for the request, if anything, and unless it was erased.
    pub async fn result(&self, id: &RequestId) -> Result<Answer<Option<Value>>, Error> {
        self.transact(Scope::of(id.subject()).with([record_key(id), result_key(id)]), |tx| {
            tx.result(id)
        })
        .await
    }

    /// The size of the request's [result](Self::result), which is not parsed for it.
    #[doc(hidden)]
    pub async fn result_bulk(&self, id: &RequestId) -> Result<Answer<Bulk>, Error> {
        let key = result_key(id);
        self.transact(Scope::of(id.subject()).with([key.clone()]), |tx| Ok(tx.bulk(&key))).await
    }

    /// The request, as soon as it is neither pending nor approved, or else after `patience`.
    ///
    /// A commit of this process wakes it at once. For those of others it reads the store at
    /// intervals that grow to a quarter of a second.
    pub async fn wait(&self, id: &RequestId, patience: Duration) -> Result<Answer<Request>, Error> {
        let (post, began) = (self.0.posts.of(&id.subject().to_string()), Instant::now());
        let mut interval = Duration::from_millis(10);
        // A call's arguments are read once, at the end.
        let bare = self.with_detail(Detail::Bare);
        loop {
            if began.elapsed() >= patience {
                return self.request(id).await;
            }
            let mut changed = pin!(post.changed.notified());
            changed.as_mut().enable();
            if !or_refuse!(bare.request(id).await?).status.is_waiting() {
                return self.request(id).await;
            }
            let left = patience.saturating_sub(began.elapsed());
            if timeout(interval.min(left), changed).await.is_err() {
                interval = (interval * 2).min(Duration::from_millis(250));
            }
        }
    }

    /// Deletes an ended request's values, arguments, rationale and result. Its statement, votes and
    /// receipts stay, and still verify. Who may ask for this is for the host to decide.
    #[instrument(skip_all, fields(request = %id))]
    pub async fn erase(&self, id: &RequestId) -> Result<Answer<Request>, Error> {
        self.transact(Scope::request(id).writing("erase"), |tx| tx.erase(id)).await
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").field("store", &self.0.store).finish_non_exhaustive()
    }
}
