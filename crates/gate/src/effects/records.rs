//! What the gate keeps on the store, and under which keys. All of it is JSON.
//!
//! | Stream | Key | Record |
//! |---|---|---|
//! | each subject | `head` | [`Head`] |
//! | | `request/N` (listed) | [`Record`] |
//! | | `request/N/content`, `/outline`, `/change`, `/result` | values, which can be erased |
//! | | `open/AGENT/DIGEST` (listed) | the id of an open request |
//! | a tool | `lane/DIGEST` | [`Lane`] |
//! | `gate` | `active`, `policy`, `tenures`, `tuning` | [`Active`], the active policy's document, [`Tenures`], [`Tuning`] |
//! | `agent/NAME` | `head`, `id/REQUEST_ID`, `volume` | [`Quota`], [`Binding`], when its allowance of bytes is whole again |
//! | `processes` | `alive` | [`Alive`] |

use std::collections::{BTreeMap, BTreeSet};

use pawl_receipts::{Checkpoint, Digest, Timestamp};
use serde::{Deserialize, Serialize};

use super::workflow::Workflow;
use crate::{Basis, Moment, Repeat, RequestId, SignedVote, Statement, Status, Subject};

pub(crate) const GATE: &str = "gate";
pub(crate) const ACTIVE: &str = "active";
pub(crate) const POLICY: &str = "policy";
pub(crate) const TENURES: &str = "tenures";
pub(crate) const TUNING: &str = "tuning";
pub(crate) const VOLUME: &str = "volume";
pub(crate) const PROCESSES: &str = "processes";
pub(crate) const ALIVE: &str = "alive";
pub(crate) const REQUESTS: &str = "request/";
pub(crate) const OPEN: &str = "open/";
/// The outbox queue of work that needs no executor.
pub(crate) const TIMERS: &str = "timers";

pub(crate) fn record_key(id: &RequestId) -> String {
    id.after(&[REQUESTS])
}

pub(crate) fn content_key(id: &RequestId) -> String {
    record_key(id) + "/content"
}

pub(crate) fn outline_key(id: &RequestId) -> String {
    record_key(id) + "/outline"
}

/// The control engine's own record of the change.
pub(crate) fn change_key(id: &RequestId) -> String {
    record_key(id) + "/change"
}

pub(crate) fn result_key(id: &RequestId) -> String {
    record_key(id) + "/result"
}

pub(crate) fn lane_key(call: Digest) -> String {
    format!("lane/{call}")
}

/// Approvers' requests go under a name that no agent can have.
pub(crate) fn open_prefix(agent: Option<&str>) -> String {
    format!("{OPEN}{}/", agent.unwrap_or("!"))
}

pub(crate) fn agent_stream(agent: &str) -> String {
    format!("agent/{agent}")
}

/// The outbox queue of a subject's effects that wait to be sent (`send`) or looked for (`look`).
/// A worker leases only from the queues that it can serve.
pub(crate) fn queue(verb: &str, subject: &Subject, machine: Option<&str>) -> String {
    format!("{verb}:{subject}@{}", machine.unwrap_or_default())
}

/// The queue in which a call that belongs to a process's session waits for that process, beside its
/// entry in the common one.
pub(crate) fn own_queue(subject: &Subject, process: &str) -> String {
    queue("own", subject, Some(process))
}

/// What follows a request's suffix in the key of its entry in an [`own_queue`].
pub(crate) const OWN: &str = "/own";

/// Which policy is in force, and whether dispatch is. Every commit relies on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Active {
    pub(crate) gate: String,
    pub(crate) epoch: u64,
    pub(crate) policy: Digest,
    pub(crate) frozen: bool,
    /// How often the gate was frozen or thawed, which makes each such signature good for one use.
    pub(crate) switches: u64,
    /// What the store has come to hold that an older release would misread. One that does not know
    /// this member, or one of these, cannot read the record, and so does nothing at all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) features: BTreeSet<Feature>,
}

/// Something whose first use marks the store for good, and makes its exports format 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Feature {
    /// A call whose nested keys must be sent in the order that was signed.
    KeyOrder,
}

/// The digests, by name, of settings that decide nothing, but that running processes follow.
pub(crate) type Tuning = BTreeMap<String, Digest>;

/// The longest for which a process's word that it lives holds.
pub(crate) const PRESENCE_MS: i64 = 9_000;

/// Until when each process that has calls waiting is taken to live.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Alive(BTreeMap<String, i64>);

impl Alive {
    /// Until when `process` lives, if it does now.
    pub(crate) fn until(&self, process: &str, now: i64) -> Option<i64> {
        self.0.get(process).copied().filter(|until| Self::holds(*until, now))
    }

    /// Notes that `process` lives for `life_ms` more, and forgets those that are gone.
    pub(crate) fn note(&mut self, process: &str, now: i64, life_ms: i64) {
        self.0.insert(process.into(), now + life_ms);
        self.0.retain(|_, until| Self::holds(*until, now));
    }

    /// Word from too far ahead was given before the clock was set back.
    fn holds(until: i64, now: i64) -> bool {
        (1..=2 * PRESENCE_MS).contains(&(until - now))
    }
}

impl Active {
    pub(crate) fn freeze_digest(&self) -> Digest {
        Digest::of_json(&serde_json::json!({ "freeze": self.gate, "switches": self.switches }))
    }
}

/// For each approver, the epoch since which every policy has had them, with the same key.
pub(crate) type Tenures = BTreeMap<String, u64>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Head {
    pub(crate) chain: Checkpoint,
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

/// A request, less its values.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Record {
    pub(crate) statement: Statement,
    pub(crate) digest: Digest,
    pub(crate) status: Status,
    pub(crate) reason: Option<String>,
    pub(crate) detail: Option<String>,
    pub(crate) basis: Option<Basis>,
    pub(crate) approvals: Vec<Endorsement>,
    /// Those who took an approval back. Their old signature must not count again.
    pub(crate) revoked: Vec<String>,
    /// Where it is listed as open.
    pub(crate) open_key: Option<String>,
    /// A call's lane: the digest of its arguments.
    pub(crate) call: Option<Digest>,
    pub(crate) effect: Progress,
    pub(crate) timeline: Vec<Moment>,
}

impl Record {
    pub(crate) fn id(&self) -> &RequestId {
        &self.statement.request
    }

    pub(crate) fn approvers(&self) -> Vec<String> {
        self.approvals.iter().map(|approval| approval.signed.approver.clone()).collect()
    }

    pub(crate) fn note(&mut self, at: Timestamp, what: &str, by: Option<&str>) {
        self.timeline.push(Moment { at, what: what.into(), by: by.map(Into::into) });
    }
}

/// An approval, and the key that it was verified against.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Endorsement {
    pub(crate) signed: SignedVote,
    pub(crate) key: String,
}

/// How far a request's effect has come. This, not the loop, decides the status: the loop's holds
/// are final, and evidence may come later.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Progress {
    /// `Some` exactly while the request is in its lane.
    pub(crate) phase: Option<Phase>,
    /// The reference loop, which must permit each attempt.
    pub(crate) workflow: Option<Workflow>,
    pub(crate) attempts: Vec<Attempt>,
    /// The machine that a local target's effect stays with.
    pub(crate) machine: Option<String>,
    /// It was cancelled after a claim, so it is never sent again.
    pub(crate) cancelled: bool,
    /// Its desired values were put back.
    pub(crate) restored: bool,
    /// How often it has become unknown.
    pub(crate) doubts: u64,
    pub(crate) watch: Option<Watch>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Phase {
    /// No attempt can land, and the next may be claimed.
    Ready { due: i64 },
    /// A worker holds the claim, unless it stays silent until then.
    InFlight { until: i64 },
    /// The claim is over and the outcome is not known. The target is only observed.
    Looking { since: i64, due: i64 },
    /// The target cannot be observed: only a late answer or people can end it.
    Held,
    /// A late answer contradicts what was concluded: only people can end it.
    Contradicted,
    /// It has ended, in a process that lacked the adapter to put its values back.
    Restoring,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attempt {
    /// Its worker has reported.
    pub(crate) answered: bool,
    /// What was concluded about it, by observation or attestation.
    pub(crate) happened: Option<bool>,
}

/// People attested that an effect did not happen. The gate keeps looking for a while all the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Watch {
    pub(crate) since: i64,
    pub(crate) due: i64,
    /// The scenario's policy version. Once it moves, a value on the target proves nothing.
    pub(crate) version: u64,
}

/// An agent's use of its limits.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quota {
    /// When the agent's allowance will be whole again, in microseconds since 1970.
    pub(crate) refilled_at: i64,
    /// How many requests it ever opened.
    pub(crate) opened: u64,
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
