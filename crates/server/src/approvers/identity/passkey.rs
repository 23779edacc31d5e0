//! A passkey's vote: a proof that needs no store, from the approver's SSH key down to the decision.

use pawl_control::Cause;
use pawl_gate::{SignedVote, Verifier, Vote, ssh::PublicKey};
use pawl_protocol::model::Batch;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    canonical,
    challenge::Purpose,
    enrollment::Voucher,
    webauthn::{Assertion, Credential},
};

const SCHEME: &str = "passkey";
/// The namespace in which a link's key signs a credential.
pub(super) const NAMESPACE: &str = "pawl-passkey";

/// A passkey, and why it is an approver's.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Certificate {
    pub(crate) voucher: Voucher,
    pub(crate) credential: Credential,
    /// The link's, of the credential.
    pub(super) signature: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Proof {
    version: u32,
    certificate: Certificate,
    assertion: Assertion,
}

impl Proof {
    fn of(signed: &SignedVote) -> Result<Self, Cause> {
        match serde_json::from_str(&Batch::open(signed)?.1)? {
            proof @ Self { version: 1, .. } => Ok(proof),
            _ => Err("it has a newer form; use a newer version".into()),
        }
    }
}

pub(super) fn message(credential: &Credential) -> Vec<u8> {
    canonical(&json!(credential))
}

impl Certificate {
    pub(crate) fn prove(&self, vote: Vote, assertion: &Assertion) -> SignedVote {
        vote.proved(self.voucher.approver(), SCHEME, self.proof(assertion))
    }

    pub(crate) fn prove_together(&self, batch: Batch, assertion: &Assertion) -> Vec<SignedVote> {
        batch.proved(self.voucher.approver(), Batch::PASSKEY, self.proof(assertion))
    }

    fn proof(&self, assertion: &Assertion) -> String {
        let proof = Proof { version: 1, certificate: self.clone(), assertion: assertion.clone() };
        json!(proof).to_string()
    }

    /// Whether this passkey cast that vote.
    pub(crate) fn has_cast(&self, signed: &SignedVote) -> bool {
        Proof::of(signed).is_ok_and(|proof| proof.certificate.credential == self.credential)
    }
}

/// Checks the votes that the page casts. Give it to the gate of every process that dispatches, and
/// to each audit.
///
/// It checks three signatures: the approver's SSH key vouched for a link, that link enrolled a
/// passkey, and that passkey signed this vote with its user verified. That still counts as the gate's
/// attestation, since the gate saw the link's secret and drew the page that the person read.
#[derive(Debug, Clone, Copy, Default)]
pub struct PasskeyVerifier;

impl Verifier for PasskeyVerifier {
    fn scheme(&self) -> &str {
        SCHEME
    }

    fn knows(&self, scheme: &str) -> bool {
        [SCHEME, Batch::PASSKEY].contains(&scheme)
    }

    fn verify(&self, key: &str, signed: &SignedVote) -> Result<(), Cause> {
        let Proof { certificate, assertion, .. } = Proof::of(signed)?;
        let Certificate { voucher, credential, signature } = &certificate;
        if voucher.approver() != signed.approver {
            return Err("it is another approver's passkey".into());
        }
        voucher.verify(key)?;
        voucher.link_key().parse::<PublicKey>()?.verify(
            NAMESPACE,
            &message(credential),
            signature,
        )?;
        let (message, _) = Batch::open(signed)?;
        match Purpose::signing(&message).opens(&credential.check(&assertion)?.challenge) {
            true => Ok(()),
            false => Err("its ceremony was for another vote".into()),
        }
    }

    fn verify_at(&self, gate: &str, key: &str, signed: &SignedVote) -> Result<(), Cause> {
        Proof::of(signed)?.certificate.voucher.require_gate(gate)?;
        self.verify(key, signed)
    }

    fn admit(&self, gate: &str, key: &str, signed: &SignedVote) -> Result<(), Cause> {
        Proof::of(signed)?.assertion.admit()?;
        self.verify_at(gate, key, signed)
    }
}

#[cfg(test)]
mod tests;
