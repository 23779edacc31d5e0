//! One call that tries your [`Executor`] against what the gate relies on: that it says truly what
//! happened, that recovery only looks, and that a target which is called fenced is.
//!
//! **It really writes, so give it a target made for the test.** It believes nothing that the
//! executor says: `look` is your own way to see the target, and must give something else after each
//! write, such as a file's text or a count of requests.

mod checks;
mod rig;

pub use pawl_control::testkit::{Check, Report, Verdict};
use pawl_control::{Adapter, Values};
use rig::{Rig, Work};
use serde_json::Value;

use super::executor::Executor;

/// Tries a scenario's executor, whose target holds the adapter's initial values. It moves them to
/// `wanted` and back a few times.
#[must_use = "a report fails no test until it is looked at"]
pub async fn check_scenario<T: PartialEq>(
    executor: impl Executor,
    adapter: &Adapter,
    wanted: &Values,
    look: impl AsyncFn() -> T,
) -> Report {
    let initial = adapter.initial_values();
    let work = Work::Toggle { held: initial.clone(), next: adapter.difference(initial, wanted) };
    checks::run(Rig::new(executor, adapter.scenario(), work, look)).await
}

/// Tries a tool's executor, with a few calls. `arguments` gives those of call number 1, 2 and so on.
#[must_use = "a report fails no test until it is looked at"]
pub async fn check_tool<T: PartialEq>(
    executor: impl Executor,
    arguments: impl Fn(u32) -> Value + Send + Sync + 'static,
    look: impl AsyncFn() -> T,
) -> Report {
    checks::run(Rig::new(executor, "tool", Work::Call(Box::new(arguments)), look)).await
}
