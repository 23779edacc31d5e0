//! How people reach the gate: agents over MCP, approvers through `/api/v1`. Whoever gets no answer
//! asks again, of any server that is up.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::sleep,
    time::Instant,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{PATIENCE, Run, http, ledger::ServerNumber, site::key_of};
use crate::crash::random_ms;

/// Refusals that asking again may get past.
const PASSING: [&str; 5] =
    ["UNAVAILABLE", "RATE_LIMITED", "BLOCKED", "TARGET_NOT_READY", "UNAUTHENTICATED"];

/// What was asked for, or the reason of a refusal.
pub type Answer = Result<Value, String>;

#[derive(Default)]
pub struct Client {
    /// The approvers' tokens, which every server takes.
    tokens: Mutex<BTreeMap<&'static str, String>>,
}

impl Client {
    fn tokens(&self) -> MutexGuard<'_, BTreeMap<&'static str, String>> {
        self.tokens.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn token(&self, approver: &'static str, server: SocketAddr) -> Result<String> {
        let mut tokens = self.tokens();
        if let Some(token) = tokens.get(approver) {
            return Ok(token.clone());
        }
        let post = |route: &str, body: &Value| {
            exchange(server, &format!("POST /api/v1/{route}"), "none", body).map(|(_, body)| body)
        };
        let key = key_of(approver);
        let offer = post("challenges", &json!({ "keys": [key.public_key().to_string()] }))?;
        let mut login = json!({
            "approver": approver,
            "challenge": offer["challenge"],
            "origin": format!("http://{server}"),
        });
        let mut message = login.clone();
        message["version"] = json!(1);
        login["signature"] =
            json!(key.sign("pawl-login", &pawl_receipts::canonical_json(&message)?)?);
        let answer = post("logins", &login)?;
        let token = answer["token"].as_str().with_context(|| format!("no login: {answer}"))?;
        tokens.insert(approver, token.into());
        Ok(token.into())
    }
}

/// An agent calls a tool, which must answer with a request.
pub fn call(run: &Run, agent: &str, tool: &str, arguments: Value) -> Result<Answer> {
    let params = json!({ "name": tool, "arguments": arguments });
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    insist(run, tool, |_, server| {
        let (_, reply) = exchange(server, "POST /mcp", agent, &message)?;
        let said = &reply["result"]["structuredContent"];
        match said["id"].is_string() {
            true => Ok(Ok(said.clone())),
            false => refusal(said).with_context(|| reply.to_string()),
        }
    })
}

/// An approver uses a route. `leaving` hears of each server just before the body is sent to it.
pub fn api(
    run: &Run,
    approver: &'static str,
    line: &str,
    body: &Value,
    leaving: impl Fn(ServerNumber),
) -> Result<Answer> {
    insist(run, line, |number, server| {
        let token = run.client.token(approver, server)?;
        leaving(number);
        let (status, answer) = exchange(server, line, &token, body)?;
        if status == 401 {
            run.client.tokens().remove(approver);
        }
        if status == 200 { Ok(Ok(answer)) } else { refusal(&answer) }
    })
}

/// A refusal that stands is an answer. Anything else is an error, and so is tried again.
fn refusal(said: &Value) -> Result<Answer> {
    let reason = said["reason"].as_str().filter(|reason| !PASSING.contains(reason));
    Ok(Err(reason.with_context(|| said.to_string())?.into()))
}

fn insist(
    run: &Run,
    what: &str,
    attempt: impl Fn(ServerNumber, SocketAddr) -> Result<Answer>,
) -> Result<Answer> {
    let began = Instant::now();
    loop {
        let outcome = match run.servers.any() {
            Some((number, server)) => attempt(number, server),
            None => Err(anyhow!("no server is up")),
        };
        match outcome {
            Ok(answer) => return Ok(answer),
            Err(error) if began.elapsed() > PATIENCE => bail!("{what} got no answer: {error:#}"),
            Err(_) => sleep(random_ms(10..50)),
        }
        ensure!(!run.is_over(), "{what} had no answer when the run ended");
    }
}

fn exchange(server: SocketAddr, line: &str, token: &str, body: &Value) -> Result<(u16, Value)> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let header = format!("Authorization: Bearer {token}");
    let response = http::send(server, line, &header, body.as_bytes())?;
    Ok((response.status, serde_json::from_slice(&response.body)?))
}
