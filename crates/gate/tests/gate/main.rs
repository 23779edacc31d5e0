//! The gate, through its public API.
#![allow(clippy::unwrap_used, clippy::panic)]

mod access;
mod activation;
mod approving;
mod arguments;
mod budgets;
mod callers;
#[path = "../common/children.rs"]
mod children;
mod dispatching;
mod grants;
mod interfaces;
mod kit;
mod limits;
mod listing;
mod motions;
mod outlook;
mod persistence;
mod previews;
mod privacy;
mod proposing;
mod recovery;
mod reloading;
mod repeats;
mod rig;
mod rollbacks;
mod rulings;
mod sessions;
mod sharing;
mod sqlite;
mod stopping;
mod target;
mod together;
