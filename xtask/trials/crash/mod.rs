//! `cargo xtask crash`: real workers, killed and frozen at random, against a target that forgives nothing.
//!
//! The `fleet` signals `worker` processes while `people` make and decide requests. Everyone leaves
//! `marks`, and the `tally` holds those and the `target`'s writes against what the store says.
//! The run in `shipped` does the like to `pawl serve` and its own targets.

mod allowances;
mod fleet;
mod lines;
mod marks;
mod people;
mod report;
#[cfg(target_os = "linux")]
mod shipped;
mod tally;
mod target;
#[cfg(test)]
mod tests;
mod worker;

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    io,
    ops::Range,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use pawl_gate::{Asserted, Filter, Gate, Request, Status, evidence::Audit};
use serde::Serialize;
use tokio::{runtime::Runtime, time::sleep};
use xtask::postgres::Server;

use self::{
    fleet::{Fleet, MACHINES},
    marks::Marks,
    report::Report,
    tally::{Ending, Tally},
    target::{Kind, Ledger},
    worker::Site,
};

const SERVER_RESTARTS: u32 = 6;

/// How long effects have to end once the faults have stopped.
const SETTLING: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// Where the gates keep their state
    #[arg(long, value_enum, default_value_t = Backend::Sqlite)]
    store: Backend,
    /// Kills `pawl serve` instead, as it sends to each target that it ships with (Linux only)
    #[arg(long)]
    shipped: bool,
    /// The binary for that run [default: this workspace's, built with the profile `release`]
    #[arg(long, value_name = "FILE", requires = "shipped")]
    pawl: Option<PathBuf>,
    /// How many processes to kill
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    kills: u32,
    /// Prints the report as JSON
    #[arg(long)]
    json: bool,
    /// Makes this process a worker
    #[arg(long, hide = true)]
    worker: bool,
    /// Makes this process a target's program
    #[arg(long, hide = true, num_args = 3)]
    relay: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
enum Backend {
    Sqlite,
    Postgres,
}

/// Whether the run passed.
pub fn run(args: &Args) -> Result<bool> {
    if args.worker {
        return worker::run().map(|()| true);
    }
    if args.shipped || !args.relay.is_empty() {
        #[cfg(target_os = "linux")]
        return shipped::run(args);
        #[cfg(not(target_os = "linux"))]
        anyhow::bail!("this run needs Linux, whose inotify counts the writes to a file");
    }
    let folder = tempfile::Builder::new().prefix("pawl-crash-").tempdir()?;
    let server = (args.store == Backend::Postgres).then(Server::start_own).transpose()?;
    let postgres = server.as_ref().map(Server::fresh_database).transpose()?;
    let report = trial(args, &Site { folder: folder.path().into(), postgres }, server.as_ref())?;
    match args.json {
        true => println!("{}", serde_json::to_string_pretty(&report)?),
        false => println!("{report}"),
    }
    if !report.passed {
        eprintln!("the run's files are kept in {}", folder.keep().display());
    }
    Ok(report.passed)
}

fn trial(args: &Args, site: &Site, server: Option<&Server>) -> Result<Report> {
    let (began, marks) = (Instant::now(), Marks::open(&site.folder, 0)?);
    let (fleet, runtime) = (&Fleet::new(site, &marks, args.kills)?, runtime()?);
    let _context = runtime.enter();
    let gate = runtime.block_on(site.open("parent", &marks))?;

    let server_restarts = thread::scope(|scope| {
        let tormentors = MACHINES.map(|machine| scope.spawn(move || fleet.torment(machine)));
        let restarts = scope.spawn(|| {
            server.map_or(Ok(0), |it| restart(it, fleet, args.kills).inspect_err(|_| fleet.halt()))
        });
        let all_killed = async {
            while !tormentors.iter().all(|thread| thread.is_finished()) {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let asked = runtime.block_on(async {
            tokio::select! {
                () = all_killed => Ok(()),
                failed = people::ask(&gate, &marks) => failed,
                failed = allowances::renew(&gate) => failed,
                failed = people::resolve(&gate, fleet, &site.folder) => failed,
            }
        });
        fleet.halt();
        tormentors.into_iter().try_for_each(join)?;
        asked.and(join(restarts))
    })?;

    let finishers = MACHINES.map(|machine| fleet.finisher(machine));
    runtime.block_on(settle(&gate))?;
    finishers.into_iter().try_for_each(|worker| worker?.kill())?;

    let tally = runtime.block_on(tally(&gate, site))?;
    let audit = runtime.block_on(Audit::new().verifier(Asserted).store(&gate));
    let mut failures = Vec::from_iter(tally.failures().into_iter().map(String::from));
    failures.extend(audit.as_ref().err().map(|error| format!("the audit failed: {error}")));
    Ok(Report {
        store: args.store,
        gates: MACHINES.len(),
        server_restarts,
        seconds: began.elapsed().as_secs_f64(),
        tally,
        audit: audit.ok(),
        passed: failures.is_empty(),
        failures,
    })
}

/// Crashes the server at even steps through the kills, and gives how often it did.
fn restart(server: &Server, fleet: &Fleet, kills: u32) -> Result<u32> {
    for done in 0..SERVER_RESTARTS {
        while fleet.newest() <= kills * (done + 1) / (SERVER_RESTARTS + 1) && !fleet.is_halted() {
            thread::sleep(random_ms(0..200));
        }
        match done % 2 {
            _ if fleet.is_halted() => return Ok(done),
            0 => fleet.sparing(|| server.crash_and_restart())?,
            _ => server.crash_and_restart()?,
        }
    }
    Ok(SERVER_RESTARTS)
}

/// Waits until only people could end what is left. The tally counts whatever outlasts the wait.
async fn settle(gate: &Gate) -> Result<()> {
    let is_due = |request: &Request| match request.status {
        Status::Unknown => Kind::of(request.id.subject().name()) == Kind::Fenced,
        status => status == Status::Approved,
    };
    let began = Instant::now();
    loop {
        sleep(2 * worker::LEASE).await;
        if !list(gate, Filter::new().open()).await?.iter().any(is_due) || began.elapsed() > SETTLING
        {
            return Ok(());
        }
    }
}

async fn tally(gate: &Gate, site: &Site) -> Result<Tally> {
    let requests = list(gate, Filter::new()).await?.into_iter();
    let endings: BTreeMap<_, _> = requests
        .filter(|request| request.statement.kind.is_by_agent())
        .map(|request| (request.id.to_string(), Ending::of(request)))
        .collect();
    let mut writes = Vec::new();
    for subject in Kind::ALL.into_iter().flat_map(Kind::subjects) {
        writes.extend(Ledger::writes(&site.folder, &subject)?);
    }
    Ok(Tally::new(&Marks::read(&site.folder)?, &writes, &endings))
}

async fn list(gate: &Gate, filter: Filter) -> Result<Vec<Request>> {
    let (mut requests, mut filter) = (Vec::new(), filter.limit(200));
    loop {
        let page = gate.list(&filter).await?;
        requests.extend(page.requests);
        let Some(next) = page.next else { return Ok(requests) };
        filter = filter.after(next);
    }
}

fn join<T>(thread: thread::ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a thread of the run panicked"))?
}

fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()
}

/// Unseeded, as no seed would repeat the operating system's scheduling.
fn random(range: Range<u64>) -> u64 {
    fastrand::Rng::with_seed(RandomState::new().hash_one(())).u64(range)
}

fn random_ms(range: Range<u64>) -> Duration {
    Duration::from_micros(random(range.start * 1_000..range.end * 1_000))
}
