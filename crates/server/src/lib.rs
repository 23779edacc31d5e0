#![cfg_attr(feature = "mcp", doc = include_str!("../README.md"))]
#![cfg_attr(
    not(feature = "mcp"),
    doc = "Runs a gate's dispatcher behind health checks. The `mcp` feature serves agents, and `page` approvers."
)]

#[cfg(any(feature = "mcp", feature = "page"))]
mod allowance;
#[cfg(feature = "page")]
mod approvers;
mod connections;
mod links;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(any(feature = "mcp", feature = "page"))]
mod origins;
#[cfg(any(feature = "mcp", feature = "page"))]
mod refused;
mod server;

#[cfg(feature = "page")]
pub use approvers::{
    api::SshLogin,
    identity::{
        enrollment::{Enrollment, Voucher},
        passkey::PasskeyVerifier,
    },
};
pub use links::Links;
#[cfg(feature = "mcp")]
#[doc(hidden)]
pub use mcp::plain;
#[cfg(feature = "mcp")]
pub use mcp::{
    access::{Access, AccessError},
    declared::DeclaredTool,
    gateway::{Gateway, Relay},
};
pub use server::Server;
