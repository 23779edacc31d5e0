//! Rules for changes to a scenario.

use std::sync::Arc;

use pawl_control::{Assessment, Field, FieldType, Question, Risk, Scalar};

use crate::{
    Rule, RuleError,
    eval::{Map, Number, Value},
    problem::Problem,
    set::RuleSet,
    types::{Texts, Type},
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
            Ok(vec![
                ("field", Type::Text(Texts::Choices(names().collect()))),
                ("previous", value.clone()),
                ("proposed", value),
                ("values", Type::Values(fields)),
            ])
        })?;
        Ok(Self { rules, fields: fields.into(), default_risk })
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

    /// The verdict on one change.
    pub fn assess(&self, change: &Question<'_>) -> Assessment {
        let variables = || {
            let values =
                change.values.iter().map(|(field, value)| (field.into(), self.typed(field, value)));
            vec![
                Some(change.field.into()),
                Some(self.typed(change.field, change.previous)),
                Some(self.typed(change.field, change.proposed)),
                Map::new(values.collect()).map(Value::Map).ok(),
            ]
        };
        self.rules.assess(Some(change.field), variables, self.default_risk)
    }

    /// By the field's type, so that a rule's arithmetic does not depend on how a number is spelt.
    fn typed<'a>(&self, field: &str, value: &'a Scalar) -> Value<'a> {
        let is_integer =
            || self.fields.iter().any(|it| it.name() == field && it.kind() == FieldType::Integer);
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
}
