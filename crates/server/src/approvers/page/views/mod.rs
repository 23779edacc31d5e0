//! One file for each screen. `layout` is their frame; `parts`, `rows`, `sheet`, `statement` and
//! `decision` are what they share.
//!
//! Text that we did not write goes through `parts::text` or `parts::prose`, and nothing is ever
//! marked as safe markup. A screen is drawn whole from one set of answers, and the script mends every
//! part marked `data-live` from the next drawing at once. What is slow is marked `data-later`, with
//! where to fetch it.

mod decision;
pub(super) mod entry;
pub(super) mod grants;
pub(super) mod history;
pub(super) mod inbox;
mod layout;
pub(super) mod more;
mod parts;
pub(super) mod passkey;
pub(super) mod request;
pub(super) mod review;
mod rows;
pub(super) mod settings;
mod sheet;
mod statement;
pub(super) mod together;
