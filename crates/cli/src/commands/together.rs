//! `approve ID ID…` and `approve --all`: several decisions under one signature.

use std::collections::BTreeSet;

use pawl_gate::{Act, Filter, RequestId, SignedVote, Status, Vote};
use pawl_protocol::model::Batch;
use serde_json::json;

use super::{
    decide::{Choice, ask_about, confirm, present},
    work::exit_of,
};
use crate::{
    args::Approve,
    desk::Desk,
    failure::{Exit, Failure, Result},
    out::{Line, Out, Tone},
    show,
};

pub async fn run(desk: &Desk<'_>, args: &Approve, out: &Out) -> Result {
    let ids = args.ids.iter().map(|id| Ok(id.parse()?)).collect::<Result<Vec<RequestId>>>()?;
    if ids.len() > Batch::MAX || BTreeSet::from_iter(&ids).len() < ids.len() {
        return Err(Failure::Usage("give at most 100 requests, each once".into()));
    }
    if !args.digest.is_empty() && args.digest.len() != ids.len() {
        return Err(Failure::Usage("give one --digest for each request, in their order".into()));
    }
    desk.require_active_policy().await?;
    let approver = desk.approver(args.signer.key.as_deref()).await?;
    let mut ceremony =
        Ceremony { desk, out, votes: Vec::new(), outcomes: Vec::new(), exit: Exit::Done };
    if args.digest.is_empty() {
        let ids = if args.all { waiting(desk, &approver.name, out).await? } else { ids };
        ceremony.ask(&approver.name, ids, args.all).await?;
    } else {
        let votes = args.digest.iter().map(|digest| Vote::new(Act::Approve, *digest));
        ceremony.votes = ids.into_iter().zip(votes).collect();
    }
    let (ids, votes): (Vec<_>, Vec<_>) = std::mem::take(&mut ceremony.votes).into_iter().unzip();
    if votes.is_empty() {
        out.aside(Line::new("Nothing was signed."));
    } else {
        let signed = approver.sign_together(votes, args.signer.why.as_deref())?;
        ceremony.cast(ids.iter().zip(&signed), args.no_wait).await?;
    }
    drop(out.result(&ceremony.outcomes, []));
    Ok(ceremony.exit)
}

/// The oldest that wait for `approver`, as many as one signature covers.
async fn waiting(desk: &Desk<'_>, approver: &str, out: &Out) -> Result<Vec<RequestId>> {
    let (mut filter, mut ids) = (Filter::new().awaiting(approver).limit(100), Vec::new());
    loop {
        let page = desk.rows(&filter).await?;
        ids.extend(page.requests.into_iter().map(|request| request.id));
        let Some(next) = page.next else { break };
        filter = filter.after(next);
    }
    if ids.len() > Batch::MAX {
        out.aside(Line::new(format!("{} wait for you. These are the oldest 100.", ids.len())));
    }
    Ok(ids.into_iter().rev().take(Batch::MAX).collect())
}

struct Ceremony<'a> {
    desk: &'a Desk<'a>,
    out: &'a Out,
    votes: Vec<(RequestId, Vote)>,
    /// Each request, or its id with a refusal.
    outcomes: Vec<serde_json::Value>,
    exit: Exit,
}

impl Ceremony<'_> {
    /// Shows each request, with a question about each or else one about all.
    async fn ask(&mut self, approver: &str, ids: Vec<RequestId>, asks_each: bool) -> Result<()> {
        let count = ids.len();
        for (id, number) in ids.into_iter().zip(1..) {
            self.out.lines([
                Line::default(),
                Line::toned(Tone::Faint, format!("{number} of {count}")),
            ])?;
            let shown = async {
                let request = self.desk.request(&id).await?;
                Ok((present(self.desk, approver, &request, self.out).await?, request))
            };
            let shown = shown.await;
            let Some((digest, request)) = self.unless_refused(&id, shown)? else { continue };
            let choice = match asks_each {
                true => ask_about(&request, false, self.out)?,
                false => Choice::Vote(Act::Approve),
            };
            match choice {
                Choice::Vote(act) => self.votes.push((id, Vote::new(act, digest))),
                Choice::More | Choice::Skip => {}
                Choice::Quit => break,
            }
        }
        let approved = self.votes.iter().filter(|(_, vote)| vote.act == Act::Approve).count();
        match self.votes.len() - approved {
            0 if approved == 0 => Ok(()),
            0 => confirm(self.out, &format!("Approve these {approved} as {approver}?")),
            rejected => confirm(
                self.out,
                &format!("Approve {approved} and reject {rejected} as {approver}?"),
            ),
        }
    }

    /// In order, and each effect before the next vote, which it could otherwise block.
    async fn cast(
        &mut self,
        votes: impl Iterator<Item = (&RequestId, &SignedVote)>,
        no_wait: bool,
    ) -> Result<()> {
        for (id, signed) in votes {
            let decided = self.desk.decide(id, signed).await;
            let Some(mut request) = self.unless_refused(id, decided)? else { continue };
            let was_approved = request.status == Status::Approved;
            if !no_wait {
                request = self.desk.see_through(request, self.out).await?;
            }
            if signed.vote.act == Act::Approve {
                self.exit = self.exit.max(exit_of(&request, was_approved, no_wait));
            }
            // The votes are signed, so they are cast whether or not anyone is still reading.
            drop(self.out.lines(show::headline(&request)));
            self.outcomes.push(json!(request));
        }
        Ok(())
    }

    /// One request's refusal is told, and holds no other up.
    fn unless_refused<T>(&mut self, id: &RequestId, outcome: Result<T>) -> Result<Option<T>> {
        let Err(Failure::Refused(refusal)) = outcome else { return outcome.map(Some) };
        self.out.aside(Line::toned(Tone::Bad, format!("refused {id}: ")).text(&refusal));
        let mut value = json!(refusal);
        value["id"] = json!(id);
        self.outcomes.push(value);
        self.exit = self.exit.max(Exit::Refused);
        Ok(None)
    }
}
