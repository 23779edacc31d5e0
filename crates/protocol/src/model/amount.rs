//! What a budget counts.

use std::{fmt, iter::Sum, ops};

use serde::{Deserialize, Serialize};

const PLACES: usize = 9;
const ONE: i128 = 10_i128.pow(PLACES as u32);
const MOST: f64 = 9_007_199_254_740_991.0;

/// A decimal number with nine places, so that sums of money are exact. Its JSON is a string.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Amount(i128);

impl Amount {
    /// The number as its shortest decimal spelling has it. Nothing but zero counts as zero.
    #[doc(hidden)]
    pub fn of(number: f64) -> Option<Self> {
        let amount = Self::try_from(number.abs().to_string()).ok();
        let least = Self((number > 0.0).into());
        amount.filter(|_| (0.0..=MOST).contains(&number)).map(|amount| amount.max(least))
    }
}

impl TryFrom<String> for Amount {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let tenths = format!("{whole}{fraction:0<10.10}").parse::<u128>().ok();
        let units = tenths.and_then(|tenths| i128::try_from(tenths.checked_add(5)? / 10).ok());
        units.map(Self).ok_or("it is no decimal number")
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.to_string()
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:0PLACES$}", self.0 / ONE, self.0 % ONE);
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// It stops at zero.
impl ops::Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self((self.0 - other.0).max(0))
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), ops::Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_adds_up_exactly() {
        let of = |number| Amount::of(number).unwrap();
        assert_eq!(of(0.1) + of(0.2), of(0.3));
        assert_eq!(of(0.1 * 3.0), of(0.3));
        for (number, text) in
            [(123_456_789.01, "123456789.01"), (500.0, "500"), (-0.0, "0"), (1e-300, "0.000000001")]
        {
            assert_eq!(of(number).to_string(), text);
        }
        for number in [-0.01, f64::NAN, f64::INFINITY, 1e16] {
            assert_eq!(Amount::of(number), None);
        }
    }
}
