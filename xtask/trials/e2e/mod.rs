//! `cargo xtask e2e`: the suites that need real servers and clients.

mod agents;
mod browser;
mod cli;
mod gateway;
mod mcp;
mod operations;
mod postgres;
mod rules;
mod tools;

use std::{
    process::Command,
    sync::{Arc, Mutex, mpsc},
    thread,
};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use tools::Tools;
use xtask::postgres::{Server, URL_VARIABLE};

/// A suite records its checks. Its own error counts as one more failure.
type Suite = fn(&mut Run) -> Result<()>;

const SUITES: &[(&str, Suite)] = &[
    ("postgres", postgres::suite),
    ("cli", cli::suite),
    ("rules", rules::suite),
    ("mcp", mcp::suite),
    ("gateway", gateway::suite),
    ("agents", agents::suite),
    ("operations", operations::suite),
    ("page", browser::page),
    ("webmcp", browser::webmcp),
    ("wasm", browser::wasm),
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
    let mut run = Run { server: Server::shared()?, tools: None, passed: 0, failed: 0 };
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

/// The server and the tools that all suites share, and the count so far.
struct Run {
    server: Arc<Server>,
    tools: Option<Tools>,
    passed: usize,
    failed: usize,
}

impl Run {
    /// Installs them for the first suite that asks.
    fn tools(&mut self) -> Result<Tools> {
        let tools = self.tools.take().map_or_else(Tools::install, Ok)?;
        Ok(self.tools.insert(tools).clone())
    }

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
        self.record(name, check(&self.server, command));
    }

    /// Runs each as [`command`](Self::command) does, `at_once` at a time.
    fn commands(&mut self, at_once: usize, commands: Vec<(String, Command)>) {
        let (server, queue) = (self.server.clone(), Mutex::new(commands.into_iter()));
        let next = || queue.lock().ok()?.next();
        let (sender, outcomes) = mpsc::channel();
        thread::scope(|scope| {
            for sender in vec![sender; at_once] {
                let server = &server;
                scope.spawn(move || {
                    while let Some((name, mut command)) = next() {
                        drop(sender.send((name, check(server, &mut command))));
                    }
                });
            }
            outcomes.iter().for_each(|(name, outcome)| self.record(&name, outcome));
        });
    }
}

fn check(server: &Server, command: &mut Command) -> Result<()> {
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let output =
        command.env(URL_VARIABLE, server.url()).output().context("it could not be started")?;
    let (status, printed) = (output.status, [output.stdout, output.stderr].concat());
    ensure!(status.success(), "{status}\n{}", String::from_utf8_lossy(&printed));
    Ok(())
}
