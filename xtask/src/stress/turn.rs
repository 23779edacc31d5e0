//! What the generator asks for, in terms that both the model and the runner understand.

use pawl_control::{Adapter, Decision, Digest, Proposal, Scalar, Values};
use serde_json::{Value, json};

use super::rules::merged;

/// One step of a run.
#[derive(Debug, Clone)]
pub struct Turn {
    pub moment: Moment,
    pub action: Action,
}

/// What the host's clocks and id source give throughout a turn.
#[derive(Debug, Clone, Default)]
pub struct Moment {
    pub wall_ms: i64,
    pub monotonic_ms: f64,
    pub broken: Option<BrokenClock>,
    pub new_id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BrokenClock {
    Wall,
    Monotonic,
    Iso,
}

#[derive(Debug, Clone)]
pub enum Action {
    Run(Op),
    /// Several threads run the same operation at once.
    Race(Op),
    Prepare(Op),
    /// Commits the oldest prepared transaction.
    Commit,
    Rebase(Adapter),
    Assess {
        field: String,
        previous: Scalar,
        proposed: Scalar,
        values: Values,
    },
}

#[derive(Debug, Clone)]
pub enum Op {
    Propose(Proposed),
    Arm(String, Decision),
    UseArm(String, Decision),
    SetGoal(String),
    Decide { id: String, decision: Decision, digest: Digest, actor: String },
    Restore(String),
    Adopt(Values),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Proposed {
    pub request_id: String,
    pub wanted: Wanted,
    pub rationale: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Wanted {
    One(String, Scalar),
    Values(Values),
}

impl Proposed {
    pub fn typed(&self) -> Proposal<'_> {
        let Self { request_id, wanted, rationale } = self;
        match wanted {
            Wanted::One(field, value) => Proposal::new(request_id, field, value.clone(), rationale),
            Wanted::Values(values) => Proposal::values(request_id, values.clone(), rationale),
        }
    }
}

impl Op {
    /// Its name in a receipt.
    pub fn tool(&self) -> &'static str {
        match self {
            Self::Propose(_) => "propose",
            Self::Arm(..) => "arm",
            Self::UseArm(_, Decision::Apply) => "apply",
            Self::UseArm(_, Decision::Reject) => "reject",
            Self::UseArm(..) => "rollback",
            Self::SetGoal(_) => "set_goal",
            Self::Decide { .. } => "decide",
            Self::Restore(_) => "restore",
            Self::Adopt(_) => "adopt",
        }
    }

    /// The input that its receipt digests.
    pub fn input(&self, scenario: &str) -> Value {
        match self {
            Self::Propose(Proposed { request_id, wanted, rationale }) => merged(
                json!({ "request_id": request_id, "scenario": scenario, "rationale": rationale }),
                match wanted {
                    Wanted::One(field, value) => json!({ "field": field, "value": value }),
                    Wanted::Values(values) => json!({ "values": values }),
                },
            ),
            Self::Arm(id, decision) => json!({ "id": id, "operation": decision }),
            Self::UseArm(id, _) | Self::Restore(id) => json!({ "id": id }),
            Self::SetGoal(goal) => json!(goal),
            Self::Decide { id, decision, digest, actor } => {
                json!({ "id": id, "operation": decision, "digest": digest, "actor": actor })
            }
            Self::Adopt(values) => json!({ "values": values }),
        }
    }
}

impl Turn {
    /// One line for a person who is looking into a failure.
    pub fn describe(&self, scenario: &str) -> String {
        let show = |op: &Op| format!("{} {}", op.tool(), op.input(scenario));
        let action = match &self.action {
            Action::Run(op) => show(op),
            Action::Race(op) => format!("race {}", show(op)),
            Action::Prepare(op) => format!("prepare {}", show(op)),
            Action::Commit => "commit".into(),
            Action::Rebase(adapter) => {
                let fields = adapter.fields().iter().map(|field| (field.name(), field.range()));
                format!("rebase {:?}", Vec::from_iter(fields))
            }
            Action::Assess { field, previous, proposed, values } => {
                format!("assess {field:?} from {previous} to {proposed} in {}", json!(values))
            }
        };
        let Moment { wall_ms, monotonic_ms, broken, .. } = &self.moment;
        let broken = broken.map(|clock| format!(", broken clock: {clock:?}")).unwrap_or_default();
        format!("{action} (wall {wall_ms}, monotonic {monotonic_ms}{broken})")
    }
}
