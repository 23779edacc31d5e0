#![doc = include_str!("../README.md")]

#[cfg(feature = "effects")]
mod effects;
mod error;
mod stored;
mod workbench;

/// For implementing [`Executor`].
#[cfg(feature = "effects")]
pub use async_trait::async_trait;
#[cfg(feature = "effects")]
pub use effects::*;
pub use error::Error;
pub use pawl_control as control;
pub use pawl_receipts as receipts;
#[cfg(feature = "rules")]
pub use pawl_rules as rules;
pub use pawl_store as store;
pub use workbench::DurableWorkbench;
