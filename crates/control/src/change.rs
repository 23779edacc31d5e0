//! An admitted change, and what has become of it.

use std::{ops::Deref, sync::Arc};

use pawl_receipts::{Atom, Digest, Timestamp};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use crate::{Assessment, Scalar, Text};

/// What a person may decide about a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Decision {
    /// Make a pending change.
    #[serde(rename = "apply_change")]
    Apply,
    /// Turn a pending change down.
    #[serde(rename = "reject_change")]
    Reject,
    /// Undo the latest applied change.
    #[serde(rename = "rollback_change")]
    Rollback,
}

impl Decision {
    /// The decision's name in JSON, such as `apply_change`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Apply => "apply_change",
            Self::Reject => "reject_change",
            Self::Rollback => "rollback_change",
        }
    }
}

/// Where a change stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It waits for a decision. It may be stale.
    Pending,
    /// It was applied.
    Applied,
    /// It was turned down.
    Rejected,
    /// It was applied, then undone.
    RolledBack,
    /// It was applied, but its effect failed and the host put the old value back.
    Restored,
}

/// One field going from one value to another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FieldChange {
    /// The field's name.
    pub field: Text,
    /// The value that it leaves.
    pub before: Scalar,
    /// The value that it takes.
    pub after: Scalar,
}

impl FieldChange {
    /// `field` going from `before` to `after`.
    pub fn new(
        field: impl Into<Text>,
        before: impl Into<Scalar>,
        after: impl Into<Scalar>,
    ) -> Self {
        Self { field: field.into(), before: before.into(), after: after.into() }
    }

    /// The same field going the other way.
    #[must_use]
    pub fn reversed(&self) -> Self {
        Self::new(self.field.clone(), self.after.clone(), self.before.clone())
    }
}

/// What a change moves: never nothing. It is stored as a list.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Vec<FieldChange>")]
pub(crate) enum Fields {
    One([FieldChange; 1]),
    Several(Arc<[FieldChange]>),
}

impl Fields {
    pub(crate) fn only(&self) -> Option<&FieldChange> {
        match self {
            Self::One([only]) => Some(only),
            Self::Several(_) => None,
        }
    }
}

impl TryFrom<Vec<FieldChange>> for Fields {
    type Error = &'static str;

    fn try_from(fields: Vec<FieldChange>) -> Result<Self, Self::Error> {
        match <[_; 1]>::try_from(fields) {
            Ok(only) => Ok(Self::One(only)),
            Err(none) if none.is_empty() => Err("a change moves at least one field"),
            Err(several) => Ok(Self::Several(several.into())),
        }
    }
}

impl Deref for Fields {
    type Target = [FieldChange];

    fn deref(&self) -> &[FieldChange] {
        match self {
            Self::One(only) => only,
            Self::Several(several) => several,
        }
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.iter())
    }
}

/// A proposal that policy admitted. Its serde form is the stored one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub(crate) id: Text,
    pub(crate) scenario: Text,
    pub(crate) request_id: Text,
    pub(crate) fields: Fields,
    pub(crate) rationale: Text,
    pub(crate) assessment: Assessment,
    pub(crate) admitted: Milestone,
    /// What happened to it since, oldest first.
    pub(crate) history: Vec<Milestone>,
}

/// A change reaching a status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Milestone {
    pub(crate) status: Status,
    pub(crate) at: Timestamp,
    /// The policy version just afterwards.
    pub(crate) version: u64,
    /// Its place among all of the workbench's milestones.
    pub(crate) order: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) actor: Option<Text>,
}

impl Change {
    /// The change's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The id of the request that proposed it.
    pub fn request_id(&self) -> &str {
        &self.request_id
    }

    /// What it changes, in the order of the catalog: one field, unless they move [together](crate::AdapterBuilder::together).
    pub fn fields(&self) -> &[FieldChange] {
        &self.fields
    }

    /// The proposer's own words.
    pub fn rationale(&self) -> &str {
        &self.rationale
    }

    /// What policy made of it.
    pub fn assessment(&self) -> &Assessment {
        &self.assessment
    }

    /// When it was admitted.
    pub fn created_at(&self) -> Timestamp {
        self.admitted.at
    }

    /// The policy version at which it was assessed.
    pub fn baseline_version(&self) -> u64 {
        self.admitted.version
    }

    /// The policy version that applying it made, if it was ever applied.
    pub fn applied_version(&self) -> Option<u64> {
        self.applied().map(|applied| applied.version)
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        self.latest().status
    }

    /// Who brought it there, if that was done with [`Decide`](crate::op::Decide).
    pub fn decided_by(&self) -> Option<&str> {
        self.latest().actor.as_deref()
    }

    /// The digest that binds `decision` to exactly this content, or `None` if the change is in no
    /// state for that decision. Show a person the change, and keep this digest with what they saw.
    pub fn binding_digest(&self, decision: Decision) -> Option<Digest> {
        use Atom::{Number, Text};

        if !self.awaits(decision) {
            return None;
        }
        let Some(FieldChange { field, before, after }) = self.fields.only() else {
            return Some(self.digest_of_several(decision));
        };
        let baseline_version = Number(self.baseline_version() as f64);
        let risk = Text(self.assessment.risk().as_str());
        Some(match self.history.last() {
            None => Digest::of_flat([
                ("baseline_version", baseline_version),
                ("created_at", Text(self.admitted.at.as_str())),
                ("field", Text(field)),
                ("id", Text(&self.id)),
                ("operation", Text(decision.as_str())),
                ("policy_code", Text(self.assessment.code())),
                ("previous_value", before.atom()),
                ("proposed_value", after.atom()),
                ("rationale", Text(&self.rationale)),
                ("request_id", Text(&self.request_id)),
                ("risk", risk),
                ("scenario", Text(&self.scenario)),
            ]),
            Some(applied) => Digest::of_flat([
                ("after", after.atom()),
                ("applied_at", Text(applied.at.as_str())),
                ("applied_version", Number(applied.version as f64)),
                ("baseline_version", baseline_version),
                ("before", before.atom()),
                ("created_at", Text(self.admitted.at.as_str())),
                ("field", Text(field)),
                ("id", Text(&self.id)),
                ("operation", Text(decision.as_str())),
                ("rationale", Text(&self.rationale)),
                ("risk", risk),
                ("scenario", Text(&self.scenario)),
            ]),
        })
    }

    fn digest_of_several(&self, decision: Decision) -> Digest {
        let mut bound = json!({
            "id": self.id,
            "scenario": self.scenario,
            "operation": decision,
            "fields": self.fields,
            "baseline_version": self.baseline_version(),
            "created_at": self.admitted.at,
            "rationale": self.rationale,
            "risk": self.assessment.risk(),
        });
        if let Some(applied) = self.history.last() {
            bound["applied_at"] = json!(applied.at);
            bound["applied_version"] = json!(applied.version);
        } else {
            bound["request_id"] = json!(self.request_id);
            bound["policy_code"] = json!(self.assessment.code());
        }
        Digest::of_json(&bound)
    }

    pub(crate) fn awaits(&self, decision: Decision) -> bool {
        match decision {
            Decision::Apply | Decision::Reject => self.status() == Status::Pending,
            Decision::Rollback => self.status() == Status::Applied,
        }
    }

    pub(crate) fn latest(&self) -> &Milestone {
        self.history.last().unwrap_or(&self.admitted)
    }

    pub(crate) fn applied(&self) -> Option<&Milestone> {
        self.history.iter().rfind(|milestone| milestone.status == Status::Applied)
    }

    /// The change as it stood after the workbench's milestone number `order`.
    pub(crate) fn rewound_to(mut self, order: u64) -> Option<Self> {
        self.history.retain(|milestone| milestone.order <= order);
        (self.admitted.order <= order).then_some(self)
    }
}
