//! The workspace's checks, behind `cargo xtask`. Everything here uses only the crates' public API.

pub mod conformance;
pub mod site;
pub mod stress;
pub mod vectors;
