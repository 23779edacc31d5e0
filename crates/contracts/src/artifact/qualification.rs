//! What some scheme says of an agent.

use crate::{Id, Reference, Timestamp, common::MAX_CITATIONS};

artifact! {
    /// A scheme's assessment of one composition of an agent. It is never a grant.
    QualificationReference(QualificationFields) = "qualification-reference",
    builder QualificationReferenceBuilder {
        /// The scheme.
        "schemeRef" scheme_ref: one(Reference),
        /// The agent.
        "subjectRef" subject_ref: one(Reference),
        /// The composition that was assessed.
        "compositionRef" composition_ref: one(Reference),
        /// The scheme's own word for the result, which nothing here interprets.
        "status" status: text(Id),
        /// What the assessment rests on.
        "evidence" evidence: list(Reference, 0, MAX_CITATIONS),
        /// Who assessed.
        "assessorRef" assessor_ref: one(Reference),
        /// The harness that the agent ran in.
        "harnessRef" harness_ref: one(Reference),
        /// The first instant at which it holds.
        "validFrom" valid_from: text(Timestamp),
        /// The first instant at which it no longer holds.
        "validUntil" valid_until: text(Timestamp),
    }
}
