//! The body of a request to a service.

use std::sync::Arc;

use pawl_control::{Field, FieldChange, Scalar, Values};
use serde_json::Value as Json;

use crate::{change::typed_map, expression::Expression, problem::Problem, types::Type};

/// JSON that is built in CEL from `changes`, the new values of the fields that move, and `after`, all
/// values once they have. A value stays a value, whatever its text.
#[derive(Debug, Clone)]
pub struct Body(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    expression: Expression,
    fields: Vec<Field>,
    uses_after: bool,
}

/// Why a body cannot be compiled or built.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct BodyError {
    /// What is wrong.
    pub message: String,
    /// The likely fix.
    pub help: String,
}

impl From<Problem> for BodyError {
    fn from(Problem(message, help): Problem) -> Self {
        Self { message, help }
    }
}

impl Body {
    /// Compiles `source`, and tries it on a change of each of the scenario's `fields` alone.
    pub fn compile(fields: &[Field], source: &str) -> Result<Self, BodyError> {
        let scope = vec![("changes", Type::Values(fields)), ("after", Type::Values(fields))];
        let compile = |scope| Expression::compile(source, scope, false, "{'settings': changes}");
        let uses_after = compile(scope[..1].into()).is_err();
        let body = Self(Arc::new(Compiled {
            expression: compile(scope)?,
            fields: fields.into(),
            uses_after,
        }));
        fields.iter().try_for_each(|field| body.try_on(field))?;
        Ok(body)
    }

    /// A body that a field has no bearing on would have its changes called done, and never send them.
    fn try_on(&self, field: &Field) -> Result<(), BodyError> {
        let initial =
            Values::from_iter(self.0.fields.iter().map(|it| (it.name(), it.initial().clone())));
        let with = |value: Scalar| {
            let alone = [FieldChange::new(field.name(), field.initial().clone(), value)];
            self.build(&alone, &initial.clone().with_changes(&alone))
        };
        let first = with(field.initial().clone()).map_err(|error| BodyError {
            message: format!("when only {} changes, {error}", field.name()),
            ..error
        })?;
        let mut others =
            samples(field).into_iter().filter(|value| value != field.initial()).peekable();
        if others.peek().is_some() && others.all(|value| with(value).as_ref() == Ok(&first)) {
            let message = format!(
                "the body is the same whatever {} is, so a change of that would never be sent",
                field.name()
            );
            return Err(Problem::new(message, "put the field into the body").into());
        }
        Ok(())
    }

    /// Names this version of it, whatever its spacing.
    pub fn revision(&self) -> &str {
        &self.0.expression.source
    }

    /// Whether it can hold fields that do not move.
    #[doc(hidden)]
    pub fn uses_after(&self) -> bool {
        self.0.uses_after
    }

    /// The body for these `changes`, `after` which the fields hold those values.
    pub fn build(&self, changes: &[FieldChange], after: &Values) -> Result<Json, BodyError> {
        let Compiled { expression, fields, .. } = &*self.0;
        let moved = changes.iter().map(|change| (change.field.as_str(), &change.after));
        let variables = vec![typed_map(fields, moved), typed_map(fields, after.iter())];
        expression.json(variables).map_err(|why| BodyError {
            message: format!("the body cannot be built: {why}"),
            help: "changes holds only the fields that move: use it whole, test it with has(), or use after".into(),
        })
    }
}

/// Values of the field's type that lie far apart.
fn samples(field: &Field) -> Vec<Scalar> {
    match (field.range(), field.choices(), field.initial().as_str()) {
        (Some(range), ..) => vec![(*range.start()).into(), (*range.end()).into()],
        (_, Some(choices), _) => choices.iter().map(|choice| choice.as_str().into()).collect(),
        (.., Some(text)) => vec!["".into(), format!("{text}x").into()],
        _ => vec![false.into(), true.into()],
    }
}
