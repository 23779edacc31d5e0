//! One bounded setting.

use std::{collections::BTreeSet, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::{
    AdapterError, Refusal, Scalar, Text,
    scalar::safe_integer,
    text::{fits, is_filled},
};

const MAX_LENGTH: usize = 10_000;

/// The type of a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FieldType {
    /// True or false.
    Boolean,
    /// A whole number within ±(2^53 − 1).
    Integer,
    /// A finite number.
    Number,
    /// Text, bounded by a list of choices or by its length.
    String,
}

/// A setting that an agent may propose to change: its name, bounds, wording and initial value.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Field {
    pub(crate) name: Text,
    pub(crate) kind: FieldType,
    pub(crate) label: String,
    pub(crate) description: String,
    pub(crate) initial: Scalar,
    pub(crate) range: Option<RangeInclusive<f64>>,
    pub(crate) choices: Option<Vec<Text>>,
    pub(crate) min_length: Option<usize>,
    pub(crate) max_length: Option<usize>,
}

impl Field {
    pub(crate) fn new(name: &str, kind: FieldType, initial: impl Into<Scalar>) -> Self {
        Self {
            name: name.into(),
            kind,
            label: String::new(),
            description: String::new(),
            initial: initial.into(),
            range: None,
            choices: None,
            min_length: None,
            max_length: None,
        }
    }

    /// A switch.
    pub fn boolean(name: &str, initial: bool) -> Self {
        Self::new(name, FieldType::Boolean, initial)
    }

    /// A whole number within `range`.
    pub fn integer(name: &str, range: RangeInclusive<i64>, initial: i64) -> Self {
        let range = Some(*range.start() as f64..=*range.end() as f64);
        Self { range, ..Self::new(name, FieldType::Integer, initial) }
    }

    /// A number within `range`.
    pub fn number(name: &str, range: RangeInclusive<f64>, initial: f64) -> Self {
        Self { range: Some(range), ..Self::new(name, FieldType::Number, initial) }
    }

    /// One of up to 256 strings.
    pub fn one_of(
        name: &str,
        choices: impl IntoIterator<Item = impl Into<Text>>,
        initial: &str,
    ) -> Self {
        let choices = Some(choices.into_iter().map(Into::into).collect());
        Self { choices, ..Self::new(name, FieldType::String, initial) }
    }

    /// Free text whose length in code points lies within `length`, up to 10,000.
    pub fn text(name: &str, length: RangeInclusive<usize>, initial: &str) -> Self {
        Self {
            min_length: Some(*length.start()).filter(|least| *least > 0),
            max_length: Some(*length.end()),
            ..Self::new(name, FieldType::String, initial)
        }
    }

    /// Every field needs a label for people (1 to 80 code points) and a description for agents
    /// (1 to 150).
    pub fn describe(self, label: impl Into<String>, description: impl Into<String>) -> Self {
        Self { label: label.into(), description: description.into(), ..self }
    }

    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn kind(&self) -> FieldType {
        self.kind
    }

    /// Its name for people.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The value that it starts with.
    pub fn initial(&self) -> &Scalar {
        &self.initial
    }

    /// The bounds of an integer or a number.
    pub fn range(&self) -> Option<RangeInclusive<f64>> {
        self.range.clone()
    }

    /// The choices of a string, if it has a list of them.
    pub fn choices(&self) -> Option<&[Text]> {
        self.choices.as_deref()
    }

    /// The fewest code points that a string may have, if stated.
    pub fn min_length(&self) -> Option<usize> {
        self.min_length
    }

    /// The most code points that a string may have, if stated.
    pub fn max_length(&self) -> Option<usize> {
        self.max_length
    }

    /// What `text` means for this field: `25` for an integer's `"25"`, as a command line or a careless
    /// client gives it. Text that is not JSON for the field's type stays text, and so fails [`check`](Self::check).
    pub fn read(&self, text: &str) -> Scalar {
        match (self.kind, serde_json::from_str(text)) {
            (FieldType::Boolean, Ok(value @ Scalar::Bool(_)))
            | (FieldType::Integer | FieldType::Number, Ok(value @ Scalar::Number(_))) => value,
            _ => text.into(),
        }
    }

    /// Checks that the field can hold `value`.
    pub fn check(&self, value: &Scalar) -> Result<(), Refusal> {
        match (self.kind, value) {
            (FieldType::Boolean, Scalar::Bool(_)) => Ok(()),
            (FieldType::Integer, Scalar::Number(n)) if safe_integer(*n).is_some() => {
                self.check_range(*n)
            }
            (FieldType::Number, Scalar::Number(n)) if n.is_finite() => self.check_range(*n),
            (FieldType::String, Scalar::Text(text)) => match &self.choices {
                Some(choices) if !choices.contains(text) => Err(Refusal::InvalidValue {
                    field: self.name.clone(),
                    allowed: choices.clone(),
                }),
                _ => self.check_length(text),
            },
            _ => Err(Refusal::InvalidValueType { field: self.name.clone() }),
        }
    }

    fn check_range(&self, number: f64) -> Result<(), Refusal> {
        match &self.range {
            Some(range) if !range.contains(&number) => {
                Err(self.out_of_range(Some(*range.start()), Some(*range.end())))
            }
            _ => Ok(()),
        }
    }

    fn check_length(&self, text: &str) -> Result<(), Refusal> {
        match (self.min_length, self.max_length) {
            (Some(least @ 1..), _) if fits(text, least - 1) => {
                Err(self.out_of_range(Some(least as f64), None))
            }
            (_, Some(most)) if !fits(text, most) => Err(self.out_of_range(None, Some(most as f64))),
            _ => Ok(()),
        }
    }

    fn out_of_range(&self, minimum: Option<f64>, maximum: Option<f64>) -> Refusal {
        Refusal::ValueOutOfRange { field: self.name.clone(), minimum, maximum }
    }

    /// Checks the definition itself, as building an adapter does.
    #[doc(hidden)]
    pub fn validate(&self) -> Result<(), AdapterError> {
        self.first_fault().map_err(|fault| fault.at(&self.name))
    }

    fn first_fault(&self) -> Result<(), AdapterError> {
        AdapterError::new(
            "INVALID_FIELD_COPY",
            "a label has 1 to 80 characters, and a description 1 to 150",
        )
        .unless(is_filled(&self.label, 80) && is_filled(&self.description, 150))?;
        match self.kind {
            FieldType::Boolean => {}
            FieldType::String => self.validate_string()?,
            FieldType::Integer => self.validate_range(|bound| safe_integer(bound).is_some())?,
            FieldType::Number => self.validate_range(f64::is_finite)?,
        }
        AdapterError::new("INVALID_INITIAL_VALUE", "the initial value must fit the field")
            .unless(self.check(&self.initial).is_ok())
    }

    fn validate_string(&self) -> Result<(), AdapterError> {
        let choices = self.choices();
        AdapterError::new(
            "INVALID_FIELD_ENUM",
            "an enum has 1 to 256 distinct strings of at most 10,000 characters",
        )
        .unless(choices.is_none_or(|choices| {
            (1..=256).contains(&choices.len())
                && choices.iter().all(|choice| fits(choice, MAX_LENGTH))
                && BTreeSet::from_iter(choices).len() == choices.len()
        }))?;
        let most = self.max_length.unwrap_or(MAX_LENGTH);
        AdapterError::new(
            "INVALID_FIELD_LENGTH",
            "length bounds are whole numbers from 0 to 10,000, in order",
        )
        .unless(self.min_length.unwrap_or(0) <= most && most <= MAX_LENGTH)?;
        AdapterError::new("UNBOUNDED_STRING_FIELD", "a string needs an enum or a maximum length")
            .unless(choices.is_some() || self.max_length.is_some())?;
        AdapterError::new(
            "INVALID_FIELD_ENUM_LENGTH",
            "every enum member must fit the length bounds",
        )
        .unless(choices.unwrap_or_default().iter().all(|choice| self.check_length(choice).is_ok()))
    }

    fn validate_range(&self, is_bound: impl Fn(f64) -> bool) -> Result<(), AdapterError> {
        let holds = |range: &RangeInclusive<f64>| {
            is_bound(*range.start()) && is_bound(*range.end()) && !range.is_empty()
        };
        AdapterError::new(
            "INVALID_FIELD_RANGE",
            "a numeric field needs a minimum and a maximum of its own type, in order",
        )
        .unless(self.range.as_ref().is_some_and(holds))
    }
}
