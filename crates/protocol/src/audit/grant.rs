//! That no grant was stretched: to another agent, subject, time, risk, count or argument.

use std::collections::BTreeMap;

use pawl_receipts::Timestamp;

use crate::{
    condition,
    model::{Content, GrantScope, Statement, statement::Nonce},
};

/// A grant that had its quorum.
#[derive(Debug)]
pub(super) struct Granted {
    pub(super) statement: Statement,
    /// The key with which each approver signed it.
    pub(super) approvals: BTreeMap<String, String>,
    /// Unless it has none, or the evidence lacks it.
    pub(super) condition: Option<String>,
    /// How many more requests it may cover.
    pub(super) uses_left: Option<u32>,
}

impl Granted {
    fn scope(&self) -> Result<&GrantScope, String> {
        self.statement
            .grant
            .as_deref()
            .ok_or_else(|| "it is covered by something that is no grant".into())
    }

    pub(super) fn check_time(&self, at: Timestamp) -> Result<(), String> {
        match (self.statement.created_at..self.scope()?.until).contains(&at) {
            true => Ok(()),
            false => Err(format!(
                "it goes ahead outside the time of the grant {}",
                self.statement.request
            )),
        }
    }

    /// Takes one use for `covered`. It gives false if there is a condition that it could not check.
    pub(super) fn cover(
        &mut self,
        covered: &Statement,
        content: Option<&Content>,
    ) -> Result<bool, String> {
        let (scope, subject) = (self.scope()?, covered.request.subject());
        let holds = match (scope.is_conditional, self.condition.as_ref().zip(content)) {
            (false, _) => Some(true),
            (true, Some((source, content))) => {
                condition::holds(source, &scope.agent, subject, content)
            }
            (true, None) => None,
        };
        let faults = [
            (covered.agent() != Some(&scope.agent), "is for another agent"),
            (
                scope.subjects.get(subject) != Some(&(covered.generation, covered.era)),
                "is for another subject, or other terms",
            ),
            (covered.risk > self.statement.risk, "is for a lower risk"),
            (Nonce::of(covered).repeats.is_some(), "cannot cover a repeat"),
            (self.uses_left == Some(0), "has no use left"),
            (holds == Some(false), "has a condition that does not hold for it"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Err(format!(
                "{} is covered by the grant {}, which {fault}",
                covered.request, self.statement.request
            ));
        }
        self.uses_left = self.uses_left.map(|left| left - 1);
        Ok(holds.is_some())
    }
}
