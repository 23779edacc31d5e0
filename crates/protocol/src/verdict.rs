//! What rules and budgets together say of an agent's request, and whether that still holds.

use std::collections::BTreeSet;

use pawl_control::{Assessment, FieldChange, Ruling, Values};

use crate::{
    budget::{self, Charge},
    model::{Content, Kind, Statement, Status, Subject},
    policy::{CallQuestion, Policy},
    reason::Reason,
    restore,
    state::{Ending, Record},
    transaction::{Stop, Tx},
    values,
};

/// A ruling that has been held against the budgets and the approvers.
pub(crate) struct Verdict {
    pub(crate) assessment: Assessment,
    /// Those who count, if rules name any.
    pub(crate) approvers: Option<BTreeSet<String>>,
    pub(crate) is_repeatable: bool,
    /// It would pass a budget's limit, or follows a restore, so nothing but a person lets it through.
    pub(crate) is_over: bool,
}

impl Verdict {
    pub(crate) fn of(
        policy: &Policy,
        subject: &Subject,
        agent: &str,
        ruling: Ruling,
        charges: &[Charge<'_>],
    ) -> Self {
        let Ruling { mut assessment, mut approvers, is_repeatable, .. } = ruling;
        let mut is_over = false;
        for (charge, excess) in charges.iter().filter_map(|it| Some((it, it.excess()?))) {
            is_over = true;
            assessment = match charge.budget.over {
                _ if !assessment.allowed() => break,
                Some(risk) => {
                    let raised = Assessment::allow(risk.max(assessment.risk()), excess)
                        .with_code(assessment.code().to_owned());
                    // The reasons for a lower risk say nothing true of it.
                    assessment
                        .reasons()
                        .filter(|_| assessment.risk() >= risk)
                        .fold(raised, |all, reason| all.with_reason(reason.to_owned()))
                }
                None => Assessment::deny("OVER_BUDGET", assessment.risk(), excess),
            };
        }
        if let Some(names) = approvers.as_mut().filter(|_| assessment.allowed()) {
            names.retain(|name| name != agent && policy.may_approve(name, subject));
            let (count, quorum) = (names.len(), policy.quorum(subject, assessment.risk()).max(1));
            if count < quorum as usize {
                let reason = format!(
                    "It takes {quorum} of the approvers that its rules name, and {count} could count."
                );
                assessment = Assessment::deny("TOO_FEW_APPROVERS", assessment.risk(), reason);
            }
        }
        let approvers = approvers.filter(|_| assessment.allowed());
        Self { assessment, approvers, is_repeatable, is_over }
    }

    /// A standing approval does not cover it.
    pub(crate) fn needs_person(&self) -> bool {
        self.is_over || self.approvers.is_some()
    }

    /// Why a request with this statement may not go ahead under it, if it may not.
    fn objection(&self, statement: &Statement) -> Option<Ending> {
        let is_narrower = self.approvers.as_ref().is_some_and(|now| {
            statement.approvers.as_ref().is_none_or(|then| !then.is_subset(now))
        });
        let is_stricter = !self.assessment.allowed()
            || self.assessment.risk() > statement.risk
            || (self.needs_person() && statement.quorum == 0)
            || is_narrower;
        let reason = self.assessment.reasons().next().unwrap_or_default();
        let why =
            format!("its verdict has become stricter since it was made, so ask again: {reason}");
        is_stricter.then(|| Ending::new(Status::Stale, Reason::VerdictChanged).saying(&*why))
    }
}

/// The verdict on a call of this subject, with what it would spend.
pub(crate) fn on_call<'a>(
    tx: &Tx<'a>,
    call: &CallQuestion<'_>,
    ruling: Ruling,
) -> Result<(Verdict, Vec<Charge<'a>>), Stop> {
    let policy = tx.policy()?;
    let (ruling, mut charges) = budget::charged(policy, tx.subject, call, ruling);
    budget::read(tx, &mut charges)?;
    Ok((Verdict::of(policy, tx.subject, call.agent, ruling, &charges), charges))
}

/// The verdict on changes to the `present` values, of which the adapter has given `assessment`.
pub(crate) fn on_change(
    policy: &Policy,
    subject: &Subject,
    agent: &str,
    changes: &[FieldChange],
    present: &Values,
    assessment: Assessment,
    now_ms: i64,
) -> Verdict {
    let judge = policy.judge(subject).filter(|_| assessment.allowed());
    let ruling = judge.map_or_else(|| assessment.into(), |it| (it.judge)(changes, present, now_ms));
    Verdict::of(policy, subject, agent, ruling, &[])
}

fn question<'a>(
    tx: &Tx<'_>,
    statement: &'a Statement,
    content: &'a Content,
) -> Option<CallQuestion<'a>> {
    let (tool, agent) = (statement.request.subject().name(), &statement.requester.name);
    Some(CallQuestion { tool, arguments: content.arguments.as_ref()?, agent, now_ms: tx.now_ms() })
}

/// What has made the verdict stricter, if rules that read the time have.
pub(crate) fn by_now(
    tx: &Tx<'_>,
    statement: &Statement,
    content: &Content,
) -> Result<Option<Ending>, Stop> {
    let (policy, agent) = (tx.policy()?, &statement.requester.name);
    let ruling = match (statement.kind, question(tx, statement, content)) {
        (Kind::Call, Some(call)) => {
            policy.tool(call.tool).filter(|it| it.is_timed).map(|it| it.judge(&call)).transpose()?
        }
        (Kind::Change, _) => policy
            .judge(tx.subject)
            .filter(|it| it.is_timed)
            .map(|it| (it.judge)(&content.changes, &values::desired(tx), tx.now_ms())),
        _ => None,
    };
    Ok(ruling.and_then(|it| Verdict::of(policy, tx.subject, agent, it, &[]).objection(statement)))
}

/// Spends what a call takes as it is approved, unless its budgets have made the verdict stricter.
pub(crate) fn spend(
    tx: &mut Tx<'_>,
    record: &mut Record,
    content: &Content,
) -> Result<Option<Ending>, Stop> {
    let Some(call) = question(tx, &record.statement, content) else { return Ok(None) };
    let as_it_was = Assessment::allow(record.statement.risk, "");
    let (verdict, charges) = on_call(tx, &call, as_it_was.into())?;
    match verdict.objection(&record.statement) {
        None => budget::spend(tx, record, charges).map(|()| None),
        objection => Ok(objection),
    }
}

/// While any request may repeat one that the store has forgotten, it takes a person, who is told so.
pub(crate) fn after_restore(tx: &Tx<'_>, verdict: &mut Verdict) -> Result<(), Stop> {
    let window_ms = tx.policy()?.document.limits.repeat_window_ms;
    if let Some(end) = restore::window_end(tx, window_ms)?.filter(|_| verdict.assessment.allowed())
    {
        verdict.is_over = true;
        verdict.assessment = verdict.assessment.clone().with_reason(format!(
            "This may have run already: the store was restored from a backup. Until {end}, each request needs a person."
        ));
    }
    Ok(())
}
