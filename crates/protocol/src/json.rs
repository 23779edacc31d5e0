//! Our own types as JSON: to store, and to digest.

use pawl_receipts::Digest;
use serde::Serialize;

/// The stored form of one of our types.
#[expect(clippy::expect_used, reason = "our types have only string keys")]
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    serde_json::to_writer(&mut bytes, value).expect("a stored type has a JSON form");
    bytes
}

/// Its RFC 8785 form.
#[expect(clippy::expect_used, reason = "our types have only string keys")]
pub fn canonical(value: &impl Serialize) -> Vec<u8> {
    pawl_receipts::canonical_json(value).expect("a stored type has a canonical form")
}

/// The SHA-256 of that.
pub fn digest_of(value: &impl Serialize) -> Digest {
    Digest::of_bytes(&canonical(value))
}
