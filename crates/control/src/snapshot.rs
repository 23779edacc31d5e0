//! The whole state at one moment.

use crate::{Change, Status, Values, engine::Head, outcome::Armed};

/// The whole state at one moment. [`json::snapshot`](crate::json::snapshot) gives its JSON form.
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    pub(crate) head: Head,
    armed: Option<Armed>,
    /// In the order in which they reached their present status.
    changes: Vec<Change>,
}

impl Snapshot {
    pub(crate) fn new(
        head: Head,
        armed: Option<Armed>,
        changes: impl IntoIterator<Item = Change>,
    ) -> Self {
        let mut changes = Vec::from_iter(
            changes.into_iter().filter_map(|change| change.rewound_to(head.milestones)),
        );
        changes.sort_by_cached_key(|change| change.latest().order);
        Self { head, armed, changes }
    }

    /// The scenario's name.
    pub fn scenario(&self) -> &str {
        &self.head.scenario
    }

    /// The desired values.
    pub fn values(&self) -> &Values {
        &self.head.values
    }

    /// Rises whenever a value, the catalog or the policy changes, and never falls.
    pub fn policy_version(&self) -> u64 {
        self.head.policy_version
    }

    /// The goal, empty until one is set.
    pub fn goal(&self) -> &str {
        &self.head.goal
    }

    /// The arm, if one is live.
    pub fn armed(&self) -> Option<&Armed> {
        self.armed.as_ref()
    }

    /// How many request ids are remembered.
    pub fn request_count(&self) -> u64 {
        self.head.requests
    }

    /// Every change ever admitted, in the order in which they reached their present status.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The changes that have `status` now, oldest first.
    pub fn with_status(&self, status: Status) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(move |change| change.status() == status)
    }
}
