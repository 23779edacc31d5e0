//! Approvers' votes, and what a completed quorum sets in motion.

use pawl_control::{Change, Values};

use super::{Stop, Tx, lifecycle::Ending, refuse};
use crate::{
    Act, Content, Error, Kind, Policy, Refusal, Request, RequestId, SignedVote, Status,
    effects::{
        journal::Event,
        records::{ACTIVE, Endorsement, Phase, Record, content_key},
        refusal::clip,
        workflow::Workflow,
    },
};

const MAX_REASON: usize = 500;
const MAX_PROOF: usize = 16 << 10;

impl Tx<'_> {
    /// Checks that the vote is by one of today's approvers, and gives their key. Only an approval
    /// needs this process to hold the active policy: whatever stops something needs only the store.
    fn authenticate(&self, signed: &SignedVote) -> Result<String, Stop> {
        if signed.vote.act == Act::Approve {
            self.policy()?;
        }
        let is_long = |reason: &String| reason.chars().nth(MAX_REASON).is_some();
        if signed.vote.reason.as_ref().is_some_and(is_long) || signed.proof.len() > MAX_PROOF {
            return refuse(
                "INPUT_TOO_LONG",
                "a vote's reason has at most 500 characters, and its proof at most 16 kB",
            );
        }
        let document = self.document()?;
        let Some(key) = document.approvers.get(&signed.approver) else {
            return refuse(
                "NOT_AN_APPROVER",
                clip(&format!("the active policy has no approver {:?}", signed.approver)),
            );
        };
        match self.sight.setup.verifier(&signed.scheme)?.admit(&self.active.gate, key, signed) {
            Ok(()) => Ok(key.clone()),
            Err(cause) => refuse(
                "BAD_PROOF",
                clip(&format!("the proof is not {}'s for this vote: {cause}", signed.approver)),
            ),
        }
    }

    /// The approvals whose approver still counts for this subject, with the same key.
    pub(super) fn standing<'r>(
        &self,
        policy: &'r Policy,
        record: &'r Record,
    ) -> impl Iterator<Item = &'r Endorsement> + use<'r> {
        let subject = record.id().subject();
        record.approvals.iter().filter(move |it| {
            policy.document().key_for(subject, &it.signed.approver) == Some(&it.key)
        })
    }

    pub(crate) fn decide(&mut self, id: &RequestId, signed: &SignedVote) -> Result<Request, Stop> {
        let (record, content) = (self.current(id)?, self.content(id)?);
        self.cast(record, content, signed)
    }

    pub(super) fn cast(
        &mut self,
        mut record: Record,
        content: Option<Content>,
        signed: &SignedVote,
    ) -> Result<Request, Stop> {
        self.count(&mut record, content.as_ref(), signed)?;
        self.conclude(record, content)
    }

    /// Does all that the vote leads to, short of saving the request.
    pub(super) fn count(
        &mut self,
        record: &mut Record,
        content: Option<&Content>,
        signed: &SignedVote,
    ) -> Result<(), Stop> {
        let key = self.authenticate(signed)?;
        let SignedVote { vote, approver, .. } = signed;
        if vote.digest != record.digest {
            return refuse(
                "DIGEST_MISMATCH",
                format!("that is not the digest of {}; look at the request again", record.id()),
            );
        }
        record.note(self.now, vote.act.as_str(), Some(approver));
        self.events
            .push(Event::Voted { request: Some(record.id().clone()), signed: signed.clone() });
        let reason = vote.reason.as_deref().unwrap_or_default();
        match vote.act {
            Act::Approve => {
                self.approve(record, content, Endorsement { signed: signed.clone(), key })
            }
            Act::Reject => {
                self.require_say(record, approver)?;
                self.end(record, Ending(Status::Rejected, "REJECTED", reason))
            }
            Act::Revoke => self.revoke(record, approver, reason),
            Act::Cancel => self.cancel(record, "CANCELLED", reason),
            Act::Freeze => {
                refuse("INVALID_INPUT", "a freeze is about the gate, not about a request")
            }
        }
    }

    fn require_say(&self, record: &Record, approver: &str) -> Result<(), Stop> {
        if record.status != Status::Pending {
            return Err(too_late(record).into());
        }
        let document = self.document()?;
        if document.key_for(self.subject, approver).is_none() {
            let allowed = document.terms(self.subject).into_iter().flat_map(|it| &it.approvers);
            let names = Vec::from_iter(allowed.map(String::as_str)).join(", ");
            return refuse(
                "NOT_ALLOWED",
                clip(&format!(
                    "{approver} does not decide for {}; ask one of {names}",
                    self.subject
                )),
            );
        }
        Ok(())
    }

    fn approve(
        &mut self,
        record: &mut Record,
        content: Option<&Content>,
        approval: Endorsement,
    ) -> Result<(), Stop> {
        let (policy, approver) = (self.policy()?, &approval.signed.approver);
        self.require_say(record, approver)?;
        if record.statement.kind.is_by_agent() && record.statement.requester.name == *approver {
            return refuse(
                "OWN_REQUEST",
                format!(
                    "{approver} is the agent that asks, and an agent never counts; ask another approver"
                ),
            );
        }
        if record.revoked.contains(approver) {
            return refuse(
                "REVOKED",
                format!(
                    "{approver} has revoked their approval of this request, for good; it must be asked for again"
                ),
            );
        }
        record.approvals = self.standing(policy, record).cloned().collect();
        if record.approvers().contains(approver) {
            return refuse(
                "ALREADY_APPROVED",
                format!("{approver} has already approved it; it waits for other approvers"),
            );
        }
        if matches!(record.statement.kind, Kind::Change | Kind::Call | Kind::Rollback | Kind::Adopt)
        {
            self.require_free_lane(record.call)?;
        }
        record.approvals.push(approval);
        self.commit.deadline(record.statement.expires_at.unix_ms());
        if record.approvals.len() < record.statement.quorum as usize {
            return Ok(());
        }
        let content =
            content.ok_or_else(|| Error::missing(&self.stream, &content_key(record.id())))?;
        self.carry(record, content, None)
    }

    /// Does what a request with its quorum asks, in a lane that is free. `fresh` is its change, if this transaction made it.
    pub(super) fn carry(
        &mut self,
        record: &mut Record,
        content: &Content,
        fresh: Option<Change>,
    ) -> Result<(), Stop> {
        if !is_whole(record, content) {
            return refuse(
                "CONTENT_CHANGED",
                "the stored request is not the one that was signed; cancel it, and check the store",
            );
        }
        self.set_status(record, Ending(Status::Approved, "", ""));
        match record.statement.kind {
            Kind::Call => return self.start_effect(record),
            Kind::Change | Kind::Rollback => {
                self.apply(record, fresh)?;
                if record.statement.target.is_some() {
                    return self.start_effect(record);
                }
            }
            Kind::Adopt => {
                let observed = Values::from_iter(
                    content.changes.iter().map(|it| (it.field.clone(), it.after.clone())),
                );
                self.adopt(record, &observed)?;
            }
            Kind::Resolve => self.attest(record, content.happened == Some(true))?,
            Kind::Thaw => self.throw_switch(false),
        }
        self.end(record, Ending(Status::Done, "", ""))
    }

    /// Takes the loop as far as `awaiting-reservation`. Until a worker claims it, cancelling is clean.
    fn start_effect(&mut self, record: &mut Record) -> Result<(), Stop> {
        let (workflow, decision) = Workflow::start(record, self.now_ms())?;
        let artifact = self.attach(record, decision);
        self.events.push(Event::Decided { request: record.id().clone(), artifact });
        record.effect.workflow = Some(workflow);
        self.enter_lane(record, Phase::Ready { due: self.now_ms() })
    }

    fn revoke(&mut self, record: &mut Record, approver: &str, reason: &str) -> Result<(), Stop> {
        if !record.status.is_open() {
            return Err(too_late(record).into());
        }
        if !record.approvers().iter().any(|name| name == approver) {
            return refuse(
                "NOT_APPROVED",
                format!(
                    "{approver} has no approval of this request to revoke; reject or cancel it instead"
                ),
            );
        }
        record.revoked.push(approver.into());
        // Once it has been claimed, the approvals are the record of who allowed that.
        if record.effect.attempts.is_empty() {
            record.approvals.retain(|it| it.signed.approver != approver);
        }
        match record.status {
            Status::Pending => Ok(()),
            _ => self.cancel(record, "REVOKED", reason),
        }
    }

    /// Ends the request if no attempt can land. Otherwise its outcome stays open, but it is never
    /// sent again.
    pub(super) fn cancel(
        &mut self,
        record: &mut Record,
        reason: &str,
        detail: &str,
    ) -> Result<(), Stop> {
        match record.effect.phase {
            _ if !record.status.is_open() => Err(too_late(record).into()),
            None | Some(Phase::Ready { .. }) => {
                self.call_off(record, Ending(Status::Cancelled, reason, detail))
            }
            Some(_) if record.effect.cancelled => refuse(
                "ALREADY_CANCELLED",
                "it was cancelled after it had been sent; wait for its outcome, or resolve it",
            ),
            Some(_) => {
                record.effect.cancelled = true;
                if let Some(workflow) = &mut record.effect.workflow {
                    workflow.cancel(self.now.unix_ms());
                }
                Ok(())
            }
        }
    }

    pub(crate) fn freeze(&mut self, signed: &SignedVote) -> Result<(), Stop> {
        self.authenticate(signed)?;
        if signed.vote.act != Act::Freeze || signed.vote.digest != self.active.freeze_digest() {
            return refuse(
                "DIGEST_MISMATCH",
                "that is no freeze of this gate as it is now; read its freeze digest again",
            );
        }
        self.events.push(Event::Voted { request: None, signed: signed.clone() });
        self.throw_switch(true);
        Ok(())
    }

    fn throw_switch(&mut self, frozen: bool) {
        self.active.frozen = frozen;
        self.active.switches += 1;
        self.aftermath.work_is_due = !frozen;
        self.put(ACTIVE, &self.active.clone());
    }
}

/// Whether the stored statement and content are the ones that the request's digest binds.
pub(super) fn is_whole(record: &Record, content: &Content) -> bool {
    record.statement.digest() == record.digest && content.digest() == record.statement.content
}

fn too_late(record: &Record) -> Refusal {
    record.status.too_late(record.id(), record.detail.as_deref())
}
