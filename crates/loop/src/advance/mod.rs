//! One event: the checks that all share, and the choice of transition.

mod admission;
mod outcome;
mod withdrawal;

use pawl_contracts::{Disposition, Observation, Reference};

use crate::{
    Attempt, Command,
    ErrorCode::{BindingChanged, InvalidInput, UnexpectedEvent},
    Event, EventKind, LoopState, Phase, Reason, Rejected,
    progress::{Progress, Stop, Trail},
};

/// A new state, and what the host must do because of it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use = "store the state and its commands in one commit"]
#[non_exhaustive]
pub struct Step {
    /// The state that replaces the old one.
    pub next: LoopState,
    /// What to do, in order, once both are stored.
    pub commands: Vec<Command>,
}

/// Applies `event` to `state`. The host must let only one step from any state take effect.
///
/// # Errors
/// If the event is about another effect or attempt, is earlier than the state, does not belong in
/// its phase, or carries a decision or receipt that does not fit. Extensions have no validators
/// here, so a mandatory one makes a decision or receipt invalid.
pub fn advance(state: &LoopState, event: Event) -> Result<Step, Rejected> {
    let Event { attempt, now, kind } = event;
    BindingChanged.unless(attempt.binding == state.attempt.binding, "the loop's own binding")?;
    BindingChanged.unless(attempt.id == state.attempt.id, "the present attemptId")?;
    InvalidInput
        .unless(now.unix_ms() >= state.observed_at.unix_ms(), "now to be at or after observedAt")?;
    UnexpectedEvent.unless(state.phase() != Phase::Stopped, "no event: the loop has stopped")?;

    let mut step = Step::to(state.clone());
    if state.steps >= state.limits().steps() {
        if let Progress::Dispatching(flight) = &state.progress {
            step.enter(Progress::Reconciling(flight.clone(), Observation::Unknown));
        }
        step.hold(Disposition::Inconclusive, Reason::StepBudgetExhausted);
        return Ok(step);
    }
    step.next.steps += 1;
    step.next.observed_at = now;

    match (&state.progress, kind) {
        (progress, EventKind::Revoked) => step.revoke(progress),
        (progress, EventKind::Cancel) => step.cancel(progress),
        (progress, EventKind::Recover) => step.recover(progress)?,
        // An attempt in flight can be observed whatever has expired.
        _ if !state.phase().is_in_flight() && step.sources_expired() => {
            step.hold(Disposition::AwaitingInput, Reason::SourcePolicyExpired);
        }
        (Progress::Ready, EventKind::Begin) => step.begin(),
        (Progress::Deciding, EventKind::Decision(decision)) => step.decide(&decision)?,
        (
            Progress::Authorizing { decision },
            EventKind::Authorization { disposition, authorization_ref, expires_at, resolver_ref },
        ) => match disposition {
            Disposition::Proceed => step.authorize(decision, authorization_ref, expires_at),
            _ => step.hold_for(resolver_ref, disposition, Reason::CurrentAuthorization),
        },
        (Progress::Reserving(_), EventKind::Reservation { reserved: false, .. }) => {
            step.hold(Disposition::Inconclusive, Reason::ReservationUnavailable);
        }
        (Progress::Reserving(authority), EventKind::Reservation { reservation_ref, .. }) => {
            step.reserve(authority, reservation_ref)?;
        }
        (
            Progress::Dispatching(flight) | Progress::Reconciling(flight, Observation::Unknown),
            EventKind::Observation(receipt),
        ) => step.observe(flight, &receipt)?,
        (Progress::Reconciling(flight, seen), EventKind::Retry { next_attempt_id }) => {
            step.retry(flight, *seen, next_attempt_id)?;
        }
        (progress, _) => return Err(UnexpectedEvent.expected(awaited(progress))),
    }
    Ok(step)
}

fn awaited(progress: &Progress) -> &'static str {
    match progress {
        Progress::Ready => "begin",
        Progress::Deciding => "a decision",
        Progress::Authorizing { .. } => "an authorization",
        Progress::Reserving(_) => "a reservation",
        Progress::Dispatching(_) | Progress::Reconciling(_, Observation::Unknown) => {
            "an observation or recover"
        }
        Progress::Reconciling(..) => "retry: the attempt's outcome is already known",
        Progress::Stopped(_) => "no event",
    }
}

/// The moves that transitions are made of.
impl Step {
    pub(crate) fn to(next: LoopState) -> Self {
        Self { next, commands: Vec::new() }
    }

    fn sources_expired(&self) -> bool {
        self.next.terms.expired_at(&self.next.observed_at)
    }

    fn enter(&mut self, progress: Progress) {
        self.next.trail.yield_to(&progress);
        self.next.progress = progress;
    }

    fn emit(&mut self, command: impl FnOnce(Attempt) -> Command) {
        self.commands.push(command(self.next.attempt.clone()));
    }

    fn stop(&mut self, stop: Stop) {
        let state = &mut self.next;
        state.trail = Trail {
            decision: state.decision_ref().cloned(),
            authorization: state.authorization_ref().cloned(),
            expires_at: state.authorization_expires_at().cloned(),
            reservation: state.reservation_ref().cloned(),
        };
        state.progress = Progress::Stopped(stop);
    }

    fn tell_resolver(&mut self, disposition: Disposition, reason: Reason) {
        let resolver_ref = self.next.resolver.clone();
        self.emit(|attempt| Command::Hold { attempt, disposition, resolver_ref, reason });
    }

    pub(crate) fn hold(&mut self, disposition: Disposition, reason: Reason) {
        self.tell_resolver(disposition, reason.clone());
        self.stop(Stop { disposition, reason, observation: self.next.observation() });
    }

    /// Holds for `resolver`, or for the state's own if none is given.
    fn hold_for(&mut self, resolver: Option<Reference>, disposition: Disposition, reason: Reason) {
        if let Some(resolver) = resolver {
            self.next.resolver = resolver;
        }
        self.hold(disposition, reason);
    }
}
