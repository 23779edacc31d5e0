//! What the runs came to, for people and as JSON.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use serde::Serialize;
use serde_json::json;

use super::{model::Reply, runner::SNAPSHOT_EVERY_TURN_UNTIL};

/// How often each operation ended in each way: `ok`, `replay`, or a refusal's or an error's code.
#[derive(Debug, Default, Serialize)]
pub struct Tally(BTreeMap<String, BTreeMap<String, usize>>);

impl Tally {
    pub fn count(&mut self, operation: &str, reply: &Reply) {
        let ending = match reply {
            Ok(answer) if answer["idempotent_replay"] == true => "replay",
            Ok(answer) => answer["reason"].as_str().unwrap_or("ok"),
            Err(code) => code,
        };
        *self.0.entry(operation.into()).or_default().entry(ending.into()).or_default() += 1;
    }
}

/// How often an operation and its ending met `wanted`, in all of `runs`.
pub fn total(runs: &[Run], wanted: impl Fn(&str, &str) -> bool) -> usize {
    let mut total = 0;
    for (operation, endings) in runs.iter().flat_map(|run| &run.tally.0) {
        let endings = endings.iter().filter(|(ending, _)| wanted(operation, ending));
        total += endings.map(|(_, count)| count).sum::<usize>();
    }
    total
}

/// One seed on one adapter and one backend.
#[derive(Debug, Serialize)]
pub struct Run {
    pub adapter: String,
    pub store: String,
    pub seed: u64,
    pub tally: Tally,
    pub failure: Option<Failure>,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub turn: usize,
    pub problem: String,
    /// The last few turns, ending with the one that failed.
    pub recent: Vec<String>,
    pub repeat: String,
}

fn failed(runs: &[Run]) -> usize {
    runs.iter().filter(|run| run.failure.is_some()).count()
}

pub fn write_json(out: &mut impl Write, runs: &[Run], turns: usize) -> io::Result<()> {
    let report = json!({
        "passed": runs.len() - failed(runs),
        "failed": failed(runs),
        "turns": turns,
        "snapshot_every_turn_until": turns.min(SNAPSHOT_EVERY_TURN_UNTIL),
        "runs": runs,
    });
    writeln!(out, "{report:#}")
}

pub fn write_text(out: &mut impl Write, runs: &[Run], turns: usize) -> io::Result<()> {
    for group in runs.chunk_by(|a, b| (&a.adapter, &a.store) == (&b.adapter, &b.store)) {
        let Run { adapter, store, .. } = &group[0];
        let done = |wanted| total(group, |operation, ending| operation == wanted && ending == "ok");
        writeln!(
            out,
            "{adapter:<20} {store:<10} {}/{} seeds: {} answers, {} admitted, {} applied, {} rejected, \
             {} rolled back, {} decided, {} races won, {} replays, {} refusals and errors",
            group.len() - failed(group),
            group.len(),
            total(group, |_, _| true),
            done("propose"),
            done("apply"),
            done("reject"),
            done("rollback"),
            done("decide"),
            done("race"),
            total(group, |_, ending| ending == "replay"),
            total(group, |_, ending| !matches!(ending, "ok" | "replay")),
        )?;
    }
    for Run { adapter, store, seed, failure, .. } in runs {
        if let Some(Failure { turn, problem, recent, repeat }) = failure {
            writeln!(out, "\nFAILED {adapter} on {store}, seed {seed}, turn {turn}: {problem}")?;
            recent.iter().try_for_each(|turn| writeln!(out, "  {turn}"))?;
            writeln!(out, "Repeat it with: {repeat}")?;
        }
    }
    if turns > SNAPSHOT_EVERY_TURN_UNTIL {
        writeln!(
            out,
            "Answers and receipts were compared at every turn. The whole state was compared at the \
             first {SNAPSHOT_EVERY_TURN_UNTIL}, then each time a run had grown by 5%, and at its end."
        )?;
    }
    writeln!(out, "{} passed, {} failed", runs.len() - failed(runs), failed(runs))
}
