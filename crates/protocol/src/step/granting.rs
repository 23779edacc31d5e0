//! Wording a grant within what the policy allows, and listing those that are live.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use pawl_control::Risk;
use serde::{Deserialize, Serialize};

use super::plan::Step;
use crate::{
    authority, condition,
    format::{Head, Live, keys::HEAD},
    grant,
    model::{Grant, GrantScope, RequestId, Statement, Subject, check_name, grant::USUAL_MS},
    reason::Reason,
    refusal::clip,
    transaction::{Stop, Tx, get, refuse, timestamp},
};

const MAX_SUBJECTS: usize = 100;

/// What a grant's statement says beyond what every motion's does.
pub(super) struct Terms {
    scope: GrantScope,
    pub(super) risk: Risk,
    quorum: u32,
    approvers: BTreeSet<String>,
}

impl Terms {
    pub(super) fn apply_to(self, statement: &mut Statement) {
        statement.expires_at = statement.expires_at.min(self.scope.until);
        statement.quorum = self.quorum;
        statement.approvers = Some(self.approvers);
        statement.grant = Some(Box::new(self.scope));
    }
}

fn eras<'a>(
    tx: &Tx<'_>,
    subjects: impl Iterator<Item = &'a Subject> + Clone,
) -> Result<BTreeMap<&'a Subject, u64>, Stop> {
    tx.need(subjects.clone().map(|subject| (subject.to_string(), HEAD.into())))?;
    let era = |subject: &'a Subject| {
        let head: Option<Head> = get(tx.context.view, &subject.to_string(), HEAD)?;
        Ok((subject, head.unwrap_or_default().era))
    };
    subjects.map(era).collect()
}

fn subjects(tx: &Tx<'_>, wish: &Grant) -> Result<BTreeSet<Subject>, Stop> {
    let mut subjects = BTreeSet::new();
    for name in wish.subjects.iter().take(MAX_SUBJECTS + 1) {
        let named = tx.policy()?.subjects_named(name);
        if named.is_empty() {
            let message = format!("the policy has no scenario, gated tool or upstream {name:?}");
            return refuse(Reason::UnknownTool, clip(&message));
        }
        subjects.extend(named);
    }
    match (1..=MAX_SUBJECTS).contains(&subjects.len().max(wish.subjects.len())) {
        true => Ok(subjects),
        false => refuse(Reason::InvalidInput, "a grant has 1 to 100 scenarios and tools"),
    }
}

/// How long it lasts and its risk, within the caps of all its subjects.
fn bounds(tx: &Tx<'_>, wish: &Grant, subjects: &BTreeSet<Subject>) -> Result<(i64, Risk), Stop> {
    let (mut longest_ms, mut highest) = (i64::MAX, Risk::Critical);
    for subject in subjects {
        let Some(cap) = tx.policy()?.grant_cap(subject) else {
            let example = r#"grants = { longest = "8h", risk = "medium" }"#;
            return refuse(
                Reason::NoGrants,
                format!(
                    "the policy allows no grant for {subject}; that takes {example} under approval"
                ),
            );
        };
        (longest_ms, highest) = (longest_ms.min(cap.longest_ms), highest.min(cap.risk));
    }
    let (length_ms, risk) =
        (wish.for_ms.unwrap_or(USUAL_MS.min(longest_ms)), wish.risk.unwrap_or(highest));
    if risk > highest {
        let message = format!(
            "the policy allows no grant above {highest} risk here, so each such request takes an approval of its own"
        );
        return refuse(Reason::NoGrants, message);
    }
    if length_ms > longest_ms {
        let message = format!(
            "the policy lets this grant last at most {} minutes",
            longest_ms as f64 / 60_000.0
        );
        return refuse(Reason::NoGrants, message);
    }
    if length_ms < 1 || wish.uses == Some(0) {
        return refuse(Reason::InvalidInput, "a grant needs some time, and at least one use");
    }
    Ok((length_ms, risk))
}

pub(super) fn terms(tx: &Tx<'_>, wish: &Grant, created_ms: i64) -> Result<Terms, Stop> {
    let (policy, agent) = (tx.policy()?, &wish.agent);
    check_name(agent).map_err(|fault| Reason::InvalidInput.because(fault))?;
    let subjects = subjects(tx, wish)?;
    let (length_ms, risk) = bounds(tx, wish, &subjects)?;
    let eras = eras(tx, subjects.iter())?;
    grant::with_room(tx, agent)?;
    if let Some(subject) =
        subjects.iter().find(|it| policy.access().is_some_and(|access| !access.allows(agent, it)))
    {
        return refuse(Reason::NoAccess, format!("the policy does not let {agent} use {subject}"));
    }
    if let Some(why) =
        wish.when.as_ref().and_then(|source| condition::objection(source, subjects.iter()))
    {
        return refuse(Reason::InvalidInput, clip(&format!("that is no condition: {why}")));
    }
    let quorum = authority::grant_quorum(policy, subjects.iter(), risk);
    let counts =
        |name: &&String| *name != agent && subjects.iter().all(|it| policy.may_approve(name, it));
    let approvers = BTreeSet::from_iter(policy.document.approvers.keys().filter(counts).cloned());
    if approvers.len() < quorum as usize {
        let message = format!(
            "this grant takes {quorum} approvers who count for all of its subjects, and there are {}; split it",
            approvers.len()
        );
        return refuse(Reason::NotAllowed, message);
    }
    let pinned = |(subject, era): (&Subject, u64)| {
        Some((subject.clone(), (policy.document.subjects.get(subject)?.generation, era)))
    };
    let scope = GrantScope {
        agent: agent.clone(),
        subjects: eras.into_iter().filter_map(pinned).collect(),
        until: timestamp(created_ms + length_ms)?,
        uses: wish.uses,
        is_conditional: wish.when.is_some(),
    };
    Ok(Terms { scope, risk, quorum, approvers })
}

/// A grant that can cover a request now.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LiveGrant {
    /// Its request, which an approver's cancel ends.
    pub id: RequestId,
    /// Its reach, with only the subjects that it still covers.
    pub scope: GrantScope,
    /// The highest risk that it covers.
    pub risk: Risk,
    /// Its condition.
    pub condition: Option<String>,
    /// Who signed it.
    pub signers: Vec<String>,
    /// How many requests it has covered.
    pub used: u32,
    /// How many more it may, if that has a limit.
    pub uses_left: Option<u32>,
}

/// The live grants of one agent, oldest first.
pub fn grants(agent: &str) -> Step<'_, Vec<LiveGrant>> {
    Step::on(Cow::Owned(Subject::Grants), move |tx| {
        let (policy, tenures, uses) = (tx.policy()?, grant::tenures(tx)?, grant::uses(tx, agent)?);
        let mut grants = grant::of(tx, agent)?;
        grants.retain(|grant| grant.is_in_force(tx, &tenures) && grant.has_uses_left(&uses));
        let eras = eras(tx, grants.iter().flat_map(|grant| grant.scope.subjects.keys()))?;
        let listed = |grant: &Live| {
            let Live { id, mut scope, risk, condition, signers, .. } = grant.clone();
            scope.subjects.retain(|subject, _| grant.reaches(policy, subject, eras[subject]));
            let used = uses.get(&id).copied().unwrap_or(0);
            let uses_left = scope.uses.map(|most| most - used);
            LiveGrant { id, scope, risk, condition, signers, used, uses_left }
        };
        Ok(grants
            .iter()
            .map(|grant| listed(grant))
            .filter(|grant| !grant.scope.subjects.is_empty())
            .collect())
    })
    .reading_anywhere(grant::reads(agent).into_iter())
}
