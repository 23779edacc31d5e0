//! What must hold of each row of a chain.
//!
//! It is judged from the rows alone, with none of the steps' rules: a copy of its own, on purpose,
//! so that a mistake in one shows in the other.

mod effect;
mod grant;
mod rules;

pub use rules::{CheckedVote, Report, Rules};
