//! The transitions by which a long-lived host keeps the state true: restore, adopt and rebase.

use super::{
    authority::{not_found, stale},
    state::{LastDecision, Reason},
    turn::{Stop, Turn},
};
use crate::{
    Error, Field, FieldChange, Refusal, Status, Text, Values,
    outcome::{Adopted, Rebased, Restored},
};

impl Turn<'_> {
    pub(super) fn restore(&mut self, id: &str) -> Result<Restored, Stop> {
        let change = self.records.change(id).ok_or_else(|| not_found(id))?;
        let (fields, status): (Vec<_>, _) = match change.status() {
            Status::Applied => {
                (change.fields.iter().map(FieldChange::reversed).collect(), Status::Restored)
            }
            Status::RolledBack => (change.fields.to_vec(), Status::Applied),
            _ => return Err(not_found(id).into()),
        };
        if self.head.restorable.as_ref() != Some(&change.id) || !self.head.holds(&fields) {
            return Err(stale(change).into());
        }
        // A rebase may have narrowed the field since.
        for edit in &fields {
            let _: &Field = self.engine.adapter.field_for(&edit.field, &edit.after)?;
        }
        let policy_version = self.advance(&fields, None);
        self.move_change(change, status, Reason::ChangeRestored, None)?;
        Ok(Restored { id: change.id.clone(), fields, policy_version })
    }

    pub(super) fn adopt(&mut self, observed: &Values) -> Result<Adopted, Stop> {
        let (first, _) = observed.iter().next().ok_or(Refusal::InvalidInput)?;
        let mut fields = Vec::new();
        for (name, value) in observed.iter() {
            let field = self.engine.adapter.field_for(name, value)?;
            if let Some(desired) = self.head.values.get(name).filter(|desired| *desired != value) {
                fields.push(FieldChange::new(field.name.clone(), desired.clone(), value.clone()));
            }
        }
        if fields.is_empty() {
            return Err(Refusal::NoEffect { field: first.into() }.into());
        }
        self.note(LastDecision::new(Reason::ValuesAdopted, self.engine.host.timestamp()?));
        Ok(Adopted { policy_version: self.advance(&fields, None), fields })
    }

    pub(super) fn rebase(&mut self) -> Result<Rebased, Stop> {
        let adapter = &self.engine.adapter;
        if self.head.scenario != adapter.scenario() {
            return Err(Error::AdapterChanged.into());
        }
        let old = self.head.values.clone();
        adapter.check_values(&old)?;
        let missing_from = |these: &Values, those: &Values| -> Vec<Text> {
            those
                .iter()
                .filter(|(name, _)| these.get(name).is_none())
                .map(|(name, _)| name.into())
                .collect()
        };
        let kept = |field: &Field| {
            (field.name.clone(), old.get(&field.name).unwrap_or(&field.initial).clone())
        };

        self.note(LastDecision::new(Reason::PolicyRebased, self.engine.host.timestamp()?));
        let head = self.head.to_mut();
        head.values = adapter.fields().iter().map(kept).collect();
        head.fingerprint = adapter.fingerprint();
        let (added, removed) = (missing_from(&old, &head.values), missing_from(&head.values, &old));
        // An effect in flight may still fail after this.
        let restorable = head.restorable.take();
        Ok(Rebased { added, removed, policy_version: self.advance(&[], restorable) })
    }
}
