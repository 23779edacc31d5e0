//! The arguments of the commands that keep a gate running.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum, builder::NonEmptyStringValueParser};
use pawl_receipts::Timestamp;

use super::{PORT, moment};

#[derive(Args)]
pub struct Serve {
    /// Where to listen
    #[arg(long, value_name = "ADDRESS", default_value_t = format!("127.0.0.1:{PORT}"))]
    pub listen: String,
    /// Serve /metrics to whoever has the bearer token in this file
    #[arg(long, value_name = "FILE")]
    pub metrics_token: Option<PathBuf>,
    /// How to write the log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true))]
pub struct Erase {
    /// The requests
    #[arg(value_name = "ID", group = "which")]
    pub ids: Vec<String>,
    /// Every request that holds this text, letter for letter
    #[arg(long, value_name = "TEXT", group = "which", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    pub matching: Option<String>,
    /// Every request that was made before then: an age such as 90d, or a date
    #[arg(long, value_name = "AGE", group = "which", value_parser = moment)]
    pub older_than: Option<Timestamp>,
    /// Do not ask
    #[arg(long)]
    pub yes: bool,
}
