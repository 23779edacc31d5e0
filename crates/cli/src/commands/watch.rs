//! `approve --watch`: a live queue of what waits for one approver.

use std::{collections::HashSet, time::Duration};

use pawl_gate::{Act, Filter, Request, RequestId, Status, Vote};

use super::decide::{approver, digest_of};
use crate::{
    args::Approve,
    failure::{Exit, Failure, Result},
    keys::Approver,
    out::{Line, Out, Tone},
    session::Session,
    show,
};

pub async fn run(session: &Session, args: &Approve, out: &Out) -> Result {
    let approver = approver(session, &args.signer).await?;
    let (mut seen, mut decided) = (HashSet::new(), Vec::new());
    out.aside(Line::new(format!(
        "Watching for requests as {}. Press Ctrl-C to stop.",
        approver.name
    )));
    loop {
        let Some(request) = next(session, &approver, &mut seen).await? else {
            tokio::time::sleep(Duration::from_millis(300)).await;
            continue;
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
        match cast(session, &approver, act, &request, args, out).await {
            Ok(request) => out.lines(show::headline(decided.push_mut(request)))?,
            Err(Failure::Refused(refusal)) => {
                out.aside(Line::toned(Tone::Bad, "refused: ").text(refusal))
            }
            Err(failure) => return Err(failure),
        }
    }
}

async fn cast(
    session: &Session,
    approver: &Approver,
    act: Act,
    shown: &Request,
    args: &Approve,
    out: &Out,
) -> Result<Request> {
    let vote =
        approver.sign(Vote::new(act, digest_of(shown.draft())?), args.signer.why.as_deref())?;
    let request = session.gate.decide(&shown.id, &vote).await??;
    if args.no_wait { Ok(request) } else { session.see_through(request, out).await }
}

/// The oldest pending request that this approver has not been shown, and may approve.
async fn next(
    session: &Session,
    approver: &Approver,
    seen: &mut HashSet<RequestId>,
) -> Result<Option<Request>> {
    let policy = session.gate.active_policy().await??;
    let (mut filter, mut oldest) = (Filter::new().status(Status::Pending).limit(200), None);
    let is_mine = |it: &Request| {
        !seen.contains(&it.id)
            && !it.approvals.contains(&approver.name)
            && policy.may_approve(&approver.name, it.id.subject())
    };
    loop {
        let page = session.gate.list(&filter).await?;
        oldest = page.requests.into_iter().rfind(is_mine).or(oldest);
        let Some(next) = page.next else { break };
        filter = filter.after(next);
    }
    seen.extend(oldest.as_ref().map(|request| request.id.clone()));
    Ok(oldest)
}
