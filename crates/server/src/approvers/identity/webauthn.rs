//! The checks of WebAuthn Level 3, §7.1 and §7.2, that a relying party with no use for attestation needs.
//!
//! They take the challenge from the caller, so that it can be the digest of a decision, and hold no
//! state, so that an audit can repeat them.

use pawl_receipts::Digest;
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{Bytes, attestation};
use crate::origins::host_of;

// COSE's numbers for the algorithms.
pub(super) const ES256: i32 = -7;
pub(super) const ED25519: i32 = -8;
pub(super) const RS256: i32 = -257;
/// In order of preference.
pub(crate) const ALGORITHMS: [i32; 3] = [ES256, ED25519, RS256];
const PRESENT_AND_VERIFIED: u8 = 0b101;
const BACKUP_ELIGIBLE: u8 = 0b1000;
const BACKED_UP: u8 = 0b1_0000;
const HAS_CREDENTIAL: u8 = 0b100_0000;
const HAS_EXTENSIONS: u8 = 0b1000_0000;
const MAX_CLIENT_DATA: usize = 2_048;
const FRAMED: &str = "it was made inside another site's frame";
pub(super) const UNKNOWN_ALGORITHM: &str = "its algorithm is not ES256, Ed25519 or RS256";

pub(super) type Checked<T> = Result<T, &'static str>;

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
#[serde(untagged, deny_unknown_fields)]
pub(crate) enum Creation {
    Attested {
        client_data: Bytes,
        attestation_object: Bytes,
    },
    /// As the first release's script sends it, from methods that some passkey managers lack.
    Extracted {
        client_data: Bytes,
        authenticator_data: Bytes,
        algorithm: i32,
        public_key: Bytes,
    },
}

/// A new passkey, which has passed every check but that of its challenge.
pub(crate) struct Created {
    pub(crate) credential: Credential,
    pub(crate) client: ClientData,
    pub(crate) state: State,
}

/// What an authenticator says of a passkey in each ceremony.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct State {
    /// How often it has signed. One that is synced between devices always says 0.
    pub(crate) counter: u32,
    /// Whether it can be copied to other devices, which is fixed when it is made.
    pub(crate) is_backup_eligible: bool,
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
    #[serde(default, rename = "topOrigin")]
    framed_by: Option<IgnoredAny>,
}

/// The parts of authenticator data.
struct AuthenticatorData<'a> {
    site_digest: &'a [u8; 32],
    flags: u8,
    counter: u32,
    rest: &'a [u8],
}

impl ClientData {
    fn read(json: &[u8]) -> Checked<Self> {
        Some(json)
            .filter(|json| json.len() <= MAX_CLIENT_DATA)
            .and_then(|json| serde_json::from_slice(json).ok())
            .ok_or("its client data cannot be read")
    }
}

impl<'a> AuthenticatorData<'a> {
    fn read(bytes: &'a [u8]) -> Checked<Self> {
        let split = || {
            let (site_digest, rest) = bytes.split_first_chunk()?;
            let (flags, rest) = rest.split_first()?;
            let (counter, rest) = rest.split_first_chunk()?;
            Some(Self { site_digest, flags: *flags, counter: u32::from_be_bytes(*counter), rest })
        };
        split().ok_or("its authenticator data is cut short")
    }

    fn has(&self, flags: u8) -> bool {
        self.flags & flags == flags
    }

    /// A new credential's id, and what follows it.
    fn credential(&self) -> Option<(&'a [u8], &'a [u8])> {
        // The authenticator's model comes first, in 16 bytes.
        let (length, rest) = self.rest.get(16..)?.split_first_chunk()?;
        let length = usize::from(u16::from_be_bytes(*length));
        let is_there = self.has(HAS_CREDENTIAL) && (1..=1_023).contains(&length);
        rest.split_at_checked(length).filter(|_| is_there)
    }
}

/// Checks what both ceremonies share.
fn check(kind: &str, site: &str, client: &ClientData, data: &AuthenticatorData<'_>) -> Checked<()> {
    if client.kind != kind {
        Err("it is another kind of ceremony")
    } else if client.is_framed {
        Err(FRAMED)
    } else if host_of(&client.origin) != site
        || data.site_digest != Digest::of_bytes(site.as_bytes()).as_bytes()
    {
        Err("it was made for another site")
    } else if !data.has(PRESENT_AND_VERIFIED) {
        Err("the authenticator did not verify its user")
    } else {
        Ok(())
    }
}

/// What only a new ceremony must pass. The first release stored votes without these checks.
fn admit(client: &ClientData, data: &AuthenticatorData<'_>) -> Checked<State> {
    let is_backup_eligible = data.has(BACKUP_ELIGIBLE);
    if client.framed_by.is_some() {
        Err(FRAMED)
    } else if data.has(BACKED_UP) && !is_backup_eligible {
        Err("the authenticator says that it backed up a passkey which cannot be backed up")
    } else {
        Ok(State { counter: data.counter, is_backup_eligible })
    }
}

impl Creation {
    pub(crate) fn check(&self, site: &str) -> Checked<Created> {
        let (client, data) = match self {
            Self::Attested { client_data, attestation_object } => {
                (client_data, attestation::authenticator_data(attestation_object)?)
            }
            Self::Extracted { client_data, authenticator_data, .. } => {
                (client_data, &authenticator_data[..])
            }
        };
        let client = ClientData::read(client)?;
        let data = AuthenticatorData::read(data)?;
        check("webauthn.create", site, &client, &data)?;
        let state = admit(&client, &data)?;
        let (id, rest) = data.credential().ok_or("it holds no credential")?;
        let (algorithm, public_key) = match self {
            Self::Attested { .. } => attestation::public_key(rest, data.has(HAS_EXTENSIONS))?,
            Self::Extracted { algorithm, public_key, .. } => (*algorithm, public_key.clone()),
        };
        let credential =
            Credential { id: Bytes(id.into()), site: site.into(), algorithm, public_key };
        credential.key()?;
        Ok(Created { credential, client, state })
    }
}

impl Credential {
    fn key(&self) -> Checked<UnparsedPublicKey<&[u8]>> {
        let algorithm: &'static dyn VerificationAlgorithm = match self.algorithm {
            ES256 => &signature::ECDSA_P256_SHA256_ASN1,
            ED25519 => &signature::ED25519,
            RS256 => &signature::RSA_PKCS1_2048_8192_SHA256,
            _ => return Err(UNKNOWN_ALGORITHM),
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
        let client = ClientData::read(client_data)?;
        check("webauthn.get", &self.site, &client, &AuthenticatorData::read(authenticator_data)?)?;
        let signed = [authenticator_data, &Digest::of_bytes(client_data).as_bytes()[..]].concat();
        self.key()?.verify(&signed, signature).map_err(|_| "its signature does not verify")?;
        Ok(client)
    }
}

impl Assertion {
    /// Checks what is asked of a new ceremony beyond [`Credential::check`].
    pub(crate) fn admit(&self) -> Checked<State> {
        let client = ClientData::read(&self.client_data)?;
        admit(&client, &AuthenticatorData::read(&self.authenticator_data)?)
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

#[cfg(test)]
mod tests;
