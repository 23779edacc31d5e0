//! Our cycle, through the public gate: propose, approve, claim, append a line, record the outcome.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use pawl_control::{Adapter, Assessment, Field, Risk};
use pawl_gate::{
    Act, Agent, Asserted, Claim, Effect, Executor, Gate, Intent, Limits, Observation, Policy,
    Request, Scenario, Status, Target, Vote, async_trait,
    ssh::{PrivateKey, SshVerifier},
};
use pawl_store::Store;
use tokio::task::JoinSet;

pub(super) const MOST_VALUE: i64 = 1 << 40;

/// Appends the new value as a line, with no sync, as the peers' effect does.
struct Append(Arc<File>);

#[async_trait]
impl Executor for Append {
    fn target(&self) -> Target {
        Target::new("a file of lines")
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        let line =
            String::from_iter(effect.changes.iter().map(|change| format!("{}\n", change.after)));
        match (&*self.0).write_all(line.as_bytes()) {
            Ok(()) => Observation::Done(None),
            Err(error) => Observation::Unknown(error.to_string()),
        }
    }
}

pub(super) fn approvers_key() -> PrivateKey {
    PrivateKey::from_seed(&[7; 32])
}

/// Gates on one store, with the scenarios `s0`, `s1` and so on.
#[derive(Clone)]
pub(super) struct Bench {
    pub(super) gates: Vec<Gate>,
    /// The approver's, if votes are signed rather than asserted.
    key: Option<Arc<PrivateKey>>,
    /// Whether the claim has a commit of its own, as it has when a dispatcher sends the effect.
    pub(super) claims_apart: bool,
    lines: PathBuf,
}

/// How long a run took, and each of its cycles.
pub(super) struct Run {
    pub(super) seconds: f64,
    pub(super) each_ms: Vec<f64>,
}

impl Bench {
    pub(super) async fn open(
        stores: Vec<impl Store>,
        folder: &Path,
        scenarios: usize,
        signed: bool,
    ) -> Result<Self> {
        let lines = folder.join("lines.txt");
        let file = Arc::new(File::options().create(true).append(true).open(&lines)?);
        let mut policy = Policy::builder()
            .approver("lead", approvers_key().public_key().to_string())
            .limits(Limits::default().per_minute(60_000_000));
        for number in 0..scenarios {
            let field = Field::integer("value", 0..=MOST_VALUE, 0).describe("Value", "A counter.");
            let adapter = Adapter::builder(&format!("s{number}")).field(field);
            let adapter = adapter.policy(|_| Assessment::allow(Risk::Medium, "Within bounds."))?;
            policy = policy.scenario(Scenario::new(adapter).target(Append(file.clone())));
        }
        let (policy, mut gates) = (policy.build()?, Vec::new());
        for store in stores {
            gates.push(
                Gate::builder(store, policy.clone())
                    .verifier(Asserted)
                    .verifier(SshVerifier)
                    .open()
                    .await?,
            );
        }
        Ok(Self { gates, key: signed.then(|| approvers_key().into()), claims_apart: false, lines })
    }

    fn gate(&self, client: usize) -> &Gate {
        &self.gates[client % self.gates.len()]
    }

    /// Each client is an agent with a scenario of its own. Like the peers, it gives each request an id.
    pub(super) async fn propose(&self, client: usize, value: i64) -> Result<Request> {
        let intent = Intent::change(format!("s{client}"), "value", value);
        let intent = intent.because("The next value.").request_id(value.to_string());
        Ok(self.gate(client).propose(&Agent::new(format!("a{client}")), &intent).await??)
    }

    async fn cycle(&self, client: usize, value: i64) -> Result<()> {
        let (gate, request) = (self.gate(client), self.propose(client, value).await?);
        ensure!(request.status == Status::Pending, "a proposal was {}", request.status);
        let vote = Vote::new(Act::Approve, request.digest);
        let vote = match &self.key {
            Some(key) => vote.signed_by("lead", key)?,
            None => vote.asserted_by("lead"),
        };
        let status = if self.claims_apart {
            gate.decide(&request.id, &vote).await??;
            gate.dispatch(&request.id).await??.status
        } else {
            gate.decide_and_dispatch(&request.id, &vote).await??.status
        };
        ensure!(status == Status::Done, "an effect ended {status}");
        Ok(())
    }

    async fn client(self, client: usize, cycles: usize) -> Result<Vec<f64>> {
        let state = self.gate(client).scenario(&format!("s{client}")).await??;
        let last = state.desired.get("value").and_then(|it| it.as_i64()).context("no value")?;
        let mut each_ms = Vec::with_capacity(cycles);
        for value in (last + 1..).take(cycles) {
            let began = Instant::now();
            self.cycle(client, value).await?;
            each_ms.push(began.elapsed().as_secs_f64() * 1e3);
        }
        Ok(each_ms)
    }

    /// Has each of `clients` do `cycles`, and checks that there is exactly one line for each.
    pub(super) async fn run(&self, clients: usize, cycles: usize) -> Result<Run> {
        File::create(&self.lines)?;
        let began = Instant::now();
        let tasks =
            JoinSet::from_iter((0..clients).map(|client| self.clone().client(client, cycles)));
        let each_ms = tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let (seconds, lines) =
            (began.elapsed().as_secs_f64(), fs::read_to_string(&self.lines)?.lines().count());
        ensure!(lines == clients * cycles, "{lines} lines for {} cycles", clients * cycles);
        Ok(Run { seconds, each_ms })
    }
}
