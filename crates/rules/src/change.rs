//! Rules for changes to a scenario.

use std::sync::Arc;

use pawl_control::{
    Assessment, Field, FieldChange, FieldType, Question, Risk, Ruling, Scalar, Values,
};

use crate::{
    Rule, RuleError, Zone,
    eval::{Map, Number, Value},
    problem::Problem,
    set::{RuleSet, When, alone},
    types::{Texts, Type},
};

/// Rules over `field`, `previous`, `proposed`, `values` (the present ones, by name) and `after` (all
/// of them, once the change is made).
///
/// An `integer` field is a CEL `int`, and a `number` field a `double`.
#[derive(Debug, Clone)]
pub struct ChangeRules {
    rules: RuleSet,
    fields: Arc<[Field]>,
    default_risk: Risk,
    may_use_after: bool,
}

impl ChangeRules {
    /// Compiles `rules`, and checks them against the scenario's `fields`.
    pub fn compile(
        fields: &[Field],
        rules: &[Rule],
        default_risk: Risk,
    ) -> Result<Self, RuleError> {
        let names = || fields.iter().map(Field::name);
        let rules = RuleSet::compile(rules, |rule| {
            if rule.passes || rule.is_repeatable {
                return Err(Problem::new(
                    "only a call can pass, or be repeatable",
                    "give a change a risk",
                ));
            }
            let value = match (&rule.field, fields) {
                (Some(name), _) => Type::of(
                    fields
                        .iter()
                        .find(|field| field.name() == name)
                        .ok_or_else(|| Problem::unknown("field", name, names()))?,
                ),
                (None, [only]) => Type::of(only),
                (None, _) => Type::Any,
            };
            Ok(vec![
                ("field", Type::Text(Texts::Choices(names().collect()))),
                ("previous", value.clone()),
                ("proposed", value),
                ("values", Type::Values(fields)),
                ("after", Type::Values(fields)),
            ])
        })?;
        let may_use_after = rules.rules().any(|rule| rule.when.contains("after"));
        Ok(Self { rules, fields: fields.into(), default_risk, may_use_after })
    }

    /// Names this version of the rules, for [`policy_revision`](pawl_control::AdapterBuilder::policy_revision).
    pub fn revision(&self) -> String {
        self.rules.revision(self.default_risk)
    }

    /// A sentence for each rule whose meaning, and so the revision, differs from the first release's.
    #[doc(hidden)]
    pub fn corrections(&self) -> Vec<String> {
        self.rules.corrections()
    }

    /// Has them read the time in this zone.
    #[must_use]
    pub fn in_zone(mut self, zone: Zone) -> Self {
        self.rules.zone = zone;
        self
    }

    /// The verdict on one change. Only a gate knows the time and acts on `approvers`, so here a rule
    /// that needs either denies.
    pub fn assess(&self, change: &Question<'_>) -> Assessment {
        alone(self.rule_on(
            change.field,
            change.previous,
            change.proposed,
            change.values,
            When::Unknown,
        ))
    }

    /// For the adapter of a scenario whose gate also asks [`judge`](Self::judge).
    #[doc(hidden)]
    pub fn screen(&self, change: &Question<'_>) -> Assessment {
        self.rule_on(change.field, change.previous, change.proposed, change.values, When::Ignored)
            .assessment
    }

    /// All that they say of these changes to the `present` values, at this time. Each field is
    /// assessed with the others already moved.
    #[doc(hidden)]
    pub fn judge(&self, changes: &[FieldChange], present: &Values, unix_ms: i64) -> Ruling {
        let after = present.clone().with_changes(changes);
        let each = changes.iter().map(|FieldChange { field, before, after: proposed, .. }| {
            let values = after.clone().with(field.clone(), before.clone());
            self.rule_on(field, before, proposed, &values, When::At(unix_ms))
        });
        let weight = |it: &Ruling| (!it.assessment.allowed(), it.assessment.risk());
        let strictest = each.reduce(|one, other| {
            let (mut kept, rest) =
                if weight(&other) > weight(&one) { (other, one) } else { (one, other) };
            rest.approvers.iter().for_each(|names| kept.narrow(names));
            kept
        });
        strictest.unwrap_or_else(|| Assessment::allow(self.default_risk, "Nothing moves.").into())
    }

    /// Whether any of them reads the time.
    #[doc(hidden)]
    pub fn is_timed(&self) -> bool {
        self.rules.is_timed()
    }

    /// Whether [`judge`](Self::judge) can say more than [`screen`](Self::screen).
    #[doc(hidden)]
    pub fn needs_a_gate(&self) -> bool {
        self.is_timed() || self.rules.rules().any(|rule| rule.approvers.is_some())
    }

    fn rule_on(
        &self,
        field: &str,
        previous: &Scalar,
        proposed: &Scalar,
        values: &Values,
        when: When,
    ) -> Ruling {
        let variables = || {
            let after = values
                .iter()
                .map(|(name, value)| (name, if name == field { proposed } else { value }));
            vec![
                Some(field.into()),
                Some(typed(&self.fields, field, previous)),
                Some(typed(&self.fields, field, proposed)),
                typed_map(&self.fields, values.iter()),
                self.may_use_after.then(|| typed_map(&self.fields, after)).flatten(),
            ]
        };
        self.rules.judge(Some(field), variables, self.default_risk, when)
    }
}

pub(crate) fn typed_map<'a>(
    fields: &[Field],
    values: impl Iterator<Item = (&'a str, &'a Scalar)>,
) -> Option<Value<'a>> {
    let entries = values.map(|(field, value)| (field.into(), typed(fields, field, value)));
    Map::new(entries.collect()).map(Value::Map).ok()
}

/// By the field's type, so that a rule's arithmetic does not depend on how a number is spelt.
fn typed<'a>(fields: &[Field], field: &str, value: &'a Scalar) -> Value<'a> {
    let is_integer =
        || fields.iter().any(|it| it.name() == field && it.kind() == FieldType::Integer);
    match value {
        Scalar::Bool(flag) => Value::Bool(*flag),
        Scalar::Text(text) => text.as_str().into(),
        Scalar::Number(number) => {
            let integer = value.as_i64().filter(|_| is_integer());
            Value::Number(integer.map_or(Number::Double(*number), Number::Int))
        }
        _ => unreachable!("the `pawl-control` that this crate pins has no other scalar"),
    }
}
