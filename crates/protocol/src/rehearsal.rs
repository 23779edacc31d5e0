//! What another policy would have said of the requests that were made.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pawl_control::{Assessment, FieldChange, Risk, Ruling, Values};
use pawl_receipts::Digest;
use serde::Serialize;

use crate::{
    budget,
    format::{Head, Spending},
    model::{
        Content, Kind, RequestId, Statement, Status, Subject, id::unknown, outline::CUT_NOTE,
        statement::Nonce,
    },
    policy::{CallQuestion, Policy},
    reason::Reason,
    refusal::Answer,
    state::Record,
    verdict::{self, Verdict},
};

/// A request that would have had another verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// The request.
    pub id: RequestId,
    /// The verdict that it had, in words.
    pub was: String,
    /// The one that it would have had.
    pub would_be: String,
    /// Why.
    pub reasons: Vec<String>,
}

/// Takes stored requests, oldest first. Budgets begin empty, and are spent by what was really approved.
#[derive(Debug)]
pub struct Rehearsal<'a> {
    policy: &'a Policy,
    values: BTreeMap<Subject, Values>,
    spendings: HashMap<(&'a str, Digest), Spending>,
}

/// Whether its changes are in its scenario's desired values.
fn has_moved(record: &Record) -> bool {
    record.was_approved() && !record.history.restored
}

fn denied(code: &str) -> String {
    format!("denied with {code}")
}

fn allowed(risk: Risk, quorum: u32, approvers: Option<&BTreeSet<String>>) -> String {
    let of =
        approvers.map(|names| format!(" of {}", Vec::from_iter(names.iter().cloned()).join(", ")));
    format!("{risk} risk, quorum {quorum}{}", of.unwrap_or_default())
}

impl<'a> Rehearsal<'a> {
    /// `heads` are today's, of the policy's scenarios.
    pub fn new(policy: &'a Policy, heads: impl IntoIterator<Item = (Subject, Head)>) -> Self {
        let values = heads
            .into_iter()
            .filter_map(|(subject, head)| Some((subject, head.engine?.values().clone())));
        Self { policy, values: values.collect(), spendings: HashMap::new() }
    }

    /// Undoes a request's changes. Do so for each, newest first, before the first is put.
    pub fn wind_back(&mut self, record: &Record, content: &Content) {
        self.follow(record, &Vec::from_iter(content.changes.iter().map(FieldChange::reversed)));
    }

    fn follow(&mut self, record: &Record, changes: &[FieldChange]) {
        if let Some(values) =
            self.values.get_mut(record.id().subject()).filter(|_| has_moved(record))
        {
            *values = values.clone().with_changes(changes);
        }
    }

    /// Whether all that it asked is still there to be assessed.
    pub fn can_judge(content: &Content) -> bool {
        !content.reasons.iter().any(|reason| reason.starts_with(CUT_NOTE))
    }

    /// Puts one request to the policy.
    pub fn put(&mut self, record: &Record, content: &Content) -> Option<Difference> {
        let statement @ Statement { request: id, .. } = &record.statement;
        let judged = statement.kind.is_by_agent().then(|| self.judge(record, content));
        self.follow(record, &content.changes);
        let was = match record.status() {
            Status::Denied => denied(&statement.code),
            _ => allowed(statement.risk, statement.quorum, statement.approvers.as_ref()),
        };
        let (would_be, reasons) = match judged? {
            Ok((words, assessment)) => (words, assessment.reasons().map(Into::into).collect()),
            Err(refusal) => {
                (format!("refused with {}", refusal.reason()), vec![refusal.to_string()])
            }
        };
        (was != would_be).then(|| Difference { id: id.clone(), was, would_be, reasons })
    }

    fn judge(&mut self, record: &Record, content: &Content) -> Answer<(String, Assessment)> {
        let (policy, statement) = (self.policy, &record.statement);
        let (subject, agent) = (statement.request.subject(), &statement.requester.name);
        if policy.access().is_some_and(|access| !access.allows(agent, subject)) {
            return Err(
                Reason::NoAccess.because(format!("the policy does not let {agent} use {subject}"))
            );
        }
        let verdict = match (statement.kind, &content.arguments) {
            (Kind::Call, Some(arguments)) => {
                let Some(tool) = policy.tool(subject.name()) else {
                    return Ok((
                        "not gated".into(),
                        Assessment::allow(Risk::Low, "It passes, or is hidden."),
                    ));
                };
                let call = CallQuestion {
                    tool: &tool.name,
                    arguments,
                    agent,
                    now_ms: statement.created_at.unix_ms(),
                };
                let ruling = tool.judge(&call)?;
                if ruling.passes && policy.may_pass(subject) {
                    return Ok(("passed".into(), ruling.assessment));
                }
                self.call(record, &call, ruling)
            }
            _ => self.change(statement, content)?,
        };
        let Verdict { assessment, approvers, is_repeatable, .. } = &verdict;
        let is_repeat = Nonce::of(statement).repeats.is_some() && !is_repeatable;
        let quorum = policy
            .quorum(subject, assessment.risk())
            .max((is_repeat || verdict.needs_person()).into());
        let words = match assessment.allowed() {
            true => allowed(assessment.risk(), quorum, approvers.as_ref()),
            false => denied(assessment.code()),
        };
        Ok((words, verdict.assessment))
    }

    fn call(&mut self, record: &Record, call: &CallQuestion<'_>, ruling: Ruling) -> Verdict {
        let subject = record.id().subject();
        let (ruling, mut charges) = budget::charged(self.policy, subject, call, ruling);
        for charge in &mut charges {
            let spending = self.spendings.remove(&(charge.budget.name.as_str(), charge.holder));
            charge.spending =
                spending.unwrap_or_default().within(charge.budget.window_ms, call.now_ms);
        }
        let verdict = Verdict::of(self.policy, subject, call.agent, ruling, &charges);
        let is_spent =
            verdict.assessment.allowed() && record.was_approved() && !budget::is_void(record);
        for mut charge in charges {
            if is_spent {
                charge.spending.spend(charge.amount, call.now_ms);
            }
            self.spendings.insert((charge.budget.name.as_str(), charge.holder), charge.spending);
        }
        verdict
    }

    fn change(&self, statement: &Statement, content: &Content) -> Answer<Verdict> {
        let (subject, agent) = (statement.request.subject(), &statement.requester.name);
        let adapter = self.policy.adapter(subject).ok_or_else(|| unknown(subject))?;
        let undone = Vec::from_iter(content.changes.iter().map(FieldChange::reversed));
        let then = self.values.get(subject).cloned().unwrap_or_default().with_changes(&undone);
        let initial = adapter.initial_values().iter();
        let present = Values::from_iter(
            initial.map(|(field, value)| (field, then.get(field).unwrap_or(value).clone())),
        );
        let assessment =
            adapter.assess_values(&present, &Values::default().with_changes(&content.changes))?;
        let at = statement.created_at.unix_ms();
        Ok(verdict::on_change(
            self.policy,
            subject,
            agent,
            &content.changes,
            &present,
            assessment,
            at,
        ))
    }
}
