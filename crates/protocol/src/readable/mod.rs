//! A request as a person reads it. The terminal, the page, rows and notices only draw this.
//!
//! Names, values and lines are others' text, as it came: show it through [`pieces`].

mod allowance;
mod diff;
mod pieces;
mod row;
mod sheet;
mod words;

pub use allowance::{budget_left, grant, grant_left};
pub use diff::{Passage, Run, Side};
pub use pieces::{Piece, Reading, pieces};
pub use row::Gists;
pub use sheet::{Body, Entry, Sheet, Shown};
pub use words::{approvers, deciders, moment, progress, span, standing, title};
