//! One operation in progress: a view of the state, and what has been written so far.

use std::{borrow::Cow, sync::Arc};

use super::{
    Delta, Engine, Head, Records, Request,
    state::{LastDecision, Reason},
};
use crate::{
    Change, Error, FieldChange, Refusal, Status, Text, change::Milestone, outcome::GoalSet,
    text::fits,
};

/// Why a turn ended early. After a refusal its writes stand; after a failure they are dropped.
pub(super) enum Stop {
    Refused(Refusal),
    Failed(Error),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Turn<'a> {
    pub(super) engine: &'a Engine,
    pub(super) records: &'a dyn Records,
    /// Gives the id that a new change would get.
    pub(super) new_id: &'a dyn Fn() -> Text,
    pub(super) head: Cow<'a, Head>,
    pub(super) request: Option<Request>,
    pub(super) change: Option<Change>,
}

impl Turn<'_> {
    pub(super) fn into_delta(self, before: &Head) -> Delta {
        let head = match self.head {
            // Whatever writes a record also counts it in the head.
            Cow::Owned(head)
                if self.request.is_some() || self.change.is_some() || head != *before =>
            {
                Some(head)
            }
            _ => None,
        };
        Delta { head, request: self.request, change: self.change }
    }

    pub(super) fn set_goal(&mut self, goal: &str) -> Result<GoalSet, Stop> {
        if !fits(goal, self.engine.adapter.limits().goal) {
            return Err(Refusal::InvalidGoal.into());
        }
        let goal = Text::from(goal);
        self.head.to_mut().goal = goal.clone();
        Ok(GoalSet { goal })
    }

    /// The one place where values move, so that none moves without the version.
    pub(super) fn advance(&mut self, fields: &[FieldChange], restorable: Option<Text>) -> u64 {
        let head = self.head.to_mut();
        for FieldChange { field, after, .. } in fields {
            head.values.set(field.clone(), after.clone());
        }
        head.restorable = restorable;
        head.policy_version += 1;
        head.policy_version
    }

    pub(super) fn milestone(
        &mut self,
        status: Status,
        actor: Option<Text>,
    ) -> Result<Milestone, Error> {
        let at = self.engine.host.timestamp()?;
        let head = self.head.to_mut();
        head.milestones += 1;
        Ok(Milestone { status, at, version: head.policy_version, order: head.milestones, actor })
    }

    /// Writes `change` with a new status, and makes that the last decision.
    pub(super) fn move_change(
        &mut self,
        change: &Change,
        status: Status,
        reason: Reason,
        actor: Option<Text>,
    ) -> Result<(), Error> {
        let mut change = change.clone();
        change.history.push(self.milestone(status, actor)?);
        self.note(LastDecision::about(&change, reason));
        self.change = Some(change);
        Ok(())
    }

    pub(super) fn note(&mut self, decision: LastDecision) {
        self.head.to_mut().last_decision = Some(Arc::new(decision));
    }
}
