//! The link that enrols a passkey. Its secret is the seed of a key, which signs that one passkey.

use std::fmt;

use pawl_gate::{
    Answer, Gate,
    ssh::{PrivateKey, PublicKey, SshError},
};
use pawl_protocol::reason::Reason;
use pawl_receipts::{Timestamp, ssh::require_presence};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Bytes,
    account::{Approver, Link, handle},
    canonical,
    passkey::{self, Certificate},
    random, text,
    webauthn::Credential,
};
use crate::approvers::{Outcome, refuse};

const LIFE_MS: i64 = 10 * 60_000;

/// A link that will enrol one passkey. Have the approver's SSH key sign its
/// [`message`](Self::message), and [lodge](Voucher::lodge) the [`voucher`](Self::voucher).
pub struct Enrollment {
    secret: [u8; 32],
    unsigned: Voucher,
}

/// An approver's word that whoever holds one link is they. It holds no secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Voucher {
    gate: String,
    approver: String,
    link_key: String,
    signature: String,
}

impl Enrollment {
    /// The namespace in which the message is signed.
    pub const NAMESPACE: &str = "pawl-enroll";

    /// A new link for `approver`, at the gate with this [id](pawl_gate::Overview::gate).
    pub fn new(gate: &str, approver: &str) -> Answer<Self> {
        let secret = random()?;
        let link_key = PrivateKey::from_seed(&secret).public_key().to_string();
        let (gate, approver) = (gate.into(), approver.into());
        Ok(Self {
            secret,
            unsigned: Voucher { gate, approver, link_key, signature: String::new() },
        })
    }

    /// The bytes to sign: `{"approver":…,"gate":…,"link_key":…,"version":1}` in RFC 8785 form.
    pub fn message(&self) -> Vec<u8> {
        self.unsigned.message()
    }

    /// The voucher, with the armoured SSH signature of the message.
    pub fn voucher(&self, signature: impl Into<String>) -> Voucher {
        Voucher { signature: signature.into(), ..self.unsigned.clone() }
    }

    /// The link, which is the secret. That is in its fragment, so no proxy logs it.
    pub fn link(&self, origin: &str) -> String {
        let Voucher { gate, approver, .. } = &self.unsigned;
        format!("{origin}/enroll#{}.{}", handle(gate, approver), text(&self.secret))
    }
}

impl fmt::Debug for Enrollment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Enrollment")
            .field("approver", &self.unsigned.approver)
            .finish_non_exhaustive()
    }
}

impl Voucher {
    /// Makes the link good for one use in the next ten minutes, and gives when it expires. If the
    /// store fails, the refusal is `UNAVAILABLE`.
    pub async fn lodge(&self, gate: &Gate) -> Answer<Timestamp> {
        self.try_lodge(gate).await.map_err(|refused| refused.0)
    }

    async fn try_lodge(&self, gate: &Gate) -> Outcome<Timestamp> {
        let id = gate.overview().await?.gate;
        self.require_gate(&id).map_err(|fault| Reason::NotAnApprover.because(fault))?;
        let Some(approver) = Approver::with_handle(gate, &id, &handle(&id, &self.approver)).await?
        else {
            return refuse(
                Reason::NotAnApprover,
                "the voucher is for no approver of this gate's active policy",
            );
        };
        self.verify(&approver.key).and_then(|()| require_presence(&self.signature)).map_err(
            |cause| {
                Reason::BadProof.because(format!("the voucher is not {}'s: {cause}", approver.name))
            },
        )?;
        let lodged = approver.amend(gate, |account, now| {
            account.invite(Link { voucher: self.clone(), expires_ms: now + LIFE_MS, used: false })
        });
        Timestamp::from_unix_ms(lodged.await?)
            .or_else(|_| refuse(Reason::Unavailable, "the store's clock is broken"))
    }

    pub(crate) fn approver(&self) -> &str {
        &self.approver
    }

    /// One SSH key may approve at several gates, and each of those sees its own links' secrets.
    pub(crate) fn require_gate(&self, gate: &str) -> Result<(), &'static str> {
        if self.gate == gate { Ok(()) } else { Err("the voucher was signed for another gate") }
    }

    pub(super) fn link_key(&self) -> &str {
        &self.link_key
    }

    fn message(&self) -> Vec<u8> {
        let Self { gate, approver, link_key, .. } = self;
        canonical(
            &json!({ "approver": approver, "gate": gate, "link_key": link_key, "version": 1 }),
        )
    }

    pub(super) fn verify(&self, key: &str) -> Result<(), SshError> {
        key.parse::<PublicKey>()?.verify(Enrollment::NAMESPACE, &self.message(), &self.signature)
    }
}

/// A link's fragment, as the page sends it back.
pub(crate) struct Opened {
    pub(crate) handle: String,
    /// The public half.
    pub(crate) link_key: String,
    key: PrivateKey,
}

impl Opened {
    pub(crate) fn read(fragment: &str) -> Option<Self> {
        let (handle, secret) = fragment.split_once('.')?;
        let key =
            PrivateKey::from_seed(&Bytes::try_from(secret.to_owned()).ok()?.0.try_into().ok()?);
        Some(Self { handle: handle.into(), link_key: key.public_key().to_string(), key })
    }

    pub(crate) fn certify(&self, voucher: Voucher, credential: Credential) -> Outcome<Certificate> {
        let signature = (self.key.sign(passkey::NAMESPACE, &passkey::message(&credential)))
            .map_err(|cause| Reason::Unavailable.because(cause.to_string()))?;
        Ok(Certificate { voucher, credential, signature })
    }
}
