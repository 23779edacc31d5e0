//! What a run prints.

use std::fmt;

use serde::Serialize;

use super::{
    Backend,
    allowances::Spending,
    tally::{Counts, Tally},
};

#[derive(Serialize)]
pub struct Report {
    pub store: Backend,
    pub gates: usize,
    pub server_restarts: u32,
    pub seconds: f64,
    #[serde(flatten)]
    pub tally: Tally,
    /// What the audit covered, if it passed.
    pub audit: Option<pawl_gate::evidence::Report>,
    pub failures: Vec<String>,
    pub passed: bool,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { store, gates, server_restarts, seconds, tally, .. } = self;
        let Tally { kills, freezes, .. } = tally;
        writeln!(
            f,
            "{store:?}, {gates} gates: {kills} kills, {freezes} freezes and {server_restarts} server restarts in {seconds:.0} s\n"
        )?;
        for (phase, kills) in &tally.phases {
            writeln!(f, "{:<15}{kills:>6} kills", format!("{phase:?}"))?;
        }
        writeln!(
            f,
            "\n           effects    done    held  failed  duplicated  unapproved    lost"
        )?;
        let executors = tally.executors.iter().map(|(kind, counts)| (kind.name(), counts));
        for (name, counts) in executors.chain([("all", &tally.all)]) {
            let Counts { effects, done, held, failed, duplicated, unapproved, lost, .. } = counts;
            writeln!(
                f,
                "{name:<10}{effects:>8}{done:>8}{held:>8}{failed:>8}{duplicated:>12}{unapproved:>12}{lost:>8}"
            )?;
        }
        let Spending { grants_used_up, budgets_used_up, overspent } = tally.spending;
        writeln!(
            f,
            "\n{grants_used_up} grants and {budgets_used_up} budgets used up, {overspent} overspent\n"
        )?;
        for line in tally.faults.iter().take(20).chain(&self.failures) {
            writeln!(f, "{line}")?;
        }
        f.write_str(if self.passed { "passed" } else { "FAILED" })
    }
}
