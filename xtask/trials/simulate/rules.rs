//! The simulator's own account of a policy. The gate's is built from it, and the ledger judges by it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use fastrand::Rng;
use pawl_control::{Adapter, Assessment, Cause, Field, Risk, Values};
use pawl_gate::{Approval, Budget, Policy, Scenario, Subject, Tool};
use pawl_receipts::Digest;
use serde_json::json;

use super::{fleet::Process, target::FakeTarget};

pub const APPROVERS: [&str; 4] = ["first", "second", "third", "fourth"];
/// One has an approver's name, and so must not count for its own requests.
pub const AGENTS: [&str; 2] = ["bot", "first"];
/// A scenario's field, and a call's one argument.
pub const FIELD: &str = "number";
/// The second field of a scenario whose fields move together. Policy keeps it equal to the first.
pub const TWIN: &str = "twin";
/// Its window outlasts the trial, however the clock jumps.
pub const BUDGET: &str = "shared";

/// What a subject's target can show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Fenced,
    Contained,
    /// Contained, and it cannot be observed.
    Blind,
    /// The agent runs it.
    Caller,
    /// There is no target.
    Nowhere,
}

/// A scenario or a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub index: usize,
    pub name: &'static str,
    pub is_tool: bool,
    pub reach: Reach,
}

pub const PLACES: [Place; 7] = [
    Place { index: 0, name: "fenced_setting", is_tool: false, reach: Reach::Fenced },
    Place { index: 1, name: "contained_setting", is_tool: false, reach: Reach::Contained },
    Place { index: 2, name: "bare_setting", is_tool: false, reach: Reach::Nowhere },
    Place { index: 3, name: "fenced_tool", is_tool: true, reach: Reach::Fenced },
    Place { index: 4, name: "contained_tool", is_tool: true, reach: Reach::Contained },
    Place { index: 5, name: "blind_tool", is_tool: true, reach: Reach::Blind },
    Place { index: 6, name: "callers_tool", is_tool: true, reach: Reach::Caller },
];

impl Place {
    pub fn has_twin(&self) -> bool {
        !self.is_tool && self.reach != Reach::Contained
    }

    /// What a request for `number` takes from the budget, in tenths.
    pub fn cost(&self, number: i64) -> i64 {
        if self.is_tool && self.reach != Reach::Blind { number % 3 + 1 } else { 0 }
    }

    /// Its fields, when each holds `number`.
    pub fn holding(&self, number: i64) -> Values {
        let fields = [FIELD].into_iter().chain(self.has_twin().then_some(TWIN));
        fields.map(|field| (field, number)).collect()
    }

    /// `None` is the gate itself.
    pub fn of(subject: &Subject) -> Option<&'static Self> {
        PLACES.iter().find(|place| place.name == subject.name())
    }
}

/// The risk of asking for `number`, unless that is denied.
pub fn risk_of(number: i64) -> Option<Risk> {
    (number % 17 != 13).then(|| [Risk::Low, Risk::Medium, Risk::High][number as usize % 3])
}

fn assess(number: Option<i64>) -> Assessment {
    match number.and_then(risk_of) {
        Some(risk) => Assessment::allow(risk, "It is a fair number."),
        None => Assessment::deny("UNLUCKY", Risk::High, "It is an unlucky number."),
    }
}

#[derive(Debug, Clone, Default)]
pub struct Rules {
    /// Tells it from all others, through the policy's settings.
    pub serial: usize,
    pub expires_ms: u64,
    /// The budget's limit, in tenths.
    pub budget: i64,
    quorum: BTreeMap<Risk, u32>,
    /// The version of each approver's key.
    keys: [u32; APPROVERS.len()],
    dismissed: Option<usize>,
    /// Who has no say over each place.
    barred: [Option<usize>; PLACES.len()],
    revisions: [u32; PLACES.len()],
}

impl Rules {
    pub fn first(dice: &mut Rng) -> Self {
        Self {
            quorum: quorum(dice),
            expires_ms: dice.u64(1_000..=12_000),
            budget: dice.i64(3..=30),
            ..Self::default()
        }
    }

    pub fn amended(mut self, dice: &mut Rng) -> Self {
        let (approver, place) = (dice.u8(..4).into(), usize::from(dice.u8(..7)));
        match dice.u8(..7) {
            0 => self.quorum = quorum(dice),
            1 => self.revisions[place] ^= 1,
            2 => self.barred[place] = Some(approver),
            3 => self.expires_ms = dice.u64(300..=12_000),
            4 => self.keys[approver] ^= 1,
            _ => self.dismissed = Some(approver).filter(|_| self.dismissed != Some(approver)),
        }
        self
    }

    pub fn settings(&self) -> Digest {
        Digest::of_json(&json!(self.serial))
    }

    pub fn quorum(&self, risk: Risk) -> u32 {
        self.quorum[&risk]
    }

    /// The version of their key, if they have a say over `place`.
    pub fn key(&self, approver: &str, place: Option<&Place>) -> Option<u32> {
        let index = APPROVERS.iter().position(|name| *name == approver)?;
        let barred = place.and_then(|place| self.barred[place.index]);
        (![self.dismissed, barred].contains(&Some(index))).then_some(self.keys[index])
    }

    pub fn has_generation_of(&self, other: &Self, place: Option<&Place>) -> bool {
        self.quorum == other.quorum
            && place.is_none_or(|it| self.revisions[it.index] == other.revisions[it.index])
    }

    /// These rules as a policy whose executors run in `process`.
    pub fn policy(&self, process: &Arc<Process>) -> Result<Policy, Cause> {
        let terms = Approval::new().expires(Duration::from_millis(self.expires_ms));
        let terms = self.quorum.iter().fold(terms, |terms, (risk, n)| terms.quorum(*risk, *n));
        let (day, costly) = (Duration::from_hours(24), [3, 4, 6].map(|index| PLACES[index].name));
        let budget =
            Budget::new(BUDGET, costly, self.budget as f64 / 10.0, day).measure(1, |call| {
                let number = call.arguments[FIELD].as_i64().ok_or("it has no number")?;
                Ok((PLACES[3].cost(number) as f64 / 10.0, String::new()))
            });
        let mut policy = Policy::builder()
            .approval(terms.grants(day, Risk::High))
            .budget(budget)
            .settings("serial", &json!(self.serial));
        for name in APPROVERS {
            if let Some(key) = self.key(name, None) {
                policy = policy.approver(name, format!("{name}-{key}"));
            }
        }
        for place in &PLACES {
            let allowed = APPROVERS.into_iter().filter(|it| self.key(it, Some(place)).is_some());
            let terms = Approval::new().approvers(allowed);
            let revision = self.revisions[place.index].to_string();
            let target = FakeTarget { process: process.clone(), place };
            if place.is_tool {
                let tool = match place.reach {
                    Reach::Caller => {
                        Tool::run_by_caller(place.name, Risk::High, Duration::from_secs(2))
                    }
                    _ => Tool::new(place.name, Risk::High, target),
                };
                let tool = tool.policy(revision, |call| assess(call.arguments[FIELD].as_i64()));
                policy = policy.tool(tool.approval(terms));
                continue;
            }
            let field =
                |name| Field::integer(name, 0..=1_000_000, 0).describe("Number", "A number.");
            let mut adapter =
                Adapter::builder(place.name).field(field(FIELD)).policy_revision(revision);
            if place.has_twin() {
                adapter = adapter.field(field(TWIN)).together();
            }
            let adapter = adapter.policy(|change| {
                let is_whole = change.after().iter().all(|(_, value)| value == change.proposed);
                assess(change.proposed.as_i64().filter(|_| is_whole))
            })?;
            let scenario = Scenario::new(adapter).approval(terms);
            policy = policy.scenario(match place.reach {
                Reach::Nowhere => scenario,
                _ => scenario.target(target),
            });
        }
        Ok(policy.build()?)
    }
}

fn quorum(dice: &mut Rng) -> BTreeMap<Risk, u32> {
    [(Risk::Low, dice.u32(0..=1)), (Risk::Medium, dice.u32(0..=2)), (Risk::High, dice.u32(1..=2))]
        .into()
}
