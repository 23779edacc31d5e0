#![doc = include_str!("../README.md")]

mod approval;
mod budget;
mod example;
mod field;
mod file;
mod mistakes;
mod preview;
mod reader;
mod reading;
mod rules;
mod scenario;
mod target;
mod text;
mod tool;
mod upstream;

pub use file::{Config, Error, StoreAt};
pub use mistakes::{Mistake, Mistakes};

/// For the `pawl` command, and promised to nobody.
#[doc(hidden)]
pub mod command {
    pub use crate::{
        reader::is_variable,
        reading::{Notices, Parts},
        text::{folder_of, read_text},
        upstream::{name_warning, tool_subject},
    };
}
