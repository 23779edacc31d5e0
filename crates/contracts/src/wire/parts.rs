//! How a record stores its members: bounds live in the types, where reader and schema both see them.

use std::fmt;

use serde::Serialize;

use super::{Measure, Node, Object, Read, Size};

/// An array of `MIN` to `MAX` items.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub(crate) struct List<T, const MIN: usize, const MAX: usize>(pub Vec<T>);

/// An integer from `MIN` to `MAX`.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub(crate) struct Count<const MIN: u32, const MAX: u32>(pub u32);

/// What a record's field can be: a value that must be present, a list, or an `Option` of a value.
pub(crate) trait Member: Sized {
    type Value;
    const IS_LIST: bool = false;
    #[cfg(feature = "schema")]
    const IS_REQUIRED: bool = true;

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

    #[inline]
    fn take(object: &mut Object<'_>, key: &str) -> Option<Self> {
        object.optional(key)
    }

    fn present(&self) -> Option<&T> {
        self.as_ref()
    }
}

impl<T: Read, const MIN: usize, const MAX: usize> Member for List<T, MIN, MAX> {
    type Value = Self;
    const IS_LIST: bool = true;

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
