//! Contenders take turns, each on a new database, so that a noisy minute weighs on all alike.

use std::{fs, path::Path, time::Instant};

use anyhow::Result;
use pawl_store::{PostgresStore, SqliteStore};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use xtask::postgres::Server;

use super::{
    cycle::{Asking, Bench, Run, Way},
    median, quantile,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Side {
    /// On SQLite, with asserted approvers as the peers have.
    Ours,
    /// The same, as the `pawl` command works.
    Command,
    /// Calls, each client as an agent with a tool of its own.
    Spread,
    /// Calls, all clients as one agent on one tool.
    OneTool,
    /// One gate on PostgreSQL.
    Postgres,
    OursOtherwise,
    Peer,
    /// One-row commits, not cycles.
    Floor,
}

/// One turn's figures, or over all turns the median of each, and the sum of the errors.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Figures {
    #[serde(rename(deserialize = "cycles_per_s"))]
    pub(super) per_s: f64,
    pub(super) p50_ms: f64,
    pub(super) p99_ms: f64,
    /// Cycles that failed, and are not counted. Only a peer's may.
    #[serde(default)]
    pub(super) errors: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cpu_ms_per_cycle: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) syncs_per_cycle: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) bytes_written_per_cycle: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) bytes_kept_per_cycle: Option<f64>,
}

impl From<Run> for Figures {
    fn from(Run { seconds, each_ms }: Run) -> Self {
        Self {
            per_s: each_ms.len() as f64 / seconds,
            p50_ms: median(each_ms.iter().copied()),
            p99_ms: quantile(each_ms, 0.99),
            errors: 0.0,
            cpu_ms_per_cycle: None,
            syncs_per_cycle: None,
            bytes_written_per_cycle: None,
            bytes_kept_per_cycle: None,
        }
    }
}

#[derive(Serialize)]
pub(super) struct Standing {
    pub(super) name: String,
    pub(super) side: Side,
    pub(super) clients: usize,
    #[serde(flatten)]
    pub(super) median: Figures,
    pub(super) per_s_each_round: Vec<f64>,
}

/// A turn, in an empty folder.
type Turn<'a> = Box<dyn Fn(&Path) -> Result<Figures> + 'a>;

pub(super) struct Contender<'a>(String, Side, usize, Turn<'a>);

impl<'a> Contender<'a> {
    pub(super) fn new(
        name: &str,
        side: Side,
        clients: usize,
        turn: impl Fn(&Path) -> Result<Figures> + 'a,
    ) -> Self {
        Self(name.into(), side, clients, Box::new(turn))
    }
}

pub(super) fn in_turn(
    field: Vec<Contender<'_>>,
    rounds: usize,
    folder: &Path,
) -> Result<Vec<Standing>> {
    let mut turns = vec![Vec::new(); field.len()];
    for round in 1..=rounds {
        for (Contender(name, _, clients, turn), turns) in field.iter().zip(&mut turns) {
            let figures = turns.push_mut(turn(tempfile::tempdir_in(folder)?.path())?);
            eprintln!(
                "round {round} of {rounds}: {name}, {clients} at once: {:.0} a second",
                figures.per_s
            );
        }
    }
    let standing = |(Contender(name, side, clients, _), turns): (_, Vec<Figures>)| {
        let of = |part: fn(&Figures) -> f64| median(turns.iter().map(part));
        let if_any = |part: fn(&Figures) -> Option<f64>| {
            Some(median(turns.iter().filter_map(part))).filter(|it| !it.is_nan())
        };
        let median = Figures {
            per_s: of(|it| it.per_s),
            p50_ms: of(|it| it.p50_ms),
            p99_ms: of(|it| it.p99_ms),
            errors: turns.iter().map(|it| it.errors).sum(),
            cpu_ms_per_cycle: if_any(|it| it.cpu_ms_per_cycle),
            syncs_per_cycle: if_any(|it| it.syncs_per_cycle),
            bytes_written_per_cycle: if_any(|it| it.bytes_written_per_cycle),
            bytes_kept_per_cycle: if_any(|it| it.bytes_kept_per_cycle),
        };
        Standing {
            name,
            side,
            clients,
            median,
            per_s_each_round: turns.iter().map(|it| it.per_s).collect(),
        }
    };
    Ok(field.into_iter().zip(turns).map(standing).collect())
}

/// What this process has handed to `write`, where Linux says.
fn bytes_written() -> Option<f64> {
    let counters = fs::read_to_string("/proc/self/io").ok()?;
    counters.lines().find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
}

/// Milliseconds that this process has had a core, where Linux says. Its ticks are of 10 ms.
fn busy_ms() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = status.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    ticks.map(|it| Some(it.parse::<f64>().ok()? * 10.0)).sum()
}

async fn sqlite_turn(folder: &Path, clients: usize, each: usize, way: Way) -> Result<Figures> {
    let (path, cycles) = (folder.join("pawl.db"), (clients * each) as f64);
    let store = SqliteStore::open(&path).await?;
    let bench = Bench::open(vec![store.clone()], folder, clients, way).await?;
    let (syncs, written, busy) = (store.synced_commits(), bytes_written(), busy_ms());
    let mut figures = Figures::from(bench.run(clients, each).await?);
    figures.cpu_ms_per_cycle = busy_ms().zip(busy).map(|(now, then)| (now - then) / cycles);
    figures.syncs_per_cycle = Some((store.synced_commits() - syncs) as f64 / cycles);
    figures.bytes_written_per_cycle =
        bytes_written().zip(written).map(|(now, then)| (now - then) / cycles);
    drop((bench, store));
    Ok(Figures { bytes_kept_per_cycle: Some(fs::metadata(path)?.len() as f64 / cycles), ..figures })
}

/// The least that a durable step can cost: SQLite's own commit of one small row, in the same mode.
fn bare_commits(folder: &Path) -> Result<Figures> {
    let db = rusqlite::Connection::open(folder.join("floor.db"))?;
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE t (v)")?;
    let (mut insert, began) = (db.prepare("INSERT INTO t VALUES (?)")?, Instant::now());
    let commit = |number: i32| {
        let began = Instant::now();
        insert.execute([number]).map(|_| began.elapsed().as_secs_f64() * 1e3)
    };
    let each_ms = (0..5_000).map(commit).collect::<Result<_, _>>()?;
    Ok(Run { seconds: began.elapsed().as_secs_f64(), each_ms }.into())
}

pub(super) fn on_sqlite(runtime: &Runtime) -> Vec<Contender<'_>> {
    let contender = |(name, side, way, clients): (_, _, Way, usize)| {
        let each = if clients == 1 { 2_000 } else { 100 };
        let turn = move |folder: &Path| runtime.block_on(sqlite_turn(folder, clients, each, way));
        Contender::new(name, side, clients, turn)
    };
    let calling = |asking| Way { asking, ..Way::PLAIN };
    let mut field = vec![Contender::new("Bare commits", Side::Floor, 1, bare_commits)];
    let ours = [
        ("Pawl", Side::Ours, Way::PLAIN, 1),
        ("Pawl, as the command", Side::Command, Way::COMMAND, 1),
        ("Pawl", Side::Ours, Way::PLAIN, 64),
        ("Pawl, as the command", Side::Command, Way::COMMAND, 64),
        ("Pawl, a tool each", Side::Spread, calling(Asking::OwnTool), 64),
        ("Pawl, one agent on one tool", Side::OneTool, calling(Asking::OneTool), 64),
    ];
    field.extend(ours.map(contender));
    field
}

/// Each gate has its own connections and shares nothing but the database, as on separate machines.
pub(super) fn on_postgres(runtime: &Runtime) -> Result<Vec<Contender<'_>>> {
    let server = Server::shared()?;
    let contender = |(name, gates, clients, each): (_, usize, _, _)| {
        let server = server.clone();
        let side = if gates == 1 { Side::Postgres } else { Side::OursOtherwise };
        Contender::new(name, side, clients, move |folder| {
            let url = server.fresh_database()?;
            runtime.block_on(async {
                let mut stores = Vec::new();
                for _ in 0..gates {
                    stores.push(PostgresStore::connect(&url).await?);
                }
                Ok(Bench::open(stores, folder, clients, Way::PLAIN)
                    .await?
                    .run(clients, each)
                    .await?
                    .into())
            })
        })
    };
    let one = "Pawl on PostgreSQL, 1 gate";
    Ok([(one, 1, 1, 600), (one, 1, 64, 40), ("Pawl on PostgreSQL, 3 gates", 3, 64, 40)]
        .map(contender)
        .into())
}
