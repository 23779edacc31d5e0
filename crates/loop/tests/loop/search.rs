//! Every order of events, breadth first, watched by a witness that sees only events and commands.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    hash::{Hash, Hasher},
};

use pawl_contracts::{Disposition, Id, Importer, Limits, Observation, Scope};
use pawl_loop::{
    Attempt, Command, Event, EventKind, LoopState, Phase, Rejected, Step, advance, create, json,
};
use serde_json::json;

use crate::{
    refund::{self, minute, v1},
    tampered,
};

type Advance = fn(&LoopState, Event) -> Result<Step, Rejected>;

/// More than the longest run in which every event changes something. Revoking again changes
/// nothing, so the search also spends this budget in every phase after a first dispatch.
const STEPS: u32 = 24;
/// The start, the end of a short authorization, and the end of the restrictions.
const MINUTES: [i64; 3] = [0, 10, 60];

fn attempt_id(number: u32) -> Id {
    Id::new(number.to_string()).unwrap()
}

/// All that can be said during attempt `number`, at each time: good, bad and late.
fn alphabet(created: &LoopState, number: u32) -> Vec<Event> {
    let attempt = |number| Attempt::new(created.binding().clone(), attempt_id(number));
    let grant = v1(&format!("grants/{number}")).unwrap();
    let reserved = EventKind::reserved(v1(&format!("reservations/{number}")).unwrap());
    let decision = |disposition| refund::decision(created, disposition).unwrap();
    let foreign = refund::draft_decision(created).unwrap().scope(Scope::Wsid);
    let foreign = foreign.disposition(Disposition::Proceed).selected_option_id("full");
    let authorization = |disposition, until: Option<i64>| EventKind::Authorization {
        disposition,
        authorization_ref: grant.clone(),
        expires_at: until.map(|until| minute(until).unwrap()),
        resolver_ref: None,
    };
    let observed = |number, observation| {
        let receipt = created
            .draft_receipt()
            .id("receipt")
            .source_ref(v1("receipt").unwrap())
            .restrictions(created.work_restrictions())
            .decision_ref(decision(Disposition::Proceed).source_ref())
            .authorization_ref(&grant)
            .attempt_id(attempt_id(number))
            .observation(observation)
            .recorded_at(minute(0).unwrap())
            .evidence([v1("ledger").unwrap()]);
        EventKind::Observation(receipt.build().unwrap())
    };
    let kinds = [
        EventKind::Begin,
        EventKind::Decision(decision(Disposition::Proceed)),
        EventKind::Decision(decision(Disposition::Refused)),
        EventKind::Decision(foreign.build().unwrap()),
        authorization(Disposition::Proceed, Some(10)),
        authorization(Disposition::Proceed, Some(90)),
        authorization(Disposition::Proceed, None),
        authorization(Disposition::Refused, Some(90)),
        reserved.clone(),
        EventKind::Reservation { reserved: true, reservation_ref: None },
        EventKind::Reservation { reserved: false, reservation_ref: v1("lost").ok() },
        observed(number, Observation::Succeeded),
        observed(number, Observation::NoEffect),
        observed(number, Observation::NotSubmitted),
        observed(number, Observation::Unknown),
        observed(number - 1, Observation::NoEffect),
        EventKind::Recover,
        EventKind::Retry { next_attempt_id: attempt_id(number + 1) },
        EventKind::Retry { next_attempt_id: attempt_id(1) },
        EventKind::Revoked,
        EventKind::Cancel,
    ];
    let mut events = Vec::new();
    for now in MINUTES.map(|at| minute(at).unwrap()) {
        events.extend(kinds.iter().map(|kind| attempt(number).event(now.clone(), kind.clone())));
        events.push(attempt(number - 1).event(now, reserved.clone()));
    }
    events
}

/// What has truly happened, kept apart from what the state says.
#[derive(Clone, Default, PartialEq, Eq)]
struct Witness {
    decided: bool,
    /// The attempt that is authorized, and until when.
    authorized: Option<(Id, i64)>,
    dispatched: Vec<Id>,
    uncertain: bool,
    cancelled: bool,
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(otherwise)
}

impl Witness {
    fn watch(
        mut self,
        before: &LoopState,
        event: &Event,
        step: &Step,
    ) -> Result<Self, &'static str> {
        let id = event.attempt.id();
        match &event.kind {
            EventKind::Decision(it) => {
                self.decided =
                    it.disposition() == Disposition::Proceed && it.scope() == Scope::Wwwd;
            }
            EventKind::Authorization { disposition: Disposition::Proceed, expires_at, .. } => {
                self.authorized = expires_at.as_ref().map(|until| (id.clone(), until.unix_ms()));
            }
            EventKind::Authorization { .. } | EventKind::Revoked => self.authorized = None,
            EventKind::Cancel => (self.authorized, self.cancelled) = (None, true),
            _ => {}
        }
        if step.next.attempts() != before.attempts() {
            require(!self.uncertain, "a new attempt while one is uncertain")?;
            require(!self.cancelled, "a retry of cancelled work")?;
        }
        for command in &step.commands {
            match (command, &event.kind) {
                (Command::MediatedDispatch { attempt, reservation_ref, .. }, kind) => {
                    require(!self.dispatched.contains(attempt.id()), "a second dispatch")?;
                    require(self.decided, "a dispatch with no decision")?;
                    let live = |(authorized, until): &(Id, i64)| {
                        authorized == attempt.id() && event.now.unix_ms() < *until
                    };
                    let live = self.authorized.as_ref().is_some_and(live);
                    require(live, "a dispatch with no live authorization")?;
                    let reserved = *kind == EventKind::reserved(reservation_ref.clone());
                    require(reserved && id == attempt.id(), "a dispatch with no reservation")?;
                    self.dispatched.push(id.clone());
                    self.uncertain = true;
                }
                (Command::RecordOutcome { .. }, EventKind::Observation(receipt))
                    if self.dispatched.last() == Some(receipt.attempt_id()) =>
                {
                    self.uncertain = receipt.observation() == Observation::Unknown;
                }
                _ => {}
            }
        }
        require(step.next.is_uncertain() == self.uncertain, "a wrong answer from is_uncertain")?;
        Ok(self)
    }
}

#[derive(Clone, PartialEq, Eq)]
struct World(LoopState, Witness);

/// Equality is of the whole world. Hashing all its text would take most of the search's time.
impl Hash for World {
    fn hash<H: Hasher>(&self, to: &mut H) {
        let state = &self.0;
        (state.phase(), state.steps(), state.attempts(), state.reconciliations()).hash(to);
        (state.observation(), state.reason(), state.observed_at().unix_ms()).hash(to);
    }
}

#[derive(Default)]
struct Tally {
    states: usize,
    events: usize,
    reasons: BTreeSet<String>,
    errors: HashSet<pawl_loop::ErrorCode>,
}

fn search(limits: Limits, advance: Advance, tally: &mut Tally) -> Result<(), &'static str> {
    let mut start = refund::start(limits).unwrap();
    start.attempt_id = attempt_id(1);
    let first = World(create(&start, &Importer::new()).unwrap().next, Witness::default());
    let alphabets = [1, 2, 3].map(|number| alphabet(&first.0, number));
    let (mut seen, mut queue) = (HashSet::from([first.clone()]), VecDeque::from([first]));
    while let Some(World(state, witness)) = queue.pop_front() {
        for event in &alphabets[state.attempts() as usize - 1] {
            tally.events += 1;
            match advance(&state, event.clone()) {
                Ok(step) => {
                    require(state.phase() != Phase::Stopped, "a step after the stop")?;
                    let witness = witness.clone().watch(&state, event, &step)?;
                    let world = World(step.next, witness);
                    if seen.insert(world.clone()) {
                        tally.reasons.extend(world.0.reason().map(ToString::to_string));
                        queue.push_back(world);
                    }
                }
                // `Rejected` has no room for a command, and its JSON depends only on its code.
                Err(rejected) if tally.errors.insert(rejected.code()) => {
                    let bare = json!({ "ok": false, "error": rejected.code().as_str() });
                    require(json::answer(&Err(rejected)) == bare, "an error with commands")?;
                }
                Err(_) => {}
            }
        }
    }
    tally.states += seen.len();
    Ok(())
}

#[test]
fn no_order_of_events_breaks_a_guarantee() {
    let budgets = (1..=3).flat_map(|attempts| (1..=3).map(move |looks| (STEPS, attempts, looks)));
    let mut tally = Tally::default();
    // The short budgets run out in each phase of the first attempt.
    for (steps, attempts, looks) in budgets.chain((1..=4).map(|steps| (steps, 3, 3))) {
        let found = search(Limits::new(steps, attempts, looks).unwrap(), advance, &mut tally);
        assert_eq!(found, Ok(()), "{steps} steps, {attempts} attempts, {looks} reconciliations");
    }
    println!("{} states, {} events tried", tally.states, tally.events);
    // Every stop but `create`'s own, and every error that a typed state allows.
    assert_eq!((tally.reasons.len(), tally.errors.len()), (11, 5), "{:?}", tally.reasons);
}

#[test]
fn the_search_catches_planted_bugs() {
    let ignores_expiry: Advance = |state, mut event| {
        if matches!(event.kind, EventKind::Reservation { .. }) {
            event.now = state.observed_at().clone();
        }
        advance(state, event)
    };
    let resends_on_recovery: Advance = |state, event| {
        let mut step = advance(state, event)?;
        if let [Command::ReconcileEffect { attempt, reservation_ref }] = &step.commands[..] {
            step.commands = vec![Command::MediatedDispatch {
                attempt: attempt.clone(),
                decision_ref: state.decision_ref().unwrap().clone(),
                authorization_ref: state.authorization_ref().unwrap().clone(),
                reservation_ref: reservation_ref.clone(),
            }];
        }
        Ok(step)
    };
    let takes_silence_for_absence: Advance = |state, event| match (&event.kind, state.phase()) {
        (EventKind::Retry { .. }, Phase::AwaitingReconciliation) => {
            let absent = tampered(state, json!({ "observation": "no-effect" }));
            let step = advance(&LoopState::from_json(&absent)?, event.clone())?;
            if step.next.phase() == Phase::Stopped { advance(state, event) } else { Ok(step) }
        }
        _ => advance(state, event),
    };
    let forgets_cancellation: Advance = |state, mut event| {
        if event.kind == EventKind::Cancel {
            event.kind = EventKind::Revoked;
        }
        advance(state, event)
    };
    for (bug, violation) in [
        (ignores_expiry, "a dispatch with no live authorization"),
        (resends_on_recovery, "a second dispatch"),
        (takes_silence_for_absence, "a new attempt while one is uncertain"),
        (forgets_cancellation, "a retry of cancelled work"),
    ] {
        let limits = Limits::new(STEPS, 3, 3).unwrap();
        assert_eq!(search(limits, bug, &mut Tally::default()), Err(violation));
    }
}
