//! One file for each screen. `layout` is their frame, and `parts` and `statement` what they share.
//!
//! Text that we did not write goes through `parts::text`, and nothing is ever marked as safe markup.

pub(super) mod entry;
pub(super) mod history;
pub(super) mod inbox;
mod layout;
mod parts;
pub(super) mod request;
pub(super) mod review;
pub(super) mod settings;
mod statement;
