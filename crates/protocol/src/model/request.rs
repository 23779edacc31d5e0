//! A request, as every surface shows it.

use std::fmt;

use pawl_receipts::{Digest, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    id::RequestId,
    statement::{Content, Draft, Statement},
    vote::Act,
};
use crate::{
    reason::Reason,
    refusal::{Answer, Refusal},
};

/// Where a request stands.
///
/// ```text
/// denied | pending → stale, expired, rejected or cancelled
///                  → approved → done, errored, failed, unknown, or (never sent) stale, expired or cancelled
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Policy forbids it.
    Denied,
    /// It waits for people.
    Pending,
    /// What it was assessed against has changed. It was never sent.
    Stale,
    /// Its time ran out. It was never sent.
    Expired,
    /// An approver turned it down.
    Rejected,
    /// It was cancelled or withdrawn, or an approval was revoked. It was never sent.
    Cancelled,
    /// It has its quorum, and waits for a worker or is in flight.
    Approved,
    /// It happened.
    Done,
    /// The tool answered with an error. That claims nothing, and blocks nothing.
    Errored,
    /// It did not happen.
    Failed,
    /// It may have happened. It waits for evidence or for people, and is never sent again on a guess.
    Unknown,
}

impl Status {
    /// Every status, in the order of a request's life.
    pub const ALL: &'static [Self] = &[
        Self::Denied,
        Self::Pending,
        Self::Stale,
        Self::Expired,
        Self::Rejected,
        Self::Cancelled,
        Self::Approved,
        Self::Done,
        Self::Errored,
        Self::Failed,
        Self::Unknown,
    ];

    /// Whether it is pending, approved or unknown.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved | Self::Unknown)
    }

    /// Whether it is pending or approved: it will move on with no evidence or attestation.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }

    pub(crate) fn too_late(self, id: &RequestId, detail: Option<&str>) -> Refusal {
        let reason = match self {
            Self::Stale => Reason::Stale,
            Self::Expired => Reason::Expired,
            _ => Reason::NotPending,
        };
        let why = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        reason.because(format!("{id} is {self}, so there is nothing to decide{why}"))
    }

    /// The status's name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Pending => "pending",
            Self::Stale => "stale",
            Self::Expired => "expired",
            Self::Rejected => "rejected",
            Self::Cancelled => "cancelled",
            Self::Approved => "approved",
            Self::Done => "done",
            Self::Errored => "errored",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// How the gate knows an effect's outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// The executor saw it.
    Observed,
    /// Approvers said so.
    Attested,
    /// The agent that ran it said so.
    Reported,
}

/// A request at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// Its id.
    pub id: RequestId,
    /// Where it stands.
    pub status: Status,
    /// The digest of its statement: what an approver signs.
    pub digest: Digest,
    /// A code for why it has that status, such as `DRIFT`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The same in words, which may be an approver's or the target's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// How its effect's outcome is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// What approvers sign.
    pub statement: Statement,
    /// Its values, unless they were erased.
    pub content: Option<Content>,
    /// Whether `content` only outlines a call's arguments, with the secret ones masked, or lacks its
    /// preview. To decide on it, get the request itself, from `Gate::request`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abridged: bool,
    /// The approvers whose approval counts.
    pub approvals: Vec<String>,
    /// The grant that covered it, so that it needed no vote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<RequestId>,
    /// Whether its agent runs it, under a claim, and the gate does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub run_by_caller: bool,
    /// How many attempts workers have claimed.
    pub attempts: u32,
    /// For a pending call: the same call, sent recently.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeat>,
    /// What has happened to it, oldest first.
    pub timeline: Vec<Moment>,
}

impl Request {
    /// The statement with its content, unless that was erased or is abridged.
    pub fn draft(&self) -> Option<Draft> {
        let content = self.content.as_ref().filter(|_| !self.abridged)?.clone();
        Some(Draft { statement: self.statement.clone(), content })
    }

    /// Refuses as an approval would be refused, unless it is pending. It spares a person a signature.
    pub fn require_pending(&self) -> Answer<()> {
        match self.status {
            Status::Pending => Ok(()),
            status => Err(status.too_late(&self.id, self.detail.as_deref())),
        }
    }

    /// The same, unless it has this digest.
    #[doc(hidden)]
    pub fn require_digest(&self, seen: Digest) -> Answer<()> {
        let message = "that is not the request's digest; look at it again";
        if self.digest == seen { Ok(()) } else { Err(Reason::DigestMismatch.because(message)) }
    }

    /// Refuses if the same call has run since a person was shown that it [repeats](Self::repeats)
    /// `shown`. The gate refuses such an approval itself; this spares the person a signature.
    pub fn require_repeats(&self, shown: Option<&RequestId>) -> Answer<()> {
        match &self.repeats {
            Some(Repeat { request, .. }) if Some(request) != shown => Err(Reason::RanMeanwhile
                .because(format!(
                    "the same call has run since this was shown, as {request}; look at it again"
                ))),
            _ => Ok(()),
        }
    }

    /// Whether it is approved, and nothing more happens until its agent claims it.
    pub fn awaits_claim(&self) -> bool {
        self.run_by_caller && self.status == Status::Approved && self.attempts == 0
    }

    /// Whether it ever had its quorum.
    pub fn was_approved(&self) -> bool {
        self.timeline.iter().any(|moment| moment.what == Status::Approved.as_str())
    }

    /// Whether its last attempt has left, and was not found void.
    #[doc(hidden)]
    pub fn is_out(&self) -> bool {
        let last = self.timeline.iter().rfind(|it| ["claimed", "no_effect"].contains(&&*it.what));
        last.is_some_and(|moment| moment.what == "claimed")
    }

    /// The request that made it stale, or that resolved it.
    #[doc(hidden)]
    pub fn ended_by(&self) -> Option<RequestId> {
        ended_by(&self.timeline, self.status)
    }

    /// Whether the agent called `name` made it.
    pub fn is_from_agent(&self, name: &str) -> bool {
        self.statement.agent() == Some(name)
    }
}

/// An earlier call with the same tool and arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repeat {
    /// The earlier request.
    pub request: RequestId,
    /// When it ended.
    pub at: Timestamp,
}

/// One step in a request's life.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Moment {
    /// When, by the store's clock.
    pub at: Timestamp,
    /// A status that it took, an approver's act, or one of `proposed`, `covered`, `claimed`, `recovering`,
    /// `no_effect`, `late_answer`, `restated`, `restored`, `rolled_back`, `withdrawn` and `erased`.
    pub what: String,
    /// The agent, approver or machine that did it, or the request that brought it about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The reason that an approver gave for their act.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Moment {
    /// The act and the approver, if it is a vote.
    #[doc(hidden)]
    pub fn vote(&self) -> Option<(Act, &str)> {
        let act = Act::ON_REQUESTS.into_iter().find(|act| act.as_str() == self.what);
        act.zip(self.by.as_deref())
    }
}

pub(crate) fn ended_by(timeline: &[Moment], status: Status) -> Option<RequestId> {
    timeline.iter().rfind(|moment| moment.what == status.as_str())?.by.as_ref()?.parse().ok()
}
