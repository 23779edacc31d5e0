//! MCP for agents, and `plain` HTTP beside it.
//!
//! `stdio` and `http` carry each `message`, and say who the agent is; `share` bounds what one agent
//! holds. `handler` routes a message, as a `visit`: to `settings`, `requests` or a `gateway`'s `calls`
//! and `relay`. Beside its answers an agent hears a message's `voice`, and its own `feed`.

pub(crate) mod access;
mod arguments;
mod attend;
mod calls;
pub(crate) mod declared;
mod declared_calls;
mod feed;
pub(crate) mod gateway;
mod greeting;
mod handler;
pub(crate) mod http;
mod message;
pub(crate) mod metrics;
mod offer;
pub mod plain;
mod relay;
mod reply;
mod requests;
mod schema;
mod settings;
mod share;
mod stdio;
mod streaming;
mod ticket;
mod tokens;
pub(crate) mod upkeep;
mod visit;
mod voice;
mod waiting;
