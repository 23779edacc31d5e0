//! A bounded delegation: one agent may use some subjects for a while, with no further vote.

use std::{collections::BTreeMap, time::Duration};

use pawl_control::Risk;
use pawl_receipts::{Digest, Timestamp};
use serde::{Deserialize, Serialize};

use super::id::Subject;

/// How long a grant lasts if nobody says, and the policy allows that long.
pub(crate) const USUAL_MS: i64 = 30 * 60_000;

/// The grant that an approver asks for, through [`Motion::grant`](super::Motion::grant).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Grant {
    pub(crate) agent: String,
    pub(crate) subjects: Vec<String>,
    #[serde(default)]
    pub(crate) for_ms: Option<i64>,
    #[serde(default)]
    pub(crate) when: Option<String>,
    #[serde(default)]
    pub(crate) uses: Option<u32>,
    #[serde(default)]
    pub(crate) risk: Option<Risk>,
}

impl Grant {
    /// For the agent of this name, verified or not. A subject is a scenario or a tool, by the gate's
    /// name for it or the agent's, or an upstream, for all of its gated tools.
    pub fn new(
        agent: impl Into<String>,
        subjects: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let subjects = subjects.into_iter().map(Into::into).collect();
        Self { agent: agent.into(), subjects, for_ms: None, when: None, uses: None, risk: None }
    }

    /// How long it lasts, from its draft: by default half an hour, or the policy's longest if that is less.
    pub fn lasting(self, time: Duration) -> Self {
        Self { for_ms: Some(time.as_millis().try_into().unwrap_or(i64::MAX)), ..self }
    }

    /// It covers only what this holds for: CEL over `agent`, with a call's `tool` and `args`, or each
    /// moved field's `field`, `previous` and `proposed`. It takes `pawl-gate`'s feature `rules`.
    pub fn when(self, condition: impl Into<String>) -> Self {
        Self { when: Some(condition.into()), ..self }
    }

    /// It covers at most this many requests.
    pub fn uses(self, uses: u32) -> Self {
        Self { uses: Some(uses), ..self }
    }

    /// It covers no higher risk. By default that is the highest that the policy lets a grant have.
    pub fn risk(self, risk: Risk) -> Self {
        Self { risk: Some(risk), ..self }
    }

    /// Whether this is what was asked for as `wish`, as far as one can tell without the policy.
    pub(crate) fn answers(&self, wish: &Self) -> bool {
        let is_meant = |subject: &String| {
            let name = subject.split_once('/').map_or("", |(_, name)| name);
            wish.subjects.iter().any(|asked| {
                let is_part =
                    name.starts_with(&format!("{asked}_")) || name.ends_with(&format!("_{asked}"));
                asked == subject || asked == name || is_part
            })
        };
        (&self.agent, &self.when, self.uses) == (&wish.agent, &wish.when, wish.uses)
            && wish.risk.is_none_or(|risk| self.risk == Some(risk))
            && self.for_ms <= wish.for_ms.or(Some(USUAL_MS))
            && self.subjects.iter().all(is_meant)
    }
}

/// What a grant's statement says of its reach. Its risk is the statement's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct GrantScope {
    /// The agent's name.
    pub agent: String,
    /// Each subject, with the generation and the era under which it is covered.
    pub subjects: BTreeMap<Subject, (Digest, u64)>,
    /// When it ends.
    pub until: Timestamp,
    /// How many requests it covers at most.
    pub uses: Option<u32>,
    /// Whether the content has a condition. That can name values, so it is not here.
    pub is_conditional: bool,
}
