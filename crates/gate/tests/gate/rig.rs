//! A gate with the scenario `limits`, the tool `refund`, and the approvers ann, bob and cy.

pub use std::time::Duration;
use std::{
    fmt::Debug,
    ops::Deref,
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
};

pub use pawl_control::{Adapter, Assessment, Field, Risk};
pub use pawl_gate::*;
use pawl_store::{MemoryStore, Store};
pub use serde_json::{Value, json};
use tokio::{sync::oneshot, task::JoinHandle, time::Instant};

pub use crate::target::{Fake, Play};

pub const MINUTE: Duration = Duration::from_secs(60);
/// How long a request has by default.
pub const EXPIRY: Duration = Duration::from_secs(15 * 60);
/// Past the default lease, but not yet abandoned.
pub const LEASE: Duration = Duration::from_secs(31);

pub fn rate_field(most: i64) -> Field {
    Field::integer("rate", 0..=most, 10).describe("Rate", "Requests a second.")
}

/// Denies a rate above 900.
pub fn adapter(revision: &str, fields: impl IntoIterator<Item = Field>) -> Adapter {
    let builder = Adapter::builder("limits").policy_revision(revision);
    let builder = fields.into_iter().fold(builder, |builder, field| builder.field(field));
    let adapter = builder.policy(|change| match change.exceeds(900) {
        true => Assessment::deny("TOO_FAST", Risk::High, "900 at most."),
        false => Assessment::allow(Risk::Medium, "Within bounds."),
    });
    adapter.unwrap()
}

/// A policy's parts, for a test to vary.
#[derive(Clone)]
pub struct Plan {
    pub adapter: Adapter,
    pub setting: Fake,
    pub payments: Fake,
    pub approvers: Vec<(&'static str, &'static str)>,
    pub approval: Approval,
    /// The scenario's and the tool's own terms.
    pub own: Approval,
    pub limits: Limits,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            adapter: adapter("1", [rate_field(1_000)]),
            setting: Fake::new(Target::new("the setting")),
            payments: Fake::new(Target::new("the payment service")),
            approvers: vec![("ann", "key-a"), ("bob", "key-b"), ("cy", "key-c")],
            approval: Approval::new(),
            own: Approval::new(),
            limits: Limits::default(),
        }
    }
}

impl Plan {
    /// The same, with this quorum at every risk.
    pub fn quorum(&self, quorum: u32) -> Self {
        let approval =
            Risk::ALL.into_iter().fold(Approval::new(), |it, risk| it.quorum(risk, quorum));
        Self { approval, ..self.clone() }
    }

    pub fn on(target: Target) -> Self {
        Self { setting: Fake::new(target), ..Self::default() }
    }

    pub fn builder(&self) -> PolicyBuilder {
        let Self { adapter, setting, payments, approvers, approval, own, limits } = self.clone();
        (approvers.into_iter().fold(Policy::builder(), |it, (name, key)| it.approver(name, key)))
            .approval(approval)
            .limits(limits)
            .scenario(Scenario::new(adapter).target(setting).approval(own.clone()))
            .tool(Tool::new("refund", Risk::High, payments).approval(own))
    }

    pub fn policy(&self) -> Policy {
        self.builder().build().unwrap()
    }

    pub fn gate(&self, store: impl Store) -> GateBuilder {
        Gate::builder(store, self.policy()).verifier(Asserted)
    }
}

pub fn bot() -> Agent {
    Agent::new("bot")
}

pub fn rate(rate: i64) -> Intent {
    Intent::change("limits", "rate", rate).because("Load.")
}

pub fn refund(order: i64) -> Intent {
    Intent::call("refund", json!({ "order": order }))
}

pub fn vote(act: Act, approver: &str, request: &Request) -> SignedVote {
    Vote::new(act, request.digest).asserted_by(approver)
}

pub fn sign(approver: &str, draft: &Draft) -> SignedVote {
    Vote::new(Act::Approve, draft.statement.digest()).asserted_by(approver)
}

/// What a test expects of the gate's answer.
pub trait Expect<T> {
    fn granted(self) -> T;
    /// The refusal's reason.
    fn refused(self) -> String;
}

impl<T: Debug> Expect<T> for Result<Answer<T>, Error> {
    #[track_caller]
    fn granted(self) -> T {
        self.unwrap().unwrap()
    }

    #[track_caller]
    fn refused(self) -> String {
        self.unwrap().unwrap_err().reason().into()
    }
}

/// A request's status and reason, as in `failed DRIFT`.
pub fn state(request: &Request) -> String {
    format!("{} {}", request.status, request.reason.as_deref().unwrap_or("")).trim().into()
}

/// A gate, with the steps that tests take again and again.
#[derive(Clone)]
pub struct Desk(pub Gate);

impl Deref for Desk {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.0
    }
}

impl Desk {
    pub async fn open(builder: GateBuilder) -> Self {
        Self(builder.open().await.unwrap())
    }

    pub async fn ask(&self, intent: Intent) -> Request {
        self.propose(&bot(), &intent).await.granted()
    }

    pub async fn cast(&self, act: Act, who: &str, on: &Request) -> Result<Answer<Request>, Error> {
        self.decide(&on.id, &vote(act, who, on)).await
    }

    pub async fn approve(&self, who: &str, request: &Request) -> Result<Answer<Request>, Error> {
        self.cast(Act::Approve, who, request).await
    }

    pub async fn approved(&self, intent: Intent) -> Request {
        self.approve("ann", &self.ask(intent).await).await.granted()
    }

    pub async fn send(&self, request: &Request) -> Request {
        self.dispatch(&request.id).await.granted()
    }

    /// Proposes, approves and dispatches.
    pub async fn cycle(&self, intent: Intent) -> Request {
        self.send(&self.approved(intent).await).await
    }

    pub async fn now(&self, request: &Request) -> Request {
        self.request(&request.id).await.granted()
    }

    pub async fn state(&self, request: &Request) -> String {
        state(&self.now(request).await)
    }

    pub async fn desired(&self) -> i64 {
        let desired = self.scenario("limits").await.granted().desired;
        desired.get("rate").unwrap().as_i64().unwrap()
    }

    pub async fn word(&self, who: &str, motion: Motion) -> Result<Answer<Draft>, Error> {
        self.draft(who, &motion, "I checked.").await
    }

    /// Drafts, signs and submits.
    pub async fn table(&self, who: &str, motion: Motion) -> Request {
        let draft = self.word(who, motion).await.granted();
        self.submit(&draft, &sign(who, &draft)).await.granted()
    }

    pub async fn freeze_as(&self, who: &str) -> SignedVote {
        let digest = self.overview().await.unwrap().freeze_digest;
        let signed = Vote::new(Act::Freeze, digest).asserted_by(who);
        self.freeze(&signed).await.granted();
        signed
    }

    /// Dispatches on another task, and returns once the attempt is stuck in `target`.
    pub async fn strand(&self, request: &Request, target: &Fake) -> JoinHandle<Request> {
        let (desk, request) = (self.clone(), request.clone());
        let worker = tokio::spawn(async move { desk.send(&request).await });
        target.stuck().await;
        worker
    }

    /// Dispatches with a worker that dies inside `target`.
    pub async fn die_sending(&self, request: &Request, target: &Fake) {
        let (desk, request) = (self.clone(), request.clone());
        let mut worker = Box::pin(async move { desk.send(&request).await });
        tokio::select! {
            _ = &mut worker => panic!("it was not held"),
            () = target.stuck() => {}
        }
        // Away from the runtime, the attempt cannot go on without its caller.
        std::thread::spawn(move || drop(worker)).join().unwrap();
    }
}

/// Runs `dispatcher` until the sender is dropped.
pub fn background(dispatcher: Dispatcher) -> (oneshot::Sender<()>, JoinHandle<()>) {
    let (stop, stopped) = oneshot::channel();
    (stop, tokio::spawn(dispatcher.run(async { stopped.await.unwrap_or(()) })))
}

/// A gate in memory, on a clock that follows tokio's and can also jump.
pub struct Rig {
    pub desk: Desk,
    pub plan: Plan,
    pub store: MemoryStore,
    origin: Arc<AtomicI64>,
    attention: Arc<Mutex<Vec<String>>>,
}

impl Deref for Rig {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(Plan::default()).await
    }

    pub async fn with(plan: Plan) -> Self {
        let (origin, began) = (Arc::new(AtomicI64::new(1_800_000_000_000)), Instant::now());
        let (clock, attention) = (origin.clone(), Arc::new(Mutex::new(Vec::new())));
        let store = MemoryStore::with_clock(move || {
            clock.load(SeqCst) + began.elapsed().as_millis() as i64
        });
        let told = attention.clone();
        let tell = move |request: &Request, _: &Policy| told.lock().unwrap().push(state(request));
        let desk = Desk::open(plan.gate(store.clone()).machine("here").on_attention(tell)).await;
        Self { desk, plan, store, origin, attention }
    }

    /// Another process's gate on the same store.
    pub async fn peer(&self, machine: &str) -> Desk {
        Desk::open(self.plan.gate(self.store.clone()).machine(machine)).await
    }

    /// Moves the store's clock alone, as a frozen worker would find it moved.
    pub fn jump(&self, by: Duration) {
        self.origin.fetch_add(by.as_millis() as i64, SeqCst);
    }

    pub fn jump_back(&self, by: Duration) {
        self.origin.fetch_sub(by.as_millis() as i64, SeqCst);
    }

    /// The state of each request that people were told about.
    pub fn attention(&self) -> Vec<String> {
        self.attention.lock().unwrap().clone()
    }

    pub async fn activate(&self, plan: &Plan) -> Activation {
        self.apply_policy(plan.policy()).await.granted()
    }

    /// How many writes both targets have taken.
    pub fn writes(&self) -> usize {
        self.plan.setting.writes().len() + self.plan.payments.writes().len()
    }
}
