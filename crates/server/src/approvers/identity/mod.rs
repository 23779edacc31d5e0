//! Who an approver is.
//!
//! Their SSH key signs a voucher for the key of one link (`enrollment`). That key signs one passkey,
//! and the passkey signs each decision (`passkey`, `webauthn`; `attestation` and `cbor` read a new
//! one's key). `challenge` keeps each signature fresh and to its purpose, and `account` is what the
//! store holds.

pub(crate) mod account;
mod attestation;
mod cbor;
pub(crate) mod challenge;
pub(crate) mod enrollment;
pub(crate) mod passkey;
pub(crate) mod webauthn;

use std::ops::Deref;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use pawl_gate::Answer;
use pawl_protocol::reason::Reason;
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

/// Bytes that are unpadded base64url in JSON, as WebAuthn has them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Bytes(pub(crate) Vec<u8>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_URL_SAFE_NO_PAD.decode(text).map(Self)
    }
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        text(&bytes)
    }
}

pub(crate) fn text(bytes: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub(crate) fn random<const N: usize>() -> Answer<[u8; N]> {
    let mut bytes = [0; N];
    let failed = |_| Reason::Unavailable.because("the system's random source failed");
    SystemRandom::new().fill(&mut bytes).map(|()| bytes).map_err(failed)
}

/// The RFC 8785 form of an object that is to be signed.
#[expect(clippy::expect_used, reason = "a `Value` has only string keys and finite numbers")]
pub(crate) fn canonical(object: &serde_json::Value) -> Vec<u8> {
    pawl_receipts::canonical_json(object).expect("every `Value` has a canonical form")
}
