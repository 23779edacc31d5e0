//! Steps that share a commit, and what becomes of those that rest on one that fails.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use pawl_store::{
    Commit, CommitError, Due, ErrorKind, LogEntry, MemoryStore, Read, Record, Scan, Store,
    StoreError, StreamInfo, View,
};
use tokio::{
    sync::oneshot,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use crate::rig::*;

/// What the held commit comes to: `None` lets it through.
type Verdict = Option<CommitError>;

/// A store that counts commits, and can hold the next commit or read up.
#[derive(Debug, Default)]
struct Slow {
    store: MemoryStore,
    commits: AtomicUsize,
    hold: Mutex<Option<oneshot::Receiver<Verdict>>>,
    /// How late the next read's answer is.
    lateness: Mutex<Option<Duration>>,
    /// How long each commit takes.
    sync: Mutex<Option<Duration>>,
}

#[async_trait]
impl Store for Slow {
    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        self.commits.fetch_add(1, SeqCst);
        let hold = self.hold.lock().unwrap().take();
        if let Some(hold) = hold
            && let Some(error) = hold.await.unwrap()
        {
            return Err(error);
        }
        let sync = *self.sync.lock().unwrap();
        if let Some(sync) = sync {
            sleep(sync).await;
        }
        self.store.commit(commit).await
    }

    async fn read(&self, read: &Read) -> Result<View, StoreError> {
        let (view, lateness) = (self.store.read(read).await, self.lateness.lock().unwrap().take());
        if let Some(lateness) = lateness {
            sleep(lateness).await;
        }
        view
    }

    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError> {
        self.store.records(scan).await
    }

    async fn log(&self, name: &str, after: u64, most: usize) -> Result<Vec<LogEntry>, StoreError> {
        self.store.log(name, after, most).await
    }

    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError> {
        self.store.streams(prefix, after, limit).await
    }

    async fn lease(
        &self,
        of: &[String],
        most: usize,
        time: Duration,
    ) -> Result<Vec<Due>, StoreError> {
        self.store.lease(of, most, time).await
    }

    async fn now(&self) -> Result<i64, StoreError> {
        self.store.now().await
    }
}

type Asked = JoinHandle<Result<Answer<Request>, Error>>;

struct Crowd {
    desk: Desk,
    /// Another process, whose commits are neither counted nor held.
    peer: Desk,
    store: Arc<Slow>,
    notified: Arc<AtomicUsize>,
}

impl Crowd {
    async fn with(plan: Plan) -> Self {
        let began = Instant::now();
        let clock = move || 1_800_000_000_000 + began.elapsed().as_millis() as i64;
        let store = Arc::new(Slow { store: MemoryStore::with_clock(clock), ..Slow::default() });
        let notified = Arc::<AtomicUsize>::default();
        let count = notified.clone();
        let notify = move |_: &Request, _: &Policy| {
            count.fetch_add(1, SeqCst);
        };
        let desk = Desk::open(plan.gate(store.clone()).on_attention(notify)).await;
        Self { desk, peer: Desk::open(plan.gate(store.store.clone())).await, store, notified }
    }

    fn hold(&self) -> oneshot::Sender<Verdict> {
        let (release, held) = oneshot::channel();
        *self.store.hold.lock().unwrap() = Some(held);
        self.store.commits.store(0, SeqCst);
        release
    }

    /// Proposes each refund on a task of its own, and returns when none can go on.
    async fn ask(&self, orders: impl IntoIterator<Item = i64>) -> Vec<Asked> {
        let ask = |order| {
            let desk = self.desk.clone();
            tokio::spawn(async move { desk.propose(&bot(), &refund(order)).await })
        };
        let asked = orders.into_iter().map(ask).collect();
        sleep(Duration::from_millis(1)).await;
        asked
    }

    /// Checks that the tool's chain is whole, and that it and the list both have `count` requests.
    async fn holds(&self, count: usize) {
        let tool = Subject::Tool("refund".into());
        let mut chain =
            pawl_receipts::Verifier::ending_at(self.peer.chains().await.unwrap()[&tool]);
        let rows = self.peer.log(&tool, 0, 1_000).await.unwrap();
        rows.iter().for_each(|row| chain.push(&row.receipt).unwrap());
        chain.finish().unwrap();
        assert_eq!(rows.iter().filter(|row| row.receipt.tool() == "propose").count(), count);
        assert_eq!(self.peer.list(&Filter::new().limit(500)).await.unwrap().requests.len(), count);
    }
}

async fn answers(asked: Vec<Asked>) -> Vec<Result<Answer<Request>, Error>> {
    let mut answers = Vec::new();
    for task in asked {
        answers.push(task.await.unwrap());
    }
    answers
}

async fn all_pending(asked: Vec<Asked>) {
    for answer in answers(asked).await {
        assert_eq!(answer.granted().status, Status::Pending);
    }
}

#[tokio::test(start_paused = true)]
async fn proposals_of_one_agent_for_one_tool_share_a_commit_and_none_is_answered_before_it() {
    let crowd = Crowd::with(Plan::default()).await;
    let release = crowd.hold();
    let asked = crowd.ask(0..64).await;
    assert!(!asked.iter().any(JoinHandle::is_finished));
    release.send(None).unwrap();
    all_pending(asked).await;
    assert_eq!(crowd.store.commits.load(SeqCst), 2);
    crowd.holds(64).await;
}

/// The other process's commit brings the streams to the very revisions that the later steps expect.
#[tokio::test(start_paused = true)]
async fn steps_that_rest_on_a_commit_that_loses_are_decided_again() {
    let crowd = Crowd::with(Plan::default()).await;
    let release = crowd.hold();
    let asked = crowd.ask(0..8).await;
    crowd.peer.ask(refund(8)).await;
    release.send(None).unwrap();
    all_pending(asked).await;
    crowd.holds(9).await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_fails_is_an_error_only_for_its_own_steps() {
    let crowd = Crowd::with(Plan::default()).await;
    let release = crowd.hold();
    let (first, later) = (crowd.ask([0]).await, crowd.ask(1..8).await);
    let outage = StoreError::new(ErrorKind::Unavailable, "down");
    release.send(Some(CommitError::NotWritten(outage))).unwrap();
    assert!(matches!(answers(first).await[..], [Err(Error::Store(_))]));
    all_pending(later).await;
    crowd.holds(7).await;
}

#[tokio::test(start_paused = true)]
async fn a_request_is_not_merged_into_one_that_is_never_stored() {
    let crowd = Crowd::with(Plan::default()).await;
    let release = crowd.hold();
    let (first, again) = (crowd.ask([0]).await, crowd.ask([0]).await);
    assert!(!again[0].is_finished());
    let outage = StoreError::new(ErrorKind::Unavailable, "down");
    release.send(Some(CommitError::NotWritten(outage))).unwrap();
    assert!(answers(first).await[0].is_err());
    let request = answers(again).await.remove(0).granted();
    assert_eq!(crowd.peer.state(&request).await, "pending");
    crowd.holds(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_stops_waiting_holds_nobody_up_and_approvers_are_still_told() {
    let crowd = Crowd::with(Plan::default()).await;
    let release = crowd.hold();
    let (first, later) = (crowd.ask([0]).await, crowd.ask(1..4).await);
    first[0].abort();
    sleep(Duration::from_millis(1)).await;
    release.send(None).unwrap();
    all_pending(later).await;
    crowd.holds(4).await;
    assert_eq!(crowd.notified.load(SeqCst), 4);
}

#[tokio::test(start_paused = true)]
async fn a_limit_counts_the_steps_that_are_not_stored_yet() {
    let limits = Limits::default().open_requests(5);
    let crowd = Crowd::with(Plan { limits, ..Plan::default() }).await;
    let release = crowd.hold();
    let asked = crowd.ask(0..20).await;
    release.send(None).unwrap();
    let refusals = answers(asked).await.into_iter().filter_map(|answer| answer.unwrap().err());
    assert_eq!(Vec::from_iter(refusals.map(|it| it.reason().to_owned())), ["TOO_MANY_OPEN"; 15]);
    crowd.holds(5).await;
}

#[tokio::test(start_paused = true)]
async fn a_freeze_by_another_process_stops_every_claim_that_waits_for_its_commit() {
    let plan = Plan::default();
    let crowd = Crowd::with(plan.clone()).await;
    let mut approved = Vec::new();
    for order in 0..4 {
        approved.push(crowd.desk.approved(refund(order)).await);
    }
    let release = crowd.hold();
    let send = |request: Request| {
        let desk = crowd.desk.clone();
        tokio::spawn(async move { desk.dispatch(&request.id).await })
    };
    let sending = Vec::from_iter(approved.into_iter().map(send));
    sleep(Duration::from_millis(1)).await;
    crowd.peer.freeze_as("ann").await;
    release.send(None).unwrap();
    for answer in answers(sending).await {
        assert_eq!(answer.granted().status, Status::Approved);
    }
    assert!(plan.payments.writes().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_freeze_does_not_wait_for_a_commit_that_has_stalled_and_stops_its_claim() {
    let plan = Plan::default();
    let crowd = Crowd::with(plan.clone()).await;
    let (desk, request) = (crowd.desk.clone(), crowd.desk.approved(refund(0)).await);
    let release = crowd.hold();
    let sending = tokio::spawn(async move { desk.dispatch(&request.id).await });
    sleep(Duration::from_millis(1)).await;
    timeout(MINUTE, crowd.desk.freeze_as("ann")).await.unwrap();
    release.send(None).unwrap();
    assert_eq!(sending.await.unwrap().granted().status, Status::Approved);
    assert!(plan.payments.writes().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_of_the_store_does_not_look_like_a_clock_set_back() {
    let crowd =
        Crowd::with(Plan { limits: Limits::default().per_minute(3), ..Plan::default() }).await;
    all_pending(crowd.ask(0..3).await).await;
    sleep(Duration::from_secs(1)).await;
    *crowd.store.lateness.lock().unwrap() = Some(Duration::from_millis(20_100));
    let late = crowd.ask([3]).await;
    sleep(Duration::from_secs(20)).await;
    all_pending(crowd.ask([4]).await).await;
    assert_eq!(answers(late).await.remove(0).refused(), "RATE_LIMITED");
}

#[tokio::test(start_paused = true)]
async fn a_large_step_is_not_starved_by_another_tool_of_its_budget() {
    let plan = Plan::default().quorum(0);
    let crowd = Crowd::with(plan.clone()).await;
    let policy = (plan.builder().tool(Tool::new("credit", Risk::High, plan.payments.clone())))
        .budget(Budget::new("both", ["refund", "credit"], 1e9, MINUTE))
        .limits(Limits::default().per_minute(100_000).open_requests(1_000));
    crowd.desk.apply_policy(policy.build().unwrap()).await.granted();
    *crowd.store.sync.lock().unwrap() = Some(Duration::from_millis(5));
    let keep_busy = |first: i64| {
        let desk = crowd.desk.clone();
        tokio::spawn(async move {
            for order in first..first + 100 {
                desk.propose(
                    &Agent::new("busy"),
                    &Intent::call("credit", json!({ "order": order })),
                )
                .await
                .granted();
            }
        })
    };
    let busy = [0, 100, 200].map(keep_busy);
    sleep(Duration::from_millis(12)).await;
    let large = Intent::call("refund", json!({ "note": "x".repeat(100_000) }));
    assert_eq!(crowd.desk.ask(large).await.status, Status::Approved);
    assert!(!busy.iter().any(JoinHandle::is_finished));
}
