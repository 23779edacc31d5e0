//! A request's life, step by step, on a map: with no runtime, store or clock.
#![allow(clippy::unwrap_used, clippy::panic)]

use std::{collections::BTreeMap, sync::Arc};

use pawl_control::{Assessment, Risk};
use pawl_protocol::{
    context::{Context, Process, Random},
    fault::Halt,
    format::keys,
    model::*,
    policy::{Approval, Definition, Identity, Policy, ToolRules},
    reason::Reason,
    refusal::Answer,
    state::Record,
    step::{self, Candidate, Evidence, Next, Proposing, Step, Voted, Worker},
    view::View,
    writes::{Write, Writes},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

#[derive(Debug, Default)]
struct Map(BTreeMap<(String, String), Vec<u8>>);

impl View for Map {
    fn record(&self, stream: &str, key: &str) -> Option<&[u8]> {
        self.0.get(&(stream.into(), key.into())).map(Vec::as_slice)
    }

    fn was_read(&self, _: &str, _: &str) -> bool {
        true
    }

    fn has_stream(&self, stream: &str) -> bool {
        self.0.keys().any(|(name, _)| name == stream)
    }
}

impl Map {
    fn apply(&mut self, writes: Writes) {
        for (stream, writes) in writes.streams {
            for write in writes {
                match write {
                    Write::Put { key, value } => drop(self.0.insert((stream.clone(), key), value)),
                    Write::PutListed { key, value } => {
                        if key.starts_with(keys::REQUESTS) {
                            let record: Record = serde_json::from_slice(&value).unwrap();
                            assert_eq!(serde_json::to_vec(&record).unwrap(), value);
                        }
                        self.0.insert((stream.clone(), key), value);
                    }
                    Write::Delete { key } => drop(self.0.remove(&(stream.clone(), key))),
                    Write::Append { .. } | Write::Schedule { .. } | Write::Unschedule { .. } => {}
                }
            }
        }
    }
}

/// The tool `pay`, whose calls take one of the approvers ann and bob.
struct World {
    map: Map,
    now_ms: i64,
    policy: Policy,
    process: Process,
}

impl World {
    fn new() -> Self {
        let pay = ToolRules {
            is_timed: false,
            may_pass: false,
            caller_timeout_ms: None,
            aliases: None,
            turns: None,
            preview: None,
            name: "pay".into(),
            target: Identity {
                description: "a bank".into(),
                settings: None,
                local: false,
                fenced: false,
            },
            approval: Approval::new(),
            revision: "1".into(),
            policy: Arc::new(|_| Assessment::allow(Risk::High, "It is money.").into()),
        };
        let approvers = ["ann", "bob"].map(|name| (name.into(), name.into())).into();
        let policy =
            Policy::new(Definition { approvers, tools: vec![pay], ..Definition::default() });
        let verifiers: Vec<Box<dyn Verifier>> = vec![Box::new(Asserted)];
        let process = Process { default_lease_ms: 30_000, verifiers, ..Process::default() };
        let mut world = Self {
            map: Map::default(),
            now_ms: 1_800_000_000_000,
            policy: policy.unwrap(),
            process,
        };
        let first =
            Candidate { policy: &world.policy, open: &[], gate_id: "g", only_if_first: true };
        let (_, writes) = step::activate(&world.map, world.now_ms, &world.process, first).unwrap();
        world.map.apply(writes);
        world
    }

    fn take<T>(&mut self, step: &Step<'_, T>) -> Answer<T> {
        loop {
            let active =
                serde_json::from_slice(self.map.record("gate", "active").unwrap()).unwrap();
            let Self { map, now_ms, policy, process } = &*self;
            let detail = Detail::Whole;
            match step.decide(Context {
                view: map,
                now_ms: *now_ms,
                active: &active,
                policy,
                process,
                detail,
            }) {
                Ok(decision) => {
                    self.map.apply(decision.writes);
                    if let Some(answer) = decision.answer {
                        return Ok(answer);
                    }
                }
                Err(Halt::Refused(refusal)) => return Err(refusal),
                Err(halt) => panic!("{halt:?}"),
            }
        }
    }

    fn propose(&mut self, agent: &str) -> Request {
        let (agent, intent) = (Agent::new(agent), Intent::call("pay", json!({ "cents": 100 })));
        let checked = &CheckedIntent::new(&agent, &intent).unwrap();
        let random = &Random { id: 7, nonce: "a".repeat(32), salt: "b".repeat(32) };
        let step = step::propose(Proposing {
            checked,
            random,
            has_session: false,
            ended: 0,
            previewed: None,
            may_be_granted: false,
        });
        match self.take(&step).unwrap() {
            step::Taken::Answered(proposed) => proposed.request,
            step::Taken::Preview(_) => panic!("the tool has no preview"),
        }
    }

    fn vote(&mut self, act: Act, approver: &str, request: &Request) -> Result<Status, Reason> {
        let signed = Vote::new(act, request.digest).asserted_by(approver);
        match self.take(&step::vote(&request.id, &signed, None)) {
            Ok(Voted::Counted(request)) => Ok(request.status),
            Ok(Voted::Observe) => panic!("a call has nothing to observe"),
            Err(refusal) => Err(Reason::of(&refusal).clone()),
        }
    }

    /// The attempt that a worker is told to send, if it is.
    fn claim(&mut self, request: &Request) -> Option<u32> {
        let worker = Worker {
            unready: None,
            is_blind: true,
            writes_all: false,
            has_room: true,
            is_impatient: false,
            term_ms: None,
            inspection: None,
        };
        match self.take(&step::next(&request.id, worker)).unwrap() {
            Next::Send { effect, .. } => Some(effect.attempt),
            _ => None,
        }
    }

    fn report(&mut self, request: &Request, attempt: u32, evidence: &Evidence) {
        self.take(&step::report(&request.id, attempt, evidence)).unwrap();
    }

    fn status(&mut self, request: &Request) -> Status {
        self.take(&step::request(&request.id)).unwrap().status
    }
}

#[test]
fn a_call_is_claimed_once_and_only_after_its_approval() {
    let mut world = World::new();
    let request = world.propose("bot");
    assert_eq!(world.claim(&request), None);
    assert_eq!(world.vote(Act::Approve, "ann", &request), Ok(Status::Approved));
    assert_eq!([world.claim(&request), world.claim(&request)], [Some(1), None]);
    world.report(&request, 1, &Evidence::answer(Observation::Done(None), true));
    assert_eq!(world.status(&request), Status::Done);
}

#[test]
fn an_approver_may_not_approve_their_own_request() {
    let mut world = World::new();
    let request = world.propose("ann");
    assert_eq!(world.vote(Act::Approve, "ann", &request), Err(Reason::OwnRequest));
    assert_eq!(world.vote(Act::Approve, "bob", &request), Ok(Status::Approved));
}

#[test]
fn every_reason_has_a_code_of_its_own() {
    for reason in Reason::ALL {
        assert_eq!(&Reason::from(reason.as_str()), reason);
    }
    assert_eq!(Reason::from("FROM_A_LATER_RELEASE").as_str(), "FROM_A_LATER_RELEASE");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::with_cases(128) })]

    /// `Map::apply` also checks that each state survives its stored form.
    #[test]
    fn in_any_order_of_events_an_attempt_follows_only_a_void_one(events in prop::collection::vec(0..12u8, 1..40)) {
        let mut world = World::new();
        let request = world.propose("bot");
        let mut is_clear = world.vote(Act::Approve, "ann", &request).is_ok();
        let mut is_cancelled = false;
        let mut sent = 0;
        let mut unanswered = None;
        for event in events {
            match (event, unanswered) {
                (0..=3, _) => if let Some(attempt) = world.claim(&request) {
                    prop_assert!(is_clear && !is_cancelled && attempt == sent + 1);
                    prop_assert!(world.now_ms < request.statement.expires_at.unix_ms());
                    (is_clear, sent, unanswered) = (false, attempt, Some(attempt));
                },
                (4..=7, Some(attempt)) => {
                    let answer = match event {
                        4 => Observation::Done(None),
                        5 => Observation::Unknown("lost".into()),
                        _ => Observation::NotSubmitted("down".into()),
                    };
                    world.report(&request, attempt, &Evidence::answer(answer, true));
                    (is_clear, unanswered) = (event >= 6, None);
                }
                (8, _) if sent > 0 => world.report(&request, sent, &Evidence::finding(Finding::Absent, false)),
                (9, _) => is_cancelled |= world.vote(Act::Cancel, "bob", &request).is_ok(),
                _ => {
                    world.now_ms += 70_000;
                    world.status(&request);
                }
            }
        }
    }
}
