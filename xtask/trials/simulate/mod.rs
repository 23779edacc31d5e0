//! `cargo xtask simulate`: the real gate on a fake clock, store and targets, from a seed.
//!
//! A `trial` runs `people` against a `fleet` of processes in one `world`. A process reaches that
//! world only through `store` and `target`, which is where faults strike and bugs are planted, and
//! the `ledger` judges every commit and landing there. An `editor` changes the targets by hand, and
//! a `caller` runs calls itself.

mod caller;
mod editor;
mod fleet;
mod ledger;
mod people;
mod rules;
mod store;
mod target;
#[cfg(test)]
mod tests;
mod trial;
mod world;

use std::{
    collections::BTreeMap,
    num::NonZero,
    ops::RangeInclusive,
    sync::{Mutex, PoisonError},
    thread,
};

use clap::ValueEnum;
use ledger::Breach;
use serde::Serialize;
use world::Tally;

/// Past this many failures, more seeds would say nothing new.
const ENOUGH_FAILURES: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// How many seeds to run, from 1
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Runs only this seed, and tells its story on standard error
    #[arg(long, value_name = "S", conflicts_with = "seeds")]
    seed: Option<u64>,
    /// Plants a bug, so that the run should fail
    #[arg(long, value_name = "BUG")]
    plant: Option<Bug>,
    /// Prints one JSON object
    #[arg(long)]
    json: bool,
}

/// A mistake that a gate could make, brought about from outside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Bug {
    /// Recovery sends the effect again instead of looking for it
    DispatchOnRecovery,
    /// A contained target's "not found" counts as proof
    TrustNotFound,
    /// A claim whose commit has an unknown outcome counts as written
    DispatchOnUnknownCommit,
    /// A worker claims without checking the policy and the freeze again
    SkipRecheck,
    /// An attempt leaves no mark, so a write that a person undid seems never to have landed
    NoMark,
    /// A proposal does not see how often a grant was used
    OverspendGrant,
    /// An approval does not see what a budget has spent
    OverspendBudget,
}

#[derive(Default, Serialize)]
struct Summary {
    passed: u64,
    failed: usize,
    failures: Vec<Failure>,
    tally: Tally,
}

#[derive(Serialize)]
struct Failure {
    seed: u64,
    #[serde(flatten)]
    breach: Breach,
    repeat: String,
}

pub fn run(args: &Args) -> anyhow::Result<bool> {
    let seeds = args.seed.map_or(1..=args.seeds, |seed| seed..=seed);
    let summary = run_seeds(seeds, args.plant, args.seed.is_some());
    if args.json {
        println!("{}", serde_json::to_string(&summary)?);
    } else {
        print(&summary);
    }
    Ok(summary.failed == 0)
}

fn run_seeds(seeds: RangeInclusive<u64>, bug: Option<Bug>, narrate: bool) -> Summary {
    let shared = Mutex::new((seeds, Summary::default()));
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || {
        let (seeds, summary) = &mut *lock();
        seeds.next().filter(|_| summary.failed < ENOUGH_FAILURES)
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let outcome = trial::run(seed, bug, narrate);
                    outcome.story.iter().for_each(|line| eprintln!("{line}"));
                    lock().1.add(seed, bug, outcome);
                }
            });
        }
    });
    let mut summary = std::mem::take(&mut lock().1);
    summary.failures.sort_by_key(|failure| failure.seed);
    summary
}

impl Summary {
    fn add(&mut self, seed: u64, bug: Option<Bug>, outcome: trial::Outcome) {
        for (group, counts) in outcome.tally {
            let totals: &mut BTreeMap<_, _> = self.tally.entry(group).or_default();
            for (name, count) in counts {
                *totals.entry(name).or_default() += count;
            }
        }
        let Some(breach) = outcome.breach else { return self.passed += 1 };
        let plant = bug.and_then(|bug| bug.to_possible_value());
        let plant = plant.map(|bug| format!(" --plant {}", bug.get_name())).unwrap_or_default();
        let repeat = format!("cargo xtask simulate --seed {seed}{plant}");
        self.failures.push(Failure { seed, breach, repeat });
        self.failed += 1;
    }
}

fn print(Summary { passed, failed, failures, tally }: &Summary) {
    for (group, counts) in tally {
        println!("{group}");
        counts.iter().for_each(|(name, count)| println!("{count:>10}  {name}"));
    }
    for Failure { seed, breach: Breach { law, detail }, repeat } in failures {
        println!("seed {seed} broke {law:?}: {detail}\n  repeat it with: {repeat}");
    }
    if *failed >= ENOUGH_FAILURES {
        println!("stopped early, after {failed} failures");
    }
    println!("{passed} passed, {failed} failed");
}
