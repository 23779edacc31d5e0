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

    /// The verdict on one change.
    pub fn assess(&self, change: &Question<'_>) -> Assessment {
        let variables = || {
            let after = change.values.iter().map(|(field, value)| match field == change.field {
                true => (field, change.proposed),
                false => (field, value),
            });
            vec![
                Some(change.field.into()),
                Some(typed(&self.fields, change.field, change.previous)),
                Some(typed(&self.fields, change.field, change.proposed)),
                typed_map(&self.fields, change.values.iter()),
                self.may_use_after.then(|| typed_map(&self.fields, after)).flatten(),
            ]
        };
        self.rules.assess(Some(change.field), variables, self.default_risk)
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
