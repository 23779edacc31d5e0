//! The parts that all artifacts share.

use std::sync::Arc;

use serde_json::Value;

use crate::{Digest, ExtensionId, Id, ImportError, Timestamp, wire};

/// The most stages, options, capabilities, conditions or bindings in one list.
pub(crate) const MAX_ITEMS: usize = 64;
/// The most references to evidence, or to the parts of a profile, in one list.
pub(crate) const MAX_CITATIONS: usize = 128;

vocabulary! {
    /// Whose doctrine owns a decision. No scope stands in for another.
    Scope {
        /// The WWMD scope.
        Wwmd = "wwmd",
        /// The WWWD scope.
        Wwwd = "wwwd",
        /// The WSID scope.
        Wsid = "wsid",
    }
}

record! {
    /// One revision of something kept elsewhere. Two are equal when id, version and digest (or its
    /// absence) all agree.
    Reference(ReferenceFields), pub(crate) builder ReferenceBuilder {
        /// What is referred to.
        "id" id: text(Id),
        /// Which revision. Versions are opaque, and have no order.
        "version" version: text(Id),
        /// The digest of that revision's content.
        "digest" digest: maybe_text(Digest),
    }
}

impl Reference {
    /// A reference with no digest.
    pub fn new(id: impl AsRef<str>, version: impl AsRef<str>) -> Result<Self, ImportError> {
        Self::builder().id(id).version(version).build()
    }

    /// The same id and version, pinned to `digest`.
    pub fn with_digest(&self, digest: impl AsRef<str>) -> Result<Self, ImportError> {
        Self::builder().id(self.id()).version(self.version()).digest(digest).build()
    }
}

record! {
    /// The policies that govern an artifact. The host enforces them; the importer checks only expiry.
    Restrictions(RestrictionsFields), pub builder RestrictionsBuilder {
        /// How sensitive it is.
        "classificationRef" classification_ref: one(Reference),
        /// Who may read it.
        "accessPolicyRef" access_policy_ref: one(Reference),
        /// How long it may be kept.
        "retentionPolicyRef" retention_policy_ref: one(Reference),
        /// Where it may be sent.
        "destinationPolicyRef" destination_policy_ref: one(Reference),
        /// The first instant at which it may no longer be used, if there is one.
        "expiresAt" expires_at: maybe_text(Timestamp),
    }
}

impl Restrictions {
    /// Whether they have an expiry that is not after `now`.
    pub fn expired_at(&self, now: &Timestamp) -> bool {
        self.expires_at().is_some_and(|expiry| expiry.unix_ms() <= now.unix_ms())
    }
}

record! {
    /// Data outside the core contract. Keeping it authorizes nothing.
    Extension(ExtensionFields), pub(crate) builder ExtensionBuilder {
        /// Its namespaced name.
        "id" id: text(ExtensionId),
        /// The exact version of its meaning.
        "version" version: text(Id),
        /// Whether an importer with no validator for it must refuse the artifact.
        "mandatory" mandatory: plain(bool),
        /// Any JSON.
        "data" data: one(Value),
    }
}

impl Extension {
    /// An extension that an importer keeps whole even if it has no validator for it.
    pub fn optional(
        id: impl AsRef<str>,
        version: impl AsRef<str>,
        data: &Value,
    ) -> Result<Self, ImportError> {
        // Copying recurses, so the depth is bounded first.
        wire::Tape::of_value(data)?;
        Self::builder().id(id).version(version).mandatory(false).data(data).build()
    }

    /// An extension that an importer refuses unless it has a validator of this id and version.
    pub fn required(
        id: impl AsRef<str>,
        version: impl AsRef<str>,
        data: &Value,
    ) -> Result<Self, ImportError> {
        let mut extension = Self::optional(id, version, data)?;
        Arc::make_mut(&mut extension.0).mandatory = true;
        Ok(extension)
    }
}
