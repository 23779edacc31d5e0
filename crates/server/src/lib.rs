#![cfg_attr(feature = "mcp", doc = include_str!("../README.md"))]
#![cfg_attr(
    not(feature = "mcp"),
    doc = "Runs a gate's dispatcher behind health checks. The `mcp` feature serves agents."
)]

#[cfg(feature = "mcp")]
mod mcp;
mod server;

#[cfg(feature = "mcp")]
pub use mcp::access::{Access, AccessError, Gateway};
pub use server::Server;
