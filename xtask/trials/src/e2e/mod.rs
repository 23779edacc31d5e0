//! `cargo xtask e2e`: the suites that need real servers and clients.

mod cli;
mod mcp;
mod postgres;

use std::{process::Command, sync::Arc};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use xtask::postgres::{Server, URL_VARIABLE};

/// A suite records its checks. Its own error counts as one more failure.
type Suite = fn(&mut Run) -> Result<()>;

const SUITES: &[(&str, Suite)] = &[
    ("postgres", postgres::suite),
    ("cli", cli::suite),
    ("mcp", mcp::suite),
    ("install", cli::install),
];

#[derive(clap::Args)]
pub struct Args {
    /// The suites to run, instead of all
    #[arg(value_name = "SUITE", value_parser = PossibleValuesParser::new(SUITES.iter().map(|suite| suite.0)))]
    suites: Vec<String>,
}

/// Whether everything passed.
pub fn run(args: &Args) -> Result<bool> {
    let mut run = Run { server: Server::shared()?, passed: 0, failed: 0 };
    for &(name, suite) in SUITES {
        if args.suites.is_empty() || args.suites.iter().any(|wanted| wanted == name) {
            println!("{name}");
            if let Err(error) = suite(&mut run) {
                run.record("the rest of the suite", Err(error));
            }
        }
    }
    println!("\n{} passed, {} failed", run.passed, run.failed);
    Ok(run.failed == 0)
}

/// The server that all suites share, and the count so far.
struct Run {
    server: Arc<Server>,
    passed: usize,
    failed: usize,
}

impl Run {
    fn record(&mut self, name: &str, outcome: Result<()>) {
        match outcome {
            Ok(()) => {
                self.passed += 1;
                println!("  ok      {name}");
            }
            Err(error) => {
                self.failed += 1;
                println!("  FAILED  {name}: {error:#}");
            }
        }
    }

    /// Runs a command as one check, from the workspace's root and with the shared server in
    /// [`URL_VARIABLE`]. What it prints is shown only if it fails.
    fn command(&mut self, name: &str, command: &mut Command) {
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
        let output = command.env(URL_VARIABLE, self.server.url()).output();
        let outcome = output.context("it could not be started").and_then(|output| {
            let printed = [output.stdout, output.stderr].concat();
            let status = output.status;
            ensure!(status.success(), "{status}\n{}", String::from_utf8_lossy(&printed));
            Ok(())
        });
        self.record(name, outcome);
    }
}
