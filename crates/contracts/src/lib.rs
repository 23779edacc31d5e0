#![doc = include_str!("../README.md")]

#[macro_use]
mod declare;

mod artifact;
mod binding;
mod common;
mod error;
mod importer;
mod meaning;
#[cfg(feature = "schema")]
mod schema;
mod text;
mod timestamp;
#[doc(hidden)]
pub mod wire;

pub use artifact::{
    Artifact,
    decision::{Decision, DecisionBuilder, Disposition},
    profile::{Doctrine, OperatingProfile, OperatingProfileBuilder},
    qualification::{QualificationReference, QualificationReferenceBuilder},
    receipt::{EffectReceipt, EffectReceiptBuilder, Observation},
    work::{Limits, Stage, StageBuilder, WorkDefinition, WorkDefinitionBuilder},
};
pub use binding::{EffectBinding, EffectBindingBuilder, GppBinding, GppBindingBuilder, GppMode};
pub use common::{Extension, Reference, Restrictions, RestrictionsBuilder, Scope};
pub use error::{Code, Fault, ImportError};
pub use importer::Importer;
#[cfg(feature = "schema")]
pub use schema::json_schema;
pub use text::{Description, Digest, ExtensionId, Id};
pub use timestamp::Timestamp;

/// The one version of the contract that this crate reads and writes.
pub const SCHEMA_VERSION: &str = "0.1.0";

/// The deepest that a value may lie in a document, whose root is at 0.
pub const MAX_DEPTH: usize = 16;

/// The most values in one document, arrays and objects included.
pub const MAX_VALUES: usize = 20_000;

/// The most UTF-16 units in all the keys and strings of one document.
pub const MAX_TEXT_UNITS: usize = 1 << 20;

/// The longest input, in bytes. It leaves room for a document at the other bounds that spells
/// every unit as a six-byte escape and spends a hundred more bytes on each value.
pub const MAX_BYTES: usize = 8 << 20;
