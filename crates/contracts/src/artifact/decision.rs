//! What the owning scope decided.

use crate::{
    Id, Reference, Scope,
    common::{MAX_CITATIONS, MAX_ITEMS},
};

vocabulary! {
    /// Where a decision, an authorization or a loop has come to.
    Disposition {
        /// Go on.
        Proceed = "proceed",
        /// A person must act first.
        AwaitingPerson = "awaiting-person",
        /// Something must be supplied first.
        AwaitingInput = "awaiting-input",
        /// No answer was reached. This is not a refusal.
        Inconclusive = "inconclusive",
        /// Do not go on.
        Refused = "refused",
    }
}

artifact! {
    /// The owning scope's choice among options. It is not an authorization.
    Decision(DecisionFields) = "decision", builder DecisionBuilder {
        /// The work's activity.
        "workRef" work_ref: one(Reference),
        /// The profile's composition.
        "profileRef" profile_ref: one(Reference),
        /// The scope that decided.
        "scope" scope: plain(Scope),
        /// The options that could be chosen.
        "eligibleOptionIds" eligible_option_ids: texts(Id, 0, MAX_ITEMS),
        /// The option chosen. Only a decision to proceed has one.
        "selectedOptionId" selected_option_id: maybe_text(Id),
        /// Whether every hard constraint holds.
        "constraintsSatisfied" constraints_satisfied: plain(bool),
        /// The outcome.
        "disposition" disposition: plain(Disposition),
        /// Why: at least one.
        "reasonCodes" reason_codes: texts(Id, 1, MAX_ITEMS),
        /// What it rests on.
        "evidence" evidence: list(Reference, 0, MAX_CITATIONS),
        /// Who can resolve it. A waiting or inconclusive decision needs one.
        "resolverRef" resolver_ref: maybe(Reference),
    }
}
