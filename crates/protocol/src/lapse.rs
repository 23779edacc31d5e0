//! What time and other requests do to a request that nobody touches.
//!
//! Whoever first sees a lapse stores it, so a clock that jumps back revives nothing.

use crate::{
    access, authority,
    model::{Kind, RequestId, Statement, Status, request::ended_by},
    reason::Reason,
    repeat, restore, session,
    state::{Ending, Record, State},
    transaction::{Lapse, Stop, Tx},
    values,
};

/// How long a running dispatcher is given to pick a lapsed claim up.
const GRACE_MS: i64 = 5_000;

/// The request as it stands. No lapsed request gets past here, on any path.
pub(crate) fn current(tx: &Tx<'_>, id: &RequestId) -> Result<Record, Stop> {
    let record = tx.stored(id)?;
    match find(tx, &record)? {
        Some(lapse) => Err(Stop::Lapsed(id.clone(), lapse.into())),
        None => Ok(record),
    }
}

pub(crate) fn find(tx: &Tx<'_>, record: &Record) -> Result<Option<Lapse>, Stop> {
    let is_overdue = record.state.due().is_some_and(|due| tx.now_ms() - due > GRACE_MS);
    Ok(match record.state {
        _ if restore::has_overtaken(tx, record) => Some(Lapse::Forgotten),
        State::Pending => match why_never_sent(tx, record)? {
            Some(ending) => Some(Lapse::Over(ending)),
            None => repeat::untold(tx, record)?.map(Lapse::Repeats),
        },
        State::Ready { .. } => why_never_sent(tx, record)?.map(Lapse::Over),
        State::InFlight { until, .. } if record.caller.is_some() => {
            (tx.now_ms() >= until).then_some(Lapse::Abandoned)
        }
        State::InFlight { .. } | State::Recovering { .. } if is_overdue => Some(Lapse::Abandoned),
        State::Restoring(_) if values::can_restore(tx) => Some(Lapse::Restorable),
        _ => None,
    })
}

/// Why no further attempt may be made, if none may.
pub(crate) fn why_never_sent(tx: &Tx<'_>, record: &Record) -> Result<Option<Ending>, Stop> {
    let statement = &record.statement;
    let is_pending = matches!(record.state, State::Pending);
    let stale = |reason, why| Ok(Some(Ending::new(Status::Stale, reason).saying(why)));
    if statement.era != tx.head.era {
        let why = match statement.kind {
            Kind::Call => {
                "its policy, its target or its tool's schema has changed since; ask again"
            }
            _ => "its policy or target has changed since; ask again",
        };
        return stale(Reason::PolicyChanged, why);
    }
    if let Some(scope) = &statement.grant {
        let document = tx.document()?;
        let generation = |subject| document.subjects.get(subject).map(|terms| terms.generation);
        if scope.subjects.iter().any(|(subject, (then, _))| generation(subject) != Some(*then)) {
            return stale(
                Reason::PolicyChanged,
                "the policy of one of its subjects has changed since; ask again",
            );
        }
    }
    if is_pending
        && baseline(tx, statement.kind, statement.about.as_ref())? != Some(statement.baseline)
    {
        let why = "what it was assessed against has changed since; ask again";
        let ending = Ending::new(Status::Stale, Reason::StaleBaseline).saying(why);
        return Ok(Some(ending.caused_by(mover(tx, statement)?)));
    }
    if tx.now >= statement.expires_at {
        let why = "it was not approved and sent in time; ask again";
        return Ok(Some(Ending::new(Status::Expired, Reason::Expired).saying(why)));
    }
    if tx.now >= record.deadline() {
        return Ok(Some(grant_ended()));
    }
    if access::is_lost(tx, statement)? {
        return stale(Reason::NoAccess, "the policy no longer lets this agent use that");
    }
    if session::is_orphaned(tx, statement)? {
        return Ok(Some(session::ended()));
    }
    if is_pending && authority::is_out_of_reach(tx, record)? {
        return Ok(Some(out_of_reach(None)));
    }
    Ok(None)
}

pub(crate) fn grant_ended() -> Ending {
    let why = "the grant that covered it ended before it was sent; ask again";
    Ending::new(Status::Stale, Reason::GrantEnded).saying(why)
}

/// The request that last moved what this one was assessed against.
fn mover(tx: &Tx<'_>, statement: &Statement) -> Result<Option<RequestId>, Stop> {
    match (statement.kind, &statement.about) {
        (Kind::Thaw, _) => Ok(None),
        (Kind::Resolve, Some(about)) => {
            let effect = tx.stored(about)?;
            Ok(ended_by(&effect.timeline, effect.status()))
        }
        _ => values::mover(tx),
    }
}

/// `remark` is what whoever revoked had to say.
pub(crate) fn out_of_reach(remark: Option<&str>) -> Ending {
    let remark = remark.map(|remark| format!(". They said: {remark}")).unwrap_or_default();
    let why = format!("an approval was revoked, and too few approvers are left to pass it{remark}");
    Ending::new(Status::Cancelled, Reason::Revoked).saying(&*why)
}

/// The state that a request of this kind is assessed against. It only ever rises.
pub(crate) fn baseline(
    tx: &Tx<'_>,
    kind: Kind,
    about: Option<&RequestId>,
) -> Result<Option<u64>, Stop> {
    Ok(match (kind, about) {
        (Kind::Thaw, _) => Some(tx.active.switches),
        (Kind::Resolve, Some(about)) => {
            let effect = tx.stored(about)?;
            (effect.status() == Status::Unknown).then_some(effect.history.doubts)
        }
        _ => Some(values::version(tx)),
    })
}
