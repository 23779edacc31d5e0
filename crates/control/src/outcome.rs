//! What each operation gives when it is not refused.

use pawl_receipts::{Digest, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Assessment, Decision, FieldChange, Text};

/// A proposal now waits for a decision. Nothing has been applied.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Admitted {
    /// The id of the new change.
    pub id: Text,
    /// The id under which the request is remembered.
    pub request_id: Text,
    /// What policy made of it.
    pub assessment: Assessment,
    /// This is the first answer again; the change may have been decided since.
    pub replayed: bool,
}

/// One decision about one change may now be carried out, once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Armed {
    /// The change.
    pub id: Text,
    /// The decision.
    pub decision: Decision,
    /// The digest of the content that was armed.
    pub binding_digest: Digest,
    /// When the arm ends by the wall clock, in ms since 1970. For display: the monotonic clock decides.
    pub expires_at_ms: i64,
}

impl Armed {
    /// [`expires_at_ms`](Self::expires_at_ms) in ISO 8601. A year outside 0000 to 9999 has a sign
    /// and six digits.
    pub fn expires_at(&self) -> String {
        // The calendar repeats every 400 years, so any instant has a twin from 1970 to 2369.
        const ERA_MS: i64 = 146_097 * 86_400_000;
        let twin = Timestamp::from_unix_ms(self.expires_at_ms.rem_euclid(ERA_MS));
        let twin = twin.as_ref().map_or("", Timestamp::as_str);
        let (year, rest) = twin.split_at_checked(4).unwrap_or_default();
        match year.parse::<i64>().unwrap_or_default() + 400 * self.expires_at_ms.div_euclid(ERA_MS)
        {
            year @ 0..=9999 => format!("{year:04}{rest}"),
            year => format!("{year:+07}{rest}"),
        }
    }
}

/// A change was applied.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Applied {
    /// The change.
    pub id: Text,
    /// What moved.
    pub fields: Vec<FieldChange>,
    /// The new policy version.
    pub policy_version: u64,
    /// How many changes have ever been applied.
    pub count: u64,
}

/// A change was turned down.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Rejected {
    /// The change.
    pub id: Text,
}

/// A change was undone.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RolledBack {
    /// The change.
    pub id: Text,
    /// What moved: `after` is the value that the field holds again.
    pub fields: Vec<FieldChange>,
    /// The new policy version.
    pub policy_version: u64,
}

/// The goal was stored.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct GoalSet {
    /// The goal.
    pub goal: Text,
}

/// A failed apply or rollback was taken back.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Restored {
    /// The change.
    pub id: Text,
    /// What moved: `after` is the value that the field holds again.
    pub fields: Vec<FieldChange>,
    /// The new policy version.
    pub policy_version: u64,
}

/// Observed values were taken as the desired ones.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Adopted {
    /// What moved.
    pub fields: Vec<FieldChange>,
    /// The new policy version.
    pub policy_version: u64,
}

/// The state now follows another catalog or policy.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Rebased {
    /// New fields, which took their initial values.
    pub added: Vec<Text>,
    /// Fields that are gone.
    pub removed: Vec<Text>,
    /// The new policy version.
    pub policy_version: u64,
}

macro_rules! outcomes {
    ($($name:ident),*) => {
        /// Any of these, from an operation whose kind is known only at run time.
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        pub enum Outcome {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name),)*
        }

        $(impl From<$name> for Outcome {
            fn from(outcome: $name) -> Self {
                Self::$name(outcome)
            }
        }

        impl TryFrom<Outcome> for $name {
            type Error = Outcome;

            fn try_from(outcome: Outcome) -> Result<Self, Outcome> {
                match outcome {
                    Outcome::$name(outcome) => Ok(outcome),
                    other => Err(other),
                }
            }
        })*
    };
}

outcomes!(Admitted, Armed, Applied, Rejected, RolledBack, GoalSet, Restored, Adopted, Rebased);
