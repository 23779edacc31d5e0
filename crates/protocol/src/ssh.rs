//! Votes as SSH signatures. `ssh-keygen -Y verify -n pawl-vote` accepts them, and the reverse.

use pawl_control::Cause;
pub use pawl_receipts::ssh::{PrivateKey, PublicKey, SshError};

use crate::model::{Batch, SignedVote, Verifier, Vote};

/// The namespace in which a [vote's message](Vote::message) is signed.
pub const NAMESPACE: &str = "pawl-vote";
/// The namespace in which several votes are signed at once.
#[doc(hidden)]
pub const BATCH_NAMESPACE: &str = "pawl-votes";
/// The scheme of an SSH proof.
pub const SCHEME: &str = "ssh";

/// Checks SSH signatures. An approver's key in the policy is the text of their [`PublicKey`].
#[derive(Debug, Clone, Copy, Default)]
pub struct SshVerifier;

impl Verifier for SshVerifier {
    fn scheme(&self) -> &str {
        SCHEME
    }

    fn knows(&self, scheme: &str) -> bool {
        [SCHEME, Batch::SSH].contains(&scheme)
    }

    fn is_own_signature(&self) -> bool {
        true
    }

    fn verify(&self, key: &str, signed: &SignedVote) -> Result<(), Cause> {
        let parsed: PublicKey = key.parse()?;
        // Otherwise one key under two comments could pass for two approvers.
        if parsed.to_string() != key {
            return Err(
                "the policy must give the key without its comment, as `PublicKey` prints it".into(),
            );
        }
        let namespace = if Batch::holds(signed) { BATCH_NAMESPACE } else { NAMESPACE };
        let (message, signature) = Batch::open(signed)?;
        Ok(parsed.verify(namespace, &message, &signature)?)
    }

    fn admit(&self, _: &str, key: &str, signed: &SignedVote) -> Result<(), Cause> {
        self.verify(key, signed)?;
        Ok(pawl_receipts::ssh::require_presence(&Batch::open(signed)?.1)?)
    }
}

impl Vote {
    /// The vote, signed by `approver` with their key.
    pub fn signed_by(
        self,
        approver: impl Into<String>,
        key: &PrivateKey,
    ) -> Result<SignedVote, SshError> {
        let signature = key.sign(NAMESPACE, &self.message())?;
        Ok(self.proved(approver, SCHEME, signature))
    }
}
