#![doc = include_str!("../README.md")]

mod error;
mod stored;
mod workbench;

pub use error::Error;
pub use workbench::DurableWorkbench;
