//! Answers as JSON. Receipts digest these shapes, so they must never change.

use serde_json::{Value, json};

use crate::{
    Answer, FieldChange, Refusal, Scalar,
    outcome::{Armed, Outcome},
};

/// `{ok: true, data}` or `{ok: false, reason, …}`: the form that a receipt's `result_digest` covers.
pub fn answer<T: Clone + Into<Outcome>>(answer: &Answer<T>) -> Value {
    match answer {
        Ok(output) => {
            let outcome = output.clone().into();
            let replayed = matches!(&outcome, Outcome::Admitted(admitted) if admitted.replayed);
            let mut answer = json!({ "ok": true });
            answer["data"] = data(&outcome);
            mark_replay(answer, replayed)
        }
        Err(refused) => refusal(refused),
    }
}

fn data(outcome: &Outcome) -> Value {
    match outcome {
        Outcome::Admitted(it) => json!({
            "change_id": it.id,
            "request_id": it.request_id,
            "status": "pending",
            "risk": it.assessment.risk(),
            "policy_code": it.assessment.code(),
            "applied": false,
        }),
        Outcome::Armed(it) => armed(it),
        Outcome::Applied(it) => with_field(
            json!({ "id": it.id, "applied": true, "policy_version": it.policy_version, "count": it.count }),
            &it.fields,
            ["before", "after"],
        ),
        Outcome::Rejected(it) => json!({ "id": it.id, "rejected": true }),
        Outcome::RolledBack(it) => with_field(
            json!({ "id": it.id, "rolled_back": true, "policy_version": it.policy_version }),
            &it.fields,
            ["from", "to"],
        ),
        Outcome::GoalSet(it) => json!({ "goal": it.goal }),
        Outcome::Restored(it) => {
            json!({ "id": it.id, "restored": true, "fields": it.fields, "policy_version": it.policy_version })
        }
        Outcome::Adopted(it) => {
            json!({ "adopted": true, "fields": it.fields, "policy_version": it.policy_version })
        }
        Outcome::Rebased(it) => {
            json!({ "rebased": true, "added": it.added, "removed": it.removed, "policy_version": it.policy_version })
        }
    }
}

pub(super) fn armed(armed: &Armed) -> Value {
    json!({
        "id": armed.id,
        "operation": armed.decision,
        "binding_digest": armed.binding_digest,
        "expires_at": armed.expires_at(),
    })
}

/// Adds the field that a change moves, with its values under the given names. Several go into `fields`.
pub(super) fn with_field(mut object: Value, fields: &[FieldChange], names: [&str; 2]) -> Value {
    if let [edit] = fields {
        let [before, after] = names;
        object["field"] = json!(edit.field);
        object[before] = json!(edit.before);
        object[after] = json!(edit.after);
    } else {
        object["fields"] = fields.chunks(1).map(|one| with_field(json!({}), one, names)).collect();
    }
    object
}

pub(super) fn refusal(refusal: &Refusal) -> Value {
    let mut answer = match refusal {
        Refusal::InvalidInput
        | Refusal::InputTooLong
        | Refusal::OneFieldAtATime
        | Refusal::PolicyEvaluationFailed
        | Refusal::InvalidGeneratedId
        | Refusal::GeneratedIdCollision
        | Refusal::InvalidArmRequest
        | Refusal::InvalidGoal
        | Refusal::InvalidPolicyState { field: None } => json!({}),
        Refusal::UnknownField { field }
        | Refusal::InvalidValueType { field }
        | Refusal::NoEffect { field }
        | Refusal::InvalidPolicyState { field: Some(field) } => json!({ "field": field }),
        Refusal::InvalidValue { field, allowed } => json!({ "field": field, "allowed": allowed }),
        Refusal::ValueOutOfRange { field, minimum, maximum } => {
            let bounds = [("minimum", minimum), ("maximum", maximum)].into_iter();
            let bounds =
                bounds.filter_map(|(key, bound)| Some((key, json!(Scalar::from((*bound)?)))));
            bounds.chain([("field", json!(field))]).collect()
        }
        Refusal::IdempotencyConflict { request_id } => json!({ "request_id": request_id }),
        Refusal::SessionRequestLimit { limit } | Refusal::SessionItemLimit { limit } => {
            json!({ "limit": limit })
        }
        Refusal::PolicyDenied { field, assessment, replayed } => mark_replay(
            json!({
                "field": field,
                "risk": assessment.risk(),
                "policy_code": assessment.code(),
                "reasons": Vec::from_iter(assessment.reasons()),
            }),
            *replayed,
        ),
        Refusal::NotFound { id }
        | Refusal::UserActivationRequired { id }
        | Refusal::ArmIdMismatch { id }
        | Refusal::ArmOperationMismatch { id }
        | Refusal::ArmContentMismatch { id } => json!({ "id": id }),
        Refusal::StaleBaseline { id, field } => json!({ "id": id, "field": field }),
    };
    answer["ok"] = json!(false);
    answer["reason"] = json!(refusal.code());
    answer
}

fn mark_replay(mut answer: Value, replayed: bool) -> Value {
    if replayed {
        answer["idempotent_replay"] = json!(true);
    }
    answer
}
