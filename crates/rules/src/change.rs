//! Rules for changes to a scenario.

use std::{collections::HashMap, sync::Arc};

use cel::Value;
use pawl_control::{Assessment, Field, FieldType, Question, Risk, Scalar};

use crate::{
    Rule, RuleError,
    check::{Problem, Type},
    set::RuleSet,
};

/// Rules over `field`, `previous`, `proposed` and `values` (the present ones, by name).
///
/// An `integer` field is a CEL `int`, and a `number` field a `double`.
#[derive(Debug, Clone)]
pub struct ChangeRules {
    rules: RuleSet,
    fields: Arc<[Field]>,
    default_risk: Risk,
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
            let scope = [
                ("field", Type::Text(Some(names().collect()))),
                ("previous", value.clone()),
                ("proposed", value),
                ("values", Type::Values(fields)),
            ];
            Ok(scope.map(|(name, kind)| (name.into(), kind)).into())
        })?;
        Ok(Self { rules, fields: fields.into(), default_risk })
    }

    /// Names this version of the rules, for [`policy_revision`](pawl_control::AdapterBuilder::policy_revision).
    pub fn revision(&self) -> String {
        self.rules.revision(self.default_risk)
    }

    /// The verdict on one change.
    pub fn assess(&self, change: &Question<'_>) -> Assessment {
        let variables = || {
            let values = change
                .values
                .iter()
                .map(|(field, value)| (field.to_owned(), self.typed(field, value)));
            [
                ("field", change.field.into()),
                ("previous", self.typed(change.field, change.previous)),
                ("proposed", self.typed(change.field, change.proposed)),
                ("values", HashMap::<_, _>::from_iter(values).into()),
            ]
        };
        self.rules.assess(Some(change.field), variables, self.default_risk)
    }

    /// By the field's type, so that a rule's arithmetic does not depend on how a number is spelt.
    fn typed(&self, field: &str, value: &Scalar) -> Value {
        let is_integer =
            || self.fields.iter().any(|it| it.name() == field && it.kind() == FieldType::Integer);
        match value {
            Scalar::Bool(flag) => Value::Bool(*flag),
            Scalar::Text(text) => text.as_str().into(),
            Scalar::Number(number) => {
                value.as_i64().filter(|_| is_integer()).map_or(Value::Float(*number), Value::Int)
            }
            _ => unreachable!("the `pawl-control` that this crate pins has no other scalar"),
        }
    }
}
