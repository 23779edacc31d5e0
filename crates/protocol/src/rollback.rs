//! Which change may be undone, and how risky that is.
//!
//! The control engine undoes a change only while nothing has moved since. But a later change that
//! never landed, or an edited rule, moves the version and not the values. After such a detour, a
//! rollback is a change of its own, which today's rules assess.

use pawl_control::{Assessment, FieldChange};

use crate::{
    model::{Kind, RequestId, Status},
    reason::Reason,
    state::Record,
    transaction::{Stop, Tx, refuse},
    values,
};

/// Assesses undoing `done`, which takes these `changes`.
pub(crate) fn assess(
    tx: &Tx<'_>,
    done: &Record,
    changes: &[FieldChange],
) -> Result<Assessment, Stop> {
    let assessment = assess_values(tx, done, changes)?;
    let target = tx.policy()?.target(tx.subject).map(|target| &target.description);
    Ok(match done.statement.target.as_ref().filter(|then| target != Some(then)) {
        Some(then) => assessment
            .with_reason(format!("The change went to another target, which keeps it: {then:.180}")),
        None => assessment,
    })
}

fn assess_values(tx: &Tx<'_>, done: &Record, changes: &[FieldChange]) -> Result<Assessment, Stop> {
    let (id, risk) = (done.id(), done.statement.risk);
    if done.statement.kind != Kind::Change {
        return not_latest(tx, id, changes);
    }
    if values::is_untouched(tx, id)? {
        return Ok(Assessment::allow(risk, "A rollback has the risk of its change."));
    }
    let is_latest = values::origin(tx, values::version(tx))? == done.statement.baseline + 1;
    if !is_latest || changes.is_empty() {
        return not_latest(tx, id, changes);
    }
    let today = values::assess(tx, changes)?;
    let reasons = Vec::from_iter(today.reasons()).join(" ");
    if !today.allowed() {
        let message =
            format!("today's rules forbid undoing {id}, with {}: {reasons:.400}", today.code());
        return refuse(Reason::PolicyDenied, message);
    }
    Ok(match today.risk() > risk {
        true => today,
        false => Assessment::allow(risk, "A rollback has at least the risk of its change."),
    })
}

/// Refuses unless it is the kind of request that could be undone.
pub(crate) fn require_reversible(record: &Record) -> Result<(), Stop> {
    let (id, kind, status) = (record.id(), record.statement.kind, record.status());
    if matches!(kind, Kind::Call | Kind::Resolve | Kind::Thaw | Kind::Grant)
        || status != Status::Done
    {
        let kind = kind.as_str();
        let message =
            format!("{id} is a {kind} that is {status}; only a change that is done rolls back");
        return refuse(Reason::NotReversible, message);
    }
    Ok(())
}

fn not_latest<T>(tx: &Tx<'_>, id: &RequestId, changes: &[FieldChange]) -> Result<T, Stop> {
    let mut message = format!(
        "only the latest change that an agent made in a scenario rolls back, once, and {id} is not that"
    );
    let back = match changes {
        [] => None,
        [only] => Some(format!("{} {}", only.field, only.after)),
        _ => Some(
            Vec::from_iter(changes.iter().map(|it| format!("{}={}", it.field, it.after))).join(" "),
        ),
    };
    message.extend(back.map(|back| format!("; to go back, propose {} {back}", tx.subject.name())));
    refuse(Reason::NotLatest, message)
}
