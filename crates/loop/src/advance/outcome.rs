//! After a dispatch: observing it, reconciling it, and trying again.

use pawl_contracts::{Disposition, EffectReceipt, Id, Importer, Observation, wire::check_meaning};

use super::awaited;
use crate::{
    Command,
    ErrorCode::{InvalidReceipt, UnexpectedEvent},
    LoopState, Reason, Rejected, Step,
    progress::{Flight, Progress, Stop},
};

impl Step {
    pub(super) fn observe(
        &mut self,
        flight: &Flight,
        receipt: &EffectReceipt,
    ) -> Result<(), Rejected> {
        check_receipt(&self.next, flight, receipt)?;
        let (observation, receipt_ref) = (receipt.observation(), receipt.source_ref().clone());
        self.emit(|attempt| Command::RecordOutcome { attempt, receipt_ref, observation });
        if observation == Observation::Succeeded {
            self.stop(Stop {
                disposition: Disposition::Proceed,
                reason: Reason::EffectObserved,
                observation: Some(observation),
            });
            return Ok(());
        }
        self.enter(Progress::Reconciling(flight.clone(), observation));
        if observation == Observation::Unknown {
            self.reconcile(flight);
        } else if self.next.cancelled {
            self.hold(Disposition::AwaitingInput, Reason::WorkCancelled);
        }
        Ok(())
    }

    pub(super) fn recover(&mut self, progress: &Progress) -> Result<(), Rejected> {
        match progress {
            Progress::Dispatching(flight) | Progress::Reconciling(flight, Observation::Unknown) => {
                self.reconcile(flight);
                Ok(())
            }
            _ => Err(UnexpectedEvent.expected(awaited(progress))),
        }
    }

    pub(super) fn reconcile(&mut self, flight: &Flight) {
        if self.next.reconciliations >= self.next.limits().reconciliations() {
            // Straight after a dispatch this stops with no observation; see `is_uncertain`.
            return self.hold(Disposition::Inconclusive, Reason::ReconciliationBudgetExhausted);
        }
        self.next.reconciliations += 1;
        self.enter(Progress::Reconciling(flight.clone(), Observation::Unknown));
        let reservation_ref = flight.reservation.clone();
        self.emit(|attempt| Command::ReconcileEffect { attempt, reservation_ref });
    }

    pub(super) fn retry(
        &mut self,
        flight: &Flight,
        seen: Observation,
        id: Id,
    ) -> Result<(), Rejected> {
        if self.next.cancelled {
            self.hold(Disposition::AwaitingInput, Reason::WorkCancelled);
            return Ok(());
        }
        UnexpectedEvent.unless(
            matches!(seen, Observation::NoEffect | Observation::NotSubmitted),
            "no retry while the attempt may have happened",
        )?;
        let used = &self.next.used_attempt_ids;
        UnexpectedEvent.unless(!used.contains(&id), "a nextAttemptId that has not been used")?;
        if self.next.attempts() >= self.next.limits().attempts() {
            self.hold(Disposition::Inconclusive, Reason::AttemptBudgetExhausted);
        } else if self.sources_expired() {
            self.hold(Disposition::AwaitingInput, Reason::SourcePolicyExpired);
        } else {
            self.next.used_attempt_ids = used.iter().chain([&id]).cloned().collect();
            self.next.attempt.id = id;
            self.request_authorization(&flight.authority.decision);
        }
        Ok(())
    }
}

fn check_receipt(
    state: &LoopState,
    Flight { authority, .. }: &Flight,
    receipt: &EffectReceipt,
) -> Result<(), Rejected> {
    // With no time: evidence of what happened counts even after its restrictions expire.
    check_meaning(&Importer::new(), &receipt.clone().into(), None)
        .map_err(InvalidReceipt.within("receipt"))?;
    let require = |holds, what| InvalidReceipt.unless(holds, what);
    require(receipt.binding() == state.binding(), "receipt.binding to be the loop's")?;
    require(receipt.attempt_id() == state.attempt.id(), "receipt.attemptId to be the present one")?;
    require(receipt.decision_ref() == &authority.decision, "receipt.decisionRef to be the loop's")?;
    require(
        receipt.authorization_ref() == &authority.authorization,
        "receipt.authorizationRef to be the attempt's",
    )?;
    require(
        receipt.recorded_at().unix_ms() <= state.observed_at.unix_ms(),
        "receipt.recordedAt to be at or before now",
    )
}
