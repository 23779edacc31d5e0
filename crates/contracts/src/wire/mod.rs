//! Bounded, strict reading of JSON. **Private to `pawl-contracts` and `pawl-loop`**, which pins
//! this crate's exact version: anything here may change in any release.
//!
//! Input is laid on a [`Tape`], which enforces the JSON bounds. A type implements [`Read`] over the
//! tape's [`Node`]s, and [`Measure`] if a typed value must be held to the same bounds.

mod node;
mod parts;
mod size;
mod tape;

pub use node::{Node, Object};
pub(crate) use parts::{Count, Given, List, Member, as_json};
use serde::{Deserializer, de::Error};
use serde_json::Value;
pub use size::{Measure, Size};
pub use tape::Tape;

use crate::{Artifact, ImportError, Importer, Timestamp};

/// A type that can be read from a node. For an artifact, this checks structure and not meaning.
pub trait Read: Sized {
    /// Reports every fault to the tape. It returns `None` only after reporting one.
    fn read(node: Node<'_>) -> Option<Self>;
}

/// Reads a `T` from JSON text.
pub fn from_bytes<T: Read>(bytes: &[u8]) -> Result<T, ImportError> {
    Tape::of_bytes(bytes)?.read(T::read)
}

/// Reads a `T` from a parsed value.
pub fn from_value<T: Read>(value: &Value) -> Result<T, ImportError> {
    Tape::of_value(value)?.read(T::read)
}

/// The body of a `Deserialize` that skips no bound.
pub fn deserialize<'de, T: Read, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    Tape::of_deserializer(from)?.read(T::read).map_err(D::Error::custom)
}

/// The rules of meaning alone, with `importer`'s validators and at `now` in place of its own time.
pub fn check_meaning(
    importer: &Importer,
    artifact: &Artifact,
    now: Option<&Timestamp>,
) -> Result<(), ImportError> {
    crate::meaning::check(artifact, Some(importer), now)
}
