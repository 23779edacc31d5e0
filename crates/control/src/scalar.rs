//! The values that fields hold.

use std::{collections::BTreeMap, fmt, sync::Arc};

use pawl_receipts::Atom;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

use crate::{FieldChange, Text};

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// A field's value. Numbers are IEEE doubles, compared by value: `100`, `100.0` and `1e2` are one
/// integer.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// The value of a `boolean` field.
    Bool(bool),
    /// The value of an `integer` or `number` field.
    Number(f64),
    /// The value of a `string` field.
    Text(Text),
}

impl Scalar {
    /// Stands for JSON that is no scalar. No field accepts it, so it fails where a wrong type does.
    pub(crate) const INVALID: Self = Self::Number(f64::NAN);

    /// The scalar that `value` is, unless it is null, an array or an object.
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(flag) => Some(Self::Bool(*flag)),
            Value::String(text) => Some(text.as_str().into()),
            other => other.as_f64().map(Self::from),
        }
    }

    /// The value, if it is a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    /// The value, if it is a number.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// The value, if it is a whole number within ±(2^53 − 1).
    pub fn as_i64(&self) -> Option<i64> {
        self.as_f64().and_then(safe_integer)
    }

    /// The value, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn atom(&self) -> Atom<'_> {
        match self {
            Self::Bool(flag) => Atom::Bool(*flag),
            Self::Number(number) => Atom::Number(*number),
            Self::Text(text) => Atom::Text(text),
        }
    }
}

pub(crate) fn safe_integer(number: f64) -> Option<i64> {
    let whole = number as i64;
    (number.abs() <= MAX_SAFE_INTEGER && whole as f64 == number).then_some(whole)
}

/// Each Rust type that is a scalar converts to one, and compares with one.
macro_rules! scalars {
    ($($rust:ty => |$value:ident| $scalar:expr, |$this:ident, $other:ident| $equal:expr;)*) => {$(
        impl From<$rust> for Scalar {
            fn from($value: $rust) -> Self {
                $scalar
            }
        }

        impl PartialEq<$rust> for Scalar {
            fn eq(&self, $other: &$rust) -> bool {
                let $this = self;
                $equal
            }
        }

        impl PartialEq<$rust> for &Scalar {
            fn eq(&self, other: &$rust) -> bool {
                **self == *other
            }
        }
    )*};
}

scalars! {
    bool => |flag| Self::Bool(flag), |this, flag| this.as_bool() == Some(*flag);
    // Adding zero turns -0 into 0.
    f64 => |number| Self::Number(number + 0.0), |this, number| this.as_f64() == Some(*number);
    i32 => |whole| Self::Number(whole.into()), |this, whole| this.as_i64() == Some((*whole).into());
    i64 => |whole| Self::Number(whole as f64), |this, whole| this.as_i64() == Some(*whole);
    &str => |text| Self::Text(text.into()), |this, text| this.as_str() == Some(*text);
    String => |text| Self::Text(text.into()), |this, text| this.as_str() == Some(text.as_str());
}

/// As JSON: a string is quoted and escaped.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self, self.as_i64()) {
            (_, Some(whole)) => serializer.serialize_i64(whole),
            (Self::Number(number), _) => serializer.serialize_f64(*number),
            (Self::Bool(flag), _) => serializer.serialize_bool(*flag),
            (Self::Text(text), _) => serializer.serialize_str(text),
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?)
            .ok_or_else(|| D::Error::custom("expected a boolean, a number or a string"))
    }
}

/// Values by field name. Cheap to clone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Values(Arc<BTreeMap<Text, Scalar>>);

impl Values {
    /// The value of `field`.
    pub fn get(&self, field: &str) -> Option<&Scalar> {
        self.0.get(field)
    }

    /// Whether `field` holds `value`.
    pub fn is<T>(&self, field: &str, value: T) -> bool
    where
        Scalar: PartialEq<T>,
    {
        self.get(field).is_some_and(|held| *held == value)
    }

    /// The fields and their values, by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Scalar)> {
        self.0.iter().map(|(field, value)| (field.as_str(), value))
    }

    /// These values, with `field` set to `value`.
    #[must_use]
    pub fn with(mut self, field: impl Into<Text>, value: impl Into<Scalar>) -> Self {
        self.set(field.into(), value.into());
        self
    }

    /// These values, once the `changes` are made.
    #[must_use]
    #[doc(hidden)]
    pub fn with_changes(self, changes: &[FieldChange]) -> Self {
        changes.iter().fold(self, |values, it| values.with(it.field.clone(), it.after.clone()))
    }

    pub(crate) fn set(&mut self, field: Text, value: Scalar) {
        Arc::make_mut(&mut self.0).insert(field, value);
    }
}

impl<K: Into<Text>, V: Into<Scalar>> FromIterator<(K, V)> for Values {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(Arc::new(
            pairs.into_iter().map(|(field, value)| (field.into(), value.into())).collect(),
        ))
    }
}
