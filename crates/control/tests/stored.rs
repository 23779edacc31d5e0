//! The pure engine, on a state that is written out and read back at every step.
#![allow(clippy::unwrap_used)]

mod common;

use std::{collections::HashMap, fmt::Debug};

use common::*;
use pawl_control::{
    Adapter, Change,
    Decision::{Apply, Reject, Rollback},
    Proposal, Values,
    engine::{Engine, Head, Records, Request},
    op::{self, Operation},
};
use serde::{Serialize, de::DeserializeOwned};

struct Stored {
    head: Head,
    requests: HashMap<String, Request>,
    changes: HashMap<String, Change>,
}

impl Records for Stored {
    fn request(&self, id: &str) -> Option<&Request> {
        self.requests.get(id)
    }

    fn change(&self, id: &str) -> Option<&Change> {
        self.changes.get(id)
    }
}

/// `value` after a round trip, which must not change it, nor pass over a member that it lacks.
fn reread<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) -> T {
    let read = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
    assert_eq!(value, read);
    let mut newer = serde_json::to_value(&value).unwrap();
    newer["from_a_later_version"] = true.into();
    assert!(serde_json::from_value::<T>(newer).is_err());
    read
}

impl Stored {
    fn new() -> Self {
        Self {
            head: reread(Head::new(&adapter())),
            requests: HashMap::new(),
            changes: HashMap::new(),
        }
    }

    fn run(&mut self, engine: &Engine, operation: impl Operation) -> &'static str {
        code(engine.plan(operation).run(&self.head, self).map(|(answer, delta)| {
            if let Some(head) = delta.head {
                self.head = reread(head);
            }
            self.requests.extend(delta.request.map(|it| (it.id().to_owned(), reread(it))));
            self.changes.extend(delta.change.map(|it| (it.id().to_owned(), reread(it))));
            answer
        }))
    }
}

fn proposal(request: &str, workers: i32) -> Proposal<'_> {
    Proposal::new(request, "workers", workers, "\"Load\"\n\0 🦀")
}

#[test]
fn every_stored_form_survives_a_round_trip() {
    let clock = clock();
    clock.advance(0.1 + 0.2);
    let (engine, mut state) = (&Engine::new(adapter(), host(&clock)), Stored::new());
    assert_eq!(state.run(engine, proposal("denied", 99)), "POLICY_DENIED");
    let codes = [
        state.run(engine, op::SetGoal("Scale up.")),
        state.run(engine, proposal("a", 20)),
        state.run(engine, proposal("b", 30)),
        state.run(engine, op::Arm("c-1", Apply)),
        state.run(engine, op::Apply("c-1")),
        state.run(engine, op::Arm("c-1", Rollback)),
        state.run(engine, op::Rollback("c-1")),
        state.run(engine, op::Restore("c-1")),
        state.run(engine, op::Adopt(&Values::default().with("paused", true))),
        state.run(engine, op::Rebase),
        state.run(engine, proposal("a", 20)),
    ];
    assert_eq!(codes, ["OK"; 11]);
    let digest = state.changes["c-2"].binding_digest(Reject).unwrap();
    assert_eq!(state.run(engine, op::Decide::new("c-2", Reject, digest, "lead")), "OK");
    assert_eq!((state.requests.len(), state.changes.len(), state.head.policy_version()), (3, 2, 5));
}

#[test]
fn an_arm_made_under_another_clock_is_over() {
    let [here, there] = [(); 2].map(|()| Engine::new(adapter(), host(&clock())));
    let mut state = Stored::new();
    assert_eq!(state.run(&here, proposal("a", 20)), "OK");
    assert_eq!(state.run(&here, op::Arm("c-1", Apply)), "OK");
    assert!(there.snapshot(state.head.clone(), []).unwrap().armed().is_none());
    assert_eq!(state.run(&there, op::Apply("c-1")), "USER_ACTIVATION_REQUIRED");
    assert_eq!(state.run(&here, op::Apply("c-1")), "OK");
}

#[test]
fn another_policy_revision_runs_nothing_until_it_is_rebased() {
    let revised = Adapter::builder("pool").field(workers(100)).field(switch("paused"));
    let engine = Engine::new(build(revised.policy_revision("2")), host(&clock()));
    let mut state = Stored::new();
    assert_eq!(state.run(&engine, proposal("a", 20)), "ADAPTER_CHANGED");
    assert_eq!(state.run(&engine, op::Rebase), "OK");
    assert_eq!(state.run(&engine, proposal("a", 20)), "OK");
}
