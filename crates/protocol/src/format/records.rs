//! The small records: of the gate, of a subject, of an agent, and of the processes.

use std::collections::{BTreeMap, BTreeSet};

use pawl_control::Risk;
use pawl_receipts::{Checkpoint, Digest, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    model::{GrantScope, Repeat, RequestId},
    policy::Policy,
    reason::Reason,
    refusal::Answer,
};

/// Which policy is in force, and whether dispatch is. Every commit relies on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Active {
    /// The gate's random id.
    pub gate: String,
    /// It rises with each activation.
    pub epoch: u64,
    /// The policy's digest.
    pub policy: Digest,
    /// Whether dispatch is stopped.
    pub frozen: bool,
    /// How often the gate was frozen or thawed, which makes each such signature good for one use.
    pub(crate) switches: u64,
    /// What the store has come to hold that an older release would misread. One that does not know
    /// this member, or one of these, cannot read the record, and so does nothing at all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) features: BTreeSet<Feature>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) restored: Option<Restored>,
}

/// The last time that the store was found to have gone back in time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Restored {
    /// It rises with each.
    pub(crate) count: u64,
    pub(crate) at: Timestamp,
}

pub(super) fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Active {
    pub(crate) fn first(gate: &str, policy: &Policy) -> Self {
        Self {
            gate: gate.into(),
            epoch: 1,
            policy: policy.digest(),
            frozen: false,
            switches: 0,
            features: BTreeSet::new(),
            restored: None,
        }
    }

    /// A count that rises whenever the store is found to have been restored.
    pub fn restores(&self) -> u64 {
        self.restored.map_or(0, |restored| restored.count)
    }

    /// Refuses unless `policy` is the active one.
    pub fn admits(&self, policy: &Policy) -> Answer<()> {
        if self.policy == policy.digest() {
            return Ok(());
        }
        Err(Reason::PolicyNotActive.because(format!(
            "this process's policy is not the active one (epoch {}), so it decides and sends nothing; \
             apply this policy if it is the new one, or else use the active one",
            self.epoch
        )))
    }

    /// What a freeze signs.
    pub fn freeze_digest(&self) -> Digest {
        Digest::of_json(&json!({ "freeze": self.gate, "switches": self.switches }))
    }

    /// Whether the store holds something that the first release would misread.
    pub fn is_marked(&self) -> bool {
        !self.features.is_empty()
    }
}

/// Something whose first use marks the store for good, and makes its exports format 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Feature {
    /// A call whose nested keys must be sent in the order that was signed.
    KeyOrder,
    /// A rollback that moved the values by a change of its own.
    LateRollback,
    /// A call that was checked against another interface than the one that its tool has on record.
    OwnInterface,
    /// A change of several fields.
    SeveralFields,
    /// A call of an upstream that has previews.
    Preview,
    /// A vote that shares its signature with others.
    Batch,
    /// A request for a grant.
    Grant,
    /// A call that a budget counts.
    Budget,
    /// A request for which rules name approvers, or that they call repeatable.
    Ruling,
    /// A call that its agent runs.
    Caller,
    /// A restore from a backup.
    Restore,
}

/// A grant that was made and not called off, with all that a proposal needs to know of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Live {
    pub(crate) id: RequestId,
    pub(crate) scope: GrantScope,
    pub(crate) risk: Risk,
    pub(crate) since: Timestamp,
    pub(crate) condition: Option<String>,
    pub(crate) signers: Vec<String>,
    /// The policy's epoch when it was made.
    pub(crate) epoch: u64,
    /// The gate's count of restores then.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) restores: u64,
}

/// How many requests each of an agent's grants has covered.
pub(crate) type Uses = BTreeMap<RequestId, u32>;

/// Who froze the gate, when and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Freeze {
    /// The approver, or `the gate` after a restore.
    pub approver: String,
    /// When, by the store's clock.
    pub at: Timestamp,
    /// Their reason.
    pub reason: Option<String>,
}

/// The last freeze that was noted. The first release throws the switch and notes none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Frozen {
    pub(crate) switches: u64,
    pub(crate) freeze: Freeze,
}

impl Frozen {
    /// The freeze, if it is the one in force.
    pub fn under(self, active: &Active) -> Option<Freeze> {
        (self.switches == active.switches).then_some(self.freeze)
    }
}

/// The version that a request last gave a scenario's values, and that request.
pub(crate) type Moved = (u64, RequestId);

/// The approved calls of an upstream that has previews.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Turns {
    /// How many were ever claimed.
    pub(crate) claims: u64,
    /// Those that wait or are in flight, in the order of their approval.
    pub(crate) calls: Vec<Turn>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Turn {
    pub(crate) request: RequestId,
    pub(crate) is_previewed: bool,
    /// When it may be claimed, unless it has been.
    pub(crate) due: Option<i64>,
    /// When it expires, or its claim does.
    pub(crate) until: i64,
}

/// The longest for which a process's word that it lives holds.
pub const PRESENCE_MS: i64 = 9_000;

/// Until when each process that has calls waiting is taken to live.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Alive(BTreeMap<String, i64>);

impl Alive {
    /// Until when `process` lives, if it does now.
    pub(crate) fn until(&self, process: &str, now: i64) -> Option<i64> {
        self.0.get(process).copied().filter(|until| Self::holds(*until, now))
    }

    /// Notes that `process` lives for `life_ms` more, and forgets those that are gone.
    pub fn note(&mut self, process: &str, now: i64, life_ms: i64) {
        self.0.insert(process.into(), now + life_ms);
        self.0.retain(|_, until| Self::holds(*until, now));
    }

    /// Word from too far ahead was given before the clock was set back.
    fn holds(until: i64, now: i64) -> bool {
        (1..=2 * PRESENCE_MS).contains(&(until - now))
    }
}

/// For each approver, the epoch since which every policy has had them, with the same key.
pub type Tenures = BTreeMap<String, u64>;

/// The agents that have lost their token. With a time, only what they had asked for by then is void.
pub(crate) type Dismissed = BTreeMap<String, Option<Timestamp>>;

/// A scenario's last few versions at which its values were those of an earlier one, and that one.
pub(crate) type Detours = BTreeMap<u64, u64>;

/// What every step on a subject reads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    /// Where its receipt chain ends.
    pub chain: Checkpoint,
    pub(crate) era: u64,
    /// The highest number in any request id.
    pub(crate) last_id: u64,
    /// How many effects are unfinished, in all lanes.
    pub(crate) unfinished: u64,
    /// A scenario has one lane. A tool has one for each set of arguments, in a record of its own.
    pub(crate) lane: Lane,
    pub(crate) engine: Option<pawl_control::engine::Head>,
    /// The digest of the interface that a tool was last seen to have.
    pub(crate) interface: Option<Digest>,
}

/// Effects that must not overlap.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lane {
    /// More than one only after a late answer has reopened a request.
    pub(crate) unfinished: Vec<RequestId>,
    /// The last call that was sent.
    pub(crate) last: Option<Repeat>,
}

/// An agent's use of its limits.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    /// When the agent's allowance will be whole again, in microseconds since 1970.
    pub(crate) refilled_at: i64,
    /// How many requests it ever opened.
    pub opened: u64,
    /// At least this many of them have ended. Counting them as they end would make every outcome
    /// write this stream; they are recounted only when the difference reaches the cap.
    pub(crate) ended: u64,
}

/// An agent's own request id, bound for good.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Binding {
    pub(crate) payload: Digest,
    pub(crate) request: RequestId,
}
