//! One file for each family of commands.

mod backup;
mod check;
mod check_targets;
mod decide;
mod demo;
mod erase;
mod evidence;
mod grants;
mod hook;
mod init;
mod init_hook;
mod init_upstream;
mod migrate;
mod read;
mod serve;
mod together;
mod watch;
mod work;

pub use hook::block;
use std::io::Write;

use clap::CommandFactory;
use pawl_config::Config;
use pawl_gate::{Act, Motion};

use crate::{
    args::{Cli, Command, Verdict},
    desk::Desk,
    failure::{Exit, Failure, Result},
    out::Out,
    remote::Remote,
    session::Session,
};

pub async fn run(Cli { config, server, command, .. }: Cli, out: &Out) -> Result {
    if let Command::Hook(args) = &command {
        return hook::run(&config, server, args).await;
    }
    if !matches!(command, Command::Mcp { .. } | Command::Serve { .. }) {
        crate::signals::exit_at_first()?;
    }
    if let Some(origin) = server {
        let key = command.approvers_key().ok_or_else(|| {
            Failure::Usage(
                "with --server you can read, decide and enrol; run this where the policy file is"
                    .into(),
            )
        })?;
        return at_desk(&command, &Desk::Remote(&Remote::log_in(origin, key, out).await?), out)
            .await;
    }
    // These need no store, or must not be the first use of one.
    match &command {
        Command::Demo => return demo::run(out),
        Command::Init(args) => return init::run(&config, args, out).await,
        Command::Token { name } => return serve::token(name, out),
        Command::Check { history } => return check::check(&config, *history, out).await,
        Command::ApplyPolicy { dry_run, here } => {
            return check::apply_policy(&config, *dry_run, *here, out).await;
        }
        Command::Verify(args) => return evidence::verify(&config, args, out).await,
        Command::Backup { file } => return backup::backup(&config, file, out).await,
        Command::Migrate => return migrate::run(&config, out),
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
    let session = match command.needs_only_the_store() {
        true => Session::for_stopping(&config, out).await?,
        false => Session::open(Config::load(&config)?).await?,
    };
    session.note_corrections(out).await?;
    let outcome = on_gate(command, &session, out).await;
    session.notifier.finish().await;
    outcome
}

async fn on_gate(command: Command, session: &Session, out: &Out) -> Result {
    match &command {
        Command::Propose(args) => work::propose(session, args, out).await,
        Command::Call(args) => work::call(session, args, out).await,
        Command::Mcp { agent, log_format } => serve::mcp(session, agent, *log_format, out).await,
        Command::Serve(args) => serve::serve(session, args, out).await,
        Command::Restored => backup::restored(session, out).await,
        Command::Erase(args) => erase::run(session, args, out).await,
        Command::Run => work::run(session, out).await,
        _ => at_desk(&command, &Desk::Here(session), out).await,
    }
}

async fn at_desk(command: &Command, desk: &Desk<'_>, out: &Out) -> Result {
    let (motion, signer, no_wait) = match command {
        Command::Status(_) => return read::status(desk, out).await,
        Command::Log { subject, .. } => return read::log(desk, subject.as_ref(), out).await,
        Command::Export { with_values, .. } => {
            return evidence::export(desk, *with_values, out).await;
        }
        Command::List(args) => return read::list(desk, args, out).await,
        Command::Show { id, full, .. } => return read::show(desk, id, *full, out).await,
        Command::Approve(args) => {
            return match &args.ids[..] {
                [] if args.watch => watch::run(desk, args, out).await,
                [id] if args.digest.len() < 2 => decide::approve(desk, id, args, out).await,
                _ if args.more => Err(Failure::Usage("--more is for one request".into())),
                _ => together::run(desk, args, out).await,
            };
        }
        Command::Reject(args) => return decide::vote(desk, Act::Reject, args, out).await,
        Command::Revoke(args) => return decide::vote(desk, Act::Revoke, args, out).await,
        Command::Cancel(args) => return decide::vote(desk, Act::Cancel, args, out).await,
        Command::Freeze(signer) => return decide::freeze(desk, signer, out).await,
        Command::Enroll { key } => return decide::enroll(desk, key.as_deref(), out).await,
        Command::Rollback { id, signer, no_wait } => {
            (Motion::rollback(id.parse()?), signer, *no_wait)
        }
        Command::Resolve { id, verdict, signer } => {
            (Motion::resolve(id.parse()?, *verdict == Verdict::Happened), signer, false)
        }
        Command::Adopt { scenario, signer } => (Motion::adopt(scenario), signer, false),
        Command::Grants(_) => return grants::list(desk, out).await,
        Command::Grant(args) => (grants::motion(args), &args.signer, false),
        Command::Thaw(signer) => (Motion::thaw(), signer, false),
        _ => unreachable!("`run` and `on_gate` have answered the rest"),
    };
    decide::motion(desk, &motion, signer, no_wait, out).await
}
