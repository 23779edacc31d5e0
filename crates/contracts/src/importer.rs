//! The way in for artifacts from elsewhere.

use std::{fmt, sync::Arc};

use serde_json::Value;

use crate::{
    Artifact, Code, Extension, ImportError, SCHEMA_VERSION, Timestamp, meaning,
    wire::{Measure, Read, Tape},
};

/// Checks, in turn, the JSON bounds, the version, the structure and the meaning of an artifact, and
/// stops at the first stage that finds a fault. What it accepts still carries no authority.
#[derive(Debug, Clone, Default)]
pub struct Importer {
    now: Option<Timestamp>,
    validators: Vec<Validator>,
}

type Validate = dyn Fn(&Value) -> Result<(), String> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Validator {
    id: Arc<str>,
    version: Arc<str>,
    pub validate: Arc<Validate>,
}

impl Importer {
    /// An importer with no validators, which does not know the time and so checks no expiry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also requires that restrictions expire after `now`, and that a qualification holds at it.
    #[must_use]
    pub fn now(mut self, now: Timestamp) -> Self {
        self.now = Some(now);
        self
    }

    /// Supports the extension of exactly this `id` and `version`. `validate` is given its data,
    /// whether it is mandatory or not, and returns a reason to refuse it. An extension that two
    /// validators match is refused.
    #[must_use]
    pub fn validator(
        mut self,
        id: impl AsRef<str>,
        version: impl AsRef<str>,
        validate: impl Fn(&Value) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        let (id, version) = (id.as_ref().into(), version.as_ref().into());
        self.validators.push(Validator { id, version, validate: Arc::new(validate) });
        self
    }

    /// Imports JSON text in UTF-8, of at most [`MAX_BYTES`](crate::MAX_BYTES). No key may repeat.
    pub fn import_bytes(&self, bytes: &[u8]) -> Result<Artifact, ImportError> {
        self.import(&Tape::of_bytes(bytes)?)
    }

    /// Imports a parsed value. Prefer [`import_bytes`](Self::import_bytes) for untrusted text:
    /// parsing it first hides repeated keys, and spends memory before any bound applies.
    pub fn import_value(&self, value: &Value) -> Result<Artifact, ImportError> {
        self.import(&Tape::of_value(value)?)
    }

    /// Gives the verdict that importing the JSON of `artifact` would give.
    pub fn check(&self, artifact: &Artifact) -> Result<(), ImportError> {
        artifact.size().check()?;
        meaning::check(artifact, Some(self), self.now.as_ref())
    }

    fn import(&self, tape: &Tape<'_>) -> Result<Artifact, ImportError> {
        const KEY: &str = "schemaVersion";
        if tape.root().get(KEY).is_some_and(|version| version.as_str() != Some(SCHEMA_VERSION)) {
            let message = format_args!("expected {SCHEMA_VERSION:?}, the one version supported");
            return Err(ImportError::new(Code::UnsupportedVersion, KEY, message));
        }
        let artifact = tape.read(Artifact::read)?;
        meaning::check(&artifact, Some(self), self.now.as_ref())?;
        Ok(artifact)
    }

    pub(crate) fn validators_of(&self, extension: &Extension) -> impl Iterator<Item = &Validator> {
        let matches =
            |it: &&Validator| extension.id() == &*it.id && extension.version() == &*it.version;
        self.validators.iter().filter(matches)
    }
}

impl fmt::Debug for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} version {:?}", self.id, self.version)
    }
}
