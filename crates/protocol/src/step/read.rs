//! Looking at requests and values, and erasing them.

use std::borrow::Cow;

use pawl_control::Values;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plan::Step;
use crate::{
    budget,
    bulk::Bulk,
    format::{journal::Event, keys},
    grant, lane, lapse, lifecycle,
    model::{
        Agent, Request, RequestId, SignedVote, Subject,
        id::{not_found, unknown},
    },
    reason::Reason,
    show,
    state::Record,
    transaction::{Stop, Tx, refuse},
    values,
    writes::Write,
};

/// What the gate wants of a scenario.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScenarioState {
    /// The approved values, including those whose effect is unfinished.
    pub desired: Values,
    /// Rises whenever they, the catalog or the rules change.
    pub version: u64,
    /// The requests whose effect is unfinished.
    pub unfinished: Vec<RequestId>,
}

/// The request as it stands.
pub fn request(id: &RequestId) -> Step<'_, Request> {
    Step::about(id, |tx| show::request(tx, &lapse::current(tx, id)?)).showing(id)
}

/// The same, for the agent that made it.
pub fn own_request<'a>(agent: &'a Agent, id: &'a RequestId) -> Step<'a, Request> {
    Step::about(id, |tx| show::request(tx, &own(tx, agent, id)?).map(show::for_agent)).showing(id)
}

/// Another agent's request is answered as one that does not exist.
pub(super) fn own(tx: &Tx<'_>, agent: &Agent, id: &RequestId) -> Result<Record, Stop> {
    let record = lapse::current(tx, id)?;
    if record.agent() != Some(agent.name()) {
        return Err(not_found(id).into());
    }
    Ok(record)
}

/// The approvals that the request holds.
pub fn approvals(id: &RequestId) -> Step<'_, Vec<SignedVote>> {
    Step::about(id, |tx| Ok(tx.stored(id)?.approvals.into_iter().map(|it| it.signed).collect()))
}

/// What the executor gave for the request, if anything.
pub fn result(id: &RequestId) -> Step<'_, Option<Value>> {
    Step::about(id, |tx| {
        tx.stored(id)?;
        tx.get(&keys::result(id))
    })
    .reading([keys::result(id)])
}

/// The size of that, which is not parsed for it.
pub fn result_bulk(id: &RequestId) -> Step<'_, Bulk> {
    Step::about(id, |tx| {
        Ok(tx.context.view.record(&tx.stream, &keys::result(id)).map(Bulk::of).unwrap_or_default())
    })
    .reading([keys::result(id)])
}

/// The desired values of a scenario.
pub fn scenario(subject: &Subject) -> Step<'_, ScenarioState> {
    Step::on(Cow::Borrowed(subject), |tx| {
        let desired = values::desired(tx);
        if desired.iter().len() == 0 {
            return Err(unknown(subject).into());
        }
        let unfinished = lane::unfinished(tx, None)?;
        Ok(ScenarioState { desired, version: values::version(tx), unfinished })
    })
}

/// Deletes an ended request's values. What was signed stays.
pub fn erase(id: &RequestId) -> Step<'_, Request> {
    Step::about(id, move |tx| {
        tx.policy()?;
        let mut record = lapse::current(tx, id)?;
        if grant::is_running(tx, &record.statement)? {
            return refuse(
                Reason::StillOpen,
                format!("{id} is a grant that is running; cancel it first"),
            );
        }
        grant::forget(tx, &record.statement)?;
        budget::forget_holders(tx, &record)?;
        let status = record.status();
        let Some(ending) = record.state.ending_mut() else {
            let message = format!("{id} is {status}; only a request that has ended can be erased");
            return refuse(Reason::StillOpen, message);
        };
        // An unfinished rollback may need the change, to put its values back.
        lane::require_free(tx, None)?;
        if tx.content(id)?.is_some() {
            for key in [keys::content(id), keys::change(id), keys::result(id), keys::outline(id)] {
                tx.write(Write::Delete { key });
            }
            show::set_outline(tx, id, None);
            ending.detail = None;
            ending.watch = None;
            record.timeline.iter_mut().for_each(|moment| moment.reason = None);
            record.note(tx.now, "erased", None);
            tx.events.push(Event::Erased { request: id.clone() });
        }
        lifecycle::conclude(tx, record, None)
    })
    .reading([keys::content(id)])
    .writing("erase")
}
