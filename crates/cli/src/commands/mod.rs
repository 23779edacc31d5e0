//! One file for each family of commands.

mod check;
mod decide;
mod demo;
mod evidence;
mod init;
mod init_upstream;
mod read;
mod serve;
mod watch;
mod work;

use std::io::Write;

use clap::CommandFactory;
use pawl_gate::{Act, Motion};

use crate::{
    args::{Cli, Command, Verdict},
    config::Config,
    failure::{Exit, Result},
    out::Out,
    session::Session,
};

pub async fn run(Cli { config, command, .. }: Cli, out: &Out) -> Result {
    if !matches!(command, Command::Mcp { .. } | Command::Serve { .. }) {
        crate::signals::exit_at_first()?;
    }
    // These need no store, or must not be the first use of one.
    match &command {
        Command::Demo => return demo::run(out),
        Command::Init(args) => return init::run(&config, args, out).await,
        Command::Token { name } => return serve::token(name, out),
        Command::Check => return check::check(&config, out).await,
        Command::ApplyPolicy { dry_run } => {
            return check::apply_policy(&config, *dry_run, out).await;
        }
        Command::Verify(args) => return evidence::verify(&config, args, out).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "pawl", &mut script);
            match out.is_json() {
                true => out.json(&String::from_utf8_lossy(&script))?,
                false => std::io::stdout().write_all(&script)?,
            }
            return Ok(Exit::Done);
        }
        _ => {}
    }
    let session = Session::open(Config::load(&config)?).await?;
    let outcome = on_gate(command, &session, out).await;
    session.notifier.finish().await;
    outcome
}

async fn on_gate(command: Command, session: &Session, out: &Out) -> Result {
    match command {
        Command::Status => read::status(session, out).await,
        Command::List(args) => read::list(session, &args, out).await,
        Command::Show { id } => read::show(session, &id, out).await,
        Command::Log { subject } => read::log(session, subject.as_ref(), out).await,
        Command::Propose(args) => work::propose(session, &args, out).await,
        Command::Mcp { agent } => serve::mcp(session, &agent, out).await,
        Command::Serve { listen } => serve::serve(session, &listen, out).await,
        Command::Run => work::run(session, out).await,
        Command::Approve(args) => match &args.id {
            Some(id) => decide::approve(session, id, &args, out).await,
            None => watch::run(session, &args, out).await,
        },
        Command::Reject(args) => decide::vote(session, Act::Reject, &args, out).await,
        Command::Revoke(args) => decide::vote(session, Act::Revoke, &args, out).await,
        Command::Cancel(args) => decide::vote(session, Act::Cancel, &args, out).await,
        Command::Rollback { id, signer, no_wait } => {
            decide::motion(session, Motion::Rollback(id.parse()?), &signer, no_wait, out).await
        }
        Command::Resolve { id, verdict, signer } => {
            decide::motion(
                session,
                Motion::Resolve(id.parse()?, verdict == Verdict::Happened),
                &signer,
                false,
                out,
            )
            .await
        }
        Command::Adopt { scenario, signer } => {
            decide::motion(session, Motion::Adopt(scenario), &signer, false, out).await
        }
        Command::Thaw(signer) => decide::motion(session, Motion::Thaw, &signer, false, out).await,
        Command::Freeze(signer) => decide::freeze(session, &signer, out).await,
        Command::Export { with_values } => evidence::export(session, with_values, out).await,
        Command::Demo
        | Command::Init(_)
        | Command::Token { .. }
        | Command::Check
        | Command::ApplyPolicy { .. }
        | Command::Verify(_)
        | Command::Completions { .. } => {
            unreachable!("`run` has answered these")
        }
    }
}
