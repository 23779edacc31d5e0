//! Changes of several fields.

use std::cmp::Reverse;

use super::{Adapter, Field};
use crate::{Answer, Assessment, FieldChange, Refusal, Values, change::Fields};

/// The most that an assessment may have.
const MAX_REASONS: usize = 8;

impl Adapter {
    /// Whether one change may move several fields.
    pub fn is_together(&self) -> bool {
        self.0.is_together
    }

    /// Asks the policy about going from `present`, a whole and valid state, to the `wanted` values,
    /// as a [proposal](crate::Proposal::values) of them would.
    #[doc(hidden)]
    pub fn assess_values(&self, present: &Values, wanted: &Values) -> Answer<Assessment> {
        if !self.is_whole(present) {
            return Err(Refusal::InvalidPolicyState { field: None });
        }
        self.check_values(present)?;
        Ok(self.evaluate_all(&self.moves(present, wanted)?, present)?.0)
    }

    /// How the `wanted` values differ from the `present` ones, in the order of the catalog.
    #[doc(hidden)]
    pub fn difference(&self, present: &Values, wanted: &Values) -> Vec<FieldChange> {
        let change = |field: &Field| {
            let (before, after) = present.get(&field.name).zip(wanted.get(&field.name))?;
            (before != after)
                .then(|| FieldChange::new(field.name.clone(), before.clone(), after.clone()))
        };
        self.fields().iter().filter_map(change).collect()
    }

    /// The first field of `values` by name, if there is one and each can hold its value.
    pub(crate) fn first_of(&self, values: &Values) -> Answer<&Field> {
        let mut first = None;
        for (name, value) in values.iter() {
            first.get_or_insert(self.field_for(name, value)?);
        }
        first.ok_or(Refusal::InvalidInput)
    }

    pub(crate) fn moves(&self, present: &Values, wanted: &Values) -> Answer<Fields> {
        let first = self.first_of(wanted)?;
        match Fields::try_from(self.difference(present, wanted)) {
            Err(_) => Err(Refusal::NoEffect { field: first.name.clone() }),
            Ok(Fields::Several(_)) if !self.is_together() => Err(Refusal::OneFieldAtATime),
            Ok(fields) => Ok(fields),
        }
    }

    /// The verdict on a change, and the index of the field that decided it. Each field is assessed
    /// with the others already moved, or two safe halves would pass a rule that the whole breaks.
    pub(crate) fn evaluate_all(
        &self,
        fields: &Fields,
        present: &Values,
    ) -> Answer<(Assessment, usize)> {
        if let Some(FieldChange { field, before, after }) = fields.only() {
            return Ok((self.evaluate(field, before, after, present)?, 0));
        }
        let moved = present.clone().with_changes(fields);
        let mut verdicts = Vec::new();
        for (index, FieldChange { field, before, after }) in fields.iter().enumerate() {
            let others_moved = moved.clone().with(field.clone(), before.clone());
            verdicts.push((self.evaluate(field, before, after, &others_moved)?, index));
        }
        // Any denial wins, and then the highest risk.
        verdicts.sort_by_key(|(verdict, _)| (verdict.allowed(), Reverse(verdict.risk())));
        let (mut whole, decisive) = verdicts.remove(0);
        let is_allowed = whole.allowed();
        let alike = verdicts.iter().filter(|(verdict, _)| verdict.allowed() == is_allowed);
        for reason in alike.flat_map(|(verdict, _)| verdict.reasons()) {
            if whole.reasons().len() < MAX_REASONS && whole.reasons().all(|told| told != reason) {
                whole = whole.with_reason(reason.to_owned());
            }
        }
        Ok((whole, decisive))
    }
}
