//! Finding an approver's SSH key, and signing with it.

mod agent;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use pawl_config::command::read_text;
use pawl_gate::{
    SignedVote, Vote,
    ssh::{self, PrivateKey, PublicKey},
};
use pawl_protocol::{model::Batch, reason::Reason};

use crate::failure::{Failure, Result};

/// What `init` calls the key that it makes for someone who has none.
pub const OWN_KEY: &str = "approver.key";

/// A key, and where its private half is.
#[derive(Clone)]
pub enum Key {
    File(Box<PrivateKey>, PathBuf),
    /// Only `ssh-agent` could sign with it.
    Public(PublicKey),
}

impl Key {
    pub fn read(path: &Path) -> std::result::Result<Self, String> {
        let text = read_text(path).map_err(|error| error.to_string())?;
        match text.trim_start().starts_with("-----BEGIN") {
            true => {
                PrivateKey::from_openssh(&text).map(|key| Self::File(Box::new(key), path.into()))
            }
            false => text.parse().map(Self::Public),
        }
        .map_err(|error| error.to_string())
    }

    pub fn named(path: &Path) -> Result<Self> {
        Self::read(path).map_err(|why| Failure::file(path, why))
    }

    /// The user's keys: those in `~/.ssh`, the usual names first, and then those of `ssh-agent`.
    pub fn usual() -> impl Iterator<Item = Self> {
        let folder = env::home_dir().map(|home| home.join(".ssh"));
        let files = folder
            .and_then(|folder| fs::read_dir(folder).ok())
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let is_private = |path: &PathBuf| {
            path.with_added_extension("pub").exists()
                || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"id_"))
        };
        let mut paths = Vec::from_iter(files.filter(is_private));
        let rank = |path: &Path| {
            ["id_rsa", "id_ecdsa", "id_ed25519"].iter().position(|usual| path.ends_with(usual))
        };
        paths.sort_by_key(|path| (std::cmp::Reverse(rank(path)), path.clone()));
        let held = std::iter::once_with(agent::keys).flatten().map(Self::Public);
        paths.into_iter().filter_map(|path| Self::read(&path).ok()).chain(held)
    }

    pub fn public(&self) -> PublicKey {
        match self {
            Self::File(key, _) => key.public_key(),
            Self::Public(key) => key.clone(),
        }
    }

    /// A key that can sign: by itself, through the agent, or once its passphrase is given.
    pub fn unlock(self) -> Result<Self> {
        let public = self.public();
        match self {
            // A security key's file holds only a handle, which the agent knows how to use.
            Self::File(ref key, _)
                if !key.is_locked() && !public.to_string().starts_with("sk-") =>
            {
                Ok(self)
            }
            _ if agent::keys().contains(&public) => Ok(Self::Public(public)),
            Self::File(key, path) if key.is_locked() => {
                let prompt = format!(
                    "Passphrase for {}: ",
                    pawl_gate::text::visible(&path.to_string_lossy())
                );
                let passphrase = rpassword::prompt_password(prompt)
                    .map_err(|_| Failure::file(&path, "the key has a passphrase, and there is no terminal to ask for it; load the key with ssh-add"))?;
                Ok(Self::File(
                    Box::new(key.unlock(&passphrase).map_err(|error| Failure::file(&path, error))?),
                    path,
                ))
            }
            _ => Err(Failure::Usage(format!(
                "ssh-agent does not hold the key {}; load it with ssh-add, or give --key the private key",
                public.fingerprint()
            ))),
        }
    }

    pub fn sign(&self, namespace: &str, message: &[u8]) -> Result<String> {
        match self {
            Self::File(key, _) => Ok(key.sign(namespace, message)?),
            Self::Public(key) => {
                let signature = key.sign_with(namespace, message, |key, data| {
                    agent::sign(key, data).map_err(|error| {
                        Failure::Machine(format!("ssh-agent did not sign: {error}"))
                    })
                })?;
                pawl_receipts::ssh::require_presence(&signature)
                    .map_err(|error| Failure::Usage(error.to_string()))?;
                Ok(signature)
            }
        }
    }
}

/// An approver whose key is ready to sign.
#[derive(Clone)]
pub struct Approver {
    pub name: String,
    pub key: Key,
}

impl Approver {
    /// The approver who has the key in `file`, or else one of the user's own keys.
    pub fn find(
        approvers: &BTreeMap<String, (String, u64)>,
        folder: &Path,
        file: Option<&Path>,
    ) -> Result<Self> {
        let owner = |key: &Key| {
            let public = key.public().to_string();
            approvers.iter().find(|(_, (known, _))| *known == public).map(|(name, _)| name.clone())
        };
        let (name, key) = match file.map(Key::named).transpose()? {
            Some(key) => {
                let stranger = || {
                    format!(
                        "the key {} is no approver's; add it under [approvers], and run pawl apply-policy",
                        key.public().fingerprint()
                    )
                };
                (owner(&key).ok_or_else(|| Reason::NotAnApprover.because(stranger()))?, key)
            }
            None => Key::usual()
                .chain(Key::read(&folder.join(OWN_KEY)))
                .find_map(|key| Some((owner(&key)?, key)))
                .ok_or_else(|| {
                    Failure::Usage(
                        "no key in ~/.ssh or ssh-agent is an approver's; give yours with --key"
                            .into(),
                    )
                })?,
        };
        Ok(Self { name, key: key.unlock()? })
    }

    pub fn sign(&self, mut vote: Vote, why: Option<&str>) -> Result<SignedVote> {
        vote.reason = why.map(Into::into);
        let signature = self.key.sign(ssh::NAMESPACE, &vote.message())?;
        Ok(vote.proved(&self.name, ssh::SCHEME, signature))
    }

    /// One signature for all. A single vote is signed as any other, which every release can read.
    pub fn sign_together(
        &self,
        mut votes: Vec<Vote>,
        why: Option<&str>,
    ) -> Result<Vec<SignedVote>> {
        if votes.len() == 1 {
            return Ok(vec![self.sign(votes.remove(0), why)?]);
        }
        votes.iter_mut().for_each(|vote| vote.reason = why.map(Into::into));
        let batch = Batch::new(votes)?;
        let signature = self.key.sign(ssh::BATCH_NAMESPACE, &batch.message())?;
        Ok(batch.proved(&self.name, Batch::SSH, signature))
    }
}
