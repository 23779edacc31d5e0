//! States, events and commands as JSON: odd, broken and arbitrary.

use pawl_contracts::{Disposition, Id, Importer, Limits, Observation};
use pawl_loop::{Command, ErrorCode, Event, EventKind, LoopState, Reason, advance, create, json};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{
    refund::{self, minute, v1},
    tampered,
};

/// Each state, event and list of commands of a run whose second attempt is recovered when the one
/// reconciliation is already spent. The last state is returned apart.
fn run() -> (Vec<(LoopState, Event, Vec<Command>)>, LoopState) {
    let start = refund::start(Limits::new(40, 2, 1).unwrap()).unwrap();
    let (mut state, mut turns) = (create(&start, &Importer::new()).unwrap().next, Vec::new());
    for turn in 0..10 {
        let now = minute(turn).unwrap();
        let kind = match turn {
            0 => EventKind::Begin,
            1 => EventKind::Decision(refund::decision(&state, Disposition::Proceed).unwrap()),
            2 | 7 => EventKind::authorized(v1("grant").unwrap(), minute(30).unwrap()),
            3 | 8 => EventKind::reserved(v1("slot").unwrap()),
            5 => EventKind::Observation(
                refund::receipt(&state, Observation::NoEffect, &now).unwrap(),
            ),
            6 => EventKind::Retry { next_attempt_id: Id::new("attempt-2").unwrap() },
            _ => EventKind::Recover,
        };
        let event = state.event(now, kind);
        let step = advance(&state, event.clone()).unwrap();
        turns.push((std::mem::replace(&mut state, step.next), event, step.commands));
    }
    (turns, state)
}

fn bytes(value: impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(&value).unwrap()
}

#[test]
fn states_events_and_commands_read_back_the_same() {
    for turn in run().0 {
        assert_eq!(turn, serde_json::from_slice(&bytes(&turn)).unwrap());
    }
}

#[test]
fn a_stop_with_no_observation_after_a_dispatch_is_uncertain() {
    let stopped = run().1;
    assert_eq!(stopped.reason(), Some(&Reason::ReconciliationBudgetExhausted));
    assert_eq!(stopped.observation(), None);
    assert!(LoopState::from_json(&bytes(&stopped)).unwrap().is_uncertain());
}

#[test]
fn references_ahead_of_their_phase_are_kept_until_replaced() {
    let stray = json!(v1("stray").unwrap());
    let (turns, _) = run();
    let changes =
        json!({ "decisionRef": stray, "authorizationRef": stray, "reservationRef": stray });
    let mut state = LoopState::from_json(&tampered(&turns[0].0, changes)).unwrap();
    for ((_, event, _), strays) in turns.iter().zip([3, 2, 1, 0]) {
        state = advance(&state, event.clone()).unwrap().next;
        let wire = json!(state);
        assert_eq!(wire.as_object().unwrap().values().filter(|it| **it == stray).count(), strays);
        assert_eq!(serde_json::from_value::<LoopState>(wire).unwrap(), state);
    }
    assert_eq!(state, turns[4].0);
}

#[test]
fn a_stopped_state_keeps_another_writers_reason() {
    let wire = tampered(&run().1, json!({ "reason": "operator-stop", "decisionRef": null }));
    let state = LoopState::from_json(&wire).unwrap();
    assert_eq!(state.reason().unwrap().as_str(), "operator-stop");
    assert_eq!(json!(state), serde_json::from_slice::<Value>(&wire).unwrap());
}

#[test]
fn a_malformed_event_is_reported_ahead_of_an_inconsistent_state() {
    let (state, event, _) = &run().0[0];
    let state = tampered(state, json!({ "attempts": 2 }));
    let code = |event: &[u8]| json::advance(&state, event).unwrap_err().code();
    assert_eq!(
        (code(b"{}"), code(&bytes(event))),
        (ErrorCode::InvalidInput, ErrorCode::InvalidState)
    );
    assert!(serde_json::from_slice::<LoopState>(&state).is_err());
}

#[test]
fn every_fault_is_named_by_its_path() {
    let state = tampered(&run().1, json!({ "steps": -1, "usedAttemptIds": ["a", ""], "extra": 1 }));
    let rejected = LoopState::from_json(&state).unwrap_err();
    let paths: Vec<_> = rejected.faults().iter().map(|fault| fault.path()).collect();
    assert_eq!(paths, ["steps", "usedAttemptIds.1", "extra"]);
}

#[test]
fn a_stored_dispatch_cannot_waive_its_checks() {
    let dispatch = json!(run().0[3].2[0]);
    for (pointer, waiver) in [("/recheckAtUse", json!(false)), ("/checks/1", json!("nothing"))] {
        let mut wire = dispatch.clone();
        *wire.pointer_mut(pointer).unwrap() = waiver;
        assert!(serde_json::from_value::<Command>(wire).is_err(), "{pointer}");
    }
}

#[test]
fn a_clock_that_went_back_is_clamped() {
    let state = &run().0[4].0;
    let recover = |now| advance(state, state.event(now, EventKind::Recover)).map(|_| ());
    assert_eq!(recover(minute(0).unwrap()).unwrap_err().code(), ErrorCode::InvalidInput);
    assert_eq!(recover(state.clamp(minute(0).unwrap())), Ok(()));
    assert_eq!(state.clamp(minute(9).unwrap()), minute(9).unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_bytes_cause_no_panic(turn: Index, damage: [(Index, u8); 2], noise: Vec<u8>) {
        let (turns, _) = run();
        let (state, event, _) = turn.get(&turns);
        let mut texts = [bytes(state), bytes(event)];
        for (text, (at, byte)) in texts.iter_mut().zip(damage) {
            *at.get_mut(text) = byte;
        }
        for (state, event) in [(&texts[0], &bytes(event)), (&bytes(state), &texts[1])] {
            if let Ok(step) = json::advance(state, event) {
                prop_assert_eq!(LoopState::from_json(&bytes(&step.next)), Ok(step.next));
            }
        }
        prop_assert!(json::advance(&noise, &noise).is_err());
        prop_assert!(json::create(&noise, &Importer::new()).is_err());
    }

    #[test]
    fn a_state_spliced_from_two_is_refused_or_kept_whole(a: Index, b: Index, keys: [Index; 6]) {
        let (turns, stopped) = run();
        let states: Vec<_> = turns.iter().map(|turn| &turn.0).chain([&stopped]).collect();
        let (mut wire, donor) = (json!(a.get(&states)), json!(b.get(&states)));
        let members: Vec<_> = donor.as_object().unwrap().iter().collect();
        for (key, value) in keys.map(|key| *key.get(&members)) {
            wire[key] = value.clone();
        }
        match LoopState::from_json(&bytes(&wire)) {
            Err(rejected) => prop_assert_eq!(rejected.code(), ErrorCode::InvalidState),
            Ok(state) => {
                prop_assert_eq!(json!(state), wire);
                for (_, event, _) in turns {
                    if let Ok(step) = advance(&state, state.event(minute(10).unwrap(), event.kind)) {
                        prop_assert_eq!(LoopState::from_json(&bytes(&step.next)), Ok(step.next));
                    }
                }
            }
        }
    }
}
