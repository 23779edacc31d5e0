//! What a loop asks of its host.

use pawl_contracts::{Disposition, Id, Observation, Reference, Scope};

use crate::{Attempt, Reason};

/// What the host must check again at the moment of a [`Command::MediatedDispatch`].
pub const DISPATCH_CHECKS: [&str; 6] = [
    "current-grant-intersection",
    "revocation",
    "data-and-destination-policy",
    "gpp-binding-revision",
    "exact-effect-binding",
    "single-use-reservation",
];

/// A request to the host, never a permission. It is exhaustive on purpose: a wildcard arm could
/// drop an effect.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Command {
    /// Ask the owning scope about the candidate, and answer with its decision.
    RequestDecision {
        /// What it is about.
        attempt: Attempt,
        /// The scope to ask.
        scope: Scope,
        /// The doctrine to decide by.
        doctrine_ref: Reference,
        /// The candidate.
        option_id: Id,
        /// What a decision to proceed must cite.
        required_evidence: Vec<Reference>,
    },
    /// Obtain a current authorization for exactly this attempt, and answer with it.
    RequestAuthorization {
        /// What it is about.
        attempt: Attempt,
        /// The decision that chose the effect.
        decision_ref: Reference,
    },
    /// Reserve the attempt durably, and answer with the reservation.
    ReserveEffect {
        /// What it is about.
        attempt: Attempt,
        /// The decision that chose the effect.
        decision_ref: Reference,
        /// The attempt's authorization.
        authorization_ref: Reference,
    },
    /// Make the [`DISPATCH_CHECKS`], send the attempt at most once, and answer with an observation.
    /// After a restart, never carry this out: send `Recover`.
    MediatedDispatch {
        /// What it is about.
        attempt: Attempt,
        /// The decision that chose the effect.
        decision_ref: Reference,
        /// The attempt's authorization.
        authorization_ref: Reference,
        /// The reservation that sending uses up.
        reservation_ref: Reference,
    },
    /// Look at the target without sending anything, and answer with an observation.
    ReconcileEffect {
        /// What it is about.
        attempt: Attempt,
        /// The reservation of the attempt to look for.
        reservation_ref: Reference,
    },
    /// Keep the receipt as evidence.
    RecordOutcome {
        /// What it is about.
        attempt: Attempt,
        /// The receipt's `sourceRef`.
        receipt_ref: Reference,
        /// What it says.
        observation: Observation,
    },
    /// Tell the resolver that the work cannot go on by itself.
    Hold {
        /// What it is about.
        attempt: Attempt,
        /// How things stand.
        disposition: Disposition,
        /// Whom to tell.
        resolver_ref: Reference,
        /// Why.
        reason: Reason,
    },
}

impl Command {
    /// What it is about.
    pub fn attempt(&self) -> &Attempt {
        match self {
            Self::RequestDecision { attempt, .. }
            | Self::RequestAuthorization { attempt, .. }
            | Self::ReserveEffect { attempt, .. }
            | Self::MediatedDispatch { attempt, .. }
            | Self::ReconcileEffect { attempt, .. }
            | Self::RecordOutcome { attempt, .. }
            | Self::Hold { attempt, .. } => attempt,
        }
    }
}
