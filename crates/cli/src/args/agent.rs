//! The commands that an agent gives.

use std::time::Duration;

use clap::{Args, ValueEnum};

use super::plain_name;

#[derive(Args)]
pub struct Propose {
    /// The scenario
    pub scenario: String,
    /// Each field with its new value, which is read by the field's type; or one FIELD and its VALUE
    #[arg(required = true, value_name = "FIELD=VALUE", allow_negative_numbers = true)]
    pub settings: Vec<String>,
    /// Why, for the person who decides
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub why: String,
    /// Your own id for it, which makes a retry safe
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
    /// Who asks; it is recorded as unverified
    #[arg(long, value_name = "NAME", default_value = "cli")]
    pub agent: String,
    /// Under a standing approval or a grant, do not wait for the effect's outcome
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args)]
pub struct Call {
    /// The tool
    pub tool: String,
    /// Its arguments, as one JSON object
    #[arg(value_name = "JSON")]
    pub arguments: String,
    /// Why, for the person who decides
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub why: Option<String>,
    /// Your own id for it, which makes a retry safe
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
    /// Who asks; it is recorded as unverified
    #[arg(long, value_name = "NAME", default_value = "cli")]
    pub agent: String,
    /// Under a standing approval or a grant, do not wait for the effect's outcome
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args)]
pub struct Hook {
    /// How long to wait for a person; keep it 15 s below the host's own timeout
    #[arg(long, value_name = "TIME", default_value = "45s", value_parser = humantime::parse_duration)]
    pub wait: Duration,
    /// The agent's name; with --server, its token says that
    #[arg(long, value_name = "NAME", default_value = "agent", value_parser = plain_name)]
    pub agent: String,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Host {
    Codex,
    #[value(alias = "claude")]
    ClaudeCode,
}
