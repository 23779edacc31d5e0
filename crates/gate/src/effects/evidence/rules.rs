//! What must hold of each row. It is judged from the rows alone, with none of the gate's own rules.

use std::collections::{BTreeMap, HashMap};

use pawl_receipts::{Digest, Fault, Verifier as Chain};

use super::{Audit, AuditError, CheckedVote, Report, audit::bad_row, checkpoint::Ends};
use crate::{
    Act, RequestId, SignedVote, Statement, Status, Subject,
    effects::{
        journal::{Event, Row, Transition},
        policy::document::Document,
    },
    stored::digest_of,
};

pub(super) struct Rules {
    pub(super) report: Report,
    /// By epoch, from 1. The gate's own chain comes first, so all are known before any is needed.
    policies: Vec<Document>,
    /// The epoch of this chain's last row.
    epoch: u64,
    /// This chain's open requests, which the gate's limits bound.
    open: HashMap<RequestId, Open>,
}

struct Open {
    statement: Statement,
    digest: Digest,
    /// The key with which each approver approved.
    approvals: BTreeMap<String, String>,
    approved: bool,
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

impl Rules {
    pub(super) fn new(ends: &Ends) -> Self {
        let report = Report {
            gate: ends.gate.clone(),
            at: ends.at,
            chains: ends.chains.len() as u64,
            rows: 0,
            policies: 0,
            requests: 0,
            signed_votes: 0,
            attested_votes: 0,
            values: 0,
        };
        Self { report, policies: Vec::new(), epoch: 0, open: HashMap::new() }
    }

    pub(super) fn end_chain(&mut self, subject: &Subject, chain: Chain) -> Result<(), AuditError> {
        self.epoch = 0;
        self.open.clear();
        chain
            .finish()
            .map(drop)
            .map_err(|broken| bad_row(subject, broken.row, None, broken.fault.to_string()))
    }

    /// Checks the next row of `subject`'s chain, which is `None` if there is none.
    pub(super) fn check(
        &mut self,
        audit: &mut Audit<'_>,
        chain: &mut Chain,
        subject: &Subject,
        row: Option<Row>,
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
            self.check_event(audit, subject, event)?;
        }
        let is_current = *subject != Subject::Gate || self.epoch == self.policies.len() as u64;
        require(self.policy().is_ok() && is_current, "its policy was not the active one")?;
        result.iter().try_for_each(|transition| self.check_transition(transition))?;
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
        audit: &mut Audit<'_>,
        subject: &Subject,
        event: &Event,
    ) -> Result<(), String> {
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
                let open = Open {
                    statement: (**statement).clone(),
                    digest: statement.digest(),
                    approvals: BTreeMap::new(),
                    approved: false,
                };
                require(
                    self.open.insert(statement.request.clone(), open).is_none(),
                    "it makes an open request again",
                )?;
                self.report.requests += 1;
            }
            Event::Voted { request, signed } => self.check_vote(audit, request.as_ref(), signed)?,
            Event::Claimed { request, .. } => {
                let open = self
                    .open
                    .get(request)
                    .filter(|open| open.approved)
                    .ok_or("it claims an effect that is not approved")?;
                self.check_quorum(open)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn check_vote(
        &mut self,
        audit: &mut Audit<'_>,
        request: Option<&RequestId>,
        signed: &SignedVote,
    ) -> Result<(), String> {
        let SignedVote { vote, approver, scheme, .. } = signed;
        let key = self
            .policy()?
            .approvers
            .get(approver)
            .ok_or_else(|| format!("{approver:?} was no approver at the time"))?
            .clone();
        let verifier = audit.verifiers.iter().find(|verifier| verifier.scheme() == scheme);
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
                    Act::Revoke => drop(open.approvals.remove(approver)),
                    _ => {}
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
        (audit.on_vote)(CheckedVote {
            request: request.cloned(),
            act: vote.act,
            approver: approver.clone(),
            scheme: scheme.clone(),
            own_signature,
        });
        Ok(())
    }

    fn check_quorum(&self, Open { statement, approvals, .. }: &Open) -> Result<(), String> {
        let (policy, subject) = (self.policy()?, statement.request.subject());
        let standing = approvals
            .iter()
            .filter(|(name, key)| policy.key_for(subject, name) == Some(key))
            .count();
        let by_policy =
            policy.terms(subject).map_or(u32::MAX, |terms| terms.quorum(statement.risk));
        let quorum = by_policy.max(statement.quorum).max(u32::from(!statement.kind.is_by_agent()));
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
        Transition { request, status, .. }: &Transition,
    ) -> Result<(), String> {
        let Some(open) = self.open.get(request) else {
            // Only an effect that had ended can move again, by a late answer and what follows it.
            return require(
                !matches!(status, Status::Pending | Status::Approved),
                "it revives a request that had ended",
            );
        };
        match status {
            Status::Approved if !open.approved => self.check_quorum(open)?,
            Status::Done | Status::Errored | Status::Failed | Status::Unknown => {
                require(open.approved, "it gives an outcome to a request that was never approved")?
            }
            _ => {}
        }
        if !status.is_open() {
            self.open.remove(request);
        } else if let Some(open) = self.open.get_mut(request) {
            open.approved |= *status == Status::Approved;
        }
        Ok(())
    }
}
