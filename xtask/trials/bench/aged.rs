//! A store with a long history, against one with a short one.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use pawl_gate::{Filter, Status};
use pawl_store::SqliteStore;
use serde::Serialize;
use serde_json::Value;

use super::{
    cycle::{Bench, MOST_VALUE, Way, approvers_key},
    median,
};
use crate::built::{Profile, succeed};

const FRESH: u64 = 1_000;
const SCENARIOS: usize = 64;
const RECEIPTS_A_CYCLE: u64 = 4;
const PENDING: usize = 50;
/// Cycles and listings in one turn. Few, so that the fresh store stays so.
const TURN: usize = 50;
/// The requests that are made through the command, and what they give as their reason.
const DECIDED: usize = 20;
const RATIONALE: &str = "A new start.";

#[derive(Serialize)]
pub(super) struct Aged {
    pub(super) receipts: u64,
    pub(super) store_mb: f64,
    /// Fresh, and aged.
    pub(super) cycle_ms: [f64; 2],
    pub(super) list_ms: [f64; 2],
    /// Peak resident memory, where Linux says.
    pub(super) serve_mb: Option<f64>,
    pub(super) verify_mb: Option<f64>,
    pub(super) erase_mb: Option<f64>,
    pub(super) verify_seconds: f64,
}

async fn receipts(bench: &Bench) -> Result<u64> {
    Ok(bench.gates[0].chains().await?.values().map(|end| end.count()).sum())
}

/// A store with at least `wanted` receipts, and 50 requests pending. Its votes are signed, so that
/// `pawl verify` takes them.
async fn grow(folder: &Path, wanted: u64) -> Result<Bench> {
    fs::create_dir_all(folder)?;
    let store = SqliteStore::open(folder.join("pawl.db")).await?;
    let bench = Bench::open(vec![store], folder, SCENARIOS, Way::SIGNED).await?;
    while let left @ 1.. = wanted.saturating_sub(receipts(&bench).await?) {
        if left > FRESH {
            eprintln!("ageing a store: {left} receipts to go");
        }
        bench
            .run(SCENARIOS, left.div_ceil(RECEIPTS_A_CYCLE * SCENARIOS as u64).min(400) as usize)
            .await?;
    }
    for client in 1..=PENDING {
        bench.propose(client, MOST_VALUE).await?;
    }
    Ok(bench)
}

/// The median milliseconds of a cycle, and of listing what is pending.
async fn turn(bench: &Bench) -> Result<[f64; 2]> {
    let cycle = median(bench.run(1, TURN).await?.each_ms);
    let (filter, mut each_ms) = (Filter::new().status(Status::Pending), Vec::new());
    for _ in 0..TURN {
        let began = Instant::now();
        let listed = bench.gates[0].list(&filter).await?.requests.len();
        each_ms.push(began.elapsed().as_secs_f64() * 1e3);
        ensure!(listed == PENDING, "{listed} requests are pending");
    }
    Ok([cycle, median(each_ms)])
}

pub(super) async fn measure(
    profile: Profile,
    folder: &Path,
    wanted: u64,
    rounds: usize,
) -> Result<Aged> {
    let pawl = crate::built::pawl(profile.name())?;
    let home = folder.join("aged");
    let (aged, mut turns) = (grow(&home, wanted).await?, Vec::new());
    for _ in 0..rounds * 3 {
        let scratch = tempfile::tempdir_in(folder)?;
        let fresh = grow(scratch.path(), FRESH).await?;
        turns.push([turn(&fresh).await?, turn(&aged).await?]);
    }
    let of = |figure: usize| [0, 1].map(|age| median(turns.iter().map(|turn| turn[age][figure])));
    let receipts = receipts(&aged).await?;
    drop(aged);

    let command = Operator::settle_in(&pawl, &home)?;
    eprintln!("pawl serve, verify and erase");
    let (serve_mb, began) = (command.serve()?, Instant::now());
    let (verify_mb, verify_seconds) = (command.verify(receipts)?, began.elapsed().as_secs_f64());
    Ok(Aged {
        receipts,
        store_mb: fs::metadata(home.join("pawl.db"))?.len() as f64 / 1e6,
        cycle_ms: of(0),
        list_ms: of(1),
        serve_mb,
        verify_mb,
        erase_mb: command.erase()?,
        verify_seconds,
    })
}

/// The `pawl` command, in the aged store's folder.
struct Operator<'a>(&'a Path, &'a Path);

/// A child that is killed when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

impl Running {
    fn peak_mb(&self) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
        Some(kilobytes.trim().parse::<f64>().ok()? * 1024.0 / 1e6)
    }

    fn answer(&mut self) -> Result<Value> {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl<'a> Operator<'a> {
    /// Activates a policy file with the same approver and scenarios.
    fn settle_in(pawl: &'a Path, folder: &'a Path) -> Result<Self> {
        let key = approvers_key();
        let mut policy =
            format!("store = \"pawl.db\"\n[approvers]\nlead = \"{}\"\n", key.public_key());
        for number in 0..SCENARIOS {
            policy += &format!(
                "[scenarios.s{number}.fields.value]\nlabel = \"Value\"\ndescription = \"A counter.\"\n\
                 type = \"integer\"\nminimum = 0\nmaximum = {MOST_VALUE}\ninitial = 0\n"
            );
        }
        fs::write(folder.join("pawl.toml"), policy)?;
        fs::write(folder.join("lead.key"), key.to_openssh()?)?;
        let this = Self(pawl, folder);
        succeed(&mut this.command(&["apply-policy"])).map(|_| this)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.0);
        command.arg("--json").args(arguments).current_dir(self.1).env_remove("SSH_AUTH_SOCK");
        command
    }

    /// Its peak after an approver on another machine has paged through history and decided.
    fn serve(&self) -> Result<Option<f64>> {
        let mut serve = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        let mut server = Running(serve.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let url = server.answer()?["url"].as_str().context("no url")?.to_owned();
        let remote = |arguments: &[&str]| {
            succeed(self.command(arguments).args(["--server", &url, "--key", "lead.key"]))
        };
        remote(&["status"])?;
        remote(&["list", "--limit", "20000"])?;
        for number in 0..DECIDED {
            let propose = ["propose", &format!("s{number}"), "value", "0", "--why", RATIONALE];
            let request: Value = serde_json::from_slice(&succeed(&mut self.command(&propose))?)?;
            let [id, digest] =
                ["id", "digest"].map(|key| request[key].as_str().unwrap_or_default());
            remote(&["approve", id, "--digest", digest])?;
        }
        Ok(server.peak_mb())
    }

    /// A command's answer, and its peak as last read before it ended.
    fn watch(&self, arguments: &[&str]) -> Result<(Value, Option<f64>)> {
        let answer = self.1.join("answer.json");
        let mut child =
            Running(self.command(arguments).stdout(fs::File::create(&answer)?).spawn()?);
        let mut peak = None;
        while child.0.try_wait()?.is_none() {
            peak = child.peak_mb().or(peak);
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok((serde_json::from_slice(&fs::read(answer)?)?, peak))
    }

    fn verify(&self, receipts: u64) -> Result<Option<f64>> {
        let (report, peak) = self.watch(&["verify"])?;
        ensure!(
            report["rows"].as_u64() >= Some(receipts),
            "pawl verify said {}",
            report["message"]
        );
        Ok(peak)
    }

    /// Its peak as it searches the whole store for the requests that `serve` made.
    fn erase(&self) -> Result<Option<f64>> {
        let (report, peak) = self.watch(&["erase", "--matching", RATIONALE, "--yes"])?;
        ensure!(report["erased"] == DECIDED, "pawl erase said {report}");
        Ok(peak)
    }
}
