//! A request's state, and all else that the gate keeps of it but its values.

use pawl_receipts::{Digest, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    model::{Amount, Basis, Moment, RequestId, SignedVote, Statement, Status},
    reason::Reason,
    refusal::clip,
    workflow::{Signed, Workflow},
};

const FORGOTTEN: &str = "the store was restored from a backup, and this may have been sent since that was made; check the target, and resolve it";

/// Where a request is in its life. This, not the reference loop, decides the status: the loop's
/// holds are final, and evidence may come later.
///
/// ```text
/// Pending → Ready ⇄ InFlight → Recovering → Unknown      each of these can end, and
///             ↑_____________________|__________|         late evidence can contradict an end
/// ```
#[derive(Debug, Clone)]
pub(crate) enum State {
    /// It waits for people.
    Pending,
    /// No attempt can land, and the next may be claimed. It may have been `put_off`, for a cause.
    Ready { workflow: Workflow, due: i64, put_off: Option<String> },
    /// A worker holds the claim, unless it stays silent until then.
    InFlight { workflow: Workflow, until: i64 },
    /// The claim is over with no outcome, for the cause in `lost`. A look may yet settle it.
    Recovering { workflow: Workflow, looks: Looks, lost: Option<String> },
    /// It may have happened. With no `looks`, only a late answer or people can end it.
    Unknown { workflow: Workflow, looks: Option<Looks>, detail: String },
    /// A late answer contradicts what was concluded. Only people can end it.
    Contradicted { detail: String },
    /// It was open in a backup that was put back. Only people can end it.
    Forgotten,
    /// It has ended, in a process that lacked the adapter to put its values back.
    Restoring(Ending),
    /// It has ended.
    Ended(Ending),
}

/// Since when a target has been looked at for an attempt, and when it is next.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Looks {
    pub(crate) since: i64,
    pub(crate) due: i64,
}

/// How a request ended.
#[derive(Debug, Clone)]
pub(crate) struct Ending {
    pub(crate) status: Status,
    pub(crate) reason: Option<Reason>,
    pub(crate) detail: Option<String>,
    pub(crate) basis: Option<Basis>,
    pub(crate) watch: Option<Watch>,
    /// The request that brought it about. It is kept in the timeline.
    pub(crate) cause: Option<RequestId>,
}

/// People attested that an effect did not happen. The gate keeps looking for a while all the same.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Watch {
    pub(crate) since: i64,
    pub(crate) due: i64,
    /// The scenario's policy version. Once it moves, a value on the target proves nothing.
    pub(crate) version: u64,
}

impl Ending {
    pub(crate) fn done() -> Self {
        Self {
            status: Status::Done,
            reason: None,
            detail: None,
            basis: None,
            watch: None,
            cause: None,
        }
    }

    pub(crate) fn new(status: Status, reason: Reason) -> Self {
        Self { status, reason: Some(reason), ..Self::done() }
    }

    /// Adds the cause in words, if anyone gave one.
    pub(crate) fn saying<'a>(self, detail: impl Into<Option<&'a str>>) -> Self {
        Self { detail: detail.into().filter(|text| !text.is_empty()).map(clip), ..self }
    }

    pub(crate) fn caused_by(self, cause: Option<RequestId>) -> Self {
        Self { cause, ..self }
    }

    pub(crate) fn known_as(self, basis: Basis) -> Self {
        Self { basis: Some(basis), ..self }
    }
}

impl State {
    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Pending => Status::Pending,
            Self::Ready { .. } | Self::InFlight { .. } | Self::Recovering { .. } => {
                Status::Approved
            }
            Self::Unknown { .. } | Self::Contradicted { .. } | Self::Forgotten => Status::Unknown,
            Self::Restoring(ending) | Self::Ended(ending) => ending.status,
        }
    }

    pub(crate) fn reason(&self) -> Option<Reason> {
        match self {
            Self::Unknown { .. } => Some(Reason::OutcomeUnknown),
            Self::Contradicted { .. } => Some(Reason::Contradicted),
            Self::Forgotten => Some(Reason::Restored),
            _ => self.ending()?.reason.clone(),
        }
    }

    pub(crate) fn detail(&self) -> Option<&str> {
        match self {
            Self::Pending | Self::InFlight { .. } => None,
            Self::Ready { put_off: detail, .. } | Self::Recovering { lost: detail, .. } => {
                detail.as_deref()
            }
            Self::Unknown { detail, .. } | Self::Contradicted { detail } => Some(detail),
            Self::Forgotten => Some(FORGOTTEN),
            Self::Restoring(ending) | Self::Ended(ending) => ending.detail.as_deref(),
        }
    }

    pub(crate) fn basis(&self) -> Option<Basis> {
        self.ending()?.basis
    }

    pub(crate) fn ending(&self) -> Option<&Ending> {
        match self {
            Self::Restoring(ending) | Self::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    pub(crate) fn ending_mut(&mut self) -> Option<&mut Ending> {
        match self {
            Self::Restoring(ending) | Self::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    pub(crate) fn workflow_mut(&mut self) -> Option<&mut Workflow> {
        match self {
            Self::Ready { workflow, .. }
            | Self::InFlight { workflow, .. }
            | Self::Recovering { workflow, .. }
            | Self::Unknown { workflow, .. } => Some(workflow),
            _ => None,
        }
    }

    /// The looks that are being taken for its last attempt.
    pub(crate) fn looks(&self) -> Option<Looks> {
        match self {
            Self::Recovering { looks, .. } => Some(*looks),
            Self::Unknown { looks, .. } => *looks,
            _ => None,
        }
    }

    /// When a worker next has something to do for it.
    pub(crate) fn due(&self) -> Option<i64> {
        match self {
            Self::Ready { due, .. } | Self::InFlight { until: due, .. } => Some(*due),
            Self::Ended(ending) => Some(ending.watch?.due),
            _ => Some(self.looks()?.due),
        }
    }

    /// Whether it holds its lane.
    pub(crate) fn is_unfinished(&self) -> bool {
        !matches!(self, Self::Pending | Self::Ended(_))
    }
}

/// A request, less its values.
#[derive(Debug, Clone)]
pub struct Record {
    pub(crate) statement: Statement,
    pub(crate) digest: Digest,
    pub(crate) state: State,
    pub(crate) approvals: Vec<Endorsement>,
    /// Those who took an approval back. Their old signature must not count again.
    pub(crate) revoked: Vec<String>,
    /// Where it is listed as open.
    pub(crate) open_key: Option<String>,
    /// A call's lane: the digest of its arguments.
    pub(crate) call: Option<Digest>,
    pub(crate) peers: Option<Peers>,
    pub(crate) cover: Option<Cover>,
    pub(crate) spent: Option<Spent>,
    pub(crate) caller: Option<Caller>,
    /// Rules say that making the call twice is harmless, so it neither waits for its lane nor holds it.
    pub(crate) is_repeatable: bool,
    /// The gate's count of restores when it was made, or last put in doubt.
    pub(crate) restores: u64,
    pub(crate) history: History,
    pub(crate) timeline: Vec<Moment>,
}

/// What is kept of a call that its agent runs.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Caller {
    /// The digest of its claim's ticket.
    pub(crate) ticket: Option<Digest>,
}

/// The grant that covered a request.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cover {
    pub(crate) grant: RequestId,
    pub(crate) signers: Vec<String>,
    pub(crate) until: Timestamp,
}

/// What a call took from its budgets.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spent {
    /// Each budget's name, the holder, the amount, and the time under which it is counted.
    pub(crate) amounts: Vec<(String, Digest, Amount, i64)>,
    pub(crate) is_given_back: bool,
}

/// The calls that a call takes turns with.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Peers {
    pub(crate) upstream: String,
    pub(crate) is_previewed: bool,
}

/// An approval, and the key that it was verified against.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Endorsement {
    pub(crate) signed: SignedVote,
    pub(crate) key: String,
}

/// What has befallen a request's effect. It outlasts every state, since late evidence needs it.
#[derive(Debug, Clone, Default)]
pub(crate) struct History {
    pub(crate) attempts: Vec<Attempt>,
    /// The machine that a local target's effect stays with.
    pub(crate) machine: Option<String>,
    /// It was cancelled after a claim, so it is never sent again.
    pub(crate) cancelled: bool,
    /// Its desired values were put back.
    pub(crate) restored: bool,
    /// How often it has become unknown.
    pub(crate) doubts: u64,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attempt {
    /// Its worker has reported.
    pub(crate) answered: bool,
    /// What was concluded about it, by observation or attestation.
    pub(crate) happened: Option<bool>,
}

impl Record {
    /// Its id.
    pub fn id(&self) -> &RequestId {
        &self.statement.request
    }

    /// The status with which it was stored. It may have lapsed since.
    pub fn status(&self) -> Status {
        self.state.status()
    }

    /// The agent that asks, unless an approver does.
    pub fn agent(&self) -> Option<&str> {
        self.statement.agent()
    }

    /// When it was made.
    pub fn created_at(&self) -> Timestamp {
        self.statement.created_at
    }

    /// Why it has its status, in words.
    pub fn detail(&self) -> Option<&str> {
        self.state.detail()
    }

    /// The reasons that came with its votes.
    pub fn vote_reasons(&self) -> impl Iterator<Item = &str> {
        self.timeline.iter().filter_map(|moment| moment.reason.as_deref())
    }

    /// When it can no longer be claimed.
    pub(crate) fn deadline(&self) -> Timestamp {
        let expires_at = self.statement.expires_at;
        self.cover.as_ref().map_or(expires_at, |cover| cover.until.min(expires_at))
    }

    pub(crate) fn was_approved(&self) -> bool {
        self.timeline.iter().any(|moment| moment.what == Status::Approved.as_str())
    }

    /// Whether `approver` has cast a vote on it.
    pub fn has_vote_of(&self, approver: &str) -> bool {
        self.timeline.iter().filter_map(Moment::vote).any(|(_, name)| name == approver)
    }

    /// Whether it has an effect that has not ended.
    pub fn is_unfinished(&self) -> bool {
        self.state.is_unfinished()
    }

    /// How many attempts were claimed, and so the number of the last.
    pub(crate) fn attempts(&self) -> u32 {
        self.history.attempts.len() as u32
    }

    /// Whether it has ended more than once, as late evidence can bring about.
    pub(crate) fn was_reopened(&self) -> bool {
        let is_end = |what| Status::ALL.iter().any(|it| !it.is_open() && it.as_str() == what);
        self.timeline.iter().filter(|moment| is_end(&moment.what)).count() > 1
    }

    pub(crate) fn approvers(&self) -> Vec<String> {
        self.approvals.iter().map(|approval| approval.signed.approver.clone()).collect()
    }

    pub(crate) fn signed(&self) -> Signed<'_> {
        Signed { statement: &self.statement, digest: self.digest }
    }

    pub(crate) fn note(&mut self, at: Timestamp, what: &str, by: Option<&str>) {
        self.timeline.push(Moment { at, what: what.into(), by: by.map(Into::into), reason: None });
    }

    pub(crate) fn note_vote(&mut self, at: Timestamp, signed: &SignedVote) {
        self.timeline.push(Moment {
            at,
            what: signed.vote.act.as_str().into(),
            by: Some(signed.approver.clone()),
            reason: signed.vote.reason.clone(),
        });
    }
}
