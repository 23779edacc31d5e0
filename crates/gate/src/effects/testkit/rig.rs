//! An executor, effects for it, and the user's own view of its target.

use pawl_control::{FieldChange, Values, testkit::Verdict};
use pawl_protocol::{
    model::{Effect, Finding, Observation, RequestId, Subject},
    step::Route,
};
use pawl_store::Commit;
use serde_json::Value;

use crate::effects::{
    executor::{Claim, Executor},
    subjects::Outlet,
};

/// How a check ends: `Err` holds any verdict but a pass.
pub(super) type Trial<T = ()> = Result<T, Verdict>;

pub(super) fn ensure(holds: bool, otherwise: impl Into<String>) -> Trial {
    if holds { Ok(()) } else { Err(Verdict::Failed(otherwise.into())) }
}

pub(super) fn untried<T>(why: &str) -> Trial<T> {
    Err(Verdict::NotExercised(why.into()))
}

pub(super) enum Work {
    /// What the target holds, and the changes that lead to its other state.
    Toggle {
        held: Values,
        next: Vec<FieldChange>,
    },
    Call(Box<dyn Fn(u32) -> Value + Send + Sync>),
}

pub(super) struct Rig<L> {
    pub(super) outlet: Outlet,
    pub(super) work: Work,
    pub(super) look: L,
    subject: Subject,
    effects: u32,
}

impl<L> Rig<L> {
    pub(super) fn new(executor: impl Executor, name: &str, work: Work, look: L) -> Self {
        let subject = match work {
            Work::Toggle { .. } => Subject::Scenario(name.into()),
            Work::Call(_) => Subject::Tool(name.into()),
        };
        Self { outlet: Outlet::new(executor), work, look, subject, effects: 0 }
    }

    /// One that the target has never heard of, in this run or another.
    pub(super) fn effect(&mut self) -> Effect {
        self.effects += 1;
        let random = u128::from_be_bytes(Commit::new().token());
        let id = RequestId::new(self.subject.clone(), (random >> 88) as i64, random as u32, 0);
        match &self.work {
            Work::Toggle { held, next } => {
                Effect::trial(id, next.clone(), held.clone().with_changes(next), Value::Null)
            }
            Work::Call(arguments) => {
                Effect::trial(id, Vec::new(), Values::default(), arguments(self.effects))
            }
        }
    }

    /// Notes that the last effect has landed, so that the next goes the other way.
    pub(super) fn note_landing(&mut self) {
        if let Work::Toggle { held, next } = &mut self.work {
            *held = held.clone().with_changes(next);
            *next = next.iter().map(FieldChange::reversed).collect();
        }
    }

    pub(super) fn require_fence(&self) -> Trial {
        if self.outlet.target.identity.fenced {
            Ok(())
        } else {
            untried("the target is not fenced")
        }
    }

    /// As a worker does, it reads a tool's interface first.
    pub(super) async fn dispatch(&self, claim: Claim, effect: &Effect) -> Trial<Observation> {
        let outlet = self.outlet.for_attempt(Route::Common);
        if matches!(self.work, Work::Call(_)) {
            outlet
                .interface()
                .await
                .map_err(|why| Verdict::Failed(format!("interface failed: {why}")))?;
        }
        let answer = outlet.guarded(outlet.executor.dispatch(claim, effect)).await;
        answer.map_err(|why| Verdict::Failed(format!("in dispatch, {why}")))
    }

    pub(super) async fn recover(&self, effect: &Effect) -> Trial<Finding> {
        let finding = self.outlet.guarded(self.outlet.executor.recover(effect)).await;
        finding.map_err(|why| Verdict::Failed(format!("in recover, {why}")))
    }
}

pub(super) fn claim(effect: &Effect, is_live: bool) -> Claim {
    Claim::new(effect.id.clone(), effect.attempt, move |_, _| Box::pin(async move { is_live }))
}
