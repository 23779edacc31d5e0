//! A subject's log: one row for each step, holding its receipt and what the receipt digests.
//!
//! No value, argument or result is in a row, so each can be erased without breaking the chain.

use pawl_contracts::Observation;
use pawl_receipts::{Digest, Receipt, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    json::encode,
    model::{Act, Basis, Content, RequestId, SignedVote, Statement, Status},
    policy::Document,
    reason::Reason,
};

/// One row, as an export holds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub(crate) receipt: Receipt,
    /// What the receipt's `input_digest` covers.
    pub(crate) input: Input,
    /// What its `result_digest` covers.
    pub(crate) result: Vec<Transition>,
    /// The events name these by digest, so an export can leave them out.
    pub(crate) artifacts: Vec<pawl_contracts::Artifact>,
    /// Never stored. An export adds them on request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<Content>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<Value>,
}

/// A row's JSON, from the very bytes that were digested, so that nothing is written out twice.
pub(crate) fn row(
    receipt: &Receipt,
    input: &[u8],
    result: &[u8],
    artifacts: &[Vec<u8>],
) -> Vec<u8> {
    let (receipt, artifacts) = (encode(receipt), artifacts.join(&b','));
    let parts: [&[u8]; _] = [
        br#"{"receipt":"#,
        &receipt,
        br#","input":"#,
        input,
        br#","result":"#,
        result,
        br#","artifacts":["#,
        &artifacts,
        b"]}",
    ];
    parts.concat()
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Input {
    /// The gate's id and the stream's name: a row fits no other chain.
    pub(crate) gate: String,
    pub(crate) stream: String,
    /// The epoch of the policy that was active.
    pub(crate) epoch: u64,
    pub(crate) events: Vec<Event>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Event {
    /// In the gate's stream: this policy is active from the row's epoch on.
    Activated {
        policy: Document,
    },
    /// The subject's generation or interface changed, or it left the policy. What waited under an
    /// earlier era is stale.
    Renewed {
        era: u64,
        generation: Option<Digest>,
        interface: Option<Digest>,
    },
    Requested {
        statement: Box<Statement>,
    },
    /// A freeze has no request.
    Voted {
        request: Option<RequestId>,
        signed: SignedVote,
    },
    /// The request is approved by this grant, and needs no vote.
    Covered {
        request: RequestId,
        grant: RequestId,
    },
    /// The grant was called off, when it had covered this many requests.
    Curtailed {
        request: RequestId,
        uses: u32,
    },
    Withdrawn {
        request: RequestId,
    },
    /// The scenario's desired values moved, or with `restored` moved back.
    Moved {
        request: RequestId,
        version: u64,
        restored: bool,
    },
    /// The loop began, with this decision artifact.
    Decided {
        request: RequestId,
        artifact: Citation,
    },
    Claimed {
        request: RequestId,
        attempt: u32,
        machine: String,
    },
    /// The claim was ended, because its worker fell silent.
    Recovering {
        request: RequestId,
        attempt: u32,
    },
    /// Something was learnt about an attempt, with this effect receipt artifact.
    Learnt {
        request: RequestId,
        attempt: u32,
        observation: Observation,
        source: Source,
        artifact: Citation,
        result: Option<Digest>,
    },
    /// The store has gone back in time, so this request may have been sent. With none, in the gate's
    /// stream: that was found out.
    Restored {
        request: Option<RequestId>,
    },
    Erased {
        request: RequestId,
    },
}

impl Event {
    /// Whether a store that lost it could send what must not be sent: it is a claim, or stops something.
    pub(crate) fn is_memorable(&self) -> bool {
        match self {
            Self::Claimed { .. } | Self::Withdrawn { .. } => true,
            Self::Voted { signed, .. } => signed.vote.act != Act::Approve,
            _ => false,
        }
    }

    pub(crate) fn artifact(&self) -> Option<&Citation> {
        match self {
            Self::Decided { artifact, .. } | Self::Learnt { artifact, .. } => Some(artifact),
            _ => None,
        }
    }
}

/// Names an artifact, and says until when an export must carry it and after which it must not.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Citation {
    pub(crate) digest: Digest,
    pub(crate) retain_until: Timestamp,
}

/// Where knowledge of an attempt came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    /// The worker that sent it.
    Worker,
    /// The agent that ran it.
    Caller,
    /// A look at the target.
    Look,
    /// A resolve.
    People,
}

/// A request taking a status.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    /// The request.
    pub request: RequestId,
    /// The status.
    pub status: Status,
    /// Why.
    pub reason: Option<Reason>,
    pub(crate) basis: Option<Basis>,
}

/// How a row names a result. `salt` is the request's own, from its content.
pub(crate) fn result_digest(salt: &str, result: &Value) -> Digest {
    Digest::of_json(&json!({ "salt": salt, "result": result }))
}
