//! The phases, each with the data that it owns.

use std::fmt;

use pawl_contracts::{Disposition, Observation, Reference, Timestamp};

use crate::Reason;

/// What a loop is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Phase {
    /// To begin.
    Ready,
    /// The owning scope's decision.
    AwaitingDecision,
    /// A current authorization for this attempt.
    AwaitingAuthorization,
    /// A durable reservation of this attempt.
    AwaitingReservation,
    /// The first observation of an attempt that may have been sent.
    AwaitingDispatch,
    /// A conclusive observation or, after one that the effect did not happen, a retry.
    AwaitingReconciliation,
    /// Nothing. It takes no more events.
    Stopped,
}

impl Phase {
    pub(crate) const ALL: [Self; 7] = [
        Self::Ready,
        Self::AwaitingDecision,
        Self::AwaitingAuthorization,
        Self::AwaitingReservation,
        Self::AwaitingDispatch,
        Self::AwaitingReconciliation,
        Self::Stopped,
    ];

    /// The phase as JSON spells it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::AwaitingDecision => "awaiting-decision",
            Self::AwaitingAuthorization => "awaiting-authorization",
            Self::AwaitingReservation => "awaiting-reservation",
            Self::AwaitingDispatch => "awaiting-dispatch",
            Self::AwaitingReconciliation => "awaiting-reconciliation",
            Self::Stopped => "stopped",
        }
    }

    /// Whether a live loop's present attempt has been handed over for dispatch.
    pub const fn is_in_flight(self) -> bool {
        matches!(self, Self::AwaitingDispatch | Self::AwaitingReconciliation)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Progress {
    Ready,
    Deciding,
    Authorizing { decision: Reference },
    Reserving(Authority),
    Dispatching(Flight),
    // The observation is never `succeeded`, which stops the loop.
    Reconciling(Flight, Observation),
    Stopped(Stop),
}

/// What allows one attempt.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Authority {
    pub decision: Reference,
    pub authorization: Reference,
    pub expires_at: Timestamp,
}

/// An attempt that may have been sent.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Flight {
    pub authority: Authority,
    pub reservation: Reference,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Stop {
    pub disposition: Disposition,
    pub reason: Reason,
    pub observation: Option<Observation>,
}

/// References that no phase owns, and no rule reads: those that a stopped loop had gathered, and
/// any that a stored state carries ahead of its phase. The contract keeps both.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Trail {
    pub decision: Option<Reference>,
    pub authorization: Option<Reference>,
    pub expires_at: Option<Timestamp>,
    pub reservation: Option<Reference>,
}

impl Progress {
    pub fn phase(&self) -> Phase {
        match self {
            Self::Ready => Phase::Ready,
            Self::Deciding => Phase::AwaitingDecision,
            Self::Authorizing { .. } => Phase::AwaitingAuthorization,
            Self::Reserving(_) => Phase::AwaitingReservation,
            Self::Dispatching(_) => Phase::AwaitingDispatch,
            Self::Reconciling(..) => Phase::AwaitingReconciliation,
            Self::Stopped(_) => Phase::Stopped,
        }
    }

    pub fn decision(&self) -> Option<&Reference> {
        match self {
            Self::Authorizing { decision } => Some(decision),
            _ => self.authority().map(|authority| &authority.decision),
        }
    }

    pub fn authority(&self) -> Option<&Authority> {
        match self {
            Self::Reserving(authority) => Some(authority),
            _ => self.flight().map(|flight| &flight.authority),
        }
    }

    pub fn flight(&self) -> Option<&Flight> {
        match self {
            Self::Dispatching(flight) | Self::Reconciling(flight, _) => Some(flight),
            _ => None,
        }
    }

    pub fn stop(&self) -> Option<&Stop> {
        match self {
            Self::Stopped(stop) => Some(stop),
            _ => None,
        }
    }
}

impl Trail {
    /// Drops what `progress` owns, so that one wire state has one typed form.
    pub fn yield_to(&mut self, progress: &Progress) {
        if progress.decision().is_some() {
            self.decision = None;
        }
        if progress.authority().is_some() {
            (self.authorization, self.expires_at) = (None, None);
        }
        if progress.flight().is_some() {
            self.reservation = None;
        }
    }
}
