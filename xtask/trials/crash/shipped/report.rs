//! What a run prints.

use std::fmt;

use serde::Serialize;

use super::tally::Tally;
use crate::crash::Backend;

#[derive(Serialize)]
pub struct Report {
    pub store: Backend,
    pub servers: usize,
    pub seconds: f64,
    #[serde(flatten)]
    pub tally: Tally,
    /// How many `pawl verify` covered, if it passed.
    pub verified_receipts: Option<u64>,
    pub failures: Vec<String>,
    pub passed: bool,
}

const COLUMNS: [&str; 9] = [
    "requests",
    "withheld",
    "landed",
    "cut",
    "resolved",
    "repeated",
    "unapproved",
    "lost",
    "untrue",
];

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { store, servers, seconds, tally, .. } = self;
        let Tally { kills, kills_in_flight, .. } = tally;
        writeln!(
            f,
            "{store:?}, {servers} servers: {kills} kills in {seconds:.0} s, at least {kills_in_flight} of them between claim and outcome\n"
        )?;
        row(f, "", COLUMNS)?;
        for (kind, it) in &tally.targets {
            let cells = [
                it.requests,
                it.withheld,
                it.landed,
                it.cut,
                it.resolved,
                it.repeated,
                it.unapproved,
                it.lost,
                it.untrue,
            ];
            row(f, kind.name(), cells)?;
        }
        writeln!(f)?;
        if let Some(receipts) = self.verified_receipts {
            writeln!(f, "pawl verify passed {receipts} receipts")?;
        }
        for line in tally.faults.iter().take(20).chain(&self.failures) {
            writeln!(f, "{line}")?;
        }
        f.write_str(if self.passed { "passed" } else { "FAILED" })
    }
}

fn row(f: &mut fmt::Formatter<'_>, name: &str, cells: [impl fmt::Display; 9]) -> fmt::Result {
    write!(f, "{name:<9}")?;
    for cell in cells {
        write!(f, "{cell:>11}")?;
    }
    writeln!(f)
}
