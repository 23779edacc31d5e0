//! What an approver signs.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use pawl_gate::{Act, Draft, Kind, Motion, Request, Statement, Status, Vote};
use pawl_protocol::reason::Reason;
use pawl_receipts::Digest;
use pawl_server::Enrollment;
use serde_json::json;

use super::{grants::More, work::conclude};
use crate::{
    args::{Approve, Decide, Signer},
    desk::Desk,
    failure::{Exit, Result},
    out::{Line, Out, Tone},
    show,
};

/// The digest of what is about to be shown, computed here and not taken from the store.
pub fn digest_of(draft: Option<Draft>) -> Result<Digest> {
    let message = "the request's values are not the ones that its statement binds; do not approve it, and run pawl verify";
    Ok(draft
        .and_then(|draft| draft.digest())
        .ok_or_else(|| Reason::ContentChanged.because(message))?)
}

pub fn confirm(out: &Out, question: &str) -> Result<()> {
    require_yes(out.ask(&format!("{question} [y/N]"))?.as_deref())
}

fn require_yes(answer: Option<&str>) -> Result<()> {
    let message = match answer {
        Some("y" | "yes") => return Ok(()),
        Some(_) => "nothing was signed",
        None => "no answer came, so nothing was signed; a script answers with --digest",
    };
    Err(Reason::NotConfirmed.because(message).into())
}

/// Shows a pending request with all that bears on it, and gives the digest of what was shown.
/// It refuses as the gate would, so that nobody signs in vain.
pub async fn present(
    desk: &Desk<'_>,
    approver: &str,
    request: &Request,
    out: &Out,
) -> Result<Digest> {
    request.require_pending()?;
    let digest = digest_of(request.draft())?;
    let (outlook, drift) = desk.outlook(Some(approver), request).await?;
    outlook.foreseen.allows(Act::Approve)?;
    let mut lines = show::request(request);
    lines.extend(effect_in_doubt(desk, &request.statement).await?);
    lines.extend(show::outlook(&outlook));
    lines.extend(drift.map(|drift| Line::toned(Tone::Bad, "warning: ").text(drift)));
    out.lines(lines).map_err(|_| Reason::NotConfirmed.because("the request could not be shown"))?;
    Ok(digest)
}

pub async fn effect_in_doubt(desk: &Desk<'_>, statement: &Statement) -> Result<Vec<Line>> {
    match statement.about.as_ref().filter(|_| statement.kind == Kind::Resolve) {
        Some(about) => Ok(show::effect_in_doubt(&desk.request(about).await?)),
        None => Ok(Vec::new()),
    }
}

/// What a yes would say.
pub fn verb(request: &Request) -> &'static str {
    match request.content.as_ref().and_then(|content| content.happened) {
        Some(true) => "Attest that it happened",
        Some(false) => "Attest that it did not happen",
        None => "Approve",
    }
}

/// What a person says to one of several requests.
pub enum Choice {
    Vote(Act),
    /// Approve it, and allow more like it.
    More,
    Skip,
    Quit,
}

pub fn ask_about(request: &Request, offers_more: bool, out: &Out) -> Result<Choice> {
    let more = if offers_more { " [m]ore like it too," } else { "" };
    let question = format!("{}? [y]es,{more} [n]o and reject it, [s]kip, [q]uit:", verb(request));
    loop {
        match out.ask(&question)?.as_deref() {
            Some("y" | "yes") => return Ok(Choice::Vote(Act::Approve)),
            Some("m" | "more") if offers_more => return Ok(Choice::More),
            Some("n" | "no") => return Ok(Choice::Vote(Act::Reject)),
            Some("s" | "skip") => return Ok(Choice::Skip),
            Some("q" | "quit") | None => return Ok(Choice::Quit),
            Some(_) => {}
        }
    }
}

pub async fn approve(desk: &Desk<'_>, id: &str, args: &Approve, out: &Out) -> Result {
    let request = desk.request(&id.parse()?).await?;
    desk.require_active_policy().await?;
    let approver = desk.approver(args.signer.key.as_deref()).await?;
    let more = More { desk, approver: &approver, request: &request, args };
    let digest = match args.digest.first() {
        Some(digest) => *digest,
        None => present(desk, &approver.name, &request, out).await?,
    };
    let decided = if args.more || (args.digest.is_empty() && wants_more(&more, out).await?) {
        more.sign(digest, out).await?
    } else {
        let vote = approver.sign(Vote::new(Act::Approve, digest), args.signer.why.as_deref())?;
        desk.decide(&request.id, &vote).await?
    };
    conclude(desk, decided, args.no_wait, show::headline, out).await
}

/// Asks whether to approve it, and refuses if not. A plain yes gives false.
async fn wants_more(more: &More<'_>, out: &Out) -> Result<bool> {
    let offers_more = more.is_possible().await?;
    if offers_more {
        out.aside(Line::toned(Tone::Faint, "Answer m to see a grant for more like it too."));
    }
    let question = format!("{} as {}? [y/N]", verb(more.request), more.approver.name);
    match out.ask(&question)?.as_deref() {
        Some("m" | "more") if offers_more => Ok(true),
        answer => require_yes(answer).map(|()| false),
    }
}

/// Reject, revoke or cancel. None of them lets anything happen, so none asks first.
pub async fn vote(desk: &Desk<'_>, act: Act, args: &Decide, out: &Out) -> Result {
    let request = desk.request(&args.id.parse()?).await?;
    let vote = Vote::new(act, args.digest.unwrap_or(request.digest));
    let vote =
        desk.approver(args.signer.key.as_deref()).await?.sign(vote, args.signer.why.as_deref())?;
    let request = desk.decide(&request.id, &vote).await?;
    if request.status.is_open() && request.attempts > 0 {
        out.aside(
            Line::toned(Tone::Wary, "note: ")
                .text("it had been sent already, and may still land; it will not be sent again"),
        );
    }
    if act == Act::Revoke && request.status == Status::Pending {
        out.aside(
            Line::toned(Tone::Wary, "note: ")
                .text("that is for good: you cannot approve this request again"),
        );
    }
    out.result(&request, show::headline(&request))?;
    Ok(Exit::Done)
}

pub async fn motion(
    desk: &Desk<'_>,
    motion: &Motion,
    signer: &Signer,
    no_wait: bool,
    out: &Out,
) -> Result {
    desk.require_active_policy().await?;
    let (approver, why) = (desk.approver(signer.key.as_deref()).await?, signer.why.as_deref());
    let draft = desk.draft(&approver.name, motion, why.unwrap_or_default()).await?;
    let digest = digest_of(Some(draft.clone()))?;
    // The command line says all that a resolve or a thaw does, but not which values the others would
    // move, or how far a grant would reach.
    let is_wider = !draft.content.changes.is_empty() || draft.statement.kind == Kind::Grant;
    let asks = is_wider && io::stdin().is_terminal();
    let (outlook, drift) = desk.outlook_of_draft(&approver.name, &draft, asks).await?;
    outlook.foreseen.allows(Act::Approve)?;
    if asks {
        out.lines(show::statement(&draft.statement, Some(&draft.content), false))?;
    }
    show::outlook(&outlook).into_iter().for_each(|line| out.aside(line));
    if let Some(drift) = drift {
        out.aside(Line::toned(Tone::Bad, "warning: ").text(drift));
    }
    if asks {
        confirm(out, &format!("Sign as {}?", approver.name))?;
    }
    let request =
        desk.submit(&draft, &approver.sign(Vote::new(Act::Approve, digest), why)?).await?;
    conclude(desk, request, no_wait, if asks { show::headline } else { show::request }, out).await
}

pub async fn freeze(desk: &Desk<'_>, signer: &Signer, out: &Out) -> Result {
    let approver = desk.approver(signer.key.as_deref()).await?;
    let vote = Vote::new(Act::Freeze, desk.overview().await?.freeze_digest);
    desk.freeze(&approver.sign(vote, signer.why.as_deref())?).await?;
    out.result(&desk.overview().await?, show::frozen(None))?;
    Ok(Exit::Done)
}

pub async fn enroll(desk: &Desk<'_>, key: Option<&Path>, out: &Out) -> Result {
    desk.require_active_policy().await?;
    let approver = desk.approver(key).await?;
    let enrollment = Enrollment::new(&desk.overview().await?.gate, &approver.name)?;
    let signature = approver.key.sign(Enrollment::NAMESPACE, &enrollment.message())?;
    let expires_at = desk.lodge(&enrollment.voucher(signature)).await?;
    let url = enrollment.link(&desk.page().await?);
    out.aside(Line::new(format!(
        "Open this link within ten minutes, while pawl serve runs. It works once, and whoever uses it can decide as {}:",
        approver.name
    )));
    out.result(
        &json!({ "approver": approver.name, "url": url, "expires_at": expires_at }),
        [Line::new(&url)],
    )?;
    Ok(Exit::Done)
}
