//! What an approver signs.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use pawl_gate::{Act, Motion, Vote};
use pawl_protocol::reason::Reason;
use pawl_receipts::Digest;
use pawl_server::Enrollment;
use serde_json::json;

use super::work::conclude;
use crate::{
    args::{Approve, Decide, Signer},
    desk::Desk,
    failure::{Exit, Result},
    out::{Line, Out, Tone},
    show,
};

/// The digest of what is about to be shown, computed here and not taken from the store.
pub fn digest_of(draft: Option<pawl_gate::Draft>) -> Result<Digest> {
    let message = "the request's values are not the ones that its statement binds; do not approve it, and run pawl verify";
    Ok(draft
        .and_then(|draft| draft.digest())
        .ok_or_else(|| Reason::ContentChanged.because(message))?)
}

fn confirm(out: &Out, question: &str) -> Result<()> {
    let message = match out.ask(&format!("{question} [y/N]"))?.as_deref() {
        Some("y" | "yes") => return Ok(()),
        Some(_) => "nothing was signed",
        None => "no answer came, so nothing was signed; a script answers with --digest",
    };
    Err(Reason::NotConfirmed.because(message).into())
}

pub async fn approve(desk: &Desk<'_>, id: &str, args: &Approve, out: &Out) -> Result {
    let request = desk.request(&id.parse()?).await?;
    desk.require_active_policy().await?;
    let approver = desk.approver(args.signer.key.as_deref()).await?;
    let digest = match args.digest {
        Some(digest) => digest,
        None => {
            request.require_pending()?;
            let digest = digest_of(request.draft())?;
            out.lines(show::request(&request))
                .map_err(|_| Reason::NotConfirmed.because("the request could not be shown"))?;
            confirm(out, &format!("Approve as {}?", approver.name))?;
            digest
        }
    };
    let vote = approver.sign(Vote::new(Act::Approve, digest), args.signer.why.as_deref())?;
    conclude(desk, desk.decide(&request.id, &vote).await?, args.no_wait, show::headline, out).await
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
    // The command line says all that a resolve or a thaw does, but not which values these would move.
    let asks = !draft.content.changes.is_empty() && io::stdin().is_terminal();
    if asks {
        out.lines(show::statement(&draft.statement, Some(&draft.content)))?;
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
    out.result(
        &desk.overview().await?,
        [Line::new("The gate is frozen: nothing is sent until pawl thaw.")],
    )?;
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
