//! Several votes under one signature. Each carries the list, so that it verifies on its own.

use std::borrow::Cow;

use pawl_control::Cause;
use pawl_receipts::Digest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::vote::{SignedVote, Vote};
use crate::{json::canonical, reason::Reason, refusal::Answer};

/// Votes that one approver casts together.
#[derive(Debug, Clone)]
pub struct Batch(Vec<Vote>);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Proof {
    /// The SHA-256 of each vote's message.
    votes: Vec<Digest>,
    /// What the plain scheme would hold as its proof, over the batch's message.
    signature: String,
}

impl Batch {
    /// With this many, the list takes under half of what a proof may.
    pub const MAX: usize = 100;
    /// The scheme of such a vote with an SSH key.
    pub const SSH: &str = "ssh-batch";
    /// The same, with a passkey.
    pub const PASSKEY: &str = "passkey-batch";

    /// A batch of 1 to [`MAX`](Self::MAX) votes.
    pub fn new(votes: Vec<Vote>) -> Answer<Self> {
        match (1..=Self::MAX).contains(&votes.len()) {
            true => Ok(Self(votes)),
            false => Err(Reason::InvalidInput.because("one signature covers 1 to 100 decisions")),
        }
    }

    /// The bytes to sign: `{"version":1,"votes":[…]}` in RFC 8785 form.
    pub fn message(&self) -> Vec<u8> {
        message(&self.digests())
    }

    /// The votes in their order, each with a proof of `scheme` that holds `signature`.
    pub fn proved(self, approver: &str, scheme: &str, signature: String) -> Vec<SignedVote> {
        let proof = json!(Proof { votes: self.digests(), signature }).to_string();
        self.0.into_iter().map(|vote| vote.proved(approver, scheme, &proof)).collect()
    }

    /// Whether this vote is one of several.
    pub fn holds(signed: &SignedVote) -> bool {
        [Self::SSH, Self::PASSKEY].contains(&signed.scheme.as_str())
    }

    /// The message that was signed for this vote, alone or among others, and the signature.
    pub fn open(signed: &SignedVote) -> Result<(Vec<u8>, Cow<'_, str>), Cause> {
        if !Self::holds(signed) {
            return Ok((signed.vote.message(), signed.proof.as_str().into()));
        }
        let Proof { votes, signature } = serde_json::from_str(&signed.proof)?;
        match votes.contains(&Digest::of_bytes(&signed.vote.message())) {
            true => Ok((message(&votes), signature.into())),
            false => Err("this vote is not among those that were signed together".into()),
        }
    }

    fn digests(&self) -> Vec<Digest> {
        self.0.iter().map(|vote| Digest::of_bytes(&vote.message())).collect()
    }
}

fn message(votes: &[Digest]) -> Vec<u8> {
    canonical(&json!({ "version": 1, "votes": votes }))
}
