//! `cargo xtask`: reads the command line and hands over.

use std::{
    env, io,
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
    /// Kills real workers or servers, and counts every write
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

impl Passed {
    fn profile(&self) -> Option<&str> {
        let mut words = self.arguments.iter().flat_map(|argument| argument.splitn(2, '='));
        words.find(|word| *word == "--profile")?;
        words.next()
    }
}

fn main() -> anyhow::Result<ExitCode> {
    let wants_server =
        env::args().any(|argument| matches!(&*argument, "postgres" | "--store=postgres"));
    let passed = match Cli::parse() {
        Cli::Light(task) if !wants_server => task.run()?,
        // It times its own code, so it is itself built with the profile to be measured.
        Cli::Bench(passed) => hand_over(passed.profile().unwrap_or("release"))?,
        _ => hand_over("release")?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The rest is a program of its own, so that the light checks never wait for it to build.
fn hand_over(profile: &str) -> io::Result<bool> {
    let status = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--profile", profile, "--package", "xtask"])
        .args(["--features", "trials", "--bin", "trials", "--"])
        .args(env::args_os().skip(1))
        .status()?;
    Ok(status.success())
}

#[test]
fn the_profile_is_found_however_it_is_spelt() {
    for (line, profile) in [
        ("cores --profile whole --json", Some("whole")),
        ("--profile=whole cores", Some("whole")),
        ("cores --json", None),
        ("--profile", None),
    ] {
        let passed = Passed { arguments: line.split(' ').map(String::from).collect() };
        assert_eq!(passed.profile(), profile, "{line}");
    }
}
