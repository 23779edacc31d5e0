//! CEL's three kinds of number, which arithmetic never mixes, and an argument's, which mixes with all.

use std::{cmp::Ordering, fmt};

use pawl_control::Scalar;

use crate::budget::{Outcome, fail};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Number {
    Int(i64),
    Uint(u64),
    Double(f64),
    /// JSON has one kind of number, and the agent picks its value. So a rule cannot know whether
    /// an argument is whole, and must mean the same either way.
    WholeArgument(i64),
    DoubleArgument(f64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

const OVERFLOW: &str = "a whole number overflows";

impl Arithmetic {
    pub(crate) fn sign(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    fn on_integers<T: TryFrom<i128>>(self, left: i128, right: i128) -> Outcome<T> {
        let result = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
        };
        result.and_then(|result| T::try_from(result).ok()).map_or_else(|| fail(OVERFLOW), Ok)
    }

    fn on_doubles(self, left: f64, right: f64) -> Outcome<f64> {
        Ok(match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            // Otherwise a rule against odd numbers would let every fraction through.
            Self::Remainder => return fail("% takes only whole numbers"),
        })
    }

    pub(crate) fn apply(self, left: Number, right: Number) -> Outcome<Number> {
        if matches!(self, Self::Divide | Self::Remainder) && right.integer() == Some(0) {
            return fail("it divides by zero");
        }
        if left.is_argument() || right.is_argument() {
            return match left.integer().zip(right.integer()) {
                Some((left, right)) if self != Self::Divide || left % right == 0 => {
                    self.on_integers(left, right).map(Number::WholeArgument)
                }

                _ => self.on_doubles(left.double(), right.double()).map(Number::DoubleArgument),
            };
        }
        match (left, right) {
            (Number::Int(left), Number::Int(right)) => {
                self.on_integers(left.into(), right.into()).map(Number::Int)
            }
            (Number::Uint(left), Number::Uint(right)) => {
                self.on_integers(left.into(), right.into()).map(Number::Uint)
            }
            (Number::Double(left), Number::Double(right)) if self != Self::Remainder => {
                self.on_doubles(left, right).map(Number::Double)
            }
            _ => super::cannot_take(self.sign(), &[left.type_name(), right.type_name()]),
        }
    }
}

impl Number {
    pub(crate) fn argument(number: &serde_json::Number) -> Self {
        if let Some(whole) = number.as_i64() {
            return Self::WholeArgument(whole);
        }
        let double = number.as_f64().unwrap_or(f64::NAN);
        Scalar::from(double).as_i64().map_or(Self::DoubleArgument(double), Self::WholeArgument)
    }

    fn is_argument(self) -> bool {
        matches!(self, Self::WholeArgument(_) | Self::DoubleArgument(_))
    }

    pub(crate) fn type_name(self) -> &'static str {
        match self {
            Self::Int(_) | Self::WholeArgument(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) | Self::DoubleArgument(_) => "double",
        }
    }

    /// The value, unless it is a double.
    pub(crate) fn integer(self) -> Option<i128> {
        match self {
            Self::Int(int) | Self::WholeArgument(int) => Some(int.into()),
            Self::Uint(uint) => Some(uint.into()),
            Self::Double(_) | Self::DoubleArgument(_) => None,
        }
    }

    pub(crate) fn double(self) -> f64 {
        match self {
            Self::Int(int) | Self::WholeArgument(int) => int as f64,
            Self::Uint(uint) => uint as f64,
            Self::Double(double) | Self::DoubleArgument(double) => double,
        }
    }

    /// The value, if it has no fraction.
    pub(crate) fn whole(self) -> Option<i128> {
        self.integer().or_else(|| (self.double().fract() == 0.0).then(|| self.double() as i128))
    }

    /// None for NaN.
    pub(crate) fn compare(self, other: Self) -> Option<Ordering> {
        match self.integer().zip(other.integer()) {
            Some((this, other)) => Some(this.cmp(&other)),
            None => self.double().partial_cmp(&other.double()),
        }
    }

    pub(crate) fn negate(self) -> Outcome<Self> {
        let negated = |int: i64| Arithmetic::Subtract.on_integers(0, int.into());
        match self {
            Self::Int(int) => negated(int).map(Self::Int),
            Self::WholeArgument(int) => negated(int).map(Self::WholeArgument),
            Self::Double(double) => Ok(Self::Double(-double)),
            Self::DoubleArgument(double) => Ok(Self::DoubleArgument(-double)),
            Self::Uint(_) => super::cannot_take("-", &["uint"]),
        }
    }

    /// Towards zero, if the result fits.
    pub(crate) fn to_int(self) -> Option<i64> {
        match self.integer() {
            Some(integer) => integer.try_into().ok(),
            None => (self.double().abs() < i64::MAX as f64).then(|| self.double() as i64),
        }
    }

    pub(crate) fn to_uint(self) -> Option<u64> {
        match self.integer() {
            Some(integer) => integer.try_into().ok(),
            None => (0.0..u64::MAX as f64).contains(&self.double()).then(|| self.double() as u64),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.integer() {
            Some(integer) => integer.fmt(f),
            None => self.double().fmt(f),
        }
    }
}
