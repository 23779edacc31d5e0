//! MCP for agents. `handler` routes each call to `settings`, `requests` or `gateway`; `stdio` and
//! `http` carry the messages, and say who the agent is.

pub(crate) mod access;
mod arguments;
mod gateway;
mod handler;
pub(crate) mod http;
mod reply;
mod requests;
mod settings;
mod stdio;
