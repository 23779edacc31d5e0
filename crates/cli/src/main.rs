//! The `pawl` command. It reads the policy file and wires the libraries together; it decides nothing.

mod args;
mod commands;
mod desk;
mod failure;
mod heap;
mod home;
mod keys;
mod logging;
mod notify;
mod out;
mod remote;
mod session;
mod show;
mod signals;

use clap::Parser;
use pawl_targets::Upstream;

use crate::{
    args::{Cli, Command},
    failure::{Exit, Failure},
    out::{Line, Out},
};

fn main() {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit()
        }
        // A hook's host blocks the call only if there is a reason on standard error.
        let has = |word: &str| std::env::args_os().any(|argument| argument == word);
        let out = Out::new(has("--json") && !has("hook"));
        let usage = error.render().to_string();
        match out.is_json() {
            true => _ = Failure::Usage(usage).report(&out),
            // It quotes the arguments, which may be anyone's text.
            false => usage.lines().for_each(|line| out.aside(Line::new(line))),
        }
        std::process::exit(Exit::Usage as i32)
    });
    if matches!(cli.command, Command::Serve { .. } | Command::Mcp { .. }) {
        heap::use_one();
    }
    let is_hook = matches!(cli.command, Command::Hook(_));
    if is_hook {
        std::panic::set_hook(Box::new(|panic| {
            commands::block(&format!("pawl has a bug: {panic}"))
        }));
    }
    let out = Out::new(cli.json).logging_as(cli.command.log_format());
    let runtime = tokio::runtime::Runtime::new();
    let outcome = match &runtime {
        Ok(runtime) => runtime.block_on(async {
            let outcome = commands::run(cli, &out).await;
            Upstream::all_ended().await;
            outcome
        }),
        Err(error) => Err(Failure::Machine(error.to_string())),
    };
    let exit: Exit = outcome.unwrap_or_else(|failure| match is_hook {
        true => commands::block(&failure.in_words()),
        false => failure.report(&out),
    });
    signals::exit(exit as i32)
}
