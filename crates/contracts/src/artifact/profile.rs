//! What an agent is made of.

use std::sync::Arc;

use crate::{
    Reference, Scope,
    common::{MAX_CITATIONS, MAX_ITEMS},
};

artifact! {
    /// One composition of an agent: its instructions, models, tools and doctrine.
    OperatingProfile(ProfileFields) = "operating-profile", builder OperatingProfileBuilder {
        /// The agent. Bindings cite it as their `actorRef`.
        "subjectRef" subject_ref: one(Reference),
        /// Whom it acts for.
        "principalRef" principal_ref: one(Reference),
        /// The revision of the whole. Decisions and bindings cite it as their `profileRef`.
        "composition" composition: one(Reference),
        /// Its instructions: at least one.
        "instructions" instructions: list(Reference, 1, MAX_CITATIONS),
        /// Its skills.
        "skills" skills: list(Reference, 0, MAX_CITATIONS),
        /// Its models: at least one.
        "models" models: list(Reference, 1, MAX_CITATIONS),
        /// The operations that it can call.
        "tools" tools: list(Reference, 0, MAX_ITEMS),
        /// Its doctrine for each scope that it works in: at least one.
        "doctrine" doctrine: list(Doctrine, 1, 3),
        /// Its qualifications.
        "qualifications" qualifications: list(Reference, 0, MAX_CITATIONS),
    }
}

record! {
    /// The doctrine that an [`OperatingProfile`] follows in one scope.
    Doctrine(DoctrineFields) {
        /// The scope.
        "scope" scope: plain(Scope),
        /// The doctrine.
        "profileRef" profile_ref: one(Reference),
    }
}

impl Doctrine {
    /// Pairs a scope with its doctrine.
    pub fn new(scope: Scope, profile_ref: Reference) -> Self {
        Self(Arc::new(DoctrineFields { scope, profile_ref }))
    }
}
