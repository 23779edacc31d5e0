//! A loop between two events.

use std::sync::Arc;

use pawl_contracts::{
    Decision, DecisionBuilder, Disposition, EffectBinding, EffectReceipt, EffectReceiptBuilder, Id,
    Limits, Observation, Reference, Restrictions, Scope, Timestamp,
};

use crate::{
    Attempt, Event, EventKind, Phase, Reason,
    progress::{Progress, Trail},
};

/// One effect's loop. It is cheap to clone, and every value of it is consistent, however it was made.
///
/// It holds references and counters, never arguments or credentials. Protect it under
/// [both](Self::work_restrictions) [restrictions](Self::profile_restrictions).
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LoopState {
    pub(crate) terms: Arc<Terms>,
    pub(crate) attempt: Attempt,
    /// Distinct, and ending in the present attempt's.
    pub(crate) used_attempt_ids: Arc<[Id]>,
    pub(crate) steps: u32,
    pub(crate) reconciliations: u32,
    pub(crate) observed_at: Timestamp,
    pub(crate) resolver: Reference,
    pub(crate) revoked: bool,
    pub(crate) cancelled: bool,
    pub(crate) progress: Progress,
    pub(crate) trail: Trail,
}

/// What no event changes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Terms {
    pub stage_id: Id,
    pub option_id: Id,
    pub scope: Scope,
    pub doctrine: Reference,
    pub work_source: Reference,
    pub profile_source: Reference,
    pub work_restrictions: Restrictions,
    pub profile_restrictions: Restrictions,
    pub limits: Limits,
    pub required_evidence: Vec<Reference>,
}

impl Terms {
    pub fn expired_at(&self, now: &Timestamp) -> bool {
        self.work_restrictions.expired_at(now) || self.profile_restrictions.expired_at(now)
    }
}

/// Where the loop stands.
impl LoopState {
    /// What it is waiting for.
    pub fn phase(&self) -> Phase {
        self.progress.phase()
    }

    /// Whether the effect may have happened, with no evidence either way. Ask this, and do not work
    /// it out from [`observation`](Self::observation): a loop can stop with none after a dispatch.
    /// While it is true, no other loop may be started for the same effect.
    pub fn is_uncertain(&self) -> bool {
        match self.observation() {
            Some(seen) => seen == Observation::Unknown,
            None => self.reservation_ref().is_some(),
        }
    }

    /// What was last seen of the present attempt.
    pub fn observation(&self) -> Option<Observation> {
        match &self.progress {
            Progress::Reconciling(_, seen) => Some(*seen),
            Progress::Stopped(stop) => stop.observation,
            _ => None,
        }
    }

    /// How it ended, once it has stopped.
    pub fn disposition(&self) -> Option<Disposition> {
        self.progress.stop().map(|stop| stop.disposition)
    }

    /// Why it ended, once it has stopped.
    pub fn reason(&self) -> Option<&Reason> {
        self.progress.stop().map(|stop| &stop.reason)
    }

    /// Who is asked to resolve a hold.
    pub fn resolver_ref(&self) -> &Reference {
        &self.resolver
    }

    /// Whether the work was cancelled or its authority revoked. A new authorization clears this.
    pub fn is_revoked(&self) -> bool {
        self.revoked
    }

    /// Whether the work was cancelled. Nothing clears this.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled
    }

    /// The time of the last step. No event may be earlier.
    pub fn observed_at(&self) -> &Timestamp {
        &self.observed_at
    }

    /// The effect and its present attempt.
    pub fn attempt(&self) -> &Attempt {
        &self.attempt
    }

    /// The id of every attempt so far, ending in the present one.
    pub fn used_attempt_ids(&self) -> &[Id] {
        &self.used_attempt_ids
    }

    /// How many events it has taken.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// How many attempts it has started, from 1.
    pub fn attempts(&self) -> u32 {
        self.used_attempt_ids.len() as u32
    }

    /// How many reconciliations it has asked for, over all attempts.
    pub fn reconciliations(&self) -> u32 {
        self.reconciliations
    }

    /// The `sourceRef` of the owning scope's decision.
    pub fn decision_ref(&self) -> Option<&Reference> {
        self.progress.decision().or(self.trail.decision.as_ref())
    }

    /// The present attempt's authorization.
    pub fn authorization_ref(&self) -> Option<&Reference> {
        self.progress.authority().map(|it| &it.authorization).or(self.trail.authorization.as_ref())
    }

    /// The first instant at which that authorization no longer holds.
    pub fn authorization_expires_at(&self) -> Option<&Timestamp> {
        self.progress.authority().map(|it| &it.expires_at).or(self.trail.expires_at.as_ref())
    }

    /// The present attempt's reservation.
    pub fn reservation_ref(&self) -> Option<&Reference> {
        self.progress.flight().map(|it| &it.reservation).or(self.trail.reservation.as_ref())
    }
}

/// What the loop was created with.
impl LoopState {
    /// The exact effect.
    pub fn binding(&self) -> &EffectBinding {
        &self.attempt.binding
    }

    /// The stage of the work that causes it.
    pub fn stage_id(&self) -> &Id {
        &self.terms.stage_id
    }

    /// The option that a decision must select.
    pub fn option_id(&self) -> &Id {
        &self.terms.option_id
    }

    /// The scope that owns the decision.
    pub fn scope(&self) -> Scope {
        self.terms.scope
    }

    /// The profile's doctrine for that scope.
    pub fn doctrine_ref(&self) -> &Reference {
        &self.terms.doctrine
    }

    /// What a decision to proceed must cite.
    pub fn required_evidence(&self) -> &[Reference] {
        &self.terms.required_evidence
    }

    /// The budgets.
    pub fn limits(&self) -> &Limits {
        &self.terms.limits
    }

    /// The `sourceRef` of the work definition.
    pub fn work_source_ref(&self) -> &Reference {
        &self.terms.work_source
    }

    /// The `sourceRef` of the operating profile.
    pub fn profile_source_ref(&self) -> &Reference {
        &self.terms.profile_source
    }

    /// The restrictions of the work definition.
    pub fn work_restrictions(&self) -> &Restrictions {
        &self.terms.work_restrictions
    }

    /// The restrictions of the operating profile.
    pub fn profile_restrictions(&self) -> &Restrictions {
        &self.terms.profile_restrictions
    }
}

/// Writing what the loop will be told.
impl LoopState {
    /// An event about the present attempt. To answer a command, which may by then be an earlier
    /// attempt's, use [`Attempt::event`] on the command's own.
    pub fn event(&self, now: Timestamp, kind: EventKind) -> Event {
        self.attempt.event(now, kind)
    }

    /// `now`, or [`observed_at`](Self::observed_at) if the clock has gone back past it.
    pub fn clamp(&self, now: Timestamp) -> Timestamp {
        if now.unix_ms() < self.observed_at.unix_ms() { self.observed_at.clone() } else { now }
    }

    /// A decision with this loop's work, profile and scope filled in.
    pub fn draft_decision(&self) -> DecisionBuilder {
        let binding = self.binding();
        Decision::builder()
            .work_ref(binding.work_ref())
            .profile_ref(binding.profile_ref())
            .scope(self.scope())
    }

    /// A receipt with the present attempt's binding, id, decision and authorization filled in. It
    /// does not build for an attempt that was never authorized.
    pub fn draft_receipt(&self) -> EffectReceiptBuilder {
        let draft = EffectReceipt::builder().binding(self.binding()).attempt_id(&self.attempt.id);
        match (self.decision_ref(), self.authorization_ref()) {
            (Some(decision), Some(grant)) => draft.decision_ref(decision).authorization_ref(grant),
            _ => draft,
        }
    }
}
