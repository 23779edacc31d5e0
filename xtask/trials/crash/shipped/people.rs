//! Agents who ask, and approvers who sign, refuse, ignore, and say truthfully what became of an effect.

use std::{
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pawl_gate::{Act, Draft, Status, Vote};
use pawl_receipts::Digest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    PATIENCE, Run,
    client::{api, call},
    ledger::{Mark, Ticket},
    site::{APPROVERS, Lane, key_of},
    tally::Ending,
};
use crate::crash::{join, random, random_ms};

const PAUSE: Duration = Duration::from_millis(100);

/// A request, as its agent is told of it.
#[derive(Deserialize)]
struct Told {
    id: String,
    digest: Digest,
    status: Status,
}

/// Makes one request after another, and has each decided, until the run is halted.
pub fn work(run: &Run, lane: &Lane) -> Result<()> {
    let [first, second] = APPROVERS;
    let mut ignored = Vec::new();
    while !run.is_halted() {
        let ticket = run.ledger.new_ticket();
        let request = ask(run, lane, ticket)?;
        let votes: &[_] = match random(0..20) {
            0 => &[],
            1 => &[(Act::Approve, second)],
            2 => &[(Act::Approve, first), (Act::Reject, second)],
            3 => &[(Act::Reject, first), (Act::Approve, first), (Act::Approve, second)],
            _ => &[(Act::Approve, first), (Act::Approve, second)],
        };
        for &(act, by) in votes {
            vote(run, ticket, &request, act, by)?;
        }
        if votes.len() < APPROVERS.len() {
            ignored.push(request.id);
        } else {
            let status = await_outcome(run, lane, &request.id)?;
            run.ledger.put(Mark::Told { ticket, status });
        }
        run.files.catch_up(&run.ledger)?;
        sleep(random_ms(0..200));
    }
    for id in ignored {
        // It is refused for a change that has gone stale. The tally finds any that stays open.
        drop(call(run, &lane.agent, "withdraw_request", json!({ "id": id }))?);
    }
    Ok(())
}

fn ask(run: &Run, lane: &Lane, ticket: Ticket) -> Result<Told> {
    let place = lane.place;
    let tool =
        if place.kind.is_upstream() { format!("{place}_act") } else { format!("propose_{place}") };
    let mut arguments = json!({ "rationale": "It is next.", "request_id": format!("t{ticket}") });
    place.fields().iter().for_each(|field| arguments[field] = json!(ticket));
    let request = tell(run, lane, &tool, arguments)?;
    run.ledger.put(Mark::Asked { ticket, place, request: request.id.clone() });
    Ok(request)
}

fn tell(run: &Run, lane: &Lane, tool: &str, arguments: Value) -> Result<Told> {
    match call(run, &lane.agent, tool, arguments)? {
        Ok(request) => Ok(serde_json::from_value(request)?),
        Err(reason) => bail!("{tool} was refused with {reason}"),
    }
}

fn vote(run: &Run, ticket: Ticket, request: &Told, act: Act, by: &'static str) -> Result<()> {
    let signed = json!(Vote::new(act, request.digest).signed_by(by, &key_of(by))?);
    let route = format!("POST /api/v1/requests/{}/votes", request.id);
    let leaving = |to| run.ledger.put(Mark::Signed { ticket, act, by, to });
    match api(run, by, &route, &signed, leaving)? {
        Ok(_) => run.ledger.put(Mark::Counted { ticket, act, by }),
        // It follows a rejection, or it had counted on a server that died before it could say so.
        Err(reason) if ["ALREADY_APPROVED", "NOT_PENDING"].contains(&&*reason) => {}
        Err(reason) => bail!("a vote on {} was refused with {reason}", request.id),
    }
    Ok(())
}

fn await_outcome(run: &Run, lane: &Lane, id: &str) -> Result<Status> {
    let began = Instant::now();
    loop {
        let status = tell(run, lane, "get_request", json!({ "id": id, "wait_seconds": 1 }))?.status;
        if !status.is_open() {
            return Ok(status);
        }
        ensure!(began.elapsed() < PATIENCE, "{id} is stuck as {status}");
        sleep(PAUSE);
    }
}

/// Has the approvers attest to each unknown effect, until the run is over.
pub fn resolve(run: &Run) -> Result<()> {
    let round = || {
        let unknown = list(run, "status=unknown")?;
        thread::scope(|scope| {
            let inquiries =
                Vec::from_iter(unknown.iter().map(|it| scope.spawn(|| inquire(run, &it.id))));
            inquiries.into_iter().try_for_each(join)
        })
    };
    loop {
        match round() {
            _ if run.is_over() => return Ok(()),
            Ok(()) => sleep(PAUSE),
            failed => return failed,
        }
    }
}

fn inquire(run: &Run, id: &str) -> Result<()> {
    let ticket = run.ledger.ticket_of(id).with_context(|| format!("nobody asked for {id}"))?;
    run.files.catch_up(&run.ledger)?;
    let happened = run.ledger.close(ticket);
    APPROVERS.into_iter().try_for_each(|approver| attest(run, approver, id, happened))
}

/// A refusal means that the gate has found out meanwhile. If it has not, the next round tries again.
fn attest(run: &Run, approver: &'static str, id: &str, happened: bool) -> Result<()> {
    let motion = json!({ "kind": "resolve", "request": id, "happened": happened });
    let wish = json!({ "motion": motion, "rationale": "I looked at the far end's count." });
    let Ok(draft) = api(run, approver, "POST /api/v1/drafts", &wish, drop)? else { return Ok(()) };
    let digest = Draft::deserialize(&draft)?.digest().context("a draft is not whole")?;
    let signed = Vote::new(Act::Approve, digest).signed_by(approver, &key_of(approver))?;
    let submission = json!({ "draft": draft, "signed": signed });
    api(run, approver, "POST /api/v1/requests", &submission, drop).map(drop)
}

/// Every request, once none is open. The tally counts whatever outlasts the wait.
pub fn await_the_end(run: &Run) -> Result<Vec<Ending>> {
    let began = Instant::now();
    while !list(run, "open=true")?.is_empty() && began.elapsed() < PATIENCE {
        sleep(PAUSE);
    }
    list(run, "open=false")
}

fn list(run: &Run, filter: &str) -> Result<Vec<Ending>> {
    #[derive(Deserialize)]
    struct Page {
        requests: Vec<Ending>,
        next: Option<String>,
    }
    let mut requests = Vec::new();
    let mut after = String::new();
    loop {
        let route = format!("GET /api/v1/requests?{filter}&limit=100{after}");
        let page = api(run, APPROVERS[0], &route, &Value::Null, drop)?;
        let page: Page =
            serde_json::from_value(page.map_err(|reason| anyhow!("{route}: {reason}"))?)?;
        requests.extend(page.requests);
        let Some(next) = page.next else { return Ok(requests) };
        after = format!("&after={next}");
    }
}
