//! `grant`, `grants`, and approving a request with more like it.

use pawl_gate::{Act, Draft, Grant, Motion, Request, Status, Vote};
use pawl_receipts::Digest;

use super::decide::{confirm, digest_of};
use crate::{
    args::{self, Approve},
    desk::Desk,
    failure::{Exit, Failure, Result},
    keys::Approver,
    out::{Line, Out, Tone},
    show,
};

pub fn motion(args: &args::Grant) -> Motion {
    let grant = Grant::new(&args.agent, &args.subjects);
    let grant = args.lasting.into_iter().fold(grant, Grant::lasting);
    let grant = args.when.iter().fold(grant, Grant::when);
    let grant = args.uses.into_iter().fold(grant, Grant::uses);
    Motion::grant(args.risk.into_iter().fold(grant, Grant::risk))
}

pub async fn list(desk: &Desk<'_>, out: &Out) -> Result {
    if !desk.overview().await?.policy_is_active {
        out.aside(
            Line::toned(Tone::Wary, "note: ")
                .text("pawl list --subject grants and pawl cancel work under any policy file"),
        );
    }
    let allowances = desk.allowances().await?;
    if allowances.grants.is_empty() && !out.is_json() {
        out.aside(Line::new("No grant is live."));
    }
    out.result(&allowances.grants, show::grants(&allowances))?;
    Ok(Exit::Done)
}

/// One approver's approval of a request that they have seen, with a grant for more like it.
pub struct More<'a> {
    pub desk: &'a Desk<'a>,
    pub approver: &'a Approver,
    pub request: &'a Request,
    pub args: &'a Approve,
}

impl More<'_> {
    async fn draft(&self) -> Result<Draft> {
        let Self { desk, approver, request, args } = self;
        let grant = Grant::like(request, args.folder.as_deref())?;
        let grant = args.lasting.into_iter().fold(grant, Grant::lasting);
        let motion = Motion::grant(args.uses.into_iter().fold(grant, Grant::uses));
        desk.draft(&approver.name, &motion, args.signer.why.as_deref().unwrap_or_default()).await
    }

    /// Whether the policy allows such a grant.
    pub async fn is_possible(&self) -> Result<bool> {
        match self.draft().await {
            Err(Failure::Refused(_)) => Ok(false),
            draft => draft.map(|_| true),
        }
    }

    /// Shows the grant, and signs both at once. It gives the request, whose `digest` was seen.
    pub async fn sign(&self, digest: Digest, out: &Out) -> Result<Request> {
        let Self { desk, approver, request, args } = self;
        // The grant is cast first, so that it covers the agent's very next call. So the approval
        // must not be one that is bound to fail.
        request.require_pending()?;
        request.require_digest(digest)?;
        let (draft, name) = (self.draft().await?, &approver.name);
        desk.outlook(Some(name), request).await?.0.foreseen.allows(Act::Approve)?;
        desk.outlook_of_draft(name, &draft, false).await?.0.foreseen.allows(Act::Approve)?;
        let heading = Line::toned(Tone::Strong, "And more like it:");
        out.lines(
            [heading].into_iter().chain(show::grant(&draft.statement, Some(&draft.content))),
        )?;
        if args.digest.is_empty() {
            confirm(out, &format!("Approve it, and sign this grant, as {name}?"))?;
        }

        let votes = [digest_of(Some(draft.clone()))?, digest].map(|it| Vote::new(Act::Approve, it));
        let signed = approver.sign_together(votes.into(), args.signer.why.as_deref())?;
        let grant = desk.submit(&draft, &signed[0]).await?;
        let news = match grant.status {
            Status::Done => format!("The grant is live; pawl cancel {} ends it.", grant.id),
            _ => format!("The grant needs more approvers: pawl approve {}", grant.id),
        };
        out.aside(Line::new(news));
        desk.decide(&request.id, &signed[1]).await
    }
}
