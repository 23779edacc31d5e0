//! Every reason for a refusal or a status, and its code in a record and on the wire.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! reasons {
    ($($name:ident = $code:literal,)*) => {
        /// Why something was refused, or why a request has its status.
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum Reason {
            $(#[doc = concat!("`", $code, "`")] $name,)*
            /// A code of the control engine, of a host, or of a later release.
            Other(Box<str>),
        }

        impl Reason {
            /// Every reason of our own.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Its code.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$name => $code,)*
                    Self::Other(code) => code,
                }
            }
        }
    };
}

reasons! {
    // Why a proposal is refused.
    InvalidInput = "INVALID_INPUT",
    InvalidArguments = "INVALID_ARGUMENTS",
    InputTooLong = "INPUT_TOO_LONG",
    NotFound = "NOT_FOUND",
    UnknownScenario = "UNKNOWN_SCENARIO",
    UnknownTool = "UNKNOWN_TOOL",
    NoAccess = "NO_ACCESS",
    PolicyNotActive = "POLICY_NOT_ACTIVE",
    IdempotencyConflict = "IDEMPOTENCY_CONFLICT",
    RateLimited = "RATE_LIMITED",
    TooManyOpen = "TOO_MANY_OPEN",
    Blocked = "BLOCKED",
    NoPreview = "NO_PREVIEW",

    // Why an agent's claim or report is.
    NotClaimable = "NOT_CLAIMABLE",
    AlreadyClaimed = "ALREADY_CLAIMED",
    Frozen = "FROZEN",
    BadTicket = "BAD_TICKET",

    // Why a vote is.
    NotAnApprover = "NOT_AN_APPROVER",
    NotAllowed = "NOT_ALLOWED",
    OwnRequest = "OWN_REQUEST",
    UnknownScheme = "UNKNOWN_SCHEME",
    BadProof = "BAD_PROOF",
    DigestMismatch = "DIGEST_MISMATCH",
    ContentChanged = "CONTENT_CHANGED",
    RanMeanwhile = "RAN_MEANWHILE",
    Stale = "STALE",
    NotPending = "NOT_PENDING",
    AlreadyApproved = "ALREADY_APPROVED",
    NotApproved = "NOT_APPROVED",
    AlreadyCancelled = "ALREADY_CANCELLED",
    NotAtOnce = "NOT_AT_ONCE",

    // Why a motion, an erasure, a claim or a policy is.
    NotReversible = "NOT_REVERSIBLE",
    NotLatest = "NOT_LATEST",
    NotUnknown = "NOT_UNKNOWN",
    NotFrozen = "NOT_FROZEN",
    Unobservable = "UNOBSERVABLE",
    NoGrants = "NO_GRANTS",
    StillOpen = "STILL_OPEN",
    TargetNotReady = "TARGET_NOT_READY",
    TargetNotObserved = "TARGET_NOT_OBSERVED",
    ValuesDoNotFit = "VALUES_DO_NOT_FIT",
    EffectUnfinished = "EFFECT_UNFINISHED",

    // Why a request has its status.
    PolicyDenied = "POLICY_DENIED",
    PolicyChanged = "POLICY_CHANGED",
    PreviewChanged = "PREVIEW_CHANGED",
    GrantEnded = "GRANT_ENDED",
    VerdictChanged = "VERDICT_CHANGED",
    SessionEnded = "SESSION_ENDED",
    StaleBaseline = "STALE_BASELINE",
    Expired = "EXPIRED",
    Rejected = "REJECTED",
    Revoked = "REVOKED",
    Cancelled = "CANCELLED",
    Withdrawn = "WITHDRAWN",
    ApprovalInvalid = "APPROVAL_INVALID",
    Drift = "DRIFT",
    NoEffect = "NO_EFFECT",
    ToolError = "TOOL_ERROR",
    AttemptsSpent = "ATTEMPTS_SPENT",
    OutcomeUnknown = "OUTCOME_UNKNOWN",
    Contradicted = "CONTRADICTED",
    Restored = "RESTORED",
    Attested = "ATTESTED",

    // Why a surface refuses before it reaches the gate.
    Unauthenticated = "UNAUTHENTICATED",
    Unavailable = "UNAVAILABLE",
    UpstreamUnavailable = "UPSTREAM_UNAVAILABLE",
    WrongOrigin = "WRONG_ORIGIN",
    CrossSite = "CROSS_SITE",
    CeremonyExpired = "CEREMONY_EXPIRED",
    CeremonyMismatch = "CEREMONY_MISMATCH",
    CeremonyUsed = "CEREMONY_USED",
    LinkExpired = "LINK_EXPIRED",
    LinkUnknown = "LINK_UNKNOWN",
    LinkUsed = "LINK_USED",
    TooManyPasskeys = "TOO_MANY_PASSKEYS",
    NotConfirmed = "NOT_CONFIRMED",
    NotVerified = "NOT_VERIFIED",
}

impl From<&str> for Reason {
    fn from(code: &str) -> Self {
        let known = Self::ALL.iter().find(|reason| reason.as_str() == code);
        known.cloned().unwrap_or_else(|| Self::Other(code.into()))
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Reason {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(from)?.as_str().into())
    }
}
