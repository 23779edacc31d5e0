//! A call whose agent waits for its outcome. If the agent gives up, the same call picks the request
//! up: until its answer is handed over, and no longer than until it expires.

use super::{plan::Step, read};
use crate::{
    format::keys,
    lapse,
    model::{Agent, CheckedIntent, Request, RequestId, Status},
    show,
    transaction::{Stop, Tx},
    writes::Write,
};

/// The key under which this call is held, if it is one that is.
pub(super) fn key(checked: &CheckedIntent<'_>) -> Option<String> {
    let call = checked.call().filter(|_| checked.intent.is_held)?;
    Some(keys::held(checked.agent.name(), call))
}

/// Notes that the agent waits for `request`.
pub(super) fn note(
    tx: &mut Tx<'_>,
    checked: &CheckedIntent<'_>,
    request: &Request,
) -> Result<(), Stop> {
    if let Some(key) = key(checked).filter(|_| request.status.is_waiting())
        && tx.get::<RequestId>(&key)?.as_ref() != Some(&request.id)
    {
        tx.put(key, &request.id);
    }
    Ok(())
}

/// The request that was sent or turned down while its agent was away. An agent that gives a new
/// request id means a new request.
pub(super) fn pick_up(tx: &Tx<'_>, checked: &CheckedIntent<'_>) -> Result<Option<Request>, Stop> {
    let key = key(checked).filter(|_| checked.intent.request_id.is_none());
    let Some(id) = key.map(|key| tx.get::<RequestId>(&key)).transpose()?.flatten() else {
        return Ok(None);
    };
    let record = lapse::current(tx, &id)?;
    let has_outcome = matches!(record.status(), Status::Done | Status::Errored | Status::Rejected);
    match has_outcome && tx.now < record.statement.expires_at {
        true => show::request(tx, &record).map(Some),
        false => Ok(None),
    }
}

/// Notes that the agent is being told of its request, which can then no longer be picked up. It
/// gives false if the agent was told before.
pub fn hand_over<'a>(agent: &'a Agent, id: &'a RequestId) -> Step<'a, bool> {
    Step::about(id, move |tx| {
        let Some(call) = read::own(tx, agent, id)?.call else { return Ok(false) };
        let key = keys::held(agent.name(), call);
        let is_held = tx.get::<RequestId>(&key)?.as_ref() == Some(id);
        if is_held {
            tx.write(Write::Delete { key });
        }
        Ok(is_held)
    })
    .writing("hand_over")
}
