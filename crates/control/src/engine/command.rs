//! Every operation in one shape, however it was asked for.

use serde_json::{Value, json};

use super::turn::{Stop, Turn};
use crate::{
    Adapter, Decision, Proposal, Refusal, Values,
    op::{Decide, Wanted},
    outcome::Outcome,
};

/// Keeps [`Operation`](crate::op::Operation) closed: this module is private.
pub trait Sealed {
    fn command(&self) -> Command<'_>;

    /// The JSON that the operation was read from, which its receipt must digest as it came.
    fn source(&self) -> Option<&Value> {
        None
    }

    /// False if it names another scenario, or has a form that the adapter has not opted in to.
    fn is_for(&self, _: &Adapter) -> bool {
        true
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Command<'a> {
    Propose(&'a Proposal<'a>),
    Arm(&'a str, Decision),
    UseArm(&'a str, Decision),
    SetGoal(&'a str),
    Decide(&'a Decide<'a>),
    Restore(&'a str),
    Adopt(&'a Values),
    Rebase,
    /// JSON that is no input of this tool.
    Malformed(&'static str, &'a Refusal),
}

impl<'a> Command<'a> {
    pub(super) fn perform(self, turn: &mut Turn<'_>) -> Result<Outcome, Stop> {
        match self {
            Self::Propose(proposal) => turn.propose(proposal).map(Into::into),
            Self::Arm(id, decision) => turn.arm(id, decision).map(Into::into),
            Self::UseArm(id, decision) => turn.use_arm(id, decision),
            Self::SetGoal(goal) => turn.set_goal(goal).map(Into::into),
            Self::Decide(decide) => turn.decide(decide),
            Self::Restore(id) => turn.restore(id).map(Into::into),
            Self::Adopt(values) => turn.adopt(values).map(Into::into),
            Self::Rebase => turn.rebase().map(Into::into),
            Self::Malformed(_, refusal) => Err(refusal.clone().into()),
        }
    }

    /// The existing change that the command is about.
    pub(super) fn change_id(self) -> Option<&'a str> {
        match self {
            Self::Arm(id, _) | Self::UseArm(id, _) | Self::Restore(id) => Some(id),
            Self::Decide(decide) => Some(decide.id),
            _ => None,
        }
    }

    /// Its name in a receipt.
    pub(crate) fn tool(self) -> &'static str {
        match self {
            Self::Propose(_) => "propose",
            Self::Arm(..) => "arm",
            Self::UseArm(_, Decision::Apply) => "apply",
            Self::UseArm(_, Decision::Reject) => "reject",
            Self::UseArm(_, Decision::Rollback) => "rollback",
            Self::SetGoal(_) => "set_goal",
            Self::Decide(_) => "decide",
            Self::Restore(_) => "restore",
            Self::Adopt(_) => "adopt",
            Self::Rebase => "rebase",
            Self::Malformed(tool, _) => tool,
        }
    }

    /// Its input in a receipt: the same as if it had been asked for in JSON.
    pub(super) fn input(self, adapter: &Adapter) -> Value {
        match self {
            Self::Propose(proposal) => proposal.input(adapter.scenario()),
            Self::Arm(id, decision) => json!({ "id": id, "operation": decision }),
            Self::UseArm(id, _) | Self::Restore(id) => json!({ "id": id }),
            Self::SetGoal(goal) => json!(goal),
            Self::Decide(Decide { id, decision, digest, actor }) => {
                json!({ "id": id, "operation": decision, "digest": digest, "actor": actor })
            }
            Self::Adopt(values) => json!({ "values": values }),
            Self::Rebase => json!({ "fingerprint": adapter.fingerprint() }),
            Self::Malformed(..) => Value::Null,
        }
    }
}

impl Proposal<'_> {
    pub(super) fn input(&self, scenario: &str) -> Value {
        let Self { request_id, wanted, rationale } = self;
        match wanted {
            Wanted::One(field, value) => json!({
                "request_id": request_id,
                "scenario": scenario,
                "field": field,
                "value": value,
                "rationale": rationale,
            }),
            Wanted::Values(values) => json!({
                "request_id": request_id,
                "scenario": scenario,
                "values": values,
                "rationale": rationale,
            }),
        }
    }
}
