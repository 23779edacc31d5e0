//! The built binary, driven as people and scripts drive it.
//!
//! Tests marked `ignore` need programs or a server beyond `sh`; `cargo xtask e2e cli` runs them.
#![allow(clippy::unwrap_used, clippy::panic)]

mod command_target;
mod deciding;
mod editing;
mod evidence;
mod executor_kit;
mod grants;
mod hook;
mod http_target;
mod manual;
mod mcp;
mod openssh;
mod policy_file;
#[cfg(target_os = "linux")]
mod power_loss;
mod remote;
mod service;
mod settings;
mod site;
mod stored;
mod terminal;
mod together;
mod tools;
mod upkeep;

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use site::{Site, text};
