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
    Request, Scenario, Status, Target, Tool, Vote, async_trait,
    ssh::{PrivateKey, SshVerifier},
};
use pawl_store::Store;
use serde_json::json;
use tokio::task::JoinSet;

pub(super) const MOST_VALUE: i64 = 1 << 40;

/// Appends the new value, or the call's arguments, as a line, with no sync, as the peers' effect does.
struct Append(Arc<File>);

#[async_trait]
impl Executor for Append {
    fn target(&self) -> Target {
        Target::new("a file of lines")
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        let line = match effect.changes.first() {
            Some(change) => format!("{}\n", change.after),
            None => format!("{}\n", effect.arguments),
        };
        match (&*self.0).write_all(line.as_bytes()) {
            Ok(()) => Observation::Done(None),
            Err(error) => Observation::Unknown(error.to_string()),
        }
    }
}

pub(super) fn approvers_key() -> PrivateKey {
    PrivateKey::from_seed(&[7; 32])
}

/// What the clients ask for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asking {
    /// Each is an agent with a scenario of its own.
    OwnScenario,
    /// Each is an agent with a tool of its own.
    OwnTool,
    /// All are one agent, and call one tool.
    OneTool,
}

/// How a cycle goes.
#[derive(Clone, Copy)]
pub(super) struct Way {
    pub(super) asking: Asking,
    /// Whether votes are signed, rather than asserted as the peers' are.
    pub(super) is_signed: bool,
    /// Whether the claim has a commit of its own, and the machine a memory of it.
    pub(super) claims_as_the_command: bool,
}

impl Way {
    pub(super) const PLAIN: Self =
        Self { asking: Asking::OwnScenario, is_signed: false, claims_as_the_command: false };
    pub(super) const SIGNED: Self = Self { is_signed: true, ..Self::PLAIN };
    pub(super) const COMMAND: Self = Self { claims_as_the_command: true, ..Self::SIGNED };
}

/// Gates on one store, with the scenarios or tools `s0`, `s1` and so on.
#[derive(Clone)]
pub(super) struct Bench {
    pub(super) gates: Vec<Gate>,
    way: Way,
    key: Arc<PrivateKey>,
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
        subjects: usize,
        way: Way,
    ) -> Result<Self> {
        let lines = folder.join("lines.txt");
        let file = Arc::new(File::options().create(true).append(true).open(&lines)?);
        let mut policy = Policy::builder()
            .approver("lead", approvers_key().public_key().to_string())
            .limits(Limits::default().per_minute(60_000_000));
        for name in (0..subjects).map(|number| format!("s{number}")) {
            if way.asking != Asking::OwnScenario {
                policy = policy.tool(Tool::new(name, Risk::Medium, Append(file.clone())));
                continue;
            }
            let field = Field::integer("value", 0..=MOST_VALUE, 0).describe("Value", "A counter.");
            let adapter = Adapter::builder(&name).field(field);
            let adapter = adapter.policy(|_| Assessment::allow(Risk::Medium, "Within bounds."))?;
            policy = policy.scenario(Scenario::new(adapter).target(Append(file.clone())));
        }
        let (policy, mut gates) = (policy.build()?, Vec::new());
        for store in stores {
            let mut gate =
                Gate::builder(store, policy.clone()).verifier(Asserted).verifier(SshVerifier);
            if way.claims_as_the_command {
                gate = gate.memory(folder.join("memory"));
            }
            gates.push(gate.open().await?);
        }
        Ok(Self { gates, way, key: approvers_key().into(), lines })
    }

    fn gate(&self, client: usize) -> &Gate {
        &self.gates[client % self.gates.len()]
    }

    /// Like the peers, a client gives each request an id.
    pub(super) async fn propose(&self, client: usize, value: i64) -> Result<Request> {
        let owner = if self.way.asking == Asking::OneTool { 0 } else { client };
        let intent = match self.way.asking {
            Asking::OwnScenario => Intent::change(format!("s{owner}"), "value", value),
            _ => Intent::call(format!("s{owner}"), json!({ "client": client, "value": value })),
        };
        let intent = intent.because("The next value.").request_id(format!("{client}-{value}"));
        Ok(self.gate(client).propose(&Agent::new(format!("a{owner}")), &intent).await??)
    }

    async fn cycle(&self, client: usize, value: i64) -> Result<()> {
        let (gate, request) = (self.gate(client), self.propose(client, value).await?);
        ensure!(request.status == Status::Pending, "a proposal was {}", request.status);
        let vote = Vote::new(Act::Approve, request.digest);
        let vote = match self.way.is_signed {
            true => vote.signed_by("lead", &self.key)?,
            false => vote.asserted_by("lead"),
        };
        let status = if self.way.claims_as_the_command {
            gate.decide(&request.id, &vote).await??;
            gate.dispatch(&request.id).await??.status
        } else {
            gate.decide_and_dispatch(&request.id, &vote).await??.status
        };
        ensure!(status == Status::Done, "an effect ended {status}");
        Ok(())
    }

    async fn client(self, client: usize, cycles: usize) -> Result<Vec<f64>> {
        let mut last = 0;
        if self.way.asking == Asking::OwnScenario {
            let state = self.gate(client).scenario(&format!("s{client}")).await??;
            last = state.desired.get("value").and_then(|it| it.as_i64()).context("no value")?;
        }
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
