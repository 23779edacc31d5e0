//! Instants in the one spelling that receipts allow.

use std::{fmt, ops::Range, str::FromStr};

use serde::{Deserialize, Serialize, Serializer};
use time::{Date, Month, UtcDateTime};

/// A real instant of the years 0000 to 9999, written `YYYY-MM-DDTHH:MM:SS.mmmZ`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Timestamp {
    unix_ms: i64,
    /// Kept beside the number because every digest needs the text.
    text: [u8; 24],
}

/// Text or a number that is not a [`Timestamp`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a timestamp is a real instant written YYYY-MM-DDTHH:MM:SS.mmmZ")]
#[non_exhaustive]
pub struct InvalidTimestamp;

const SHAPE: [u8; 24] = *b"0000-00-00T00:00:00.000Z";
/// Where the year, month, day, hour, minute, second and millisecond stand in the text.
const PARTS: [Range<usize>; 7] = [0..4, 5..7, 8..10, 11..13, 14..16, 17..19, 20..23];

impl Timestamp {
    /// The instant `unix_ms` milliseconds after 1970 began, in UTC.
    pub fn from_unix_ms(unix_ms: i64) -> Result<Self, InvalidTimestamp> {
        let at = UtcDateTime::from_unix_timestamp(unix_ms.div_euclid(1000))
            .map_err(|_| InvalidTimestamp)?;
        let (year, month, day) = at.to_calendar_date();
        if !(0..=9999).contains(&year) {
            return Err(InvalidTimestamp);
        }
        let [month, day, hour, minute, second] =
            [month.into(), day, at.hour(), at.minute(), at.second()].map(i32::from);
        let milli = unix_ms.rem_euclid(1000) as i32;

        let mut text = SHAPE;
        for (place, mut part) in
            PARTS.into_iter().zip([year, month, day, hour, minute, second, milli])
        {
            for digit in text[place].iter_mut().rev() {
                *digit = b'0' + (part % 10) as u8;
                part /= 10;
            }
        }
        Ok(Self { unix_ms, text })
    }

    /// Milliseconds since 1970 began.
    pub fn unix_ms(&self) -> i64 {
        self.unix_ms
    }

    /// The text form.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.text).unwrap_or_default()
    }
}

impl FromStr for Timestamp {
    type Err = InvalidTimestamp;

    fn from_str(text: &str) -> Result<Self, InvalidTimestamp> {
        let text: [u8; 24] = text.as_bytes().try_into().map_err(|_| InvalidTimestamp)?;
        let fits = |(byte, shape): (&u8, u8)| match shape {
            b'0' => byte.is_ascii_digit(),
            _ => *byte == shape,
        };
        if !text.iter().zip(SHAPE).all(fits) {
            return Err(InvalidTimestamp);
        }
        let [year, month, day, hour, minute, second, milli] = PARTS.map(|place| {
            text[place].iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'))
        });
        let at = Month::try_from(month as u8)
            .and_then(|month| Date::from_calendar_date(year.into(), month, day as u8))
            .and_then(|date| date.with_hms(hour as u8, minute as u8, second as u8))
            .map_err(|_| InvalidTimestamp)?;
        Ok(Self { unix_ms: at.as_utc().unix_timestamp() * 1000 + i64::from(milli), text })
    }
}

impl TryFrom<String> for Timestamp {
    type Error = InvalidTimestamp;

    fn try_from(text: String) -> Result<Self, InvalidTimestamp> {
        text.parse()
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
