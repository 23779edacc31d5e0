//! A snapshot as JSON.

use serde_json::{Value, json};

use super::answer::{armed, moved};
use crate::{Change, FieldChange, Snapshot, Status, change::Milestone};

/// The whole state, with lists oldest first. `applied` holds every change that was ever applied,
/// each with its present `status`.
pub fn snapshot(snapshot: &Snapshot) -> Value {
    let list = |status, entry: fn(&Change) -> Value| {
        Value::from_iter(snapshot.with_status(status).map(entry))
    };
    let mut ever_applied = Vec::from_iter(
        snapshot.changes().iter().filter_map(|change| Some((change, change.applied()?))),
    );
    ever_applied.sort_by_key(|(_, applied)| applied.order);
    json!({
        "scenario": snapshot.scenario(),
        "goal": snapshot.goal(),
        "values": snapshot.values(),
        "policy_version": snapshot.policy_version(),
        "pending": list(Status::Pending, pending),
        "applied": Value::from_iter(ever_applied.into_iter().map(applied)),
        "rejected": list(Status::Rejected, rejected),
        "rolled_back": list(Status::RolledBack, rolled_back),
        "armed": snapshot.armed().map(armed).map(Value::from),
        "last_decision": snapshot.head.last_decision,
        "idempotency_key_count": snapshot.request_count(),
    })
}

fn common(change: &Change, value_names: [&str; 2]) -> Value {
    let entry = json!({
        "id": change.id,
        "scenario": change.scenario,
        "status": change.status(),
        "baseline_version": change.baseline_version(),
        "rationale": change.rationale,
        "risk": change.assessment.risk(),
        "created_at": change.created_at(),
    });
    with_field(entry, &change.fields, value_names)
}

fn with_field(mut entry: Value, fields: &[FieldChange], names: [&str; 2]) -> Value {
    for (key, member) in moved(fields, names) {
        entry[key] = member.into();
    }
    entry
}

fn pending(change: &Change) -> Value {
    let mut entry = common(change, ["previous_value", "proposed_value"]);
    entry["request_id"] = json!(change.request_id);
    entry["policy"] = json!(change.assessment);
    entry
}

fn applied((change, applied): (&Change, &Milestone)) -> Value {
    let mut entry = with_milestone(common(change, ["before", "after"]), "applied", applied);
    match change.status() {
        Status::RolledBack => entry = with_milestone(entry, "rolled_back", change.latest()),
        Status::Restored => entry = with_milestone(entry, "restored", change.latest()),
        _ => {}
    }
    entry
}

fn rejected(change: &Change) -> Value {
    let proposed =
        |edit: &FieldChange| json!({ "field": edit.field, "proposed_value": edit.after });
    let mut entry = match change.fields.only() {
        Some(only) => proposed(only),
        None => json!({ "fields": Value::from_iter(change.fields.iter().map(proposed)) }),
    };
    entry["id"] = json!(change.id);
    entry["rejected_at"] = json!(change.latest().at);
    entry
}

fn rolled_back(change: &Change) -> Value {
    let entry = json!({ "id": change.id, "applied_version": change.applied_version() });
    with_milestone(
        with_field(entry, &change.fields, ["to", "from"]),
        "rolled_back",
        change.latest(),
    )
}

fn with_milestone(mut entry: Value, name: &str, milestone: &Milestone) -> Value {
    entry[format!("{name}_at")] = json!(milestone.at);
    entry[format!("{name}_version")] = json!(milestone.version);
    entry
}
