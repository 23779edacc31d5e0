#![doc = include_str!("../README.md")]

mod call;
mod change;
mod check;
mod rule;
mod set;

pub use call::CallRules;
pub use change::ChangeRules;
pub use pawl_control as control;
pub use rule::{Fault, Part, Rule, RuleError};
