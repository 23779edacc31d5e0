//! `cargo xtask`: reads the command line and hands over.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;
use xtask::{conformance, site::Backend, stress, vectors};

/// Checks for the Pawl workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Runs the named cases and the recorded vectors, in process and on each store
    Conformance(conformance::Args),
    /// Runs generated turns against a naive model
    Stress(stress::Args),
    /// Answers recorded cases: one JSON line in, one out
    Replay {
        /// Where sessions keep their state
        #[arg(long, value_enum, default_value_t = Backend::InProcess)]
        store: Backend,
    },
    /// Prints the RFC 8785 form of the JSON on standard input
    Canonicalize,
}

fn main() -> anyhow::Result<ExitCode> {
    let passed = match Task::parse() {
        Task::Conformance(args) => conformance::run(&args)?,
        Task::Stress(args) => stress::run(&args)?,
        Task::Replay { store } => {
            vectors::replay(store, io::stdin().lock(), io::stdout().lock()).map(|()| true)?
        }
        Task::Canonicalize => {
            let value: serde_json::Value = serde_json::from_reader(io::stdin().lock())?;
            io::stdout().write_all(&pawl_receipts::canonical_json(&value)?).map(|()| true)?
        }
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
