//! Why a loop stopped or holds.

use std::fmt;

use pawl_contracts::Id;

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident = $word:literal,)+) => {
        /// Why a loop stopped or holds.
        #[derive(Debug, Clone, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])* $variant,)+
            /// A reason that another writer stored. The loop itself never gives one.
            #[non_exhaustive]
            Other(Id),
        }

        impl Reason {
            /// The reason as JSON spells it.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $word,)+
                    Self::Other(word) => word.as_str(),
                }
            }

            pub(crate) fn spelled(word: Id) -> Self {
                match word.as_str() {
                    $($word => Self::$variant,)+
                    _ => Self::Other(word),
                }
            }
        }
    };
}

reasons! {
    /// The target shows that the effect happened.
    EffectObserved = "effect-observed",
    /// A GPP gate was not enforcing, or was observed in the future.
    GppEnforcementUnproven = "gpp-enforcement-unproven",
    /// The owning scope did not decide to proceed.
    OwningScopeDecision = "owning-scope-decision",
    /// The authorization was not given.
    CurrentAuthorization = "current-authorization",
    /// The authorization has no expiry, is past it, or was revoked.
    AuthorizationExpired = "authorization-expired",
    /// The attempt could not be reserved.
    ReservationUnavailable = "reservation-unavailable",
    /// The work was cancelled or its authority revoked, with nothing in flight.
    AuthorityNeedsRenewal = "authority-needs-renewal",
    /// The same, with an attempt in flight. The loop stays live, to take its observation.
    SubmissionRevokedObservationOnly = "submission-revoked-observation-only",
    /// The work was cancelled, so there is no retry.
    WorkCancelled = "work-cancelled",
    /// The restrictions of the work or of the profile have expired.
    SourcePolicyExpired = "source-policy-expired",
    /// No step is left.
    StepBudgetExhausted = "step-budget-exhausted",
    /// No attempt is left.
    AttemptBudgetExhausted = "attempt-budget-exhausted",
    /// No reconciliation is left.
    ReconciliationBudgetExhausted = "reconciliation-budget-exhausted",
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
