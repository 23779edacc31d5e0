//! Approvers' votes.

use std::borrow::Cow;

use pawl_control::Values;

use super::{carry, plan::Step};
use crate::{
    authority,
    format::{Feature, Freeze, Frozen, journal::Event, keys},
    grant, lane, lapse, lifecycle,
    model::{
        Act, Batch, Content, Kind, Request, RequestId, SignedVote, Status, Subject,
        statement::Nonce,
    },
    reason::Reason,
    repeat,
    state::{Ending, Endorsement, Record},
    transaction::{Lapse, Stop, Tx, refuse},
    values,
};

/// What came of a vote.
#[derive(Debug)]
pub enum Voted {
    /// It counts, and this is the request now.
    Counted(Box<Request>),
    /// It approves an adopt. Observe the target, and take the step again.
    Observe,
}

/// Approves, rejects, revokes or cancels. `observed` is what the target holds, if that was asked for.
pub fn vote<'a>(
    id: &'a RequestId,
    signed: &'a SignedVote,
    observed: Option<&'a Values>,
) -> Step<'a, Voted> {
    Step::about(id, move |tx| {
        let record = lapse::current(tx, id)?;
        let is_adopt = record.statement.kind == Kind::Adopt && record.status() == Status::Pending;
        if is_adopt && signed.vote.act == Act::Approve && observed.is_none() {
            authority::authenticate(tx, signed)?;
            return Ok(Voted::Observe);
        }
        Ok(Voted::Counted(Box::new(cast(tx, record, tx.content(id)?, signed, observed)?)))
    })
    .reading(reads(id))
    .writing(signed.vote.act.as_str())
}

pub(super) fn reads(id: &RequestId) -> impl Iterator<Item = String> {
    let change = matches!(id.subject(), Subject::Scenario(_)).then(|| keys::change(id));
    [keys::content(id)].into_iter().chain(change)
}

pub(super) fn cast(
    tx: &mut Tx<'_>,
    mut record: Record,
    content: Option<Content>,
    signed: &SignedVote,
    observed: Option<&Values>,
) -> Result<Request, Stop> {
    count(tx, &mut record, content.as_ref(), signed, observed)?;
    lifecycle::conclude(tx, record, content)
}

/// Does all that the vote leads to, short of saving the request.
pub(super) fn count(
    tx: &mut Tx<'_>,
    record: &mut Record,
    content: Option<&Content>,
    signed: &SignedVote,
    observed: Option<&Values>,
) -> Result<(), Stop> {
    let key = authority::authenticate(tx, signed)?;
    if Batch::holds(signed) {
        tx.mark(Feature::Batch);
    }
    weigh(tx, record, content, signed, key, observed)
}

/// The same, for a vote that is known to be by the approver with this `key`.
pub(super) fn weigh(
    tx: &mut Tx<'_>,
    record: &mut Record,
    content: Option<&Content>,
    signed: &SignedVote,
    key: String,
    observed: Option<&Values>,
) -> Result<(), Stop> {
    let SignedVote { vote, approver, .. } = signed;
    if vote.digest != record.digest {
        return wrong_digest(record);
    }
    record.note_vote(tx.now, signed);
    tx.events.push(Event::Voted { request: Some(record.id().clone()), signed: signed.clone() });
    let ending = |status, reason| Ending::new(status, reason).saying(vote.reason.as_deref());
    match vote.act {
        Act::Approve | Act::Reject if record.status() != Status::Pending => {
            Err(lifecycle::too_late(record))
        }
        Act::Approve => {
            require_still_held(tx, record, content, observed)?;
            approve(tx, record, content, Endorsement { signed: signed.clone(), key })
        }
        Act::Reject => {
            authority::may_decide(&*tx.document()?, &record.statement, approver)?;
            lifecycle::end(tx, record, ending(Status::Rejected, Reason::Rejected))
        }
        Act::Revoke | Act::Cancel if grant::is_running(tx, &record.statement)? => {
            if vote.act == Act::Revoke && !record.approvers().contains(approver) {
                return refuse(
                    Reason::NotApproved,
                    format!("{approver} did not sign this grant; cancel it instead"),
                );
            }
            grant::curtail(tx, &record.statement)?;
            let reason = if vote.act == Act::Revoke { Reason::Revoked } else { Reason::Cancelled };
            lifecycle::end(tx, record, ending(Status::Cancelled, reason))
        }
        Act::Revoke => revoke(tx, record, approver, ending(Status::Cancelled, Reason::Revoked)),
        Act::Cancel => lifecycle::cancel(tx, record, ending(Status::Cancelled, Reason::Cancelled)),
        Act::Freeze => {
            refuse(Reason::InvalidInput, "a freeze is about the gate, not about a request")
        }
    }
}

fn wrong_digest(record: &Record) -> Result<(), Stop> {
    let id = record.id();
    match Nonce::of(&record.statement).repeats.filter(|_| repeat::was_restated(record)) {
        Some(twin) => refuse(
            Reason::RanMeanwhile,
            format!("the same call has run as {twin}, so {id} has a new digest; look at it again"),
        ),
        None => refuse(
            Reason::DigestMismatch,
            format!("that is not the digest of {id}; look at the request again"),
        ),
    }
}

/// An adopt says what its target holds, so each approval needs that to be true still.
fn require_still_held(
    tx: &Tx<'_>,
    record: &Record,
    content: Option<&Content>,
    observed: Option<&Values>,
) -> Result<(), Stop> {
    if record.statement.kind != Kind::Adopt {
        return Ok(());
    }
    let Some(observed) = observed else {
        return refuse(Reason::TargetNotObserved, "an adopt's target must be observed first");
    };
    if content.is_none_or(|it| it.changes == values::drift(&values::desired(tx), observed)) {
        return Ok(());
    }
    let why = "the target no longer holds what would be adopted; look at it again";
    let ending = Ending::new(Status::Stale, Reason::StaleBaseline).saying(why);
    Err(Stop::Lapsed(record.id().clone(), Lapse::Over(ending).into()))
}

fn approve(
    tx: &mut Tx<'_>,
    record: &mut Record,
    content: Option<&Content>,
    approval: Endorsement,
) -> Result<(), Stop> {
    let document = &tx.policy()?.document;
    let approver = &approval.signed.approver;
    record.approvals = authority::standing(document, record).cloned().collect();
    let has_approved = record.approvers().contains(approver);
    let has_revoked = record.revoked.contains(approver);
    authority::may_approve(document, &record.statement, approver, has_approved, has_revoked)?;
    if !matches!(record.statement.kind, Kind::Resolve | Kind::Thaw) {
        lane::require_free_for(tx, record)?;
    }
    record.approvals.push(approval);
    tx.writes.deadline_ms = Some(record.statement.expires_at.unix_ms());
    match carry::authority(tx, record, content)?.zip(content) {
        Some((authority, content)) => carry::out(tx, record, content, &authority, None),
        None => Ok(()),
    }
}

fn revoke(
    tx: &mut Tx<'_>,
    record: &mut Record,
    approver: &str,
    ending: Ending,
) -> Result<(), Stop> {
    if !record.status().is_open() {
        return Err(lifecycle::too_late(record));
    }
    if !record.approvers().iter().any(|name| name == approver) {
        let message = format!(
            "{approver} has no approval of this request to revoke; reject or cancel it instead"
        );
        return refuse(Reason::NotApproved, message);
    }
    record.revoked.push(approver.into());
    // Once it has been claimed, the approvals are the record of who allowed that.
    if record.attempts() == 0 {
        record.approvals.retain(|it| it.signed.approver != approver);
    }
    match record.status() {
        Status::Pending if authority::is_out_of_reach(tx, record)? => {
            lifecycle::end(tx, record, lapse::out_of_reach(ending.detail.as_deref()))
        }
        Status::Pending => Ok(()),
        _ => lifecycle::cancel(tx, record, ending),
    }
}

/// Stops all dispatch, on any one approver's word.
pub fn freeze(signed: &SignedVote) -> Step<'_, ()> {
    Step::on(Cow::Owned(Subject::Gate), |tx| {
        authority::authenticate(tx, signed)?;
        if signed.vote.act != Act::Freeze || signed.vote.digest != tx.active.freeze_digest() {
            let message =
                "that is no freeze of this gate as it is now; read its freeze digest again";
            return refuse(Reason::DigestMismatch, message);
        }
        if Batch::holds(signed) {
            tx.mark(Feature::Batch);
        }
        tx.events.push(Event::Voted { request: None, signed: signed.clone() });
        carry::throw_switch(tx, true);
        let SignedVote { approver, vote, .. } = signed.clone();
        let freeze = Freeze { approver, at: tx.now, reason: vote.reason };
        tx.put(keys::FREEZE, &Frozen { switches: tx.active.switches, freeze });
        Ok(())
    })
    .writing("freeze")
}
