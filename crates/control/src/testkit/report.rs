//! What the kit found.

use std::fmt;

/// How one check came out.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It was exercised, and held.
    Passed,
    /// It did not hold, in this way.
    Failed(String),
    /// The adapter gives no way to exercise it, for this reason.
    NotExercised(String),
}

impl Verdict {
    pub(super) fn untried(reason: &str) -> Self {
        Self::NotExercised(reason.into())
    }
}

/// One named check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    name: &'static str,
    verdict: Verdict,
}

impl Check {
    #[doc(hidden)]
    pub fn new(name: &'static str, trial: Result<(), Verdict>) -> Self {
        Self { name, verdict: trial.err().unwrap_or(Verdict::Passed) }
    }

    /// What should hold.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Whether it did.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.verdict {
            Verdict::Passed => write!(f, "passed         {}", self.name),
            Verdict::Failed(how) => write!(f, "FAILED         {}: {how}", self.name),
            Verdict::NotExercised(why) => write!(f, "not exercised  {}: {why}", self.name),
        }
    }
}

/// Every check's verdict on one adapter or executor. It prints as a table, a line to a check.
#[derive(Clone, PartialEq, Eq)]
pub struct Report {
    scenario: String,
    checks: Vec<Check>,
}

impl Report {
    #[doc(hidden)]
    pub fn new(scenario: &str, checks: Vec<Check>) -> Self {
        Self { scenario: scenario.into(), checks }
    }

    /// The checks, in the order in which they ran.
    pub fn checks(&self) -> &[Check] {
        &self.checks
    }

    /// The checks that failed.
    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| matches!(check.verdict, Verdict::Failed(_)))
    }

    /// Whether every check was exercised, and passed.
    pub fn is_complete(&self) -> bool {
        self.checks.iter().all(|check| check.verdict == Verdict::Passed)
    }

    /// `Err` if any check failed. One that was not exercised is no failure: see
    /// [`is_complete`](Self::is_complete).
    pub fn into_result(self) -> Result<Self, Self> {
        if self.failures().next().is_none() { Ok(self) } else { Err(self) }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passed = self.checks.iter().filter(|check| check.verdict == Verdict::Passed).count();
        let failed = self.failures().count();
        let rest = self.checks.len() - passed - failed;
        write!(f, "{}: {passed} passed, {failed} failed, {rest} not exercised", self.scenario)?;
        self.checks.iter().try_for_each(|check| write!(f, "\n  {check}"))
    }
}

/// The same table, since this is what `unwrap` and a test's `?` print.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Report {}
