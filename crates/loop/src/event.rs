//! What a host tells a loop.

use pawl_contracts::{
    Decision, Disposition, EffectBinding, EffectReceipt, Id, Reference, Timestamp,
};

/// One attempt at one exact effect. Every event and command names one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Attempt {
    pub(crate) binding: EffectBinding,
    pub(crate) id: Id,
}

impl Attempt {
    /// The attempt called `id` at the effect of `binding`.
    pub fn new(binding: EffectBinding, id: Id) -> Self {
        Self { binding, id }
    }

    /// The effect.
    pub fn binding(&self) -> &EffectBinding {
        &self.binding
    }

    /// The attempt's id.
    pub fn id(&self) -> &Id {
        &self.id
    }

    /// An event about this attempt.
    pub fn event(&self, now: Timestamp, kind: EventKind) -> Event {
        Event { attempt: self.clone(), now, kind }
    }
}

/// Something that happened to an attempt. The host vouches for it, and for its time.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Event {
    /// What it is about.
    pub attempt: Attempt,
    /// The host's time.
    pub now: Timestamp,
    /// What happened.
    pub kind: EventKind,
}

/// What happened.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// Start the loop.
    Begin,
    /// The owning scope has decided.
    Decision(Decision),
    /// The answer to a request for authorization. [`authorized`](Self::authorized) is the usual one.
    Authorization {
        /// Whether the attempt may go on.
        disposition: Disposition,
        /// The record of this answer.
        authorization_ref: Reference,
        /// When it ends. Without this the loop does not proceed.
        expires_at: Option<Timestamp>,
        /// Who can resolve an answer other than `proceed`.
        resolver_ref: Option<Reference>,
    },
    /// The answer to a request for a reservation. [`reserved`](Self::reserved) is the usual one.
    Reservation {
        /// Whether the attempt is durably reserved.
        reserved: bool,
        /// The reservation, which is required if there is one.
        reservation_ref: Option<Reference>,
    },
    /// The attempt was observed.
    Observation(EffectReceipt),
    /// A timeout, fault or restart has left the attempt's outcome open.
    Recover,
    /// Try again, after an attempt that is known not to have happened.
    Retry {
        /// An id that this loop has not used.
        next_attempt_id: Id,
    },
    /// The authority was withdrawn. A retry under a new authorization stays possible.
    Revoked,
    /// The work is no longer wanted. An attempt in flight can still be observed.
    Cancel,
}

impl EventKind {
    /// The attempt may go on until `expires_at`.
    pub fn authorized(authorization_ref: Reference, expires_at: Timestamp) -> Self {
        Self::Authorization {
            disposition: Disposition::Proceed,
            authorization_ref,
            expires_at: Some(expires_at),
            resolver_ref: None,
        }
    }

    /// The attempt is durably reserved.
    pub fn reserved(reservation_ref: Reference) -> Self {
        Self::Reservation { reserved: true, reservation_ref: Some(reservation_ref) }
    }
}
