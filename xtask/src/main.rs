//! `cargo xtask`: reads the command line and hands over.

use std::{
    env,
    process::{Command, ExitCode},
};

use clap::Parser;

/// Checks for the Pawl workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Cli {
    #[command(flatten)]
    Light(xtask::Task),
    /// Runs the real gate through seeded faults, on a fake clock, store and target
    Simulate(Passed),
    /// Kills and freezes real worker processes, and counts every write
    Crash(Passed),
    /// Runs the suites that need real servers and clients
    E2e(Passed),
    /// Times ours and the peers in turn, and prints medians and ratios
    Bench(Passed),
    /// Measures what the gate adds to a passed call, then puts a crowd of agents on `pawl serve`
    Load(Passed),
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Passed {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

fn main() -> anyhow::Result<ExitCode> {
    let wants_server =
        env::args().any(|argument| matches!(&*argument, "postgres" | "--store=postgres"));
    let passed = match Cli::parse() {
        Cli::Light(task) if !wants_server => task.run()?,
        // The rest is a program of its own, so that the light checks never wait for it to build.
        _ => Command::new(env!("CARGO"))
            .args(["run", "--quiet", "--release", "--package", "xtask"])
            .args(["--features", "trials", "--bin", "trials", "--"])
            .args(env::args_os().skip(1))
            .status()?
            .success(),
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
