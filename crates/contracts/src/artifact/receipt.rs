//! What was seen of an attempt.

use crate::{EffectBinding, Id, Reference, Timestamp, common::MAX_CITATIONS};

vocabulary! {
    /// What is known of one attempt. A missing response shows nothing but `Unknown`.
    Observation {
        /// The adapter asserts that it never sent the attempt.
        NotSubmitted = "not-submitted",
        /// The target shows that the effect happened.
        Succeeded = "succeeded",
        /// The target shows that the effect did not happen.
        NoEffect = "no-effect",
        /// The effect may or may not have happened.
        Unknown = "unknown",
    }
}

artifact! {
    /// One observation of one attempt at an effect.
    EffectReceipt(ReceiptFields) = "effect-receipt", builder EffectReceiptBuilder {
        /// The `sourceRef` of the decision that chose the effect.
        "decisionRef" decision_ref: one(Reference),
        /// The authorization that the attempt was made under.
        "authorizationRef" authorization_ref: one(Reference),
        /// The effect.
        "binding" binding: one(EffectBinding),
        /// The attempt.
        "attemptId" attempt_id: text(Id),
        /// What was seen.
        "observation" observation: plain(Observation),
        /// When it was recorded.
        "recordedAt" recorded_at: text(Timestamp),
        /// What the target showed. `succeeded` and `no-effect` need some.
        "evidence" evidence: list(Reference, 0, MAX_CITATIONS),
    }
}
