#![doc = include_str!("../README.md")]

mod advance;
mod command;
mod create;
mod event;
pub mod json;
mod progress;
mod reason;
mod rejected;
mod state;
mod wire;

pub use advance::{Step, advance};
pub use command::{Command, DISPATCH_CHECKS};
pub use create::{Start, create};
pub use event::{Attempt, Event, EventKind};
pub use pawl_contracts as contracts;
pub use progress::Phase;
pub use reason::Reason;
pub use rejected::{ErrorCode, Rejected};
pub use state::LoopState;
