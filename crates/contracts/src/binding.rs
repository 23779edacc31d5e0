//! What an effect, and the gates on it, are bound to.

use crate::{Description, Digest, Id, Reference, Scope, Timestamp, common::MAX_ITEMS};

vocabulary! {
    /// How a GPP gate was running when it was observed.
    GppMode {
        /// It blocks what it refuses. Only this mode lets a loop advance.
        Enforce = "enforce",
        /// It decides, but blocks nothing.
        Shadow = "shadow",
        /// It does nothing.
        Off = "off",
    }
}

record! {
    /// An observation that a GPP gate guards one stage of one revision of some work.
    GppBinding(GppBindingFields), pub builder GppBindingBuilder {
        /// The binding's own revision, which is independent of the shape's.
        "bindingRef" binding_ref: one(Reference),
        /// The work's activity.
        "shapeRef" shape_ref: one(Reference),
        /// The stage that is guarded.
        "stageId" stage_id: text(Id),
        /// The scope that owns the gate.
        "scope" scope: plain(Scope),
        /// The gate's decision.
        "gateDecisionRef" gate_decision_ref: one(Reference),
        /// How the gate was running.
        "mode" mode: plain(GppMode),
        /// When that was seen.
        "observedAt" observed_at: text(Timestamp),
    }
}

record! {
    /// One exact effect. An authorization for it covers no other.
    EffectBinding(EffectBindingFields), pub builder EffectBindingBuilder {
        /// The effect's identity, which all its attempts share.
        "effectId" effect_id: text(Id),
        /// Who acts: the profile's subject.
        "actorRef" actor_ref: one(Reference),
        /// The revision of the operation.
        "toolRef" tool_ref: one(Reference),
        /// What is acted on.
        "targetRef" target_ref: one(Reference),
        /// The account that is used.
        "accountRef" account_ref: one(Reference),
        /// The digest of the arguments.
        "argumentDigest" argument_digest: text(Digest),
        /// How the arguments were written out for their digest, such as `RFC8785`.
        "canonicalization" canonicalization: text(Id),
        /// The work's purpose.
        "purpose" purpose: text(Description),
        /// The work's activity.
        "workRef" work_ref: one(Reference),
        /// The profile's composition.
        "profileRef" profile_ref: one(Reference),
        /// The generation of the policy in force.
        "policyGeneration" policy_generation: text(Id),
        /// The stage's GPP bindings, in its order.
        "gppBindings" gpp_bindings: list(GppBinding, 0, MAX_ITEMS),
    }
}
