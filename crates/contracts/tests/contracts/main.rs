//! The crate through its public face.
#![allow(clippy::unwrap_used)]

mod builders;
mod input;
mod properties;
mod samples;
#[cfg(feature = "schema")]
mod schema;
