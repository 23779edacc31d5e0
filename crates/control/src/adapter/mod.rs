//! A domain: its fields, their initial values and one policy.

mod builder;
mod error;
mod field;
mod limits;
mod schema;
mod structure;
mod together;

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

pub use builder::AdapterBuilder;
pub use error::AdapterError;
pub use field::{Field, FieldType};
pub use limits::Limits;
use pawl_receipts::Digest;

use crate::{Answer, Assessment, Cause, Question, Refusal, Scalar, Text, Values};

type Policy = dyn Fn(&Question<'_>) -> Result<Assessment, Cause> + Send + Sync;

/// A checked domain definition. Cheap to clone, and holds no state.
#[derive(Clone)]
pub struct Adapter(Arc<Definition>);

struct Definition {
    scenario: Text,
    fields: Vec<Field>,
    initial: Values,
    limits: Limits,
    id_prefix: String,
    is_together: bool,
    fingerprint: Digest,
    policy: Box<Policy>,
}

impl Adapter {
    /// Starts defining the scenario `scenario`, named like `[a-z][a-z0-9_]{0,63}`.
    pub fn builder(scenario: &str) -> AdapterBuilder {
        AdapterBuilder::new(scenario)
    }

    /// The scenario's name.
    pub fn scenario(&self) -> &str {
        &self.0.scenario
    }

    /// The catalog, in the order of definition.
    pub fn fields(&self) -> &[Field] {
        &self.0.fields
    }

    /// The field called `name`.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.name == name)
    }

    /// What a new workbench starts with.
    pub fn initial_values(&self) -> &Values {
        &self.0.initial
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// What change ids begin with.
    pub fn id_prefix(&self) -> &str {
        &self.0.id_prefix
    }

    /// A digest of the scenario, the fields' types and bounds, whether they move together, and the
    /// policy's revision. Wording, order and initial values play no part in it.
    pub fn fingerprint(&self) -> Digest {
        self.0.fingerprint
    }

    /// Asks the policy about a change, without any workbench. `values` must be a whole, valid state.
    pub fn assess(
        &self,
        field: &str,
        previous: &Scalar,
        proposed: &Scalar,
        values: &Values,
    ) -> Answer<Assessment> {
        let field = self
            .field(field)
            .filter(|_| self.is_whole(values))
            .ok_or(Refusal::InvalidPolicyState { field: None })?;
        self.check_values(values)?;
        field.check(previous)?;
        field.check(proposed)?;
        self.evaluate(&field.name, previous, proposed, values)
    }

    fn is_whole(&self, values: &Values) -> bool {
        values.iter().len() == self.fields().len()
            && self.fields().iter().all(|field| values.get(&field.name).is_some())
    }

    /// Checks that each of `values` that the catalog knows fits its field.
    pub(crate) fn check_values(&self, values: &Values) -> Result<(), Refusal> {
        let misfit = |field: &&Field| {
            values.get(&field.name).is_some_and(|value| field.check(value).is_err())
        };
        match self.fields().iter().find(misfit) {
            Some(field) => Err(Refusal::InvalidPolicyState { field: Some(field.name.clone()) }),
            None => Ok(()),
        }
    }

    /// The field called `name`, if it exists and can hold `value`.
    pub(crate) fn field_for(&self, name: &str, value: &Scalar) -> Answer<&Field> {
        let field = self.field(name).ok_or_else(|| Refusal::UnknownField { field: name.into() })?;
        field.check(value).map(|()| field)
    }

    pub(crate) fn shared_scenario(&self) -> Text {
        self.0.scenario.clone()
    }

    pub(crate) fn evaluate(
        &self,
        field: &str,
        previous: &Scalar,
        proposed: &Scalar,
        values: &Values,
    ) -> Answer<Assessment> {
        let question = Question { scenario: self.scenario(), field, previous, proposed, values };
        // The policy only borrows the state, so a panic cannot leave it half changed.
        match catch_unwind(AssertUnwindSafe(|| (self.0.policy)(&question))) {
            Ok(Ok(assessment)) if assessment.is_well_formed() => Ok(assessment),
            _ => Err(Refusal::PolicyEvaluationFailed),
        }
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adapter")
            .field("scenario", &self.scenario())
            .field("fields", &self.fields())
            .finish_non_exhaustive()
    }
}
