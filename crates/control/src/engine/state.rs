//! What a host keeps between operations. The serde forms here are the stored ones.

use std::sync::Arc;

use pawl_receipts::{Digest, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Adapter, Assessment, Change, FieldChange, Risk, Scalar, Text, Values, outcome::Armed};

/// The small part of the state that every operation needs. Its size does not grow with history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    pub(crate) scenario: Text,
    pub(crate) fingerprint: Digest,
    pub(crate) values: Values,
    pub(crate) policy_version: u64,
    pub(crate) goal: Text,
    pub(crate) arm: Option<StoredArm>,
    pub(crate) last_decision: Option<Arc<LastDecision>>,
    /// The change whose apply or rollback last moved a value: the one that can be restored.
    pub(crate) restorable: Option<Text>,
    pub(crate) requests: u64,
    pub(crate) admitted: u64,
    pub(crate) applied: u64,
    pub(crate) milestones: u64,
}

impl Head {
    /// The state before any operation.
    pub fn new(adapter: &Adapter) -> Self {
        Self {
            scenario: adapter.shared_scenario(),
            fingerprint: adapter.fingerprint(),
            values: adapter.initial_values().clone(),
            policy_version: 0,
            goal: Text::default(),
            arm: None,
            last_decision: None,
            restorable: None,
            requests: 0,
            admitted: 0,
            applied: 0,
            milestones: 0,
        }
    }

    /// The desired values.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// Rises whenever a value, the catalog or the policy changes, and never falls.
    pub fn policy_version(&self) -> u64 {
        self.policy_version
    }

    /// The [fingerprint](Adapter::fingerprint) of the adapter that the state follows.
    pub fn fingerprint(&self) -> Digest {
        self.fingerprint
    }

    /// Whether each of `fields` would start from the value that is here.
    pub(crate) fn holds(&self, fields: &[FieldChange]) -> bool {
        fields.iter().all(|edit| self.values.get(&edit.field) == Some(&edit.before))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredArm {
    pub(crate) armed: Armed,
    /// On the monotonic clock named by `origin`.
    pub(crate) deadline: f64,
    pub(crate) origin: u64,
}

/// Stored as a snapshot shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LastDecision {
    pub(crate) ok: bool,
    pub(crate) decided_at: Timestamp,
    pub(crate) reason: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) field: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) risk: Option<Risk>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) proposed_value: Option<Scalar>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) policy: Option<Assessment>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Reason {
    ProposalAdmitted,
    PolicyDenied,
    ChangeApplied,
    ChangeRejected,
    ChangeRolledBack,
    ChangeRestored,
    ValuesAdopted,
    PolicyRebased,
}

impl LastDecision {
    pub(crate) fn new(reason: Reason, decided_at: Timestamp) -> Self {
        let ok = reason != Reason::PolicyDenied;
        Self {
            ok,
            decided_at,
            reason,
            id: None,
            field: None,
            risk: None,
            proposed_value: None,
            policy: None,
        }
    }

    pub(crate) fn about(change: &Change, reason: Reason) -> Self {
        Self {
            id: Some(change.id.clone()),
            field: change.fields.only().map(|only| only.field.clone()),
            ..Self::new(reason, change.latest().at)
        }
    }
}

/// A request id, the payload that it is bound to, and the answer that it got.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub(crate) id: Text,
    pub(crate) payload: Digest,
    pub(crate) assessment: Assessment,
    /// `None` if policy denied it.
    pub(crate) change_id: Option<Text>,
    /// The field that policy denied, if that is not the first that the proposal names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) denied_field: Option<Text>,
}

impl Request {
    /// The request's id, which is its key.
    pub fn id(&self) -> &str {
        &self.id
    }
}

/// Where an operation finds its records. It asks only for the keys that its
/// [`Plan`](super::Plan) names.
pub trait Records {
    /// The request with this id.
    fn request(&self, id: &str) -> Option<&Request>;

    /// The change with this id.
    fn change(&self, id: &str) -> Option<&Change>;
}

/// What an operation writes. A host stores all of it or none of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Delta {
    /// The new head, unless the operation changes nothing at all.
    pub head: Option<Head>,
    /// A request to put under its id.
    pub request: Option<Request>,
    /// A change to put under its id.
    pub change: Option<Change>,
}
