//! Putting a policy in force.

use pawl_control::{
    Adapter,
    engine::{self, Engine},
    op::Rebase,
};
use pawl_receipts::Digest;

use super::{Stop, Tx, propose::unknown, refuse, values::Only};
use crate::{
    Error, RequestId,
    effects::{
        journal::Event,
        policy::document::{Document, Terms},
        records::{ACTIVE, POLICY, TENURES, TUNING, Tenures},
    },
};

impl Tx<'_> {
    /// On the gate's stream: records the policy, under the epoch that the transaction began with.
    pub(crate) fn activate(&mut self, old: Option<&Document>) -> Result<(), Stop> {
        let policy = self.sight.policy.document();
        let before: Tenures = self.get(TENURES)?.unwrap_or_default();
        let tenure = |(name, key): (&String, &String)| {
            let is_kept = old.is_some_and(|old| old.approvers.get(name) == Some(key));
            let since = before.get(name).copied().filter(|_| is_kept);
            (name.clone(), since.unwrap_or(self.active.epoch))
        };
        self.put(TENURES, &Tenures::from_iter(policy.approvers.iter().map(tenure)));
        self.put(ACTIVE, &self.active.clone());
        self.put(POLICY, policy);
        self.put(TUNING, self.sight.policy.tuning());
        self.events.push(Event::Activated { policy: policy.clone() });
        self.aftermath.work_is_due = true;
        Ok(())
    }

    /// On a subject whose generation changes: what waits goes stale, and its values follow the new
    /// catalog. `open` are the gate's open requests, to name in a refusal.
    pub(crate) fn renew_terms(
        &mut self,
        old: Option<&Terms>,
        new: Option<&Terms>,
        open: &[RequestId],
    ) -> Result<(), Stop> {
        let target = |terms: Option<&Terms>| terms.and_then(|terms| terms.target.clone());
        let keeps_target = match (target(old), target(new)) {
            (Some(old), Some(new)) => new.continues(&old),
            (old, new) => old == new,
        };
        if self.head.unfinished > 0 && !keeps_target {
            let ids = Vec::from_iter(
                open.iter()
                    .filter(|id| id.subject() == self.subject)
                    .take(5)
                    .map(RequestId::to_string),
            );
            let message = format!(
                "an unfinished effect of {} would lose its target; finish, cancel or resolve it first: {}",
                self.subject,
                ids.join(", ")
            );
            return refuse("EFFECT_UNFINISHED", message);
        }
        if let Some(adapter) = self.sight.policy.adapter(self.subject) {
            self.rebase(adapter)?;
        }
        self.begin_era(new.map(|terms| terms.generation));
        Ok(())
    }

    fn rebase(&mut self, adapter: &Adapter) -> Result<(), Stop> {
        let Some(head) = self.head.engine.as_ref() else {
            self.head.engine = Some(engine::Head::new(adapter));
            return Ok(());
        };
        if head.fingerprint() == adapter.fingerprint() {
            return Ok(());
        }
        let name = adapter.scenario();
        // An unfinished effect may yet have its old values put back.
        for id in &self.head.lane.unfinished {
            for change in self.content(id)?.iter().flat_map(|content| &content.changes) {
                if adapter
                    .field(&change.field)
                    .is_none_or(|field| field.check(&change.before).is_err())
                {
                    let message = format!(
                        "the unfinished effect of {id} needs {name}.{} as it is; finish, cancel or resolve it first",
                        change.field
                    );
                    return refuse("EFFECT_UNFINISHED", message);
                }
            }
        }
        for (field, value) in adapter
            .fields()
            .iter()
            .filter_map(|field| Some((field, head.values().get(field.name())?)))
        {
            if let Err(misfit) = field.check(value) {
                let message = format!(
                    "{name}.{} holds {value:.80}, but under this policy {misfit}; change the value first",
                    field.name()
                );
                return refuse("VALUES_DO_NOT_FIT", message);
            }
        }
        let engine = Engine::new(adapter.clone(), self.host(String::new()));
        let (answer, delta) = engine.plan(Rebase).run(head, &Only(None)).map_err(Error::from)?;
        answer.map_err(crate::Refusal::from)?;
        self.head.engine = delta.head;
        Ok(())
    }

    /// Notes the interface that a tool has now. Gives whether that made waiting requests stale.
    pub(crate) fn declare_interface(&mut self, interface: Digest) -> Result<bool, Stop> {
        let terms = self
            .policy()?
            .document()
            .subjects
            .get(self.subject)
            .ok_or_else(|| unknown(self.subject))?;
        let is_new = self.head.interface.replace(interface) != Some(interface);
        if is_new {
            self.begin_era(Some(terms.generation));
        }
        Ok(is_new)
    }

    fn begin_era(&mut self, generation: Option<Digest>) {
        self.head.era += 1;
        self.events.push(Event::Renewed {
            era: self.head.era,
            generation,
            interface: self.head.interface,
        });
    }

    pub(crate) fn unfinished(&self) -> Result<Vec<RequestId>, Stop> {
        Ok(self.current_lane(None)?.unfinished)
    }
}
