//! The JSON of a state, and the checks that make a flat record one of the typed phases.

use std::{collections::HashSet, ops::RangeInclusive, sync::Arc};

use pawl_contracts::{
    Disposition, Id, Limits, Observation, Restrictions, SCHEMA_VERSION,
    wire::{self, Node, Object, Read},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error, ser::SerializeMap};

use super::{read_attempt, read_evidence};
use crate::{
    ErrorCode::InvalidState,
    LoopState, Phase, Reason, Rejected,
    progress::{Authority, Flight, Progress, Stop, Trail},
    state::Terms,
};

/// A well-formed record: the state, or how it contradicts itself.
pub(crate) struct Stored(pub Result<LoopState, Rejected>);

/// The members that the phase must agree with.
struct Standing {
    trail: Trail,
    observation: Option<Observation>,
    disposition: Option<Disposition>,
    reason: Option<Reason>,
}

impl Read for Stored {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut object = node.object()?;
        let version =
            object.required_with("schemaVersion", |it| it.one_of(&[(SCHEMA_VERSION, ())]));
        let (phase, attempt) = (object.required("phase"), read_attempt(&mut object));
        let (terms, resolver) = (read_terms(&mut object), object.required("resolverRef"));
        let mut count =
            |key, range: RangeInclusive<u32>| object.required_with(key, |it| it.integer(range));
        let steps = count("steps", 0..=Limits::MAX_STEPS);
        let attempts = count("attempts", 1..=Limits::MAX_ATTEMPTS);
        let reconciliations = count("reconciliations", 0..=Limits::MAX_RECONCILIATIONS);
        let used: Option<Vec<Id>> =
            object.required_with("usedAttemptIds", |it| it.list(1..=Limits::MAX_ATTEMPTS as usize));
        let (observed_at, standing) = (object.required("observedAt"), Standing::read(&mut object));
        let (revoked, cancelled) = (object.required("revoked"), object.required("cancelled"));
        object.close().and(version)?;

        let (phase, attempts, standing) = (phase?, attempts?, standing?);
        let state = LoopState {
            terms: Arc::new(terms?),
            attempt: attempt?,
            used_attempt_ids: used?.into(),
            steps: steps?,
            reconciliations: reconciliations?,
            observed_at: observed_at?,
            resolver: resolver?,
            revoked: revoked?,
            cancelled: cancelled?,
            progress: Progress::Ready,
            trail: Trail::default(),
        };
        let placed = check_counters(&state, attempts).and_then(|()| standing.place(phase));
        Some(Self(placed.map(|(progress, trail)| LoopState { progress, trail, ..state })))
    }
}

fn read_terms(object: &mut Object<'_>) -> Option<Terms> {
    let (stage_id, option_id) = (object.required("stageId"), object.required("optionId"));
    let (scope, doctrine) = (object.required("scope"), object.required("doctrineRef"));
    let work_source = object.required("workSourceRef");
    let profile_source = object.required("profileSourceRef");
    let restrictions = object.required_with("restrictions", |node| {
        let mut both = node.object()?;
        let (work, profile) = (both.required("work"), both.required("profile"));
        both.close()?;
        work.zip(profile)
    });
    let (limits, required_evidence) = (object.required("limits"), read_evidence(object));
    let (work_restrictions, profile_restrictions) = restrictions?;
    Some(Terms {
        stage_id: stage_id?,
        option_id: option_id?,
        scope: scope?,
        doctrine: doctrine?,
        work_source: work_source?,
        profile_source: profile_source?,
        work_restrictions,
        profile_restrictions,
        limits: limits?,
        required_evidence: required_evidence?,
    })
}

fn check_counters(state: &LoopState, attempts: u32) -> Result<(), Rejected> {
    let (limits, used) = (state.limits(), state.used_attempt_ids());
    let require = |holds, what| InvalidState.unless(holds, what);
    require(state.steps <= limits.steps(), "steps to be within its limit")?;
    require(attempts <= limits.attempts(), "attempts to be within its limit")?;
    require(
        state.reconciliations <= limits.reconciliations(),
        "reconciliations to be within its limit",
    )?;
    require(state.attempts() == attempts, "usedAttemptIds to have one id for each attempt")?;
    require(HashSet::<&Id>::from_iter(used).len() == used.len(), "usedAttemptIds to be distinct")?;
    require(used.last() == Some(&state.attempt.id), "usedAttemptIds to end in attemptId")
}

impl Standing {
    fn read(object: &mut Object<'_>) -> Option<Self> {
        let decision = object.nullable("decisionRef");
        let authorization = object.nullable("authorizationRef");
        let expires_at = object.nullable("authorizationExpiresAt");
        let reservation = object.nullable("reservationRef");
        let observation = object.nullable("observation");
        let (disposition, reason) = (object.nullable("disposition"), object.nullable("reason"));
        Some(Self {
            trail: Trail {
                decision: decision?,
                authorization: authorization?,
                expires_at: expires_at?,
                reservation: reservation?,
            },
            observation: observation?,
            disposition: disposition?,
            reason: reason?,
        })
    }

    /// Gives `phase` what it owns. The references that are left over stay in the trail.
    fn place(self, phase: Phase) -> Result<(Progress, Trail), Rejected> {
        let Self { mut trail, observation, disposition, reason } = self;
        let expected = |what| Err(InvalidState.expected(what));
        let progress = match (phase, observation) {
            (Phase::Stopped, _) => match disposition.zip(reason) {
                Some((disposition, reason)) => {
                    Some(Progress::Stopped(Stop { disposition, reason, observation }))
                }
                None => return expected("a disposition and a reason, since the loop has stopped"),
            },
            _ if disposition.is_some() || reason.is_some() => {
                return expected("no disposition or reason, since the loop is live");
            }
            (Phase::AwaitingReconciliation, None | Some(Observation::Succeeded)) => {
                return expected("an observation that leaves something to reconcile");
            }
            (Phase::AwaitingReconciliation, Some(seen)) => {
                take_flight(&mut trail).map(|flight| Progress::Reconciling(flight, seen))
            }
            (_, Some(_)) => return expected("no observation in this phase"),
            (Phase::Ready, None) => Some(Progress::Ready),
            (Phase::AwaitingDecision, None) => Some(Progress::Deciding),
            (Phase::AwaitingAuthorization, None) => {
                trail.decision.take().map(|decision| Progress::Authorizing { decision })
            }
            (Phase::AwaitingReservation, None) => {
                take_authority(&mut trail).map(Progress::Reserving)
            }
            (Phase::AwaitingDispatch, None) => take_flight(&mut trail).map(Progress::Dispatching),
        };
        match progress {
            Some(progress) => Ok((progress, trail)),
            None => expected("every reference that the earlier phases produce"),
        }
    }
}

fn take_authority(trail: &mut Trail) -> Option<Authority> {
    Some(Authority {
        decision: trail.decision.take()?,
        authorization: trail.authorization.take()?,
        expires_at: trail.expires_at.take()?,
    })
}

fn take_flight(trail: &mut Trail) -> Option<Flight> {
    Some(Flight { authority: take_authority(trail)?, reservation: trail.reservation.take()? })
}

impl<'de> Deserialize<'de> for LoopState {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        wire::deserialize::<Stored, D>(from)?.0.map_err(D::Error::custom)
    }
}

impl Serialize for LoopState {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Both<'a> {
            work: &'a Restrictions,
            profile: &'a Restrictions,
        }

        let mut map = to.serialize_map(None)?;
        members!(map {
            "schemaVersion": SCHEMA_VERSION,
            "phase": self.phase(),
            "binding": self.binding(),
            "stageId": self.stage_id(),
            "optionId": self.option_id(),
            "scope": self.scope(),
            "resolverRef": self.resolver_ref(),
            "doctrineRef": self.doctrine_ref(),
            "workSourceRef": self.work_source_ref(),
            "profileSourceRef": self.profile_source_ref(),
            "restrictions": Both { work: self.work_restrictions(), profile: self.profile_restrictions() },
            "limits": self.limits(),
            "requiredEvidence": self.required_evidence(),
            "steps": self.steps(),
            "attempts": self.attempts(),
            "reconciliations": self.reconciliations(),
            "attemptId": self.attempt().id(),
            "usedAttemptIds": self.used_attempt_ids(),
            "observedAt": self.observed_at(),
            "decisionRef": self.decision_ref(),
            "authorizationRef": self.authorization_ref(),
            "authorizationExpiresAt": self.authorization_expires_at(),
            "reservationRef": self.reservation_ref(),
            "observation": self.observation(),
            "revoked": self.is_revoked(),
            "cancelled": self.is_cancelled(),
            "disposition": self.disposition(),
            "reason": self.reason(),
        });
        map.end()
    }
}
