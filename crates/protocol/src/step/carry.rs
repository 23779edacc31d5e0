//! What authority sets in motion, for each kind of request.

use pawl_control::Change;

use super::report;
use crate::{
    authority::{self, Authority, Lack, Proofs},
    format::{journal::Event, keys::ACTIVE},
    grant, lane, lifecycle,
    model::{Content, Kind},
    reason::Reason,
    state::{Ending, Record, State},
    transaction::{Command, Lapse, Stop, Tx, refuse},
    values, verdict,
    workflow::Workflow,
};

/// The authority that a pending request has come to have, if it has.
pub(super) fn authority(
    tx: &Tx<'_>,
    record: &Record,
    content: Option<&Content>,
) -> Result<Option<Authority>, Stop> {
    match authority::find(tx, record, content, Proofs::AsStored)? {
        Ok(authority) => Ok(Some(authority)),
        Err(Lack::Approvals | Lack::Grant) => Ok(None),
        Err(Lack::Content) => refuse(
            Reason::ContentChanged,
            "the stored request is not the one that was signed; cancel it, and check the store",
        ),
    }
}

/// Does what the request asks, in a lane that is free. `fresh` is its change, if this step made it.
pub(super) fn out(
    tx: &mut Tx<'_>,
    record: &mut Record,
    content: &Content,
    authority: &Authority,
    fresh: Option<Change>,
) -> Result<(), Stop> {
    let stricter = match verdict::by_now(tx, &record.statement, content)? {
        None => verdict::spend(tx, record, content)?,
        stricter => stricter,
    };
    if let Some(ending) = stricter {
        return Err(Stop::Lapsed(record.id().clone(), Lapse::Over(ending).into()));
    }
    lifecycle::announce_approval(tx, record);
    let kind = record.statement.kind;
    match kind {
        Kind::Call => {}
        Kind::Change => values::apply(tx, record, fresh)?,
        Kind::Rollback => values::undo(tx, record, &content.changes)?,
        Kind::Adopt => values::adopt(tx, record, &content.changes)?,
        Kind::Resolve => report::attest(tx, record, content.happened == Some(true))?,
        Kind::Grant => grant::begin(tx, record, content)?,
        Kind::Thaw => {
            throw_switch(tx, false);
            tx.commands.push(Command::Dispatch);
        }
    }
    match (kind, &record.statement.target) {
        (Kind::Call, _) | (Kind::Change | Kind::Rollback, Some(_)) => {
            ready_effect(tx, record, authority)
        }
        _ => lifecycle::end(tx, record, Ending::done()),
    }
}

/// Takes the loop as far as `awaiting-reservation`. Until a worker claims it, cancelling is clean.
fn ready_effect(tx: &mut Tx<'_>, record: &mut Record, authority: &Authority) -> Result<(), Stop> {
    let (workflow, decision) = Workflow::start(record.signed(), authority.code(), tx.now_ms())?;
    let artifact = tx.attach(record, decision);
    tx.events.push(Event::Decided { request: record.id().clone(), artifact });
    record.state = State::Ready { workflow, due: tx.now_ms(), put_off: None };
    lane::enter(tx, record)
}

pub(super) fn throw_switch(tx: &mut Tx<'_>, frozen: bool) {
    let active = tx.active.to_mut();
    active.frozen = frozen;
    active.switches += 1;
    tx.writes.put(&tx.stream, ACTIVE, &tx.active);
}
