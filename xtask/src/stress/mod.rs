//! `cargo xtask stress`: generated turns on each sample adapter, checked against a naive model.

mod generator;
mod model;
mod moves;
mod report;
mod rules;
mod runner;
#[cfg(test)]
mod tests;
mod turn;

use std::{io, thread};

use anyhow::anyhow;
use clap::builder::RangedU64ValueParser;
use model::Safeguard;
use pawl_adapters::{access_control, content_publication, spending_policy};
use report::Run;

use crate::site::Backend;

const SEEDS: [u64; 4] = [1, 2, 3, 4];
const TURNS: usize = 300;

/// The command's options.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A seed to run instead of the usual four; may repeat
    #[arg(long, default_values_t = SEEDS)]
    seed: Vec<u64>,
    /// Turns in each run; after 500, the whole state is compared only now and then
    #[arg(long, default_value_t = TURNS, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    turns: usize,
    /// Where sessions keep their state; may repeat
    #[arg(long, value_enum, default_values_t = Backend::LOCAL)]
    store: Vec<Backend>,
    /// Prints the report as JSON, with each run's full tally
    #[arg(long)]
    json: bool,
}

/// Whether everything passed.
pub fn run(args: &Args) -> anyhow::Result<bool> {
    let runs = play_all(args, None)?;
    let write = if args.json { report::write_json } else { report::write_text };
    write(&mut io::stdout().lock(), &runs, args.turns)?;
    Ok(runs.iter().all(|run| run.failure.is_none()))
}

/// Plays every seed, with a thread for each adapter on each backend.
fn play_all(args: &Args, without: Option<Safeguard>) -> anyhow::Result<Vec<Run>> {
    let samples = [content_publication(), access_control(), spending_policy()];
    thread::scope(|scope| {
        let mut players = Vec::new();
        for sample in &samples {
            for &backend in &args.store {
                let play = move |&seed| runner::play(backend, sample, seed, args.turns, without);
                players.push(scope.spawn(move || Vec::from_iter(args.seed.iter().map(play))));
            }
        }
        let join = |player: thread::ScopedJoinHandle<'_, _>| {
            player.join().unwrap_or_else(|_| vec![Err(anyhow!("a run panicked"))])
        };
        players.into_iter().flat_map(join).collect()
    })
}
