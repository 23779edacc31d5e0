//! `cargo xtask crash --shipped`: real `pawl serve` processes, killed while they send to each shipped target.
//!
//! `people` ask and decide through the `client`, while `servers` are started and killed. Effects end
//! at the `far_end`, directly or through a `relay`, or in `files`. All write in one `ledger`, and the
//! `tally` holds that against what the gate says in the end.

mod client;
mod far_end;
mod files;
mod http;
mod ledger;
mod people;
mod relay;
mod report;
mod servers;
mod site;
mod tally;
#[cfg(test)]
mod tests;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use xtask::postgres::Server;

use self::{
    client::Client,
    files::Files,
    ledger::Ledger,
    report::Report,
    servers::Servers,
    site::{Site, lanes},
    tally::{Ending, Tally},
};
use super::{Args, Backend, join};

const SERVERS: usize = 3;
/// How long anything that is bound to come may take, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(90);

/// What the threads of a run share.
struct Run {
    ledger: Arc<Ledger>,
    files: Files,
    servers: Servers,
    client: Client,
    /// No more servers are killed, and no more requests made.
    halted: AtomicBool,
    /// Nothing more is waited for.
    over: AtomicBool,
}

impl Run {
    fn is_halted(&self) -> bool {
        self.halted.load(SeqCst)
    }

    fn is_over(&self) -> bool {
        self.over.load(SeqCst)
    }

    /// One thread's failure ends the run early. What it has done so far is still judged.
    fn or_halt(&self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|_| self.halted.store(true, SeqCst))
    }
}

/// Whether the run passed.
pub fn run(args: &Args) -> Result<bool> {
    if !args.relay.is_empty() {
        return relay::run(&args.relay).map(|()| true);
    }
    let pawl = match &args.pawl {
        Some(file) => file.clone(),
        None => crate::built::pawl("release")?,
    };
    let folder = tempfile::Builder::new().prefix("pawl-crash-").tempdir()?;
    let server = (args.store == Backend::Postgres).then(Server::start_own).transpose()?;
    let database = server.as_ref().map(Server::fresh_database).transpose()?;
    let outcome = trial(args, &pawl, folder.path(), database);
    if !outcome.as_ref().is_ok_and(|report| report.passed) {
        eprintln!("the run's files are kept in {}", folder.keep().display());
    }
    let report = outcome?;
    match args.json {
        true => println!("{}", serde_json::to_string_pretty(&report)?),
        false => println!("{report}"),
    }
    Ok(report.passed)
}

fn trial(args: &Args, pawl: &Path, folder: &Path, database: Option<String>) -> Result<Report> {
    let began = Instant::now();
    let ledger = Arc::new(Ledger::default());
    let far_end = far_end::listen(ledger.clone())?;
    let site = Site::create(folder, pawl, far_end, database)?;
    let run = Run {
        ledger,
        files: Files::watch(&site.files())?,
        servers: Servers::new(site.clone(), args.kills),
        client: Client::default(),
        halted: AtomicBool::new(false),
        over: AtomicBool::new(false),
    };

    let mut troubles = Vec::new();
    let endings = play(&run, &mut troubles);
    troubles.extend(run.servers.stop().err());
    // Only now can nothing more arrive.
    troubles.extend(relay::await_none(folder).err());
    run.files.catch_up(&run.ledger)?;

    let tally = Tally::new(&run.ledger.marks(), &endings?);
    let verified = site.verify();
    let mut failures = tally.failures();
    failures.extend(troubles.iter().map(|error| format!("{error:#}")));
    failures.extend(verified.as_ref().err().map(|error| format!("{error:#}")));
    Ok(Report {
        store: args.store,
        servers: SERVERS,
        seconds: began.elapsed().as_secs_f64(),
        tally,
        verified_receipts: verified.ok(),
        passed: failures.is_empty(),
        failures,
    })
}

/// Kills servers while people work, lets them finish in peace, and gives how every request ended.
fn play(run: &Run, troubles: &mut Vec<anyhow::Error>) -> Result<Vec<Ending>> {
    thread::scope(|scope| {
        let watcher = scope.spawn(|| run.or_halt(files::keep_up(run)));
        let resolver = scope.spawn(|| run.or_halt(people::resolve(run)));
        let agents = Vec::from_iter(
            lanes().map(|lane| scope.spawn(move || run.or_halt(people::work(run, &lane)))),
        );
        let killers = [(); SERVERS].map(|()| scope.spawn(|| run.or_halt(servers::torment(run))));
        troubles.extend(killers.into_iter().filter_map(|thread| join(thread).err()));
        run.halted.store(true, SeqCst);

        let endings = run.servers.start_to_stay().and_then(|()| {
            troubles.extend(agents.into_iter().filter_map(|thread| join(thread).err()));
            people::await_the_end(run)
        });
        run.over.store(true, SeqCst);
        troubles.extend([watcher, resolver].into_iter().filter_map(|thread| join(thread).err()));
        endings
    })
}
