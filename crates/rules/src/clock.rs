//! The variable `time`.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::eval::{Map, Number, Value};

pub(crate) const TIME: &str = "time";
pub(crate) const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// The time zone in which rules read the time: UTC by default. The zones are built in, so that every
/// machine reads them alike.
#[derive(Debug, Clone)]
pub struct Zone(TimeZone);

/// There is no zone of that name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("there is no such time zone")]
#[non_exhaustive]
pub struct ZoneError;

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl Zone {
    /// The zone with this IANA name, such as `Europe/Berlin`.
    pub fn named(name: &str) -> Result<Self, ZoneError> {
        TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).map(Self).ok_or(ZoneError)
    }

    /// When its clocks show a time such as `2026-03-07T09:00`, in milliseconds since 1970.
    #[doc(hidden)]
    pub fn moment(&self, local: &str) -> Option<i64> {
        Some(self.0.to_timestamp(local.parse::<DateTime>().ok()?).ok()?.as_millisecond())
    }

    pub(crate) fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    pub(crate) fn time(&self, unix_ms: i64) -> Option<Value<'static>> {
        let local = self.0.to_datetime(Timestamp::from_millisecond(unix_ms).ok()?);
        let weekday = WEEKDAYS[local.weekday().to_monday_zero_offset() as usize];
        let members = vec![
            ("weekday".into(), weekday.into()),
            ("hour".into(), Value::Number(Number::Int(local.hour().into()))),
            ("date".into(), Value::built_text(local.date().to_string())),
        ];
        Map::new(members).map(Value::Map).ok()
    }
}
