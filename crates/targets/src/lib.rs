#![doc = include_str!("../README.md")]

#[cfg(feature = "command")]
mod command;
#[cfg(feature = "file")]
mod file;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(any(feature = "file", feature = "http"))]
mod place;
#[cfg(feature = "command")]
mod program;
#[cfg(any(feature = "command", feature = "http"))]
mod secrets;
#[cfg(any(feature = "command", feature = "http"))]
mod wire;

#[cfg(feature = "command")]
pub use command::CommandTarget;
#[cfg(feature = "file")]
pub use file::{FileTarget, Format};
#[cfg(feature = "http")]
pub use http::HttpTarget;
#[cfg(feature = "mcp")]
#[doc(hidden)]
pub use mcp::{Caller, Heard, Notice, Question, Session, Unanswered};
#[cfg(feature = "mcp")]
pub use mcp::{Upstream, UpstreamTool};
#[cfg(feature = "command")]
pub use program::Program;

/// A target cannot be defined that way.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTarget(String);
