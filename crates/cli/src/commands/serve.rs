//! `mcp`, `serve` and `token`.

use std::{fs, io, path::Path};

use pawl_gate::Agent;
use pawl_receipts::Digest;
use pawl_server::Server;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    args::{LogFormat, Serve},
    failure::{Exit, Failure, Result},
    logging,
    out::{Line, Out, Tone},
    session::Session,
    show, signals,
};

/// Room for the most connections that are kept, and as many effects and upstreams again.
const DESCRIPTORS: u64 = 4_096;

/// The usual soft limit is low, and only a default. If it stays, fewer connections are kept.
fn allow_descriptors() {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < DESCRIPTORS) {
        limit.current = Some(limit.maximum.map_or(DESCRIPTORS, |most| most.min(DESCRIPTORS)));
        _ = setrlimit(Resource::Nofile, limit);
    }
}

fn server(session: &Session) -> Server {
    let public_url = session.config.public_url();
    public_url.into_iter().fold(Server::new(session.gate.clone()), Server::public_origin)
}

/// Starts the log, with what this process cannot do.
async fn begin(session: &Session, log_format: LogFormat, out: &Out) -> Result<()> {
    logging::start(log_format);
    session.note_unready_targets(out);
    let overview = session.gate.overview().await?;
    if overview.frozen {
        show::frozen(overview.freeze.as_ref()).into_iter().for_each(|line| out.aside(line));
    }
    if let Some(why) = session.forgetfulness().await? {
        out.aside(Line::toned(Tone::Wary, "warning: ").text(why));
    }
    Ok(())
}

/// A server stops at a signal, or with an error once its folder's files are no longer the targets.
async fn until(stop: impl Future<Output = ()>, session: &Session, exit: &mut Result) {
    tokio::select! {
        () = stop => {}
        why = session.displaced() => *exit = Err(Failure::Usage(why)),
    }
}

pub async fn mcp(session: &Session, agent: &str, log_format: LogFormat, out: &Out) -> Result {
    let (_dispatching, stop) = (session.announce_dispatching()?, signals::stop_at_first()?);
    begin(session, log_format, out).await?;
    let mut exit = Ok(Exit::Done);
    server(session).stdio(Agent::unverified(agent), until(stop, session, &mut exit)).await;
    exit
}

fn metrics_token(file: &Path) -> Result<String> {
    let text = fs::read_to_string(file).map_err(|error| Failure::file(file, error))?;
    let token = text.trim();
    match token.len() >= 16 && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(token.into()),
        false => Err(Failure::file(
            file,
            "it must hold one token of at least 16 ASCII characters, with no byte order mark; make one with openssl rand -hex 32",
        )),
    }
}

pub async fn serve(session: &Session, args: &Serve, out: &Out) -> Result {
    let (address, mut server) = (&args.listen, server(session));
    if let Some(file) = &args.metrics_token {
        server = server.metrics(&metrics_token(file)?);
    }
    // Only an export needs it, and that says so if it is missing.
    if let Ok(key) = super::evidence::gate_key(&session.config) {
        server = server.signing_key(key);
    }
    let listener = TcpListener::bind(address).await.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidInput => {
            Failure::Usage("give --listen an address and a port, such as 127.0.0.1:7295".into())
        }
        _ => Failure::Machine(format!("cannot listen on {address}: {error}")),
    })?;
    let (_dispatching, stop, address) =
        (session.announce_dispatching()?, signals::stop_at_first()?, listener.local_addr()?);
    begin(session, args.log_format, out).await?;
    if !address.ip().is_loopback() {
        out.aside(
            Line::toned(Tone::Wary, "warning: ").text(
                "this is plain HTTP, so tokens travel in the clear; put a TLS proxy in front",
            ),
        );
    }
    let is_localhost =
        address.ip().is_unspecified() || ["127.0.0.1", "::1"].contains(&&*address.ip().to_string());
    if !is_localhost && session.config.public_url().is_none() {
        out.aside(
            Line::toned(Tone::Wary, "warning: ")
                .text("this address is not localhost, so the approval page needs public_url"),
        );
    }
    let url = format!("http://{address}");
    let page = session
        .config
        .public_url()
        .map_or_else(|| format!("http://localhost:{}", address.port()), Into::into);
    out.result(
        &json!({ "url": url, "mcp": format!("{url}/mcp"), "page": page }),
        [Line::new(format!(
            "Listening on {url}, with MCP at {url}/mcp and the approval page at {page}"
        ))],
    )?;
    allow_descriptors();
    let mut exit = Ok(Exit::Done);
    server.http(listener, until(stop, session, &mut exit)).await?;
    exit
}

pub fn token(agent: &str, out: &Out) -> Result {
    let token = format!("pawl_{}", Digest::of_bytes(&super::init::random()?));
    let digest = Digest::of_bytes(token.as_bytes());
    let lines = [
        Line::new("Give the agent this bearer token. It is shown once, and stored nowhere:"),
        Line::default(),
        Line::toned(Tone::Strong, &token),
        Line::default(),
        Line::new(
            "Add this to the policy file, list what the agent may use, and run pawl apply-policy:",
        ),
        Line::default(),
        Line::new(format!("[agents.{agent}]")),
        Line::new(format!("token_sha256 = \"{digest}\"")),
        Line::new("may_use = []"),
    ];
    out.result(&json!({ "agent": agent, "token": token, "token_sha256": digest }), lines)?;
    Ok(Exit::Done)
}
