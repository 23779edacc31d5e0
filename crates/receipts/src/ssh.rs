//! Signatures with OpenSSH keys, in the format of `ssh-keygen -Y sign` (SSHSIG).
//!
//! Ed25519, ECDSA and RSA keys sign and verify. A signature names a *namespace*, so that one made
//! for one purpose fits no other.

use std::{fmt, str::FromStr};

use ssh_key::{Algorithm, HashAlg, LineEnding, Signature, SshSig, private::Ed25519Keypair};

const HASH: HashAlg = HashAlg::Sha512;
/// A security key's signature ends with its flags, in one byte, and its counter, in four.
const FLAGS_FROM_END: usize = 4;
const USER_PRESENT: u8 = 1;

/// A key or a signature that cannot be read, made or verified. It never holds key material.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SshError(String);

fn because(what: &'static str) -> impl Fn(ssh_key::Error) -> SshError {
    move |error| SshError(format!("{what} ({error})"))
}

/// Refuses the armoured `signature` of a security key that was not touched, as `sshd` does.
///
/// That is for a signature which is being given now. [`PublicKey::verify`] makes no such check, as
/// `ssh-keygen -Y verify` makes none, so what was once accepted goes on verifying.
#[doc(hidden)]
pub fn require_presence(signature: &str) -> Result<(), SshError> {
    let signature = SshSig::from_pem(signature).map_err(because("it is not an SSH signature"))?;
    let key = signature.public_key().algorithm();
    if !matches!(key, Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256) {
        return Ok(());
    }
    match signature.signature_bytes().iter().nth_back(FLAGS_FROM_END) {
        Some(flags) if flags & USER_PRESENT != 0 => Ok(()),
        _ => Err(SshError(
            "the security key signed without a touch; use one that was made without no-touch-required"
                .into(),
        )),
    }
}

/// An OpenSSH public key. Its text is `ALGORITHM BASE64`: reading drops the comment, so that one
/// key has one spelling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublicKey(ssh_key::PublicKey);

impl PublicKey {
    /// Reads a key in SSH's wire encoding, as `ssh-agent` lists it.
    pub fn from_wire(bytes: &[u8]) -> Result<Self, SshError> {
        ssh_key::PublicKey::from_bytes(bytes)
            .map(Self)
            .map_err(because("it is not an SSH public key"))
    }

    /// `SHA256:…`, as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }

    /// Checks that this key made the armoured `signature` of `message` in `namespace`.
    pub fn verify(&self, namespace: &str, message: &[u8], signature: &str) -> Result<(), SshError> {
        let signature =
            SshSig::from_pem(signature).map_err(because("it is not an SSH signature"))?;
        if signature.public_key() != self.0.key_data() {
            let signer = signature.public_key().fingerprint(HashAlg::Sha256);
            return Err(SshError(format!(
                "it was signed by {signer}, not by {}",
                self.fingerprint()
            )));
        }
        self.0
            .verify(namespace, message, &signature)
            .map_err(because("the signature does not verify"))
    }

    /// Signs with a private half that is held elsewhere, as by `ssh-agent`. `sign` gets this key
    /// and the data, and gives the signature, all in SSH's wire encoding. The result is verified.
    pub fn sign_with<E: From<SshError>>(
        &self,
        namespace: &str,
        message: &[u8],
        sign: impl FnOnce(&[u8], &[u8]) -> Result<Vec<u8>, E>,
    ) -> Result<String, E> {
        let cannot = because("it cannot be signed");
        let data = SshSig::signed_data(namespace, HASH, message).map_err(&cannot)?;
        let raw = sign(&self.0.to_bytes().map_err(&cannot)?, &data)?;
        let signature = Signature::try_from(raw.as_slice())
            .and_then(|signature| {
                SshSig::new(self.0.key_data().clone(), namespace, HASH, signature)?
                    .to_pem(LineEnding::LF)
            })
            .map_err(&cannot)?;
        self.verify(namespace, message, &signature)?;
        Ok(signature)
    }
}

impl FromStr for PublicKey {
    type Err = SshError;

    fn from_str(text: &str) -> Result<Self, SshError> {
        let text = text.trim();
        if text.starts_with("-----BEGIN") {
            return Err(SshError(
                "it is a private key; give the public one, from the .pub file".into(),
            ));
        }
        if text.lines().count() > 1 {
            return Err(SshError("it has several lines; give one public key".into()));
        }
        let key = ssh_key::PublicKey::from_openssh(text)
            .map_err(because("it is not an OpenSSH public key"))?;
        Ok(Self(key.key_data().clone().into()))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_openssh().map_err(|_| fmt::Error)?)
    }
}

/// An OpenSSH private key, which may still be locked by its passphrase.
#[derive(Clone)]
pub struct PrivateKey(ssh_key::PrivateKey);

impl PrivateKey {
    /// The Ed25519 key of `seed`, which must come from a cryptographic random source.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(Ed25519Keypair::from_seed(seed).into())
    }

    /// Reads the text of an OpenSSH private key file.
    pub fn from_openssh(text: &str) -> Result<Self, SshError> {
        ssh_key::PrivateKey::from_openssh(text.trim())
            .map(Self)
            .map_err(because("it is not an OpenSSH private key"))
    }

    /// The text of the key's file. Unless the key is locked, that is the secret itself.
    pub fn to_openssh(&self) -> Result<String, SshError> {
        Ok(self
            .0
            .to_openssh(LineEnding::LF)
            .map_err(because("the key cannot be written"))?
            .to_string())
    }

    /// The public half, which is readable even while the key is locked.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.public_key().key_data().clone().into())
    }

    /// Whether it needs its passphrase before it can sign.
    pub fn is_locked(&self) -> bool {
        self.0.is_encrypted()
    }

    /// The key, unlocked.
    pub fn unlock(&self, passphrase: &str) -> Result<Self, SshError> {
        self.0
            .decrypt(passphrase)
            .map(Self)
            .map_err(because("the passphrase does not unlock the key"))
    }

    /// The armoured signature of `message` in `namespace`.
    pub fn sign(&self, namespace: &str, message: &[u8]) -> Result<String, SshError> {
        if self.is_locked() {
            return Err(SshError("the key is locked by a passphrase".into()));
        }
        self.0
            .sign(namespace, HASH, message)
            .and_then(|it| it.to_pem(LineEnding::LF))
            .map_err(because("the key cannot sign"))
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PrivateKey").field(&self.public_key().fingerprint()).finish()
    }
}
