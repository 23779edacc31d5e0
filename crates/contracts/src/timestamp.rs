//! Instants that keep their spelling.

use std::{fmt, str::FromStr};

use smol_str::{SmolStr, format_smolstr};
use time::{Date, Month, UtcDateTime};

use crate::{
    Code, ImportError,
    wire::{Measure, Node, Read, Size},
};

const FORM: &str = "a real date and time written YYYY-MM-DDTHH:MM:SS[.fraction](Z|±HH:MM)";

/// A real date and time written `YYYY-MM-DDTHH:MM:SS[.fraction](Z|±HH:MM)`, with no leap second.
///
/// `==` compares spellings, as bindings do. To compare instants, use [`unix_ms`](Self::unix_ms).
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Timestamp {
    unix_ms: i64,
    text: SmolStr,
}

impl Timestamp {
    /// The instant `unix_ms` milliseconds after 1970 began, written `YYYY-MM-DDTHH:MM:SS.mmmZ`.
    /// It must lie in the years 0000 to 9999.
    pub fn from_unix_ms(unix_ms: i64) -> Result<Self, ImportError> {
        let at = UtcDateTime::from_unix_timestamp(unix_ms.div_euclid(1000)).ok();
        let at = at.filter(|at| (0..=9999).contains(&at.year())).ok_or_else(|| {
            ImportError::new(Code::InvalidStructure, "", "expected a year from 0000 to 9999")
        })?;
        let ((year, month, day), (hour, minute, second)) = (at.to_calendar_date(), at.as_hms());
        let (month, milli) = (u8::from(month), unix_ms.rem_euclid(1000));
        let text = format_smolstr!(
            "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z"
        );
        Ok(Self { unix_ms, text })
    }

    /// Whole milliseconds since 1970 began. Finer digits are dropped, not rounded.
    #[inline]
    pub fn unix_ms(&self) -> i64 {
        self.unix_ms
    }

    /// The text, as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn parse(text: &str) -> Option<Self> {
        Some(Self { unix_ms: instant(text.as_bytes())?, text: text.into() })
    }
}

fn instant(text: &[u8]) -> Option<i64> {
    let (head, rest) = text.split_first_chunk::<19>()?;
    if [head[4], head[7], head[10], head[13], head[16]] != *b"--T::" {
        return None;
    }
    let pair = |at: usize| two_digits(head[at], head[at + 1]);
    let year = i32::from(pair(0)?) * 100 + i32::from(pair(2)?);
    let date = Date::from_calendar_date(year, Month::try_from(pair(5)?).ok()?, pair(8)?).ok()?;
    let local = date.with_hms(pair(11)?, pair(14)?, pair(17)?).ok()?.as_utc().unix_timestamp();

    let (fraction, zone) = match rest {
        [b'.', rest @ ..] if rest.first()?.is_ascii_digit() => {
            rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?)
        }
        _ => (&[][..], rest),
    };
    let milli = fraction.iter().zip([100, 10, 1]).map(|(d, worth)| i64::from(d - b'0') * worth);
    let minutes_east = match *zone {
        [b'Z'] => 0,
        [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
            let hours = two_digits(h1, h2).filter(|hours| *hours < 24)?;
            let minutes = two_digits(m1, m2).filter(|minutes| *minutes < 60)?;
            (i64::from(hours) * 60 + i64::from(minutes)) * if sign == b'+' { 1 } else { -1 }
        }
        _ => return None,
    };
    Some((local - minutes_east * 60) * 1000 + milli.sum::<i64>())
}

fn two_digits(tens: u8, ones: u8) -> Option<u8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| (tens - b'0') * 10 + (ones - b'0'))
}

#[cfg(feature = "schema")]
impl crate::schema::Describe for Timestamp {
    fn describe(defs: &mut crate::schema::Defs) -> serde_json::Value {
        // Validators need not check `format`, so the pattern holds the whole calendar.
        let any_year = "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])\
                        |(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
        let fours = "0[48]|[2468][048]|[13579][26]";
        let leap_day = format!("([0-9]{{2}}({fours})|(00|{fours})00)-02-29");
        let clock = "([01][0-9]|2[0-3]):[0-5][0-9]";
        let pattern =
            format!(r"^({any_year}|{leap_day})T{clock}:[0-5][0-9](\.[0-9]+)?(Z|[+-]{clock})$");
        let schema =
            serde_json::json!({ "type": "string", "format": "date-time", "pattern": pattern });
        defs.name("Timestamp", schema)
    }
}

impl FromStr for Timestamp {
    type Err = ImportError;

    fn from_str(text: &str) -> Result<Self, ImportError> {
        Self::parse(text)
            .ok_or_else(|| ImportError::new(Code::InvalidStructure, "", format!("expected {FORM}")))
    }
}

impl Read for Timestamp {
    fn read(node: Node<'_>) -> Option<Self> {
        node.as_str().and_then(Self::parse).or_else(|| node.expected(FORM))
    }
}

impl Measure for Timestamp {
    fn size(&self) -> Size {
        self.as_str().size()
    }
}

impl serde::Serialize for Timestamp {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}

deserialize_by_reading!(Timestamp);

impl AsRef<str> for Timestamp {
    fn as_ref(&self) -> &str {
        self.as_str()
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
