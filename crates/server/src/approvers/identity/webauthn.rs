//! The checks of WebAuthn Level 3, §7.1 and §7.2, that a relying party with no use for attestation needs.
//!
//! They take the challenge from the caller, so that it can be the digest of a decision, and hold no
//! state, so that an audit can repeat them.

use pawl_receipts::Digest;
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use serde::{Deserialize, Serialize};

use super::Bytes;
use crate::origins::host_of;

/// COSE's numbers for ES256, Ed25519 and RS256, in order of preference.
pub(crate) const ALGORITHMS: [i32; 3] = [-7, -8, -257];
const PRESENT_AND_VERIFIED: u8 = 0b101;
const HAS_CREDENTIAL: u8 = 0b100_0000;
/// The relying party's hash, the flags and the counter.
const HEADER: usize = 37;
const MAX_CLIENT_DATA: usize = 2_048;

type Checked<T> = Result<T, &'static str>;

/// A passkey's public half.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Credential {
    pub(crate) id: Bytes,
    /// The host name that it is for.
    pub(crate) site: String,
    pub(crate) algorithm: i32,
    /// A DER SubjectPublicKeyInfo.
    pub(crate) public_key: Bytes,
}

/// What `navigator.credentials.create` gives.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Creation {
    pub(crate) client_data: Bytes,
    authenticator_data: Bytes,
    algorithm: i32,
    public_key: Bytes,
}

/// What `navigator.credentials.get` gives.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Assertion {
    pub(crate) id: Bytes,
    pub(crate) client_data: Bytes,
    pub(crate) authenticator_data: Bytes,
    pub(crate) signature: Bytes,
}

/// What the browser says of a ceremony.
#[derive(Deserialize)]
pub(crate) struct ClientData {
    #[serde(rename = "type")]
    kind: String,
    pub(crate) challenge: Bytes,
    pub(crate) origin: String,
    #[serde(default, rename = "crossOrigin")]
    is_framed: bool,
}

/// Checks what both ceremonies share.
fn check(kind: &str, site: &str, client: &[u8], authenticator: &[u8]) -> Checked<ClientData> {
    let client = Some(client).filter(|it| it.len() <= MAX_CLIENT_DATA);
    let client: ClientData = client
        .and_then(|it| serde_json::from_slice(it).ok())
        .ok_or("its client data cannot be read")?;
    let header =
        authenticator.first_chunk::<HEADER>().ok_or("its authenticator data is cut short")?;
    if client.kind != kind {
        Err("it is another kind of ceremony")
    } else if client.is_framed {
        Err("it was made inside another site's frame")
    } else if host_of(&client.origin) != site
        || !header.starts_with(Digest::of_bytes(site.as_bytes()).as_bytes())
    {
        Err("it was made for another site")
    } else if header[32] & PRESENT_AND_VERIFIED != PRESENT_AND_VERIFIED {
        Err("the authenticator did not verify its user")
    } else {
        Ok(client)
    }
}

impl Creation {
    pub(crate) fn check(&self, site: &str) -> Checked<(Credential, ClientData)> {
        let client = check("webauthn.create", site, &self.client_data, &self.authenticator_data)?;
        // After the header come the authenticator's model, in 16 bytes, and the id with its length.
        let id = Some(&self.authenticator_data)
            .filter(|data| data[32] & HAS_CREDENTIAL != 0)
            .and_then(|data| data.get(HEADER + 16..)?.split_first_chunk())
            .and_then(|(length, rest)| rest.get(..u16::from_be_bytes(*length).into()))
            .filter(|id| (1..=1_023).contains(&id.len()))
            .ok_or("it holds no credential")?;
        let credential = Credential {
            id: Bytes(id.into()),
            site: site.into(),
            algorithm: self.algorithm,
            public_key: self.public_key.clone(),
        };
        credential.key()?;
        Ok((credential, client))
    }
}

impl Credential {
    fn key(&self) -> Checked<UnparsedPublicKey<&[u8]>> {
        let algorithm: &'static dyn VerificationAlgorithm = match self.algorithm {
            -7 => &signature::ECDSA_P256_SHA256_ASN1,
            -8 => &signature::ED25519,
            -257 => &signature::RSA_PKCS1_2048_8192_SHA256,
            _ => return Err("its algorithm is not ES256, Ed25519 or RS256"),
        };
        let key = Some(&self.public_key)
            .filter(|key| key.len() <= 1_100)
            .and_then(|key| subject_key(key));
        Ok(UnparsedPublicKey::new(algorithm, key.ok_or("its public key cannot be read")?))
    }

    /// Checks that this passkey made `assertion`, with its user verified. The caller checks the challenge.
    pub(crate) fn check(&self, assertion: &Assertion) -> Checked<ClientData> {
        let Assertion { id, client_data, authenticator_data, signature } = assertion;
        if *id != self.id {
            return Err("it is another passkey's");
        }
        let client = check("webauthn.get", &self.site, client_data, authenticator_data)?;
        let signed = [authenticator_data, &Digest::of_bytes(client_data).as_bytes()[..]].concat();
        self.key()?.verify(&signed, signature).map_err(|_| "its signature does not verify")?;
        Ok(client)
    }
}

impl Assertion {
    /// How often the passkey has signed. One that is synced between devices always says 0.
    pub(crate) fn counter(&self) -> u32 {
        let bytes = self.authenticator_data.get(HEADER - 4..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |bytes| u32::from_be_bytes(*bytes))
    }
}

/// The key in `SEQUENCE { SEQUENCE algorithm, BIT STRING key }`.
fn subject_key(der: &[u8]) -> Option<&[u8]> {
    fn element(tag: u8, der: &[u8]) -> Option<(&[u8], &[u8])> {
        match *der.strip_prefix(&[tag])? {
            [short @ 0..=0x7f, ref rest @ ..] | [0x81, short, ref rest @ ..] => {
                rest.split_at_checked(short.into())
            }
            [0x82, high, low, ref rest @ ..] => {
                rest.split_at_checked(u16::from_be_bytes([high, low]).into())
            }
            _ => None,
        }
    }
    let (_, rest) = element(0x30, element(0x30, der)?.0)?;
    element(0x03, rest)?.0.strip_prefix(&[0])
}
