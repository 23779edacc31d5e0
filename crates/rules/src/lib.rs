#![doc = include_str!("../README.md")]

mod body;
mod budget;
mod call;
mod change;
mod check;
mod clock;
mod condition;
mod correction;
mod eval;
mod expression;
mod guard;
mod pattern;
mod problem;
mod rule;
mod set;
mod template;
mod tree;
mod types;

pub use body::{Body, BodyError};
pub use call::CallRules;
pub use change::ChangeRules;
pub use clock::{Zone, ZoneError};
#[doc(hidden)]
pub use condition::Condition;
pub use pawl_control as control;
pub use rule::{Fault, Part, Rule, RuleError};
#[doc(hidden)]
pub use template::Template;
