#![doc = include_str!("../README.md")]

mod access;
pub mod audit;
mod authority;
mod budget;
pub mod bulk;
mod condition;
pub mod context;
pub mod fault;
pub mod format;
mod grant;
mod granted;
pub mod json;
mod lane;
mod lapse;
mod lifecycle;
pub mod model;
pub mod policy;
mod quota;
pub mod rate;
#[cfg(feature = "readable")]
pub mod readable;
pub mod reason;
pub mod refusal;
pub mod rehearsal;
mod repeat;
mod restore;
mod rollback;
mod session;
pub mod show;
#[cfg(feature = "ssh")]
pub mod ssh;
pub mod state;
pub mod step;
pub mod text;
mod transaction;
mod turn;
pub mod values;
mod verdict;
pub mod view;
mod workflow;
pub mod writes;
