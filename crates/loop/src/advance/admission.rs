//! The way to a dispatch: decision, authorization, reservation.

use pawl_contracts::{Decision, Disposition, Importer, Reference, Timestamp, wire::check_meaning};

use crate::{
    Command,
    ErrorCode::{InvalidDecision, InvalidInput},
    LoopState, Reason, Rejected, Step,
    progress::{Authority, Flight, Progress},
};

impl Step {
    pub(super) fn begin(&mut self) {
        self.enter(Progress::Deciding);
        let state = &self.next;
        self.commands.push(Command::RequestDecision {
            attempt: state.attempt.clone(),
            scope: state.scope(),
            doctrine_ref: state.doctrine_ref().clone(),
            option_id: state.option_id().clone(),
            required_evidence: state.required_evidence().into(),
        });
    }

    pub(super) fn decide(&mut self, decision: &Decision) -> Result<(), Rejected> {
        check_decision(&self.next, decision)?;
        match decision.disposition() {
            Disposition::Proceed => self.request_authorization(decision.source_ref()),
            other => {
                self.next.trail.decision = Some(decision.source_ref().clone());
                self.hold_for(decision.resolver_ref().cloned(), other, Reason::OwningScopeDecision);
            }
        }
        Ok(())
    }

    pub(super) fn request_authorization(&mut self, decision: &Reference) {
        self.enter(Progress::Authorizing { decision: decision.clone() });
        self.emit(|attempt| Command::RequestAuthorization {
            attempt,
            decision_ref: decision.clone(),
        });
    }

    pub(super) fn authorize(
        &mut self,
        decision: &Reference,
        authorization: Reference,
        expires_at: Option<Timestamp>,
    ) {
        let Some(expires_at) = expires_at.filter(|expiry| !self.has_reached(expiry)) else {
            return self.hold(Disposition::AwaitingInput, Reason::AuthorizationExpired);
        };
        self.next.revoked = false;
        self.emit(|attempt| Command::ReserveEffect {
            attempt,
            decision_ref: decision.clone(),
            authorization_ref: authorization.clone(),
        });
        let decision = decision.clone();
        self.enter(Progress::Reserving(Authority { decision, authorization, expires_at }));
    }

    /// The only transition that dispatches.
    pub(super) fn reserve(
        &mut self,
        authority: &Authority,
        reservation: Option<Reference>,
    ) -> Result<(), Rejected> {
        let reservation =
            reservation.ok_or(InvalidInput.expected("a reservationRef, since reserved is true"))?;
        if self.next.revoked || self.has_reached(&authority.expires_at) {
            self.hold(Disposition::AwaitingInput, Reason::AuthorizationExpired);
            return Ok(());
        }
        self.emit(|attempt| Command::MediatedDispatch {
            attempt,
            decision_ref: authority.decision.clone(),
            authorization_ref: authority.authorization.clone(),
            reservation_ref: reservation.clone(),
        });
        self.enter(Progress::Dispatching(Flight { authority: authority.clone(), reservation }));
        Ok(())
    }

    fn has_reached(&self, expiry: &Timestamp) -> bool {
        expiry.unix_ms() <= self.next.observed_at.unix_ms()
    }
}

fn check_decision(state: &LoopState, decision: &Decision) -> Result<(), Rejected> {
    check_meaning(&Importer::new(), &decision.clone().into(), Some(&state.observed_at))
        .map_err(InvalidDecision.within("decision"))?;
    let (binding, require) = (state.binding(), |holds, what| InvalidDecision.unless(holds, what));
    require(decision.scope() == state.scope(), "decision.scope to be the work's")?;
    require(decision.work_ref() == binding.work_ref(), "decision.workRef to be the binding's")?;
    require(
        decision.profile_ref() == binding.profile_ref(),
        "decision.profileRef to be the binding's",
    )?;
    if decision.disposition() != Disposition::Proceed {
        return Ok(());
    }
    require(
        decision.selected_option_id() == Some(state.option_id()),
        "decision.selectedOptionId to be the loop's option",
    )?;
    require(
        state.required_evidence().iter().all(|needed| decision.evidence().contains(needed)),
        "decision.evidence to cite all the required evidence",
    )
}
