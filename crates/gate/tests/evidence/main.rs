//! Signed votes, exports and audits.
#![allow(clippy::unwrap_used, clippy::panic)]

mod claims;
mod grants;
mod openssh;
mod tampering;

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_control::{Adapter, Assessment, Field, Risk};
use pawl_gate::{
    Act, Agent, Asserted, Claim, Effect, Executor, Gate, Intent, Limits, Observation, Policy,
    PolicyBuilder, Request, Scenario, Status, Target, Tool, Vote, async_trait,
    evidence::{Audit, AuditError, Export, Report, SignedCheckpoint},
    ssh::{PrivateKey, SshVerifier},
};
use pawl_store::MemoryStore;
use serde_json::{Value, json};

struct Echo;

#[async_trait]
impl Executor for Echo {
    fn target(&self) -> Target {
        Target::new("echo")
    }

    async fn dispatch(&self, _: Claim, _: &Effect) -> Observation {
        Observation::Done(Some(json!({ "reply": "private-result" })))
    }
}

fn key(name: &str) -> PrivateKey {
    PrivateKey::from_seed(pawl_receipts::Digest::of_bytes(name.as_bytes()).as_bytes())
}

fn policy(approvers: &[&str]) -> PolicyBuilder {
    let adapter = Adapter::builder("site")
        .field(Field::text("banner", 0..=40, "").describe("Banner", "Shown on every page."))
        .policy(|_| Assessment::allow(Risk::Low, "Harmless."));
    let policy = Policy::builder()
        .scenario(Scenario::new(adapter.unwrap()).target(Echo))
        .tool(Tool::new("mail", Risk::High, Echo))
        .limits(Limits::default().retention(Duration::from_secs(3_600)));
    approvers
        .iter()
        .fold(policy, |policy, name| policy.approver(*name, key(name).public_key().to_string()))
}

struct World {
    gate: Gate,
    store: MemoryStore,
    clock: Arc<AtomicI64>,
}

impl World {
    async fn with(policy: PolicyBuilder) -> Self {
        let clock = Arc::new(AtomicI64::new(1_790_000_000_000));
        let store = MemoryStore::with_clock({
            let clock = clock.clone();
            move || clock.fetch_add(1, Relaxed)
        });
        let gate = Gate::builder(store.clone(), policy.build().unwrap())
            .verifier(SshVerifier)
            .verifier(Asserted);
        Self { gate: gate.open().await.unwrap(), store, clock }
    }

    /// A gate on which one change and one call are done.
    async fn used() -> Self {
        let world = Self::with(policy(&["lead", "oncall"])).await;
        world.finish(banner("private-value"), "lead").await;
        world.finish(Intent::call("mail", json!({ "to": "private-argument" })), "oncall").await;
        world
    }

    async fn propose(&self, intent: Intent) -> Request {
        self.gate
            .propose(&Agent::new("bot"), &intent.because("private-rationale"))
            .await
            .unwrap()
            .unwrap()
    }

    async fn finish(&self, intent: Intent, approver: &str) -> Request {
        let request = self.propose(intent).await;
        let vote =
            Vote::new(Act::Approve, request.digest).signed_by(approver, &key(approver)).unwrap();
        self.gate.decide(&request.id, &vote).await.unwrap().unwrap();
        let request = self.gate.dispatch(&request.id).await.unwrap().unwrap();
        assert_eq!(request.status, Status::Done);
        request
    }

    async fn export(&self, with_values: bool) -> String {
        let mut text = Vec::new();
        Export::new(&key("gate"))
            .with_values(with_values)
            .write(&self.gate, &mut text)
            .await
            .unwrap();
        String::from_utf8(text).unwrap()
    }
}

fn banner(text: &str) -> Intent {
    Intent::change("site", "banner", text)
}

fn auditor() -> Audit<'static> {
    Audit::new().gate_key(key("gate").public_key())
}

fn audit(export: &str) -> Result<Report, AuditError> {
    auditor().export(export.as_bytes())
}

fn lines(export: &str) -> Vec<Value> {
    export.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn an_export_verifies_with_no_store_and_holds_no_values() {
    let world = World::used().await;
    let export = world.export(false).await;
    let mut votes = Vec::new();
    let audit = Audit::new()
        .gate_key(key("gate").public_key())
        .on_vote(|vote| votes.push((vote.approver, vote.own_signature)));
    let report = audit.export(export.as_bytes()).unwrap();

    assert_eq!(
        (report.chains, report.rows, report.requests, report.signed_votes, report.values),
        (3, 11, 2, 2, 0)
    );
    assert_eq!(votes, [("lead".into(), true), ("oncall".into(), true)]);
    assert!(!export.contains("private-"));
    assert_eq!(Audit::new().store(&world.gate).await.unwrap().rows, 11);
}

#[tokio::test]
async fn values_come_on_request_until_they_are_erased() {
    let world = World::used().await;
    let erased = world.finish(banner("to-be-erased"), "lead").await;
    world.finish(banner("later"), "lead").await;
    world.finish(banner("latest"), "lead").await;
    world.gate.erase(&erased.id).await.unwrap().unwrap();

    let export = world.export(true).await;
    for secret in ["private-value", "private-argument", "private-rationale", "private-result"] {
        assert!(export.contains(secret), "{secret}");
    }
    // The next change still starts from it.
    assert_eq!(export.matches("to-be-erased").count(), 1);
    assert_eq!(audit(&export).unwrap().values, 8);
}

#[tokio::test]
async fn artifacts_and_values_past_their_retention_are_left_out() {
    let world = World::used().await;
    assert!(world.export(true).await.contains("effect-receipt"));
    world.clock.fetch_add(2 * 3_600_000, Relaxed);

    let export = world.export(true).await;
    assert!(!export.contains("effect-receipt") && !export.contains("private-"));
    assert_eq!(audit(&export).unwrap().rows, 11);
}

#[tokio::test]
async fn an_export_verifies_as_editors_save_it() {
    let export = World::used().await.export(true).await;
    let report = audit(&export).unwrap();
    let reordered: String = lines(&export).iter().map(|line| format!("{line}\n\n")).collect();
    for saved in [
        format!("\u{feff}{export}"),
        export.replace('\n', "\r\n"),
        export.trim_end().into(),
        reordered,
    ] {
        assert_eq!(audit(&saved).unwrap(), report);
    }
    let utf16 =
        Vec::from_iter(format!("\u{feff}{export}").encode_utf16().flat_map(u16::to_le_bytes));
    assert!(auditor().export(&utf16[..]).unwrap_err().to_string().contains("UTF-8"));
}

#[tokio::test]
async fn a_departed_approvers_old_votes_verify_and_new_ones_are_refused() {
    let world = World::used().await;
    world.gate.apply_policy(policy(&["oncall"]).build().unwrap()).await.unwrap().unwrap();

    let request = world.propose(banner("after")).await;
    let vote = Vote::new(Act::Approve, request.digest).signed_by("lead", &key("lead")).unwrap();
    assert_eq!(
        world.gate.decide(&request.id, &vote).await.unwrap().unwrap_err().reason(),
        "NOT_AN_APPROVER"
    );

    let report = audit(&world.export(false).await).unwrap();
    assert_eq!((report.policies, report.signed_votes), (2, 2));
}

#[tokio::test]
async fn a_signature_fits_only_its_own_key_act_reason_and_request() {
    let world = World::used().await;
    let (request, other) = (world.propose(banner("one")).await, world.propose(banner("two")).await);
    let signed = |vote: Vote, signer| vote.signed_by("lead", &key(signer)).unwrap().proof;
    let approval = Vote::new(Act::Approve, request.digest);
    for proof in [
        signed(approval.clone(), "oncall"),
        signed(Vote::new(Act::Reject, request.digest), "lead"),
        signed(approval.clone().because("Fine."), "lead"),
        signed(Vote::new(Act::Approve, other.digest), "lead"),
        key("lead").sign("git", &approval.message()).unwrap(),
        String::new(),
    ] {
        let vote = approval.clone().proved("lead", "ssh", proof);
        assert_eq!(
            world.gate.decide(&request.id, &vote).await.unwrap().unwrap_err().reason(),
            "BAD_PROOF"
        );
    }
}

#[tokio::test]
async fn one_key_under_two_comments_is_not_two_approvers() {
    let twin = format!("{} another comment", key("lead").public_key());
    let world = World::with(policy(&["lead"]).approver("twin", twin)).await;
    let request = world.propose(banner("one")).await;
    let vote = Vote::new(Act::Approve, request.digest).signed_by("twin", &key("lead")).unwrap();
    assert_eq!(
        world.gate.decide(&request.id, &vote).await.unwrap().unwrap_err().reason(),
        "BAD_PROOF"
    );
}

#[tokio::test]
async fn the_gates_mere_word_for_a_vote_counts_only_if_the_auditor_says_so() {
    let world = World::used().await;
    let request = world.propose(banner("one")).await;
    world
        .gate
        .decide(&request.id, &Vote::new(Act::Approve, request.digest).asserted_by("lead"))
        .await
        .unwrap()
        .unwrap();

    let export = world.export(false).await;
    assert!(audit(&export).unwrap_err().to_string().contains("does not accept"));
    let report = auditor().verifier(Asserted).export(export.as_bytes()).unwrap();
    assert_eq!((report.signed_votes, report.attested_votes), (2, 1));
}
