//! The suite that every backend must pass.
//!
//! ```
//! # #[cfg(feature = "memory")]
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! let report = pawl_store::testkit::run(|| async { Ok(pawl_store::MemoryStore::new()) }).await;
//! assert!(report.passed(), "{report}");
//! # });
//! ```

mod cases;
mod model;
mod races;

use std::{error::Error, fmt, pin::Pin, sync::Arc, time::Duration};

use crate::{CommitError, Store, StoreError};

type Subject = Arc<dyn Store>;
type Checked<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;
type Check = fn(Subject) -> Pin<Box<dyn Future<Output = Checked> + Send>>;

const HOUR: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(300);

macro_rules! named {
    ($($module:ident::$case:ident),* $(,)?) => {
        &[$((stringify!($case), |store| Box::pin($module::$case(store)))),*]
    };
}

const CASES: &[(&str, Check)] = named![
    cases::bytes_and_names_are_kept_exactly,
    cases::a_conflict_writes_nothing,
    cases::a_relied_on_stream_is_checked_but_not_written,
    cases::a_repeated_commit_applies_once,
    cases::a_deadline_refuses_only_what_was_not_applied,
    cases::a_lease_ends,
    cases::a_lease_of_many_queues_takes_only_what_is_due,
    cases::limits_are_enforced,
    races::one_of_many_rivals_wins,
    races::copies_in_flight_apply_once,
    races::relying_prevents_write_skew,
    races::reads_never_see_half_a_commit,
    races::an_entry_is_leased_to_one_worker,
    model::agrees_with_a_naive_model,
];

/// Runs every case, each on a fresh, empty store from `factory`, whose clock must run at about real speed.
///
/// It needs a tokio runtime with a timer, and races are sharper on several threads. A backend's
/// error, panic or five-minute hang fails that case, and the rest still run.
pub async fn run<S, F>(mut factory: impl FnMut() -> F) -> Report
where
    S: Store,
    F: Future<Output = Result<S, StoreError>>,
{
    let mut cases = Vec::new();
    for &(name, check) in CASES {
        let outcome = async {
            let store = Arc::new(factory().await?);
            tokio::spawn(tokio::time::timeout(PATIENCE, check(store))).await??
        };
        cases.push(Case { name, failure: outcome.await.err().map(|error| error.to_string()) });
    }
    Report { cases }
}

/// How a backend fared. It displays as one line a case.
#[derive(Clone, Debug)]
#[must_use = "check that it passed"]
pub struct Report {
    cases: Vec<Case>,
}

/// One case of a [`Report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// The behaviour that it checks.
    pub name: &'static str,
    /// What went wrong, if anything did.
    pub failure: Option<String>,
}

impl Report {
    /// Whether every case passed.
    pub fn passed(&self) -> bool {
        self.cases.iter().all(|case| case.failure.is_none())
    }

    /// Every case, in the order run.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cases.iter().try_for_each(|Case { name, failure }| match failure {
            None => writeln!(f, "ok      {name}"),
            Some(failure) => writeln!(f, "FAILED  {name}: {failure}"),
        })
    }
}

fn same<T: PartialEq + fmt::Debug>(what: impl fmt::Display, found: T, expected: T) -> Checked {
    if found == expected {
        Ok(())
    } else {
        Err(format!("{what}: expected {expected:?}, found {found:?}").into())
    }
}

/// True if a commit was applied and false if it conflicted. Any other outcome fails the case.
fn applied(outcome: Result<(), CommitError>) -> Checked<bool> {
    match outcome {
        Ok(()) => Ok(true),
        Err(CommitError::Conflict) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// A commit that appends one entry to a stream.
fn append(stream: &str, revision: u64) -> crate::Commit {
    let mut commit = crate::Commit::new();
    commit.write(stream, revision).append("entry");
    commit
}
