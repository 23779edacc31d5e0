//! One call that tries your adapter, and the engine's invariants on it.
//!
//! ```
//! use pawl_control::{Adapter, Assessment, Field, Risk, testkit};
//!
//! let adapter = Adapter::builder("pool")
//!     .field(Field::integer("workers", 1..=64, 4).describe("Workers", "Jobs that run at once."))
//!     .policy(|change| match change.exceeds(32) {
//!         true => Assessment::deny("TOO_MANY", Risk::High, "The database takes 32 connections."),
//!         false => Assessment::allow(Risk::Low, "The database can keep up."),
//!     })?;
//!
//! let report = testkit::check(&adapter).into_result()?;
//! assert!(report.is_complete(), "{report}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod invariants;
mod report;
mod rig;
mod samples;
mod survey;

pub use report::{Check, Report, Verdict};
use rig::Rig;
use survey::Survey;

use crate::Adapter;

/// How a check ends: `Err` holds any verdict but a pass.
type Trial<T = ()> = Result<T, Verdict>;

/// Checks `adapter` with values drawn from its catalog, on clocks and ids of the kit's own.
///
/// The policy is sampled, not proved: it is asked about bounds, choices, neighbours and points in
/// between, from the initial state and from states that differ from it in one field. A panic in it
/// is caught and reported.
#[must_use = "a report fails no test until it is looked at"]
pub fn check(adapter: &Adapter) -> Report {
    let survey = Survey::of(adapter);
    let purity = survey.purity();
    let pure = purity.is_ok();
    let mut checks = vec![
        Check::new("the policy assesses every valid value", survey.totality()),
        Check::new("the policy is pure", purity),
        Check::new("the limits leave room for a change", rig::room_for_ids(adapter)),
    ];
    let rig = Rig::new(adapter, &survey);
    let together = ("several fields move and roll back as one", invariants::several_fields as _);
    let together = adapter.is_together().then_some(&together);
    checks.extend(invariants::ALL.iter().chain(together).map(|(name, invariant)| {
        let trial =
            if pure { invariant(&rig) } else { Err(Verdict::untried("the policy is impure")) };
        Check::new(name, trial.map_err(|verdict| rig.explain(verdict)))
    }));
    Report::new(adapter.scenario(), checks)
}
