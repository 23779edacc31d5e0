//! The checks themselves.

use std::collections::{BTreeMap, HashMap};

use pawl_receipts::{Digest, Fault, Timestamp, Verifier as Chain};
use serde::Serialize;

use super::{effect::Attempts, grant::Granted};
use crate::{
    format::journal::{Event, Row, Transition},
    json::digest_of,
    model::{Act, Content, Kind, RequestId, SignedVote, Statement, Status, Subject, Verifier},
    policy::{DAY_MS, Document},
    reason::Reason,
};

/// What an audit that passed has covered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The gate's id.
    pub gate: String,
    /// When the evidence was taken.
    pub at: Timestamp,
    /// Chains.
    pub chains: u64,
    /// Rows in all of them.
    pub rows: u64,
    /// Policies activated.
    pub policies: u64,
    /// Requests made.
    pub requests: u64,
    /// Votes whose proof is the approver's own signature.
    pub signed_votes: u64,
    /// Votes for which there is only the gate's word.
    pub attested_votes: u64,
    /// Contents and results that were there, and matched their digests.
    pub values: u64,
    /// Requests that a grant covered.
    pub covered: u64,
    /// Those of them whose grant's condition could not be checked, since the evidence lacks the values.
    pub unchecked_conditions: u64,
    /// How often a restore of the store put a request in doubt.
    pub restored: u64,
}

/// A vote that verified against the key that its approver had at the time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckedVote {
    /// Its request. A freeze has none.
    pub request: Option<RequestId>,
    /// The decision.
    pub act: Act,
    /// Whose it is.
    pub approver: String,
    /// The scheme of its proof.
    pub scheme: String,
    /// Whether that proof is the approver's own signature, rather than the gate's attestation.
    pub own_signature: bool,
}

/// An audit under way. It takes the chains one after another, the gate's own first.
#[derive(Debug)]
pub struct Rules {
    /// What it has covered so far.
    pub report: Report,
    verifiers: Vec<Box<dyn Verifier>>,
    /// By epoch, from 1. All are known before any is needed.
    policies: Vec<Document>,
    /// The epoch of this chain's last row.
    epoch: u64,
    /// How often this chain's subject has been renewed.
    era: u64,
    /// This chain's open requests, which the gate's limits bound.
    open: HashMap<RequestId, Open>,
    /// Their chain comes before all that they can cover.
    grants: HashMap<RequestId, Granted>,
    /// When the gate last noted a restore.
    restored_at: Option<Timestamp>,
}

#[derive(Debug)]
struct Open {
    statement: Statement,
    digest: Digest,
    /// The key with which each approver approved.
    approvals: BTreeMap<String, String>,
    approved: bool,
    /// It was rejected, cancelled or withdrawn, or was approved and then had an approval revoked.
    is_called_off: bool,
    /// A restore has put it in doubt, so it may have an outcome although it was never approved.
    is_forgotten: bool,
    attempts: Attempts,
    /// A grant's own condition, if its row had it.
    condition: Option<String>,
    covered_by: Option<RequestId>,
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

fn content_of<'r>(row: &'r Row, statement: &Statement) -> Option<&'r Content> {
    row.content.as_ref().filter(|content| content.digest() == statement.content)
}

impl Rules {
    /// An audit of the evidence that was taken of `gate` at a time, which accepts the proofs of these verifiers.
    pub fn new(gate: &str, at: Timestamp, verifiers: Vec<Box<dyn Verifier>>) -> Self {
        let report = Report {
            gate: gate.into(),
            at,
            chains: 0,
            rows: 0,
            policies: 0,
            requests: 0,
            signed_votes: 0,
            attested_votes: 0,
            values: 0,
            covered: 0,
            unchecked_conditions: 0,
            restored: 0,
        };
        let (policies, open, grants) = Default::default();
        Self { report, verifiers, policies, epoch: 0, era: 0, open, grants, restored_at: None }
    }

    /// Says that a chain has no more rows.
    pub fn end_chain(&mut self) {
        self.report.chains += 1;
        self.epoch = 0;
        self.era = 0;
        self.open.clear();
    }

    /// Checks the next row of `subject`'s chain, which is `None` if there is none.
    pub fn check(
        &mut self,
        chain: &mut Chain,
        subject: &Subject,
        row: Option<Row>,
        on_vote: &mut dyn FnMut(CheckedVote),
    ) -> Result<(), String> {
        let row = row.ok_or_else(|| Fault::Cut.to_string())?;
        let Row { receipt, input, result, .. } = &row;
        require(
            input.stream == subject.to_string(),
            "it is missing or misplaced: a row of another chain stands here",
        )?;
        chain.push(receipt).map_err(|broken| broken.fault.to_string())?;
        require(
            digest_of(input) == receipt.input_digest(),
            "it was changed: its input does not have its receipt's digest",
        )?;
        require(
            digest_of(result) == receipt.result_digest(),
            "it was changed: its result does not have its receipt's digest",
        )?;
        require(input.gate == self.report.gate, "it belongs to another gate")?;
        require(input.epoch >= self.epoch, "it goes back to an older policy")?;
        self.epoch = input.epoch;
        self.check_attachments(&row)?;

        for event in &input.events {
            self.check_event(subject, event, &row, on_vote)?;
        }
        let is_current = *subject != Subject::Gate || self.epoch == self.policies.len() as u64;
        require(self.policy().is_ok() && is_current, "its policy was not the active one")?;
        result.iter().try_for_each(|transition| self.check_transition(transition, receipt.ts()))?;
        self.report.rows += 1;
        Ok(())
    }

    fn policy(&self) -> Result<&Document, String> {
        let index = usize::try_from(self.epoch).ok().and_then(|epoch| epoch.checked_sub(1));
        index
            .and_then(|index| self.policies.get(index))
            .ok_or_else(|| "its policy was never activated".into())
    }

    fn check_attachments(
        &mut self,
        Row { input, artifacts, content, output, .. }: &Row,
    ) -> Result<(), String> {
        let mut digests = Vec::from_iter(artifacts.iter().map(digest_of));
        for cited in input.events.iter().filter_map(Event::artifact) {
            match digests.iter().position(|digest| *digest == cited.digest) {
                Some(index) => drop(digests.swap_remove(index)),
                None => require(
                    cited.retain_until <= self.report.at,
                    "an artifact that it cites was changed or removed",
                )?,
            }
        }
        require(digests.is_empty(), "it carries an artifact that it does not cite")?;

        if let Some(digest) = content.as_ref().map(|content| content.digest()) {
            let binds = |event: &Event| matches!(event, Event::Requested { statement } if statement.content == digest);
            require(input.events.iter().any(binds), "its request's values were changed")?;
        }
        if let Some(digest) = output.as_ref().map(Digest::of_json) {
            let names = |event: &Event| matches!(event, Event::Learnt { result, .. } if *result == Some(digest));
            require(input.events.iter().any(names), "its effect's result was changed")?;
        }
        self.report.values += u64::from(content.is_some()) + u64::from(output.is_some());
        Ok(())
    }

    fn check_event(
        &mut self,
        subject: &Subject,
        event: &Event,
        row: &Row,
        on_vote: &mut dyn FnMut(CheckedVote),
    ) -> Result<(), String> {
        let at = row.receipt.ts();
        match event {
            Event::Activated { policy } => {
                require(
                    *subject == Subject::Gate && self.epoch == self.policies.len() as u64 + 1,
                    "it activates a policy out of turn",
                )?;
                self.policies.push(policy.clone());
                self.report.policies += 1;
            }
            Event::Requested { statement } => {
                require(
                    statement.gate == self.report.gate && statement.request.subject() == subject,
                    "its request belongs elsewhere",
                )?;
                let is_grant = statement.kind == Kind::Grant;
                require(
                    is_grant == (*subject == Subject::Grants)
                        && is_grant == statement.grant.is_some(),
                    "it is a grant in another chain than that of the grants, or the reverse",
                )?;
                let open = Open {
                    condition: content_of(row, statement).and_then(|it| it.condition.clone()),
                    covered_by: None,
                    statement: (**statement).clone(),
                    digest: statement.digest(),
                    approvals: BTreeMap::new(),
                    approved: false,
                    is_called_off: false,
                    is_forgotten: false,
                    attempts: Attempts::default(),
                };
                require(
                    self.open.insert(statement.request.clone(), open).is_none(),
                    "it makes an open request again",
                )?;
                self.report.requests += 1;
            }
            Event::Voted { request, signed } => on_vote(self.check_vote(request.as_ref(), signed)?),
            Event::Renewed { era, .. } => {
                require(*era >= self.era, "it goes back to older terms")?;
                self.era = *era;
            }
            Event::Covered { request, grant } => self.check_cover(row, request, grant)?,
            Event::Curtailed { request, uses } => {
                let grant = self.grants.get_mut(request).filter(|_| *subject == Subject::Grants);
                let left = &mut grant.ok_or("it ends a grant that was never made")?.uses_left;
                *left = Some(left.map_or(*uses, |left| left.min(*uses)));
            }
            Event::Withdrawn { request } => self.update(request, |open| open.is_called_off = true),
            Event::Claimed { request, attempt, .. } => {
                let open = self.open.get(request).filter(|open| open.approved);
                self.check_authority(open.ok_or("it claims an effect that is not approved")?, at)?;
                self.open.get_mut(request).map_or(Ok(()), |open| open.attempts.claim(*attempt))?;
            }
            Event::Recovering { request, attempt } => {
                self.update(request, |open| open.attempts.end_claim(*attempt));
            }
            Event::Learnt { request, attempt, observation, source, .. } => {
                let target = self.policy()?.terms(subject).and_then(|terms| terms.target.as_ref());
                let is_fenced = target.is_some_and(|target| target.fenced);
                self.update(request, |it| {
                    it.attempts.learn(*attempt, *observation, *source, is_fenced)
                });
            }
            Event::Restored { request: None } => {
                require(
                    *subject == Subject::Gate,
                    "it notes a restore in another chain than the gate's",
                )?;
                self.restored_at = self.restored_at.max(Some(at));
            }
            Event::Restored { request: Some(request) } => self.check_doubt(row, request)?,
            Event::Moved { .. } | Event::Decided { .. } | Event::Erased { .. } => {}
        }
        Ok(())
    }

    /// A restore makes a request `unknown`, and only one that is older, give or take a clock that was set back.
    fn check_doubt(&mut self, row: &Row, request: &RequestId) -> Result<(), String> {
        let restored_at =
            self.restored_at.ok_or("it follows a restore that the gate never noted")?;
        let doubts = |it: &Transition| it.request == *request && it.status == Status::Unknown;
        require(row.result.iter().any(doubts), "it names a restore, and makes nothing unknown")?;
        if let Some(open) = self.open.get_mut(request) {
            let is_older = open.statement.created_at.unix_ms() <= restored_at.unix_ms() + DAY_MS;
            require(is_older, "it puts a request in doubt that was made after the last restore")?;
            (open.is_forgotten, open.is_called_off) = (true, true);
        }
        self.report.restored += 1;
        Ok(())
    }

    /// Only the row that makes a request can cover it, so one that was waiting never is.
    fn check_cover(
        &mut self,
        row: &Row,
        request: &RequestId,
        grant: &RequestId,
    ) -> Result<(), String> {
        let makes = |it: &Event| matches!(it, Event::Requested { statement } if statement.request == *request);
        let open = self.open.get_mut(request).filter(|_| row.input.events.iter().any(makes));
        let open = open.ok_or("it covers a request that was made before")?;
        let granted =
            self.grants.get_mut(grant).ok_or("it is covered by a grant that was never made")?;
        let is_checked = granted.cover(&open.statement, content_of(row, &open.statement))?;
        open.covered_by = Some(grant.clone());
        self.report.covered += 1;
        self.report.unchecked_conditions += u64::from(!is_checked);
        Ok(())
    }

    /// A request that has ended is never claimed again, so nothing more need be known of it.
    fn update(&mut self, request: &RequestId, update: impl FnOnce(&mut Open)) {
        if let Some(open) = self.open.get_mut(request) {
            update(open);
        }
    }

    fn check_vote(
        &mut self,
        request: Option<&RequestId>,
        signed: &SignedVote,
    ) -> Result<CheckedVote, String> {
        let SignedVote { vote, approver, scheme, .. } = signed;
        let key = self
            .policy()?
            .approvers
            .get(approver)
            .ok_or_else(|| format!("{approver:?} was no approver at the time"))?
            .clone();
        let verifier = self.verifiers.iter().find(|verifier| verifier.knows(scheme));
        let verifier = verifier.ok_or_else(|| {
            format!(
                "its vote has a proof of the scheme {scheme:?}, which this audit does not accept"
            )
        })?;
        verifier.verify_at(&self.report.gate, &key, signed).map_err(|cause| {
            format!("its vote was not signed with the key that {approver} had at the time: {cause}")
        })?;

        match request.and_then(|request| self.open.get_mut(request)) {
            Some(open) => {
                require(vote.digest == open.digest, "its vote is for another statement")?;
                match vote.act {
                    Act::Approve => drop(open.approvals.insert(approver.clone(), key)),
                    Act::Revoke => {
                        open.approvals.remove(approver);
                        open.is_called_off |= open.approved;
                    }
                    _ => open.is_called_off = true,
                }
            }
            // A request that had ended and was reopened can still be cancelled.
            None => require(vote.act != Act::Approve, "it approves a request that is not open")?,
        }
        let own_signature = verifier.is_own_signature();
        *if own_signature {
            &mut self.report.signed_votes
        } else {
            &mut self.report.attested_votes
        } += 1;
        Ok(CheckedVote {
            request: request.cloned(),
            act: vote.act,
            approver: approver.clone(),
            scheme: scheme.clone(),
            own_signature,
        })
    }

    /// Whether the request may go ahead `at` this time, as its approval and each of its claims must.
    fn check_authority(&self, open: &Open, at: Timestamp) -> Result<(), String> {
        let Statement { request, era, generation, expires_at, .. } = &open.statement;
        let terms = self.policy()?.subjects.get(request.subject());
        // A subject that has left the policy can still have an effect resolved.
        let is_current = *era == self.era && terms.is_none_or(|it| it.generation == *generation);
        let grant = open.covered_by.as_ref().and_then(|id| self.grants.get(id));
        grant.map_or(Ok(()), |grant| grant.check_time(at))?;
        self.check_quorum(
            &open.statement,
            grant.map_or(&open.approvals, |it| &it.approvals),
            grant.is_some(),
        )?;
        require(!open.is_called_off, &format!("{request} goes ahead after it was called off"))?;
        require(at < *expires_at, &format!("{request} goes ahead after it had expired"))?;
        require(is_current, &format!("{request} goes ahead after its terms had changed"))
    }

    fn check_quorum(
        &self,
        statement: &Statement,
        approvals: &BTreeMap<String, String>,
        is_covered: bool,
    ) -> Result<(), String> {
        let (policy, own) = (self.policy()?, statement.request.subject());
        let (agent, subjects) = match &statement.grant {
            Some(scope) => (Some(scope.agent.as_str()), Vec::from_iter(scope.subjects.keys())),
            None => (statement.agent(), vec![own]),
        };
        let standing = approvals
            .iter()
            .filter(|(name, _)| agent != Some(name))
            .filter(|(name, _)| {
                statement.approvers.as_ref().is_none_or(|named| named.contains(*name))
            })
            .filter(|(name, key)| policy.key_for(own, name) == Some(key))
            .count();
        let by_policy = subjects.into_iter().map(|subject| {
            let terms = policy.terms(subject);
            terms.and_then(|terms| terms.quorum.get(&statement.risk).copied()).unwrap_or(u32::MAX)
        });
        let needs_person =
            is_covered || statement.approvers.is_some() || !statement.kind.is_by_agent();
        let quorum = by_policy.fold(statement.quorum.max(needs_person.into()), u32::max);
        require(
            standing >= quorum as usize,
            &format!(
                "{} had {standing} of the {quorum} approvals that it needed",
                statement.request
            ),
        )
    }

    fn check_transition(
        &mut self,
        Transition { request, status, reason, .. }: &Transition,
        at: Timestamp,
    ) -> Result<(), String> {
        let Some(open) = self.open.get(request) else {
            // Only an effect that had ended can move again, by a late answer and what follows it.
            return require(
                !matches!(status, Status::Pending | Status::Approved),
                "it revives a request that had ended",
            );
        };
        match status {
            Status::Approved if !open.approved => self.check_authority(open, at)?,
            Status::Done | Status::Errored | Status::Failed | Status::Unknown => require(
                open.approved || open.is_forgotten,
                "it gives an outcome to a request that was never approved",
            )?,
            _ => {}
        }
        // It is requested again in the next row, and is still one request.
        self.report.requests -=
            u64::from(*status == Status::Stale && *reason == Some(Reason::RanMeanwhile));
        if !status.is_open() {
            let ended = self.open.remove(request).filter(|_| *status == Status::Done);
            if let Some(Open { statement, approvals, condition, .. }) = ended
                && let Some(uses_left) = statement.grant.as_ref().map(|scope| scope.uses)
            {
                self.grants.insert(
                    request.clone(),
                    Granted { statement, approvals, condition, uses_left },
                );
            }
        } else if let Some(open) = self.open.get_mut(request) {
            open.approved |= *status == Status::Approved;
        }
        Ok(())
    }
}
