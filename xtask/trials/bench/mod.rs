//! `cargo xtask bench`: ours and the peers in turn, in one run. It reports, and never fails on speed.

mod aged;
mod cores;
mod cycle;
mod grants;
mod hook;
mod peers;
mod report;
mod rounds;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use report::Report;

use crate::built::Profile;

#[derive(clap::Args)]
pub struct Args {
    /// The parts to run, instead of all
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
    /// The profile with which ours and the Rust peer are built
    #[arg(long, value_enum, default_value_t)]
    profile: Profile,
    /// Print one JSON value
    #[arg(long)]
    json: bool,
    /// How often each contender takes its turn
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// How many receipts the aged store has; a million take 1.3 GB
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1_000..))]
    receipts: u64,
    /// The folder for the databases, on the disk to be measured [default: the target folder]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// Also draw the cycles a second, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// The engine, the importer and the loop, against parsing
    Cores,
    /// Our cycles on SQLite, and bare commits
    Cycles,
    /// The peers' cycles, in turn with ours
    Peers,
    /// Our cycles on PostgreSQL
    Postgres,
    /// A store with a long history: its speed, and the memory of serve, verify and erase
    Aged,
    /// A call under one of 100 grants against an approved one, with 100,000 calls in a budget's window
    Grants,
    /// `pawl hook` on a call that passes, against `pawl list`
    Hook,
}

pub fn run(args: &Args) -> Result<bool> {
    let profile = args.profile;
    ensure!(
        profile.is_ours()?,
        "this program was not built with the profile {}; run it as cargo xtask bench",
        profile.name()
    );
    let wants = |part| args.parts.is_empty() || args.parts.contains(&part);
    // The system's temporary folder may be in memory, where a sync costs nothing.
    let folder =
        tempfile::tempdir_in(args.dir.clone().map_or_else(crate::built::target_folder, Ok)?)?;
    let (folder, rounds) = (folder.path().canonicalize()?, args.rounds.into());
    let runtime = tokio::runtime::Runtime::new()?;
    let mut report = Report { profile, ..Report::default() };
    if wants(Part::Cores) {
        cores::measure(&mut report)?;
    }
    let mut field = Vec::new();
    if wants(Part::Cycles) || wants(Part::Peers) {
        field.extend(rounds::on_sqlite(&runtime));
    }
    if wants(Part::Peers) {
        field.extend(peers::install(profile)?);
    }
    report.cycles = rounds::in_turn(field, rounds, &folder)?;
    if wants(Part::Postgres) {
        report.cycles.extend(rounds::in_turn(rounds::on_postgres(&runtime)?, rounds, &folder)?);
    }
    if wants(Part::Aged) {
        report.aged =
            Some(runtime.block_on(aged::measure(profile, &folder, args.receipts, rounds))?);
    }
    if wants(Part::Grants) {
        report.covered_ms = Some(runtime.block_on(grants::measure(&folder, rounds))?);
    }
    if wants(Part::Hook) {
        report.hook_ms = Some(hook::measure(profile, &folder, rounds)?);
    }
    if let Some(path) = &args.chart {
        std::fs::write(path, report.chart())?;
    }
    println!("{}", if args.json { format!("{:#}", report.json()) } else { report.text() });
    Ok(true)
}

/// The value that `share` of `samples` do not exceed.
fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    let rank = (samples.len() as f64 * share).ceil() as usize;
    samples.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}
