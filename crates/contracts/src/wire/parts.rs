//! How a record stores its members: bounds live in the types, where reader and schema both see them.

use std::{fmt, str::FromStr};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Measure, Node, Object, Read, Size};

/// An array of `MIN` to `MAX` items.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub(crate) struct List<T, const MIN: usize, const MAX: usize>(pub Vec<T>);

/// An integer from `MIN` to `MAX`.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub(crate) struct Count<const MIN: u32, const MAX: u32>(pub u32);

/// What a builder was given for a member: the value, or else the JSON of what does not fit.
pub(crate) type Given<T> = Result<T, Value>;

/// The member as the reader would meet it, if it is there.
pub(crate) fn as_json<T: Member<Value: Serialize>>(
    key: &str,
    given: Option<Given<T>>,
) -> Option<(&str, Value)> {
    Some((key, given?.map_or_else(Some, |member| Some(json!(member.present()?)))?))
}

impl<T: Serialize, const MIN: usize, const MAX: usize> List<T, MIN, MAX> {
    pub(crate) fn new(items: Vec<T>) -> Given<Self> {
        if (MIN..=MAX).contains(&items.len()) { Ok(Self(items)) } else { Err(json!(items)) }
    }

    pub(crate) fn parse(texts: impl IntoIterator<Item: AsRef<str>>) -> Given<Self>
    where
        T: FromStr,
    {
        let texts = Vec::from_iter(texts);
        let items: Result<_, _> = texts.iter().map(|text| text.as_ref().parse()).collect();
        items.map_err(|_| texts.iter().map(AsRef::as_ref).collect()).and_then(Self::new)
    }
}

impl<const MIN: u32, const MAX: u32> Count<MIN, MAX> {
    pub(crate) fn new(count: u32) -> Given<Self> {
        if (MIN..=MAX).contains(&count) { Ok(Self(count)) } else { Err(count.into()) }
    }
}

/// What a record's field can be: a value that must be present, a list, or an `Option` of a value.
pub(crate) trait Member: Sized {
    type Value;
    #[cfg(feature = "schema")]
    const IS_REQUIRED: bool = true;

    /// What a builder starts with.
    fn unset() -> Option<Given<Self>> {
        None
    }

    fn take(object: &mut Object<'_>, key: &str) -> Option<Self>;
    fn present(&self) -> Option<&Self::Value>;
}

impl<T: Read> Member for T {
    type Value = T;

    #[inline]
    fn take(object: &mut Object<'_>, key: &str) -> Option<Self> {
        object.required(key)
    }

    fn present(&self) -> Option<&T> {
        Some(self)
    }
}

impl<T: Read> Member for Option<T> {
    type Value = T;
    #[cfg(feature = "schema")]
    const IS_REQUIRED: bool = false;

    fn unset() -> Option<Given<Self>> {
        Some(Ok(None))
    }

    #[inline]
    fn take(object: &mut Object<'_>, key: &str) -> Option<Self> {
        object.optional(key)
    }

    fn present(&self) -> Option<&T> {
        self.as_ref()
    }
}

impl<T: Read + Serialize, const MIN: usize, const MAX: usize> Member for List<T, MIN, MAX> {
    type Value = Self;

    fn unset() -> Option<Given<Self>> {
        Some(Self::new(Vec::new()))
    }

    fn take(object: &mut Object<'_>, key: &str) -> Option<Self> {
        object.required_with(key, |node| node.list(MIN..=MAX)).map(Self)
    }

    fn present(&self) -> Option<&Self> {
        Some(self)
    }
}

impl<T: Measure, const MIN: usize, const MAX: usize> Measure for List<T, MIN, MAX> {
    fn size(&self) -> Size {
        self.0.size()
    }
}

impl<T: fmt::Debug, const MIN: usize, const MAX: usize> fmt::Debug for List<T, MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<const MIN: u32, const MAX: u32> Read for Count<MIN, MAX> {
    fn read(node: Node<'_>) -> Option<Self> {
        node.integer(MIN..=MAX).map(Self)
    }
}

impl<const MIN: u32, const MAX: u32> Measure for Count<MIN, MAX> {
    fn size(&self) -> Size {
        Size::EMPTY
    }
}

impl<const MIN: u32, const MAX: u32> fmt::Debug for Count<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
