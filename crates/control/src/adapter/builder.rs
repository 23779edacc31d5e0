//! From a definition to an adapter, with the checks in their specified order.

use std::{collections::BTreeSet, sync::Arc};

use pawl_receipts::Digest;
use serde_json::json;

use super::{Adapter, AdapterError, Definition, Field, Limits};
use crate::{
    Assessment, Cause, Question, Text,
    text::{is_name, is_token},
};

/// An adapter's definition. Giving it a policy checks everything and builds the adapter.
#[derive(Debug, Clone)]
#[must_use = "a definition becomes an adapter when it is given a policy"]
pub struct AdapterBuilder {
    scenario: Text,
    // Faults that only JSON can have wait here, so that they surface in their turn.
    pub(crate) fields: Vec<(Text, Result<Field, AdapterError>)>,
    pub(crate) keys_agree: bool,
    pub(crate) limits: Result<Limits, AdapterError>,
    id_prefix: String,
    policy_revision: String,
    is_together: bool,
}

impl AdapterBuilder {
    pub(crate) fn new(scenario: &str) -> Self {
        Self {
            scenario: scenario.into(),
            fields: Vec::new(),
            keys_agree: true,
            limits: Ok(Limits::default()),
            id_prefix: "c-".into(),
            policy_revision: String::new(),
            is_together: false,
        }
    }

    /// Adds a field. An adapter has 1 to 64, each named like `[a-z][a-z0-9_]{0,63}`.
    pub fn field(mut self, field: Field) -> Self {
        self.fields.push((field.name.clone(), Ok(field)));
        self
    }

    /// Lets one change move several fields. The policy is asked about each with the others already
    /// moved; any denial wins, and the highest risk holds.
    pub fn together(self) -> Self {
        Self { is_together: true, ..self }
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits: Ok(limits), ..self }
    }

    /// What change ids begin with: up to 24 characters of `A-Za-z0-9._:-`, by default `c-`.
    pub fn id_prefix(self, prefix: impl Into<String>) -> Self {
        Self { id_prefix: prefix.into(), ..self }
    }

    /// Names this version of the policy, since code cannot be digested. Stored state remembers the
    /// name, and refuses an adapter with another one until it is rebased.
    pub fn policy_revision(self, revision: impl Into<String>) -> Self {
        Self { policy_revision: revision.into(), ..self }
    }

    /// Builds the adapter around `policy`, which must be pure and must admit each initial value.
    /// A panic in it fails the evaluation.
    pub fn policy(
        self,
        policy: impl Fn(&Question<'_>) -> Assessment + Send + Sync + 'static,
    ) -> Result<Adapter, AdapterError> {
        self.try_policy(move |question| Ok(policy(question)))
    }

    /// Like [`policy`](Self::policy), for one that can fail. A failure admits nothing.
    pub fn try_policy(
        self,
        policy: impl Fn(&Question<'_>) -> Result<Assessment, Cause> + Send + Sync + 'static,
    ) -> Result<Adapter, AdapterError> {
        let Self { scenario, fields, keys_agree, limits, id_prefix, policy_revision, is_together } =
            self;
        AdapterError::new("INVALID_SCENARIO", "a scenario is named like [a-z][a-z0-9_]{0,63}")
            .unless(is_name(&scenario))?;
        AdapterError::new(
            "INVALID_FIELD_ORDER",
            "there are 1 to 64 distinct fields, named like [a-z][a-z0-9_]{0,63}",
        )
        .unless(
            (1..=64).contains(&fields.len())
                && fields.iter().all(|(name, _)| is_name(name))
                && BTreeSet::from_iter(fields.iter().map(|(name, _)| name)).len() == fields.len(),
        )?;
        AdapterError::new(
            "ADAPTER_FIELD_MISMATCH",
            "definitions and initial values have exactly the keys of fieldOrder",
        )
        .unless(keys_agree)?;
        let fields = fields
            .into_iter()
            .map(|(_, field)| field.and_then(|field| field.validate().map(|()| field)))
            .collect::<Result<Vec<_>, _>>()?;
        let limits = limits?;
        limits.validate()?;
        AdapterError::new(
            "INVALID_ID_PREFIX",
            "an id prefix is at most 24 characters of A-Za-z0-9._:-",
        )
        .unless(id_prefix.is_empty() || is_token(&id_prefix, 24))?;

        let adapter = Adapter(Arc::new(Definition {
            fingerprint: fingerprint(&scenario, &fields, &policy_revision, is_together),
            initial: fields
                .iter()
                .map(|field| (field.name.clone(), field.initial.clone()))
                .collect(),
            scenario,
            fields,
            limits,
            id_prefix,
            is_together,
            policy: Box::new(policy),
        }));
        for field in adapter.fields() {
            let assessment = adapter.evaluate(
                &field.name,
                &field.initial,
                &field.initial,
                adapter.initial_values(),
            );
            if !assessment.is_ok_and(|assessment| assessment.allowed()) {
                let rule = "the policy must admit each initial value as a change to itself";
                return Err(AdapterError::new("UNSAFE_INITIAL_POLICY", rule).at(&field.name));
            }
        }
        Ok(adapter)
    }
}

/// Stored heads hold this digest, so what goes into it must never change.
fn fingerprint(
    scenario: &str,
    fields: &[Field],
    policy_revision: &str,
    is_together: bool,
) -> Digest {
    let bounds = |field: &Field| {
        let range = field.range.as_ref().map(|range| [range.start(), range.end()]);
        let choices = field.choices.as_ref().map(BTreeSet::from_iter);
        json!([field.kind, range, choices, field.min_length.unwrap_or(0), field.max_length])
    };
    let fields: serde_json::Map<_, _> =
        fields.iter().map(|field| (field.name.to_string(), bounds(field))).collect();
    let mut definition =
        json!({ "scenario": scenario, "fields": fields, "policy": policy_revision });
    if is_together {
        definition["together"] = json!(true);
    }
    Digest::of_json(&definition)
}
