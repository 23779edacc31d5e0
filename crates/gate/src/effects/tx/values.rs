//! A scenario's desired values, which only the control engine moves.

use pawl_control::{
    Change, Decision, Host, ManualClock, Values,
    engine::{self, Engine, Records},
    op::{self, Operation},
};

use super::{Stop, Tx};
use crate::{
    Error, Kind, Refusal, RequestId, Statement,
    effects::{
        journal::Event,
        records::{Record, change_key},
    },
};

/// The gate binds request ids itself, across scenarios, so the engine is shown only the change.
pub(super) struct Only<'a>(pub(super) Option<&'a Change>);

impl Records for Only<'_> {
    fn request(&self, _: &str) -> Option<&engine::Request> {
        None
    }

    fn change(&self, id: &str) -> Option<&Change> {
        self.0.filter(|change| change.id() == id)
    }
}

/// The request that holds the engine's record: a rollback moves the change that it undoes.
fn owner(statement: &Statement) -> &RequestId {
    statement.about.as_ref().unwrap_or(&statement.request)
}

impl Tx<'_> {
    pub(crate) fn policy_version(&self) -> u64 {
        self.head.engine.as_ref().map_or(0, engine::Head::policy_version)
    }

    pub(crate) fn desired(&self) -> Values {
        self.head.engine.as_ref().map(|head| head.values().clone()).unwrap_or_default()
    }

    /// The engine at the store's time, if this process has the adapter that the values follow.
    pub(super) fn engine(&self, id: &RequestId) -> Option<Engine> {
        let fingerprint = self.head.engine.as_ref()?.fingerprint();
        let adapter =
            self.sight.policy.adapter(self.subject).filter(|it| it.fingerprint() == fingerprint)?;
        Some(Engine::new(adapter.clone(), self.host(id.suffix())))
    }

    pub(super) fn host(&self, change_id: String) -> Host {
        Host::new(ManualClock::new(self.now_ms() as f64), move || change_id.clone())
    }

    /// Runs `operation` for the request `id`, whose change it is given and may rewrite.
    pub(super) fn run<O: Operation>(
        &mut self,
        id: &RequestId,
        change: Option<&Change>,
        operation: O,
    ) -> Result<(pawl_control::Answer<O::Output>, Option<Change>), Stop> {
        let (Some(engine), Some(head)) = (self.engine(id), &self.head.engine) else {
            return Err(Error::from(pawl_control::Error::AdapterChanged).into());
        };
        let (answer, delta) =
            engine.plan(operation).run(head, &Only(change)).map_err(Error::from)?;
        // A denial would leave its value in the engine's head, where it could not be erased.
        if answer.is_ok() {
            self.head.engine = delta.head.or(self.head.engine.take());
        }
        if let Some(change) = &delta.change {
            self.put(change_key(id), change);
        }
        Ok((answer, delta.change))
    }

    /// Applies a change or a rollback. `fresh` is the change, if this transaction made it.
    pub(super) fn apply(&mut self, record: &Record, fresh: Option<Change>) -> Result<(), Stop> {
        let owner = owner(&record.statement);
        let change = match fresh {
            Some(change) => Some(change),
            None => self.get(&change_key(owner))?,
        };
        let decision = if record.statement.kind == Kind::Rollback {
            Decision::Rollback
        } else {
            Decision::Apply
        };
        let Some((change, digest)) =
            change.as_ref().and_then(|it| Some((it, it.binding_digest(decision)?)))
        else {
            return Err(Refusal::new(
                "NOT_FOUND",
                format!("the change of {owner} is gone; propose the value afresh"),
            )
            .into());
        };
        let actor = record.id().to_string();
        self.run(owner, Some(change), op::Decide::new(change.id(), decision, digest, &actor))?
            .0
            .map_err(Refusal::from)?;
        self.moved(record, false);
        Ok(())
    }

    pub(super) fn adopt(&mut self, record: &Record, observed: &Values) -> Result<(), Stop> {
        self.run(record.id(), None, op::Adopt(observed))?.0.map_err(Refusal::from)?;
        self.moved(record, false);
        Ok(())
    }

    /// Puts back what an effect that did not happen had moved. False if that must be left to a
    /// process that has the adapter.
    pub(super) fn restore(&mut self, record: &mut Record) -> Result<bool, Stop> {
        if record.call.is_some() || record.effect.restored {
            return Ok(true);
        }
        if !self.can_restore(record) {
            return Ok(false);
        }
        // A reopened request may have been overtaken by later changes, or have lost its scenario.
        // Then nothing moves, and the target shows drift.
        let owner = owner(&record.statement).clone();
        if let Some(change) = self.get::<Change>(&change_key(&owner))?
            && self.engine(&owner).is_some()
            && change.decided_by() == Some(&record.id().to_string())
            && self.run(&owner, Some(&change), op::Restore(change.id()))?.0.is_ok()
        {
            record.note(self.now, "restored", None);
            self.moved(record, true);
        }
        record.effect.restored = true;
        Ok(true)
    }

    pub(super) fn can_restore(&self, record: &Record) -> bool {
        self.policy().is_ok() || self.engine(record.id()).is_some()
    }

    fn moved(&mut self, record: &Record, restored: bool) {
        self.events.push(Event::Moved {
            request: record.id().clone(),
            version: self.policy_version(),
            restored,
        });
    }
}
