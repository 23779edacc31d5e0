//! A request as callers get it, in as much detail as they may have.

use crate::{
    authority,
    format::{Transition, keys},
    model::{Content, Detail, Outline, Request, RequestId, Status},
    repeat,
    state::Record,
    transaction::{Command, Stop, Tx},
};

/// Whether it is approved, but a worker has put its next attempt off. Its `detail` says why.
pub fn is_put_off(request: &Request) -> bool {
    let is_between_attempts = request.timeline.last().is_some_and(|it| it.what == "no_effect");
    request.status == Status::Approved
        && request.detail.is_some()
        && (request.attempts == 0 || is_between_attempts)
}

/// It reads the content only if the caller gets that.
pub(crate) fn request(tx: &Tx<'_>, record: &Record) -> Result<Request, Stop> {
    match abridged(tx, record, tx.context.detail)? {
        Some(abridged) => Ok(abridged),
        None => Ok(at_detail(whole(tx, record, tx.content(record.id())?)?, tx.context.detail)),
    }
}

/// Only an approver who asks for the request itself gets its preview.
fn at_detail(mut request: Request, detail: Detail) -> Request {
    if detail != Detail::Whole {
        request.abridged |= request.content.as_mut().and_then(|it| it.preview.take()).is_some();
    }
    request
}

/// The request without what is for approvers alone.
pub(crate) fn for_agent(request: Request) -> Request {
    let mut request = at_detail(request, Detail::Masked);
    request.timeline.iter_mut().for_each(|moment| moment.reason = None);
    request
}

/// Shows a request that this step has moved, and has people told if it has come to need them.
pub(crate) fn moved(
    tx: &mut Tx<'_>,
    record: &Record,
    content: Option<Content>,
) -> Result<Request, Stop> {
    let whole = whole(tx, record, content)?;
    let answer = abridged(tx, record, tx.context.detail)?;
    let needs_people = |moved: &Transition| {
        moved.request == whole.id && matches!(moved.status, Status::Pending | Status::Unknown)
    };
    if !tx.transitions.last().is_some_and(needs_people) {
        return Ok(at_detail(answer.unwrap_or(whole), tx.context.detail));
    }
    // Large arguments are copied only if both the hook and the caller get them.
    let (notice, answer) = match (abridged(tx, record, Detail::Masked)?, answer) {
        (Some(masked), answer) => (masked, answer.unwrap_or(whole)),
        (None, Some(answer)) => (whole, answer),
        (None, None) => (whole.clone(), whole),
    };
    tx.commands.push(Command::Notify(Box::new(at_detail(notice, Detail::Masked))));
    Ok(at_detail(answer, tx.context.detail))
}

/// Gives a call its outline, or notes that it has none.
pub(crate) fn set_outline(tx: &mut Tx<'_>, id: &RequestId, outline: Option<Outline>) {
    if let Some(outline) = &outline {
        tx.put(keys::outline(id), outline);
    }
    tx.outlines.insert(id.clone(), outline);
}

fn outline(tx: &Tx<'_>, record: &Record) -> Result<Option<Outline>, Stop> {
    match tx.outlines.get(record.id()) {
        Some(written) => Ok(written.clone()),
        None if record.call.is_none() => Ok(None),
        // A release that knows no outlines leaves one behind when it erases.
        None if record.timeline.iter().any(|moment| moment.what == "erased") => Ok(None),
        None => tx.get(&keys::outline(record.id())),
    }
}

/// `None` if at this detail the request is shown whole.
fn abridged(tx: &Tx<'_>, record: &Record, detail: Detail) -> Result<Option<Request>, Stop> {
    let content = match detail {
        Detail::Bare => None,
        Detail::Whole => return Ok(None),
        Detail::Masked | Detail::Brief => match outline(tx, record)? {
            Some(outline) if outline.stands_in_at(detail) => Some(outline.content),
            _ => return Ok(None),
        },
    };
    Ok(Some(Request { abridged: true, ..whole(tx, record, content)? }))
}

fn whole(tx: &Tx<'_>, record: &Record, content: Option<Content>) -> Result<Request, Stop> {
    let is_pending = record.status() == Status::Pending;
    let approvals = match tx.policy() {
        Ok(policy) if is_pending => {
            let standing = authority::standing(&policy.document, record);
            standing.map(|it| it.signed.approver.clone()).collect()
        }
        _ => record.approvers(),
    };
    Ok(Request {
        id: record.id().clone(),
        status: record.status(),
        digest: record.digest,
        reason: record.state.reason().map(|reason| reason.as_str().into()),
        detail: record.state.detail().map(Into::into),
        basis: record.state.basis(),
        statement: record.statement.clone(),
        content,
        abridged: false,
        approvals,
        grant: record.cover.as_ref().map(|cover| cover.grant.clone()),
        run_by_caller: record.caller.is_some(),
        attempts: record.attempts(),
        repeats: if is_pending && !record.is_repeatable {
            repeat::recent(tx, record.call, record.statement.created_at)?
        } else {
            None
        },
        timeline: record.timeline.clone(),
    })
}
