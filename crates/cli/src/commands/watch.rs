//! `approve --watch`: a live queue of what waits for one approver.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use pawl_gate::{Filter, Request, Vote};
use pawl_protocol::reason::Reason;
use pawl_receipts::Digest;
use tokio::time::sleep;

use super::{
    decide::{Choice, ask_about, present},
    grants::More,
};
use crate::{
    args::Approve,
    desk::Desk,
    failure::{Exit, Failure, Result},
    keys::Approver,
    out::{Line, Out, Tone},
    show,
};

const PAUSE: Duration = Duration::from_millis(400);

/// The requests that an unfinished effect holds up, each with that effect's id.
type Blocked = HashMap<Digest, String>;

pub async fn run(desk: &Desk<'_>, args: &Approve, out: &Out) -> Result {
    desk.require_active_policy().await?;
    let approver = desk.approver(args.signer.key.as_deref()).await?;
    let (mut seen, mut decided) = (HashSet::new(), Vec::new());
    let mut blocked = Blocked::new();
    out.aside(Line::new(format!(
        "Watching for requests as {}. Press Ctrl-C to stop.",
        approver.name
    )));
    loop {
        let request = match next(desk, &approver, &mut seen, &mut blocked).await {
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
        out.lines([Line::default()])?;
        let digest = match present(desk, &approver.name, &request, out).await {
            Ok(digest) => digest,
            // It is asked about once it can be approved, and until then told of only once.
            Err(Failure::Refused(refusal)) => {
                out.aside(Line::toned(Tone::Wary, format!("{}: ", request.id)).text(&refusal));
                blocked.extend(refusal.cause().map(|cause| (request.digest, cause.to_owned())));
                continue;
            }
            Err(failure) => return Err(failure),
        };
        let more = More { desk, approver: &approver, request: &request, args };
        let cast = match ask_about(&request, more.is_possible().await?, out)? {
            Choice::Vote(act) => {
                let vote = approver.sign(Vote::new(act, digest), args.signer.why.as_deref())?;
                desk.decide(&request.id, &vote).await
            }
            Choice::More => more.sign(digest, out).await,
            Choice::Skip => continue,
            Choice::Quit => return Ok(out.result(&decided, []).map(|()| Exit::Done)?),
        };
        let outcome = match cast {
            Ok(request) if !args.no_wait => desk.see_through(request, out).await,
            outcome => outcome,
        };
        match outcome {
            Ok(request) => out.lines(show::headline(decided.push_mut(request)))?,
            // They have turned the grant down, and have yet to answer for the request.
            Err(Failure::Refused(it)) if *Reason::of(&it) == Reason::NotConfirmed => {
                seen.remove(&digest);
            }
            Err(Failure::Refused(refusal)) => {
                out.aside(Line::toned(Tone::Bad, "refused: ").text(&refusal));
                blocked.extend(refusal.cause().map(|cause| (digest, cause.to_owned())));
            }
            Err(failure) => return Err(failure),
        }
    }
}

/// The oldest pending request that this approver may approve, and has not been shown as it now is.
async fn next(
    desk: &Desk<'_>,
    approver: &Approver,
    seen: &mut HashSet<Digest>,
    blocked: &mut Blocked,
) -> Result<Option<Request>> {
    for (digest, cause) in blocked.clone() {
        if !desk.request(&cause.parse()?).await?.status.is_open() {
            blocked.remove(&digest);
            seen.remove(&digest);
        }
    }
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
