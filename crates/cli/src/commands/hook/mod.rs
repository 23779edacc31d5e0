//! `hook`: one event of a coding agent's host.
//!
//! The host runs the call if its hook fails in any way but one. So all that goes wrong here ends in
//! [`block`], and before the host's own timeout.

mod event;
mod way;

use std::{
    io::{self, Write},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use event::{Event, Phase};
use pawl_gate::{Request, Status, text::visible};
use pawl_protocol::reason::Reason;
use pawl_server::plain::{Call, Called, Claim, Report, Told};
use way::Way;

use crate::{
    args::Hook,
    failure::{Exit, Failure, Result},
    signals,
};

/// What the gate may take beyond the wait for a person.
const GRACE: Duration = Duration::from_secs(10);

/// Has the host refuse the call, and tell its model why.
pub fn block(why: &str) -> ! {
    drop(writeln!(io::stderr(), "Pawl: {}", visible(why)));
    signals::exit(2)
}

pub async fn run(config: &Path, server: Option<String>, args: &Hook) -> Result {
    let (began, limit) = (Instant::now(), args.wait.saturating_add(GRACE));
    // On a thread of its own, which nothing that hangs can hold up.
    thread::spawn(move || {
        thread::sleep(limit);
        block("the gate gave no answer in time. Ask for the same again, or tell the user")
    });
    let signal = signals::first()?;
    tokio::spawn(async { block(&format!("its hook was stopped, with status {}", signal.await)) });

    let event = Event::read(io::stdin())?;
    let (way, ticket) = (Way::open(config, server, &args.agent).await?, event.ticket());
    match event.phase() {
        Phase::Before(call) => {
            let verdict =
                before(&way, call, ticket, || args.wait.saturating_sub(began.elapsed())).await;
            if !matches!(verdict, Ok(None)) {
                way.finish().await;
            }
            verdict?.map_or(Ok(Exit::Done), |why| block(&why))
        }
        Phase::After(status, result) => match way.report(Report { ticket, status, result }).await {
            // It passed, or was never let through.
            Err(Failure::Refused(it)) if *Reason::of(&it) == Reason::NotFound => Ok(Exit::Done),
            reported => reported.map(|_| Exit::Done),
        },
    }
}

/// Why the call may not run, unless it has passed or is claimed.
async fn before(
    way: &Way,
    call: Call,
    ticket: String,
    time_left: impl Fn() -> Duration,
) -> Result<Option<String>> {
    let mut told = match way.call(call).await? {
        Called::Passed(_) => return Ok(None),
        Called::Asked(told) => *told,
    };
    while told.request.status == Status::Pending && !time_left().is_zero() {
        told = way.wait(&told.request.id, time_left()).await?;
    }
    if !told.request.awaits_claim() {
        return Ok(Some(why_not(&told)));
    }
    way.claim(&told.request.id, Claim { renew: Some(false), ticket: Some(ticket) }).await?;
    Ok(None)
}

/// For the model: what has happened, and what to do next.
fn why_not(Told { request, url, .. }: &Told) -> String {
    let Request { id, status, statement, detail, .. } = request;
    let reasons = request.content.as_ref().map(|it| it.reasons.join(" ")).unwrap_or_default();
    let said = detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
    match status {
        Status::Denied => format!(
            "policy forbids this, with {}, and nobody can approve it. {reasons} Do not try it another way.",
            statement.code
        ),
        Status::Pending => format!(
            "this has not run: it waits for a person, who can run `pawl approve {id}`{}. {reasons} \
             Tell the user, and then ask for exactly the same again, which picks up their approval.",
            url.as_ref().map(|url| format!(" or open {url}")).unwrap_or_default()
        ),
        Status::Rejected => format!("a person turned this down{said}. Do not try it another way."),
        Status::Approved => {
            format!(
                "the same call was let through as {id}, and no outcome has come. Wait if it is under way; if it has failed, change it."
            )
        }
        Status::Unknown => format!(
            "the same call may have run already, as {id}. It is blocked until a person has checked, and run `pawl resolve`."
        ),
        _ => format!("this has not run: {id} is {status}{said}. If it is still wanted, ask again."),
    }
}
