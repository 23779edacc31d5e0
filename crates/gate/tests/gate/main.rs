//! The gate, through its public API.
#![allow(clippy::unwrap_used, clippy::panic)]

mod activation;
mod approving;
#[path = "../common/children.rs"]
mod children;
mod dispatching;
mod limits;
mod listing;
mod motions;
mod privacy;
mod proposing;
mod recovery;
mod rig;
mod sqlite;
mod target;
