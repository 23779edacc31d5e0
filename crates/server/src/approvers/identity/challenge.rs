//! Challenges that any server on the store can check, and that cost no write until they are used.

use pawl_gate::Vote;
use pawl_protocol::reason::Reason;
use pawl_receipts::Digest;
use pawl_store::{Commit, Read, Store};
use ring::hmac;
use serde_json::{Value, json};

use super::{Bytes, account::commit, canonical, random};
use crate::{
    approvers::{Outcome, refuse},
    links::{ORIGIN, PAGE},
};

pub(crate) const LIFE_MS: i64 = 5 * 60_000;
const SECRET: &str = "secret";

/// What a challenge is for: its first 32 bytes. So a signature over it fits nothing else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Purpose(Digest);

impl Purpose {
    pub(crate) fn new(what: &Value) -> Self {
        Self(Digest::of_bytes(&canonical(what)))
    }

    pub(crate) fn vote(vote: &Vote) -> Self {
        Self::signing(&vote.message())
    }

    /// For the message of a vote, or of several.
    pub(crate) fn signing(message: &[u8]) -> Self {
        Self(Digest::of_bytes(message))
    }

    pub(crate) fn login() -> Self {
        Self::new(&json!("login"))
    }

    pub(crate) fn opens(self, challenge: &[u8]) -> bool {
        challenge.starts_with(self.0.as_bytes())
    }
}

/// A challenge of ours that has not expired. It is good once: see `Account::spend`.
pub(crate) struct Fresh {
    pub(crate) digest: Digest,
    pub(crate) expires_ms: i64,
}

/// The key with which the servers of one store know their own challenges.
pub(crate) struct Seal(hmac::Key);

impl Seal {
    /// The store's key, which the first server makes. It also notes where the page now is.
    pub(crate) async fn shared(store: &dyn Store, origin: &str) -> Outcome<Self> {
        loop {
            let view = store.read(&Read::new().record(PAGE, SECRET).record(PAGE, ORIGIN)).await?;
            let secret = match view.record(PAGE, SECRET) {
                Some(secret) => secret.to_vec(),
                None => random::<32>()?.to_vec(),
            };
            let mut note = Commit::new();
            note.write(PAGE, view.revision(PAGE)).put(SECRET, &*secret).put(ORIGIN, origin);
            if view.record(PAGE, ORIGIN) == Some(origin.as_bytes()) || commit(store, &note).await? {
                return Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &secret)));
            }
        }
    }

    /// The purpose, the expiry, 16 random bytes, and the HMAC of those.
    pub(crate) fn issue(&self, purpose: Purpose, expires_ms: i64) -> Outcome<Bytes> {
        let mut bytes =
            [&purpose.0.as_bytes()[..], &expires_ms.to_be_bytes(), &random::<16>()?].concat();
        bytes.extend(hmac::sign(&self.0, &bytes).as_ref());
        Ok(Bytes(bytes))
    }

    pub(crate) fn check(&self, challenge: &[u8], purpose: Purpose, now_ms: i64) -> Outcome<Fresh> {
        let expiry = challenge
            .split_last_chunk::<32>()
            .filter(|(body, tag)| hmac::verify(&self.0, body, *tag).is_ok())
            .and_then(|(body, _)| body.get(32..)?.first_chunk())
            .ok_or_else(|| Reason::BadProof.because("it answers no challenge of this gate's"))?;
        let expires_ms = i64::from_be_bytes(*expiry);
        if !purpose.opens(challenge) {
            return refuse(
                Reason::CeremonyMismatch,
                "that ceremony was made for another request or operation, so nothing was done",
            );
        }
        if now_ms >= expires_ms {
            return refuse(
                Reason::CeremonyExpired,
                "that ceremony took too long, so nothing was done; try again",
            );
        }
        Ok(Fresh { digest: Digest::of_bytes(challenge), expires_ms })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seal(secret: u8) -> Seal {
        Seal(hmac::Key::new(hmac::HMAC_SHA256, &[secret; 32]))
    }

    #[test]
    fn a_challenge_holds_only_whole_in_time_for_its_purpose_and_under_its_key() {
        let (ours, login) = (seal(1), Purpose::login());
        let reason = |outcome: Outcome<Fresh>| outcome.err().map(|it| it.0.reason().to_owned());
        let challenge = ours.issue(login, 1_000).unwrap();
        assert_eq!(reason(ours.check(&challenge, login, 999)), None);
        assert_eq!(reason(ours.check(&challenge, login, 1_000)).unwrap(), "CEREMONY_EXPIRED");
        assert_eq!(
            reason(ours.check(&challenge, Purpose::new(&json!(0)), 0)).unwrap(),
            "CEREMONY_MISMATCH"
        );
        assert_eq!(reason(seal(2).check(&challenge, login, 0)).unwrap(), "BAD_PROOF");
        for at in 0..challenge.len() {
            let mut bent = challenge.0.clone();
            bent[at] ^= 1;
            assert_eq!(reason(ours.check(&bent, login, 0)).unwrap(), "BAD_PROOF");
            assert_eq!(reason(ours.check(&challenge[..at], login, 0)).unwrap(), "BAD_PROOF");
        }
    }
}
