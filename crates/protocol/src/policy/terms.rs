//! Who must approve, and how much an agent may ask.

use std::{collections::BTreeMap, time::Duration};

use pawl_control::Risk;
use serde::{Deserialize, Serialize};

/// What it takes to approve. A scenario's or a tool's overrides the policy's, item by item.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Approval {
    pub(super) expires: Option<Duration>,
    pub(super) quorum: BTreeMap<Risk, u32>,
    pub(super) approvers: Option<Vec<String>>,
    pub(super) reached: Option<Risk>,
    pub(super) grants: Option<Option<GrantCap>>,
}

/// The most that a grant may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) struct GrantCap {
    pub(crate) longest_ms: i64,
    pub(crate) risk: Risk,
}

impl Approval {
    /// Overrides nothing. The defaults are one approver of any, at each risk, within 15 minutes.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long a request has to be approved and claimed: from a millisecond to a year.
    pub fn expires(self, after: Duration) -> Self {
        Self { expires: Some(after), ..self }
    }

    /// How many distinct approvers `risk` takes. Zero is a standing approval. A risk that is given no
    /// quorum takes the highest of those below it, and at least one.
    pub fn quorum(mut self, risk: Risk, approvers: u32) -> Self {
        self.quorum.insert(risk, approvers);
        self
    }

    /// Says that requests can be this risky, so that the policy's digest covers each quorum up to it.
    #[doc(hidden)]
    pub fn reaching(self, risk: Risk) -> Self {
        Self { reached: self.reached.max(Some(risk)), ..self }
    }

    /// Lets approvers make grants, of up to this length and risk. There are none unless this is said.
    pub fn grants(self, longest: Duration, risk: Risk) -> Self {
        Self { grants: Some(Some(GrantCap { longest_ms: millis(longest), risk })), ..self }
    }

    /// Allows no grant, whatever the policy's own terms say.
    pub fn no_grants(self) -> Self {
        Self { grants: Some(None), ..self }
    }

    /// Only these approvers count.
    pub fn approvers(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { approvers: Some(names.into_iter().map(Into::into).collect()), ..self }
    }
}

/// How much each agent may ask, and how long the gate remembers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Limits {
    pub(crate) per_minute: u32,
    pub(crate) open: u32,
    pub(crate) repeat_window_ms: i64,
    pub(crate) retention_ms: i64,
}

pub(crate) const DAY_MS: i64 = 86_400_000;
/// The most open requests that a policy may allow an agent.
pub const MAX_OPEN: u32 = 10_000;
/// How long a silent worker keeps its claim, unless the host or the policy says.
pub const DEFAULT_LEASE: Duration = Duration::from_secs(30);

impl Default for Limits {
    fn default() -> Self {
        Self {
            per_minute: 1_200,
            open: 1_000,
            repeat_window_ms: DAY_MS,
            retention_ms: 3_653 * DAY_MS,
        }
    }
}

impl Limits {
    /// New requests a minute for each agent, all of which may come at once: 1,200 by default.
    pub fn per_minute(self, per_minute: u32) -> Self {
        Self { per_minute, ..self }
    }

    /// Open requests for each agent: 1,000 by default, and at most 10,000.
    pub fn open_requests(self, open: u32) -> Self {
        Self { open, ..self }
    }

    /// For how long after a call the same call needs a person: a day by default.
    pub fn repeat_window(self, window: Duration) -> Self {
        Self { repeat_window_ms: millis(window), ..self }
    }

    /// For how long after its expiry a request's values and artifacts may be exported: ten years by
    /// default.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention_ms: millis(retention), ..self }
    }
}

/// A duration as the store counts time. Anything past a century is a century.
pub fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(36_525 * DAY_MS as u128) as i64
}

/// A lease is at least 10 ms.
pub fn lease_ms(lease: Duration) -> i64 {
    millis(lease).max(10)
}
