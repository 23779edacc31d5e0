//! One seed, from its first policy to its audit: safety under faults, then progress without them.

use std::{
    panic::catch_unwind,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use pawl_control::Cause;
use pawl_gate::{Asserted, Motion, evidence::Audit};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{
    Bug,
    fleet::{Fleet, Latch, Process},
    ledger::{Breach, Law, require},
    people::People,
    rules::{AGENTS, APPROVERS, PLACES, Rules},
    world::{Tally, World},
};

/// How long people use the gate, and faults strike.
const STORM: Duration = Duration::from_secs(10);
/// Enough for the longest pause between two looks, on a clock that was set back.
const CALM: Duration = Duration::from_secs(600);

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub breach: Option<Breach>,
    pub tally: Tally,
    pub story: Vec<String>,
}

pub fn run(seed: u64, bug: Option<Bug>, narrate: bool) -> Outcome {
    let outcome = catch_unwind(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build()?;
        Ok(runtime.block_on(async { watch(World::new(seed, bug, narrate)).await }))
    });
    outcome.unwrap_or_else(|_| Err(Cause::from("it panicked"))).unwrap_or_else(|cause| Outcome {
        breach: Some(Breach::new(Law::NoInternalError, cause)),
        ..Outcome::default()
    })
}

async fn watch(world: Arc<World>) -> Outcome {
    let ending = tokio::select! {
        biased;
        () = world.broken.notified() => Ok(()),
        ending = play(&world) => ending.map_err(|cause| Breach::new(Law::NoInternalError, cause)),
        () = sleep(2 * CALM) => Err(Breach::new(Law::Settles, "a call or a shutdown never ended")),
    };
    world.judge(|_| ending);
    let counts = world.state().ledger.counts();
    counts.into_iter().for_each(|(group, name)| world.count(group, name));
    let mut state = world.state();
    Outcome {
        breach: state.breach.take(),
        tally: std::mem::take(&mut state.tally),
        story: state.story.take().unwrap_or_default(),
    }
}

async fn play(world: &Arc<World>) -> Result<(), Cause> {
    let rules = Rules::first(&mut world.state().dice);
    world.state().ledger.offer(rules);
    let (fleet, gone_home) = (Fleet::new(world), Latch::default());
    let people = Arc::new(People { world: world.clone(), fleet, gone_home });
    let (mut machines, mut crowd) = (JoinSet::new(), JoinSet::new());
    for machine in 0..people.fleet.machines() {
        let people = people.clone();
        machines.spawn(async move { people.fleet.supervise(machine).await });
    }
    let roles = AGENTS.map(Role::Agent).into_iter().chain(APPROVERS.map(Role::Approver));
    let callers = AGENTS.into_iter().chain(AGENTS).map(Role::Caller);
    for role in roles.chain(callers).chain([Role::Operator, Role::Editor, Role::Weather]) {
        crowd.spawn(role.play(people.clone()));
    }

    sleep(STORM).await;
    people.gone_home.set();
    world.stop_faults();
    finish(crowd).await?;
    settle(&people).await;
    people.fleet.retire();
    finish(machines).await?;
    inspect(world).await
}

enum Role {
    Agent(&'static str),
    Approver(&'static str),
    Caller(&'static str),
    Operator,
    Editor,
    Weather,
}

impl Role {
    async fn play(self, people: Arc<People>) -> Result<(), Cause> {
        match self {
            Self::Agent(name) => people.agent(name).await,
            Self::Approver(name) => people.approver(name).await,
            Self::Caller(name) => people.caller(name).await,
            Self::Operator => people.operator().await?,
            Self::Editor => people.editor().await,
            Self::Weather => people.weather().await,
        }
        Ok(())
    }
}

async fn finish(mut tasks: JoinSet<Result<(), Cause>>) -> Result<(), Cause> {
    while let Some(finished) = tasks.join_next().await {
        finished??;
    }
    Ok(())
}

/// People only thaw the gate. Reading a request can move it on, so the rest is left to dispatchers.
async fn settle(people: &People) {
    let (world, began) = (&people.world, Instant::now());
    while began.elapsed() < CALM {
        if world.state().ledger.is_frozen() {
            for name in APPROVERS {
                people.submit(name, &Motion::thaw()).await;
            }
        } else if world.stragglers.load(Relaxed) == 0 && world.state().ledger.at_rest().is_ok() {
            return;
        }
        sleep(Duration::from_millis(500)).await;
    }
    world.judge(|ledger| ledger.at_rest());
}

/// A new process must find in the store all that the ledger saw go in.
async fn inspect(world: &Arc<World>) -> Result<(), Cause> {
    let gate = Process::new(world, 0).open().await??;
    let ids = Vec::from_iter(world.state().ledger.entries().map(|it| it.id.clone()));
    for id in ids {
        let since = world.state().ledger.commits();
        let request = gate.request(&id).await??;
        world.judge(|ledger| ledger.shown(&request, since));
    }
    for place in PLACES.iter().filter(|place| !place.is_tool) {
        let desired = gate.scenario(place.name).await??.desired;
        world.judge(|ledger| ledger.desires(place, &desired));
    }
    let mut rows = 0;
    for subject in gate.chains().await?.keys() {
        let log = gate.log(subject, 0, 10_000).await?;
        world.judge(|ledger| ledger.logged(subject, &log));
        rows += log.len() as u64;
    }
    let audit = Audit::new().verifier(Asserted).store(&gate).await;
    world.judge(|ledger| {
        let report = audit.map_err(|error| Breach::new(Law::ChainAgrees, error))?;
        let requests = ledger.entries().count() as u64;
        require((report.rows, report.requests) == (rows, requests), Law::ChainAgrees, || {
            format!("there are {rows} rows and {requests} requests, but the audit says {report:?}")
        })
    });
    Ok(())
}
