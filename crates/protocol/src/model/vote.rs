//! An approver's decision, and the proof that it is theirs.

use std::fmt;

use pawl_control::Cause;
use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::json::canonical;

/// What an approver does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Act {
    /// Count toward a request's quorum.
    Approve,
    /// End a pending request.
    Reject,
    /// Take their own approval back, for good.
    Revoke,
    /// End a request that has not been sent, or stop one that has from being sent again.
    Cancel,
    /// Stop all dispatch.
    Freeze,
}

impl Act {
    /// Those that are about a request.
    pub(crate) const ON_REQUESTS: [Self; 4] =
        [Self::Approve, Self::Reject, Self::Revoke, Self::Cancel];

    /// The act's name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Reject => "reject",
            Self::Revoke => "revoke",
            Self::Cancel => "cancel",
            Self::Freeze => "freeze",
        }
    }
}

/// A decision about exactly one digest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Vote {
    /// The decision.
    pub act: Act,
    /// The digest of what the approver saw. The gate never fills it in.
    pub digest: Digest,
    /// Why, in at most 500 characters. It goes into the receipt chain and the timeline. The agent
    /// is told it if the vote ends the request.
    pub reason: Option<String>,
}

impl Vote {
    /// `digest` is a request's or a draft's; for a freeze, the gate's
    /// `Overview::freeze_digest`.
    pub fn new(act: Act, digest: Digest) -> Self {
        Self { act, digest, reason: None }
    }

    /// Gives a reason.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// The bytes to sign: `{"act":…,"digest":…,"reason":…,"version":1}` in RFC 8785 form.
    pub fn message(&self) -> Vec<u8> {
        canonical(
            &json!({ "act": self.act, "digest": self.digest, "reason": self.reason, "version": 1 }),
        )
    }

    /// The vote, with `proof` that `approver` cast it for the [`Verifier`] of `scheme`.
    pub fn proved(
        self,
        approver: impl Into<String>,
        scheme: impl Into<String>,
        proof: impl Into<String>,
    ) -> SignedVote {
        SignedVote {
            vote: self,
            approver: approver.into(),
            scheme: scheme.into(),
            proof: proof.into(),
        }
    }

    /// The vote, with only your word that `approver` cast it. See [`Asserted`].
    pub fn asserted_by(self, approver: impl Into<String>) -> SignedVote {
        self.proved(approver, Asserted.scheme(), "")
    }
}

/// A vote, whose it is, and the proof.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SignedVote {
    /// The vote.
    pub vote: Vote,
    /// The approver's name in the policy.
    pub approver: String,
    /// Which [`Verifier`] can check the proof.
    pub scheme: String,
    /// The proof, such as an SSH signature: at most 16 kB. It is in every export, so it is no secret.
    pub proof: String,
}

/// Checks one kind of proof: when a vote is cast, again before its effect is sent, and in an audit.
///
/// So it must be quick, do no I/O, and give the same answer every time and on every machine.
///
/// **A proof is kept for good, cannot be erased, and is in every export.** So it must be safe to
/// publish, as a signature is. Never take a password, a session's cookie or a bearer token as one:
/// check that yourself, and use [`Asserted`].
pub trait Verifier: Send + Sync + fmt::Debug + 'static {
    /// The name that its proofs carry.
    fn scheme(&self) -> &str;

    /// Whether it checks proofs of this scheme.
    #[doc(hidden)]
    fn knows(&self, scheme: &str) -> bool {
        scheme == self.scheme()
    }

    /// Whether the proof is the approver's own signature, rather than somebody's word for them.
    fn is_own_signature(&self) -> bool {
        false
    }

    /// Checks that `signed.proof` shows that the holder of `key` cast `signed.vote`.
    fn verify(&self, key: &str, signed: &SignedVote) -> Result<(), Cause>;

    /// [`verify`](Self::verify), for the gate with this id. A proof that names a gate must name it.
    #[doc(hidden)]
    fn verify_at(&self, _gate: &str, key: &str, signed: &SignedVote) -> Result<(), Cause> {
        self.verify(key, signed)
    }

    /// Checks a vote that is being cast. It may ask more than was asked of those that are stored.
    #[doc(hidden)]
    fn admit(&self, gate: &str, key: &str, signed: &SignedVote) -> Result<(), Cause> {
        self.verify_at(gate, key, signed)
    }
}

/// Takes the caller's word for who voted. For programs that log their approvers in themselves, and
/// build every vote on their own side; never pass it a vote that arrived from elsewhere.
#[derive(Debug, Clone, Copy, Default)]
pub struct Asserted;

impl Verifier for Asserted {
    fn scheme(&self) -> &str {
        "asserted"
    }

    fn verify(&self, _: &str, _: &SignedVote) -> Result<(), Cause> {
        Ok(())
    }
}
