//! `approve --watch`: a live queue of what waits for one approver.

use std::{collections::HashSet, time::Duration};

use pawl_gate::{Act, Filter, Request, Vote};
use pawl_protocol::reason::Reason;
use pawl_receipts::Digest;
use tokio::time::sleep;

use super::decide::digest_of;
use crate::{
    args::Approve,
    desk::Desk,
    failure::{Exit, Failure, Result},
    keys::Approver,
    out::{Line, Out, Tone},
    show,
};

const PAUSE: Duration = Duration::from_millis(400);

pub async fn run(desk: &Desk<'_>, args: &Approve, out: &Out) -> Result {
    desk.require_active_policy().await?;
    let approver = desk.approver(args.signer.key.as_deref()).await?;
    let (mut seen, mut decided) = (HashSet::new(), Vec::new());
    out.aside(Line::new(format!(
        "Watching for requests as {}. Press Ctrl-C to stop.",
        approver.name
    )));
    loop {
        let request = match next(desk, &approver, &mut seen).await {
            Ok(Some(request)) => request,
            Ok(None) => {
                sleep(PAUSE).await;
                continue;
            }
            // A server or a store may only be restarting.
            Err(Failure::Machine(why)) => {
                out.aside(Line::toned(Tone::Wary, "warning: ").text(why).text("; trying again"));
                sleep(PAUSE * 10).await;
                continue;
            }
            Err(failure) => return Err(failure),
        };
        out.lines([Line::default()].into_iter().chain(show::request(&request)))?;
        let act = loop {
            match out.ask("Approve? [y]es, [n]o and reject it, [s]kip, [q]uit:")?.as_deref() {
                Some("y" | "yes") => break Some(Act::Approve),
                Some("n" | "no") => break Some(Act::Reject),
                Some("s" | "skip") => break None,
                Some("q" | "quit") | None => {
                    return Ok(out.result(&decided, []).map(|()| Exit::Done)?);
                }
                Some(_) => {}
            }
        };
        let Some(act) = act else { continue };
        match cast(desk, &approver, act, &request, args, out).await {
            Ok(request) => out.lines(show::headline(decided.push_mut(request)))?,
            Err(Failure::Refused(refusal)) => {
                out.aside(Line::toned(Tone::Bad, "refused: ").text(&refusal));
                if *Reason::of(&refusal) == Reason::Blocked {
                    seen.remove(&request.digest);
                }
            }
            Err(failure) => return Err(failure),
        }
    }
}

async fn cast(
    desk: &Desk<'_>,
    approver: &Approver,
    act: Act,
    shown: &Request,
    args: &Approve,
    out: &Out,
) -> Result<Request> {
    let vote =
        approver.sign(Vote::new(act, digest_of(shown.draft())?), args.signer.why.as_deref())?;
    let request = desk.decide(&shown.id, &vote).await?;
    if args.no_wait { Ok(request) } else { desk.see_through(request, out).await }
}

/// The oldest pending request that this approver may approve, and has not been shown as it now is.
async fn next(
    desk: &Desk<'_>,
    approver: &Approver,
    seen: &mut HashSet<Digest>,
) -> Result<Option<Request>> {
    let (mut filter, mut oldest) = (Filter::new().awaiting(&approver.name).limit(100), None);
    loop {
        let page = desk.rows(&filter).await?;
        oldest = page.requests.into_iter().rfind(|it| !seen.contains(&it.digest)).or(oldest);
        let Some(next) = page.next else { break };
        filter = filter.after(next);
    }
    let Some(oldest) = oldest else { return Ok(None) };
    // Asked for by its id, it is checked against that id and its digest.
    let request = desk.request(&oldest.id).await?;
    seen.extend([oldest.digest, request.digest]);
    Ok(Some(request))
}
