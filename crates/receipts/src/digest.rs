//! SHA-256 digests, written as lowercase hex.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

use crate::canonical::{Atom, NotJson, canonical_json, write_members, write_value};

/// A SHA-256 digest. Its text and JSON form is 64 lowercase hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest([u8; 32]);

/// Text that is not a digest.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a digest is 64 lowercase hex digits")]
#[non_exhaustive]
pub struct InvalidDigest;

impl Digest {
    /// All zeros: what the first receipt of a chain points back to.
    pub const ZERO: Self = Self([0; 32]);

    /// The digest of `value`'s RFC 8785 form. See [`canonical_json`] for what that form rounds.
    pub fn of(value: &impl Serialize) -> Result<Self, NotJson> {
        canonical_json(value).map(|bytes| Self::of_bytes(&bytes))
    }

    /// [`Digest::of`] for a value that is JSON already, and so cannot fail.
    pub fn of_json(value: &serde_json::Value) -> Self {
        Self::of_written(|out| write_value(value, out))
    }

    /// The same digest as [`Digest::of`] gives for an object with these members, several times
    /// faster. Keys are as in [`Atom::Object`].
    #[doc(hidden)]
    pub fn of_flat<const N: usize>(mut members: [(&str, Atom<'_>); N]) -> Self {
        Self::of_written(|out| write_members(&mut members, out))
    }

    /// The same digest as [`Digest::of_json`] gives for the value that `atom` stands for.
    #[doc(hidden)]
    pub fn of_atom(mut atom: Atom<'_>) -> Self {
        Self::of_written(|out| atom.write(out))
    }

    fn of_written(write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut bytes = Vec::with_capacity(512);
        write(&mut bytes);
        Self::of_bytes(&bytes)
    }

    /// The digest of exactly these bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The 32 bytes of the digest.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(crate) fn hex(&self) -> Hex {
        // With no table, many digits are made at a time.
        let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
        let mut hex = [0; 64];
        for (pair, byte) in hex.as_chunks_mut().0.iter_mut().zip(self.0) {
            *pair = [digit(byte >> 4), digit(byte & 15)];
        }
        Hex(hex)
    }
}

/// A digest's text, on the stack.
pub(crate) struct Hex([u8; 64]);

impl Hex {
    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl FromStr for Digest {
    type Err = InvalidDigest;

    fn from_str(text: &str) -> Result<Self, InvalidDigest> {
        let text: &[u8; 64] = text.as_bytes().try_into().map_err(|_| InvalidDigest)?;
        // With no branch on the digits, which are random, many are read at a time.
        let is_hex =
            text.iter().fold(true, |all, byte| all & matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let digit = |at: usize| (text[at] & 15) + 9 * (text[at] >> 6);
        is_hex
            .then(|| Self(std::array::from_fn(|at| digit(2 * at) << 4 | digit(2 * at + 1))))
            .ok_or(InvalidDigest)
    }
}

impl TryFrom<String> for Digest {
    type Error = InvalidDigest;

    fn try_from(text: String) -> Result<Self, InvalidDigest> {
        text.parse()
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.hex().as_str())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.hex().as_str())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
