//! A new passkey's public key, from the attestation object. The statement in that object is passed
//! over: the page asks for none, and trusts no maker of authenticators more than another.

use super::{
    Bytes,
    cbor::{Item, Map},
    webauthn::{Checked, ED25519, ES256, RS256, UNKNOWN_ALGORITHM},
};

// The labels of a COSE key. What the negative ones mean depends on its type.
const KEY_TYPE: i128 = 1;
const ALGORITHM: i128 = 3;
const CURVE: i128 = -1;
const X: i128 = -2;
const Y: i128 = -3;
const MODULUS: i128 = -1;
const EXPONENT: i128 = -2;

// Its types, and its curves.
const OCTET_KEY_PAIR: i128 = 1;
const TWO_COORDINATES: i128 = 2;
const RSA: i128 = 3;
const P_256: i128 = 1;
const EDWARDS_25519: i128 = 6;

// DER's tags, and the contents of each algorithm's identifier.
const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
const SEQUENCE: u8 = 0x30;
const P_256_ID: &[u8] =
    b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
const ED25519_ID: &[u8] = b"\x06\x03\x2b\x65\x70";
const RSA_ID: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";

const UNREADABLE: &str = "its public key cannot be read";

pub(super) fn authenticator_data(mut object: &[u8]) -> Checked<&[u8]> {
    match Map::take(&mut object).and_then(|members| members.get(Item::Text(b"authData"))) {
        Some(Item::Bytes(data)) if object.is_empty() => Ok(data),
        _ => Err("its attestation object cannot be read"),
    }
}

/// The algorithm and the DER SubjectPublicKeyInfo of the COSE key that follows a credential's id.
pub(super) fn public_key(mut rest: &[u8], has_extensions: bool) -> Checked<(i32, Bytes)> {
    let key = CoseKey(Map::take(&mut rest).ok_or(UNREADABLE)?);
    if (has_extensions && Map::take(&mut rest).is_none()) || !rest.is_empty() {
        return Err("what follows its public key is not as its flags say");
    }
    let algorithm = key.integer(ALGORITHM).and_then(|it| it.try_into().ok()).ok_or(UNREADABLE)?;
    let (identifier, bits) = match algorithm {
        ES256 => (P_256_ID, key.p_256().ok_or("its public key is not one of P-256")?),
        ED25519 => (ED25519_ID, key.ed25519().ok_or("its public key is not one of Ed25519")?),
        RS256 => (RSA_ID, key.rsa().ok_or("its public key is not RSA of 2,048 to 8,192 bits")?),
        _ => return Err(UNKNOWN_ALGORITHM),
    };
    let info = der(SEQUENCE, &[&der(SEQUENCE, &[identifier]), &der(BIT_STRING, &[&[0], &bits])]);
    Ok((algorithm, Bytes(info)))
}

struct CoseKey<'a>(Map<'a>);

impl<'a> CoseKey<'a> {
    fn integer(&self, label: i128) -> Option<i128> {
        match self.0.get(Item::Integer(label))? {
            Item::Integer(value) => Some(value),
            _ => None,
        }
    }

    fn bytes(&self, label: i128) -> Option<&'a [u8]> {
        match self.0.get(Item::Integer(label))? {
            Item::Bytes(value) => Some(value),
            _ => None,
        }
    }

    fn coordinate(&self, label: i128) -> Option<&'a [u8]> {
        self.bytes(label).filter(|it| it.len() == 32)
    }

    /// A positive number, without its leading zeros.
    fn magnitude(&self, label: i128) -> Option<&'a [u8]> {
        let bytes = self.bytes(label)?;
        bytes.get(bytes.iter().position(|byte| *byte != 0)?..)
    }

    fn p_256(&self) -> Option<Vec<u8>> {
        const UNCOMPRESSED: &[u8] = &[4];
        let fits = self.integer(KEY_TYPE)? == TWO_COORDINATES && self.integer(CURVE)? == P_256;
        fits.then_some([UNCOMPRESSED, self.coordinate(X)?, self.coordinate(Y)?].concat())
    }

    fn ed25519(&self) -> Option<Vec<u8>> {
        let fits =
            self.integer(KEY_TYPE)? == OCTET_KEY_PAIR && self.integer(CURVE)? == EDWARDS_25519;
        fits.then_some(self.coordinate(X)?.into())
    }

    fn rsa(&self) -> Option<Vec<u8>> {
        let modulus = self.magnitude(MODULUS).filter(|it| (256..=1_024).contains(&it.len()))?;
        let exponent = self.magnitude(EXPONENT).filter(|it| it.len() <= 5)?;
        (self.integer(KEY_TYPE)? == RSA)
            .then(|| der(SEQUENCE, &[&der_integer(modulus), &der_integer(exponent)]))
    }
}

/// An element whose contents are `parts`, which are less than 64 KiB.
fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    let head = match (contents.len() as u16).to_be_bytes() {
        [0, length @ ..0x80] => vec![tag, length],
        [0, length] => vec![tag, 0x81, length],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [head, contents].concat()
}

fn der_integer(magnitude: &[u8]) -> Vec<u8> {
    let would_be_negative = magnitude.first().is_some_and(|high| *high >= 0x80);
    der(INTEGER, &[if would_be_negative { &[0] } else { &[] }, magnitude])
}
