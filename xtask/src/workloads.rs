//! What the pure crates are timed on, each beside its yardstick: `serde_json` parsing the same data
//! into a `Value`. `cargo bench` and `cargo xtask bench` both run these.

use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use pawl_contracts::Importer;
use pawl_control::{Recorder, Workbench};
use pawl_loop::{Event, LoopState, advance};
use serde_json::Value;

use crate::{
    site::{Backend, Site},
    vectors::{self, control::Script},
};

/// One piece of work. It gives whether it went as it should.
pub type Work = Box<dyn Fn() -> bool>;

/// Our work and its yardstick.
#[expect(missing_debug_implementations, reason = "it is two closures")]
pub struct Pair {
    /// What it is.
    pub name: String,
    /// The yardstick.
    pub parse: Work,
    /// Ours.
    pub ours: Work,
}

fn parsing(bytes: Vec<u8>) -> Work {
    Box::new(move || black_box(serde_json::from_slice::<Value>(black_box(&bytes))).is_ok())
}

fn cases(name: &str) -> Result<Vec<Value>> {
    Ok(vectors::read(name)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// The twelve sessions of the stress matrix.
pub fn matrix_scripts() -> Result<Vec<Script>> {
    let text = vectors::read("control-stress-matrix")?;
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Defines each adapter afresh, puts every turn's JSON input to the engine, and takes each snapshot.
pub fn play<R: Recorder>(
    scripts: &[Script],
    equip: impl Fn(Workbench) -> Workbench<R>,
) -> Result<()> {
    let mut turns = 0;
    for script in scripts {
        let (adapter, host, cursor) = script.start()?;
        let mut bench = equip(Workbench::new(adapter, host));
        for call in cursor.steps().filter_map(|step| step.call()) {
            drop(black_box(bench.run(call)?));
            turns += 1;
        }
        black_box(bench.snapshot()?);
    }
    ensure!(turns == 3_600, "the matrix has {turns} turns");
    Ok(())
}

/// The same on the store of `site`, where each turn is a commit.
pub fn play_on(site: &Site, scripts: &[Script]) -> Result<()> {
    for script in scripts {
        let (adapter, host, cursor) = script.start()?;
        let session = site.session(adapter, host)?;
        for call in cursor.steps().filter_map(|step| step.call()) {
            drop(black_box(session.run(call)?));
        }
        black_box(session.snapshot()?);
    }
    Ok(())
}

fn beside_the_file(name: &str, pass: fn(&[Script]) -> Result<()>) -> Result<Pair> {
    let (text, scripts) = (vectors::read("control-stress-matrix")?, matrix_scripts()?);
    let parse =
        move || text.lines().all(|line| black_box(serde_json::from_str::<Value>(line)).is_ok());
    let ours = move || pass(&scripts).is_ok();
    Ok(Pair { name: name.into(), parse: Box::new(parse), ours: Box::new(ours) })
}

/// The 3,600 turns in process, beside parsing their file.
pub fn matrix() -> Result<Pair> {
    beside_the_file("in process", |scripts| play(scripts, |bench| bench))
}

/// The same, with a receipt for each turn.
pub fn matrix_with_receipts() -> Result<Pair> {
    beside_the_file("with receipts", |scripts| play(scripts, Workbench::with_receipts))
}

/// The same, on a new memory store.
pub fn matrix_on_memory() -> Result<Pair> {
    beside_the_file("memory store", |scripts| play_on(&Site::open(Backend::Memory)?, scripts))
}

/// Importing an ordinary artifact of each kind from bytes, with every check.
pub fn imports() -> Result<Vec<Pair>> {
    let cases = cases("artifact-cases")?;
    let pair = |kind: &str| {
        let case = cases.iter().find(|case| case["name"] == format!("a valid {kind}"));
        // A `Value` sorts its keys. That is not the order the importer tries first, so it is not flattered.
        let bytes = serde_json::to_vec(&case.context("no such case")?["input"])?;
        let (importer, parse) =
            (Importer::new().now("2026-11-03T09:00:00Z".parse()?), parsing(bytes.clone()));
        let ours = move || black_box(importer.import_bytes(black_box(&bytes))).is_ok();
        Ok(Pair { name: kind.into(), parse, ours: Box::new(ours) })
    };
    ["work", "profile", "qualification", "decision", "receipt"].into_iter().map(pair).collect()
}

/// A typed loop step for each kind of event, beside parsing the state that it starts from.
pub fn steps() -> Result<Vec<Pair>> {
    let cases = cases("loop-transitions")?;
    let pair = |(kind, phase): (&str, &str)| {
        let fits = |case: &&Value| {
            let next = &case["expect"]["state"];
            let held = next["disposition"].as_str().is_some_and(|it| it != "proceed");
            case["event"]["kind"] == kind && next["phase"] == phase && !held
        };
        let case = cases.iter().find(fits).context("no such case")?;
        let bytes = serde_json::to_vec(&case["state"])?;
        // Read apart, state and event share no pointer, so their bindings are compared in full.
        let state = LoopState::from_json(&bytes)?;
        let event: Event = serde_json::from_value(case["event"].clone())?;
        let ours = move || black_box(advance(black_box(&state), event.clone())).is_ok();
        Ok(Pair { name: kind.into(), parse: parsing(bytes), ours: Box::new(ours) })
    };
    let leads_to = [
        ("begin", "awaiting-decision"),
        ("decision", "awaiting-authorization"),
        ("authorization", "awaiting-reservation"),
        ("reservation", "awaiting-dispatch"),
        ("observation", "stopped"),
        ("recover", "awaiting-reconciliation"),
        ("retry", "awaiting-authorization"),
    ];
    leads_to.into_iter().map(pair).collect()
}
