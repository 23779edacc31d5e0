//! What an executor is given, and what it can say of it.

use pawl_control::{FieldChange, Scalar, Values};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::id::RequestId;

/// One attempt at what was approved.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Effect {
    /// The request's id. It is unique within its gate and the same for every attempt, so it serves
    /// as an idempotency key.
    pub id: RequestId,
    /// The attempt, from 1.
    pub attempt: u32,
    /// Who approved it.
    pub approvers: Vec<String>,
    /// What a scenario's effect moves: one field, unless its target takes several together. Empty
    /// for a call.
    pub changes: Vec<FieldChange>,
    /// What all of a scenario's fields are to hold afterwards. Empty for a call.
    pub desired: Values,
    /// A call's arguments: an object. Null for a scenario's effect.
    pub arguments: Value,
}

impl Effect {
    /// A first attempt that no gate has claimed, for the executor kit.
    #[doc(hidden)]
    pub fn trial(
        id: RequestId,
        changes: Vec<FieldChange>,
        desired: Values,
        arguments: Value,
    ) -> Self {
        Self { id, attempt: 1, approvers: vec!["kit".into()], changes, desired, arguments }
    }

    /// What it says about this effect that the target holds `observed`.
    pub fn find_in(&self, observed: &Values) -> Finding {
        if self.changes.is_empty() {
            Finding::Unobservable
        } else if self
            .changes
            .iter()
            .all(|change| observed.get(&change.field) == Some(&change.after))
        {
            Finding::Happened(None)
        } else {
            self.drift_in(observed).map_or(Finding::Absent, Finding::Inconclusive)
        }
    }

    /// In words, how `observed` differs from the values that the effect starts from, if it does.
    pub fn drift_in(&self, observed: &Values) -> Option<String> {
        drift(&self.changes, None, observed)
    }
}

/// Why a target that holds `observed` would not take these changes, if it would not. `written` has
/// every field, for a target that writes them all.
pub fn drift(
    changes: &[FieldChange],
    written: Option<&Values>,
    observed: &Values,
) -> Option<String> {
    let beside = || {
        let is_moved = |field: &str| changes.iter().any(|change| change.field == field);
        let mut unmoved = written?.iter().filter(|(field, _)| !is_moved(field));
        let drift = unmoved.find_map(|(field, desired)| difference(field, desired, observed))?;
        Some(format!("{drift}, and this write would set that too"))
    };
    changes.iter().find_map(|it| difference(&it.field, &it.before, observed)).or_else(beside)
}

fn difference(field: &str, expected: &Scalar, observed: &Values) -> Option<String> {
    match observed.get(field) {
        Some(held) if held == expected => None,
        Some(held) => Some(format!("the target holds {field} = {held}, not {expected}")),
        None => Some(format!("the target has no value for {field}")),
    }
}

/// What came of sending an attempt.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Observation {
    /// It happened, with this result for the agent.
    Done(Option<Value>),
    /// The tool answered with this error. For a scenario's effect that is an unknown outcome.
    Errored(Value),
    /// The target said, for this reason, that it did nothing. It is not tried again.
    NoEffect(String),
    /// The target no longer held the `before` values, so nothing was written.
    Drift(String),
    /// It provably never left, and never will. It is tried again, with growing pauses, until the
    /// request expires.
    NotSubmitted(String),
    /// Anything else.
    Unknown(String),
}

/// What an agent says of a call that it has run itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It happened.
    Done,
    /// It ran, and ended with an error.
    Errored,
    /// It did not happen.
    Failed,
    /// It may have happened.
    Unknown,
}

/// What a look at the target showed about an attempt.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Finding {
    /// It happened, with this result for the agent.
    Happened(Option<Value>),
    /// It is not there. That is proof only if the target is fenced.
    Absent,
    /// There is no telling now, for this reason. The gate looks again later.
    Inconclusive(String),
    /// There is no way to look. Only a late answer or people can end it.
    Unobservable,
}
