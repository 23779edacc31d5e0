//! Answers as JSON. Receipts digest these shapes, so they must never change.
//!
//! Each is described once, as an [`Atom`], which has a digest without ever becoming a `Value`.

use pawl_receipts::{
    Atom::{self, Bool, Json, Object, Text},
    Digest,
};
use serde_json::{Value, json};

use crate::{
    Answer, FieldChange, Refusal, Scalar,
    outcome::{Armed, Outcome},
};

type Members<'a> = Vec<(&'a str, Atom<'a>)>;

const REPLAYED: (&str, Atom<'_>) = ("idempotent_replay", Bool(true));

/// `{ok: true, data}` or `{ok: false, reason, …}`: the form that a receipt's `result_digest` covers.
pub fn answer<T: Clone + Into<Outcome>>(answer: &Answer<T>) -> Value {
    match answer {
        Ok(output) => success(&output.clone().into()).into(),
        Err(refused) => refusal(refused).into(),
    }
}

/// The digest of what [`answer`] gives.
pub(crate) fn digest<T: Clone + Into<Outcome>>(answer: &Answer<T>) -> Digest {
    match answer {
        Ok(output) => Digest::of_atom(success(&output.clone().into())),
        Err(refused) => Digest::of_atom(refusal(refused)),
    }
}

fn success(outcome: &Outcome) -> Atom<'_> {
    let mut members = vec![("ok", Bool(true)), ("data", data(outcome))];
    if matches!(outcome, Outcome::Admitted(admitted) if admitted.replayed) {
        members.push(REPLAYED);
    }
    Object(members)
}

fn data(outcome: &Outcome) -> Atom<'_> {
    let version = |version: u64| ("policy_version", Json(version.into()));
    Object(match outcome {
        Outcome::Admitted(it) => vec![
            ("change_id", Text(&it.id)),
            ("request_id", Text(&it.request_id)),
            ("status", Text("pending")),
            ("risk", Text(it.assessment.risk().as_str())),
            ("policy_code", Text(it.assessment.code())),
            ("applied", Bool(false)),
        ],
        Outcome::Armed(it) => return armed(it),
        Outcome::Applied(it) => {
            let count = ("count", Json(it.count.into()));
            [("id", Text(&it.id)), ("applied", Bool(true)), version(it.policy_version), count]
                .into_iter()
                .chain(moved(&it.fields, ["before", "after"]))
                .collect()
        }
        Outcome::Rejected(it) => vec![("id", Text(&it.id)), ("rejected", Bool(true))],
        Outcome::RolledBack(it) => {
            [("id", Text(&it.id)), ("rolled_back", Bool(true)), version(it.policy_version)]
                .into_iter()
                .chain(moved(&it.fields, ["from", "to"]))
                .collect()
        }
        Outcome::GoalSet(it) => vec![("goal", Text(&it.goal))],
        Outcome::Restored(it) => vec![
            ("id", Text(&it.id)),
            ("restored", Bool(true)),
            ("fields", Json(json!(it.fields))),
            version(it.policy_version),
        ],
        Outcome::Adopted(it) => vec![
            ("adopted", Bool(true)),
            ("fields", Json(json!(it.fields))),
            version(it.policy_version),
        ],
        Outcome::Rebased(it) => vec![
            ("rebased", Bool(true)),
            ("added", Json(json!(it.added))),
            ("removed", Json(json!(it.removed))),
            version(it.policy_version),
        ],
    })
}

pub(super) fn armed(armed: &Armed) -> Atom<'_> {
    Object(vec![
        ("id", Text(&armed.id)),
        ("operation", Text(armed.decision.as_str())),
        ("binding_digest", Json(json!(armed.binding_digest))),
        ("expires_at", Json(armed.expires_at().into())),
    ])
}

/// The field that a change moves, with its values under the given names. Several go into `fields`.
pub(super) fn moved<'a>(fields: &'a [FieldChange], names: [&'a str; 2]) -> Members<'a> {
    let [edit] = fields else {
        let each = fields.chunks(1).map(|one| Object(moved(one, names)));
        return vec![("fields", Json(each.collect()))];
    };
    let [before, after] = names;
    vec![
        ("field", Text(&edit.field)),
        (before, Json(json!(edit.before))),
        (after, Json(json!(edit.after))),
    ]
}

pub(super) fn refusal(refusal: &Refusal) -> Atom<'_> {
    let mut members = Vec::with_capacity(8);
    match refusal {
        Refusal::InvalidInput
        | Refusal::InputTooLong
        | Refusal::OneFieldAtATime
        | Refusal::PolicyEvaluationFailed
        | Refusal::InvalidGeneratedId
        | Refusal::GeneratedIdCollision
        | Refusal::InvalidArmRequest
        | Refusal::InvalidGoal
        | Refusal::InvalidPolicyState { field: None } => {}
        Refusal::UnknownField { field }
        | Refusal::InvalidValueType { field }
        | Refusal::NoEffect { field }
        | Refusal::InvalidPolicyState { field: Some(field) } => {
            members.push(("field", Text(field)));
        }
        Refusal::InvalidValue { field, allowed } => {
            members.extend([("field", Text(field)), ("allowed", Json(json!(allowed)))]);
        }
        Refusal::ValueOutOfRange { field, minimum, maximum } => {
            for (key, bound) in [("minimum", minimum), ("maximum", maximum)] {
                members.extend(bound.map(|bound| (key, Json(json!(Scalar::from(bound))))));
            }
            members.push(("field", Text(field)));
        }
        Refusal::IdempotencyConflict { request_id } => {
            members.push(("request_id", Text(request_id)));
        }
        Refusal::SessionRequestLimit { limit } | Refusal::SessionItemLimit { limit } => {
            members.push(("limit", Json((*limit).into())));
        }
        Refusal::PolicyDenied { field, assessment, replayed } => {
            members.extend([
                ("field", Text(field)),
                ("risk", Text(assessment.risk().as_str())),
                ("policy_code", Text(assessment.code())),
                ("reasons", Json(assessment.reasons().collect())),
            ]);
            members.extend(replayed.then_some(REPLAYED));
        }
        Refusal::NotFound { id }
        | Refusal::UserActivationRequired { id }
        | Refusal::ArmIdMismatch { id }
        | Refusal::ArmOperationMismatch { id }
        | Refusal::ArmContentMismatch { id } => members.push(("id", Text(id))),
        Refusal::StaleBaseline { id, field } => {
            members.extend([("id", Text(id)), ("field", Text(field))]);
        }
    }
    members.extend([("ok", Bool(false)), ("reason", Text(refusal.code()))]);
    Object(members)
}
