//! What `cargo xtask` hands over: whatever needs the whole gate, an optimised build or a server.

mod bench;
mod built;
mod crash;
mod e2e;
mod load;
mod simulate;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Cli {
    #[command(flatten)]
    Light(xtask::Task),
    /// Runs the real gate through seeded faults, on a fake clock, store and target
    Simulate(simulate::Args),
    /// Kills real workers or servers, and counts every write
    Crash(crash::Args),
    /// Runs the suites that need real servers and clients
    E2e(e2e::Args),
    /// Times ours and the peers in turn, and prints medians and ratios
    Bench(bench::Args),
    /// Measures what the gate adds to a passed call, then puts a crowd of agents on `pawl serve`
    Load(load::Args),
}

fn main() -> anyhow::Result<ExitCode> {
    let passed = match Cli::parse() {
        Cli::Light(task) => task.run()?,
        Cli::Simulate(args) => simulate::run(&args)?,
        Cli::Crash(args) => crash::run(&args)?,
        Cli::E2e(args) => e2e::run(&args)?,
        Cli::Bench(args) => bench::run(&args)?,
        Cli::Load(args) => load::run(&args)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
