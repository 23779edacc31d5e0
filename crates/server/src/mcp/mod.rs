//! MCP for agents. `handler` routes each call to `settings`, `requests` or `gateway`; `stdio` and
//! `http` carry each `message`, and say who the agent is. `share` bounds what one agent holds.

pub(crate) mod access;
mod arguments;
mod gateway;
mod handler;
pub(crate) mod http;
mod message;
mod reply;
mod requests;
mod schema;
mod settings;
mod share;
mod stdio;
