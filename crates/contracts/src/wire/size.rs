//! The JSON bounds, for values that are already typed.

use serde_json::Value;

use crate::{Code, ImportError, MAX_BYTES, MAX_DEPTH, MAX_TEXT_UNITS, MAX_VALUES};

/// Which bound a document is past.
#[derive(Debug, Clone, Copy)]
pub(super) enum Excess {
    Bytes,
    Depth,
    Values,
    Text,
}

impl From<Excess> for ImportError {
    fn from(excess: Excess) -> Self {
        let (most, what) = match excess {
            Excess::Bytes => (MAX_BYTES, "bytes"),
            Excess::Depth => (MAX_DEPTH, "levels of nesting"),
            Excess::Values => (MAX_VALUES, "values"),
            Excess::Text => (MAX_TEXT_UNITS, "UTF-16 units in all keys and strings"),
        };
        Self::new(Code::InputLimit, "", format_args!("expected at most {most} {what}"))
    }
}

#[inline]
pub(super) fn utf16_units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// What a value's JSON counts toward each bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Size {
    depth: usize,
    values: usize,
    units: usize,
}

impl Size {
    /// A number, a boolean or `null`; or an array or object before anything is added to it.
    pub const EMPTY: Self = Self { depth: 0, values: 1, units: 0 };

    /// This array, with one more item.
    #[inline]
    pub fn item(self, item: &(impl Measure + ?Sized)) -> Self {
        let item = item.size();
        Self {
            depth: self.depth.max(item.depth + 1),
            values: self.values + item.values,
            units: self.units + item.units,
        }
    }

    /// This object, with one more member.
    #[inline]
    pub fn member(self, key: &str, value: &(impl Measure + ?Sized)) -> Self {
        Self { units: self.units + utf16_units(key), ..self }.item(value)
    }

    /// Refuses a whole document of this size if it is past a bound.
    pub fn check(self) -> Result<(), ImportError> {
        match self {
            Self { depth, .. } if depth > MAX_DEPTH => Err(Excess::Depth.into()),
            Self { values, .. } if values > MAX_VALUES => Err(Excess::Values.into()),
            Self { units, .. } if units > MAX_TEXT_UNITS => Err(Excess::Text.into()),
            _ => Ok(()),
        }
    }
}

/// A value that knows the size of its JSON without writing it.
pub trait Measure {
    /// That size.
    fn size(&self) -> Size;
}

impl Measure for Size {
    fn size(&self) -> Size {
        *self
    }
}

impl Measure for str {
    #[inline]
    fn size(&self) -> Size {
        Size { units: utf16_units(self), ..Size::EMPTY }
    }
}

impl Measure for bool {
    fn size(&self) -> Size {
        Size::EMPTY
    }
}

impl<T: Measure> Measure for [T] {
    fn size(&self) -> Size {
        self.iter().fold(Size::EMPTY, Size::item)
    }
}

/// Only for a value that came off a tape, which bounded its depth.
impl Measure for Value {
    fn size(&self) -> Size {
        match self {
            Self::String(text) => text.size(),
            Self::Array(items) => items.size(),
            Self::Object(members) => {
                members.iter().fold(Size::EMPTY, |size, (key, value)| size.member(key, value))
            }
            _ => Size::EMPTY,
        }
    }
}
