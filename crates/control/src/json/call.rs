//! Inputs that arrive as JSON.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Adapter, Assessment, Cause, Decision, Proposal, Refusal, Scalar, Values,
    engine::command::{Command, Sealed},
    op::{Operation, Wanted},
    outcome::Outcome,
};

/// An operation read from JSON of any shape. A malformed one is still an operation: it is refused,
/// and its receipt digests the input as it came.
#[derive(Debug, Clone)]
pub struct Call<'a> {
    source: &'a Value,
    parsed: Parsed<'a>,
}

#[derive(Debug, Clone)]
enum Parsed<'a> {
    Proposal { scenario: &'a str, proposal: Proposal<'a> },
    Other(Command<'a>),
}

impl<'a> Call<'a> {
    /// A [`Proposal`], from exactly `request_id`, `scenario`, `field`, `value` and `rationale`. For an
    /// adapter whose fields move together, an object `values` may stand for `field` and `value`.
    pub fn propose(input: &'a Value) -> Self {
        let parse = || {
            let object = input.as_object().filter(|object| object.len() == 5)?;
            // One pass costs less than five searches.
            let [mut request_id, mut scenario, mut field, mut value, mut rationale] = [None; 5];
            for (key, member) in object {
                *match key.as_str() {
                    "request_id" => &mut request_id,
                    "scenario" => &mut scenario,
                    "field" => &mut field,
                    "value" => &mut value,
                    "rationale" => &mut rationale,
                    _ => return None,
                } = Some(member);
            }
            let proposal = Proposal::new(
                request_id?.as_str()?,
                field?.as_str()?,
                scalar(value?),
                rationale?.as_str()?,
            );
            Some(Parsed::Proposal { scenario: scenario?.as_str()?, proposal })
        };
        let malformed = Parsed::Other(Command::Malformed("propose", &Refusal::InvalidInput));
        Self {
            source: input,
            parsed: parse().or_else(|| Self::parse_values(input)).unwrap_or(malformed),
        }
    }

    fn parse_values(input: &'a Value) -> Option<Parsed<'a>> {
        let text = |key| input[key].as_str();
        let values = input.as_object().filter(|it| it.len() == 4)?.get("values")?.as_object()?;
        let values = values.iter().map(|(field, value)| (field.as_str(), scalar(value))).collect();
        let proposal = Proposal::values(text("request_id")?, values, text("rationale")?);
        Some(Parsed::Proposal { scenario: text("scenario")?, proposal })
    }

    /// An [`Arm`](crate::op::Arm), from `id` and `operation`. Never offer it to an agent.
    pub fn arm(input: &'a Value) -> Self {
        let decision = Some(&input["operation"])
            .filter(|it| it.is_string())
            .and_then(|it| Decision::deserialize(it).ok());
        let command =
            input["id"].as_str().zip(decision).map(|(id, decision)| Command::Arm(id, decision));
        Self::new(input, command.unwrap_or(Command::Malformed("arm", &Refusal::InvalidArmRequest)))
    }

    /// An [`Apply`](crate::op::Apply), from exactly `id`.
    pub fn apply(input: &'a Value) -> Self {
        Self::use_arm(input, Decision::Apply)
    }

    /// A [`Reject`](crate::op::Reject), from exactly `id`.
    pub fn reject(input: &'a Value) -> Self {
        Self::use_arm(input, Decision::Reject)
    }

    /// A [`Rollback`](crate::op::Rollback), from exactly `id`.
    pub fn rollback(input: &'a Value) -> Self {
        Self::use_arm(input, Decision::Rollback)
    }

    /// A [`SetGoal`](crate::op::SetGoal), from a bare string.
    pub fn set_goal(input: &'a Value) -> Self {
        let malformed = Command::Malformed("set_goal", &Refusal::InvalidGoal);
        Self::new(input, input.as_str().map_or(malformed, Command::SetGoal))
    }

    fn use_arm(input: &'a Value, decision: Decision) -> Self {
        let id = input
            .as_object()
            .filter(|object| object.len() == 1)
            .and_then(|object| object.get("id")?.as_str());
        // The engine refuses an empty id as it does any other shape.
        Self::new(input, Command::UseArm(id.unwrap_or_default(), decision))
    }

    fn new(source: &'a Value, command: Command<'a>) -> Self {
        Self { source, parsed: Parsed::Other(command) }
    }
}

impl Operation for Call<'_> {
    type Output = Outcome;
}

impl Sealed for Call<'_> {
    fn command(&self) -> Command<'_> {
        match &self.parsed {
            Parsed::Proposal { proposal, .. } => Command::Propose(proposal),
            Parsed::Other(command) => *command,
        }
    }

    fn source(&self) -> Option<&Value> {
        Some(self.source)
    }

    fn is_for(&self, adapter: &Adapter) -> bool {
        let Parsed::Proposal { scenario, proposal } = &self.parsed else { return true };
        *scenario == adapter.scenario()
            && (adapter.is_together() || matches!(proposal.wanted, Wanted::One(..)))
    }
}

pub(super) fn scalar(value: &Value) -> Scalar {
    Scalar::from_json(value).unwrap_or(Scalar::INVALID)
}

/// [`Adapter::assess`] for `{field, previous, proposed, values}`, where absent `values` are the
/// initial ones. Gives `{ok: true, data}` or `{ok: false, reason, …}`.
pub fn assess(adapter: &Adapter, input: &Value) -> Value {
    let values: Values = match input.get("values") {
        None => adapter.initial_values().clone(),
        Some(values) => values
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.as_str(), scalar(value)))
            .collect(),
    };
    let field = input["field"].as_str().unwrap_or_default();
    match adapter.assess(field, &scalar(&input["previous"]), &scalar(&input["proposed"]), &values) {
        Ok(assessment) => json!({ "ok": true, "data": assessment }),
        Err(refusal) => super::answer::refusal(&refusal).into(),
    }
}

/// Reads a policy's result: an object with exactly `allowed`, `code`, `risk` and `reasons`. Made
/// for [`try_policy`](crate::AdapterBuilder::try_policy).
pub fn assessment(result: &Value) -> Result<Assessment, Cause> {
    // Serde alone would take an array for the object, and an object for the risk.
    if !result["risk"].is_string() {
        return Err("an assessment is an object whose risk is a string".into());
    }
    Ok(Assessment::deserialize(result)?)
}
