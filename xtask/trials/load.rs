//! `cargo xtask load`: what the gate adds to a passed call, and a crowd of agents on `pawl serve`.
//!
//! The upstream is another `pawl mcp`, and the call its `get_settings`.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use pawl_receipts::Digest;
use serde_json::{Value, json};

use crate::built::Profile;

const CALLS: usize = 2_000;

#[derive(clap::Args)]
pub struct Args {
    /// How many agents call at once
    #[arg(long, default_value_t = 100)]
    agents: usize,
    /// For how long
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The profile with which `pawl` is built
    #[arg(long, value_enum, default_value_t)]
    profile: Profile,
    /// Measure this build of `pawl` instead, such as an earlier release
    #[arg(long, value_name = "FILE", conflicts_with = "profile")]
    pawl: Option<PathBuf>,
}

/// Prints one JSON value. It fails on any error but the rate limit, and never on speed.
pub fn run(args: &Args) -> Result<bool> {
    let pawl = match &args.pawl {
        Some(file) => file.canonicalize()?,
        None => crate::built::pawl(args.profile.name())?,
    };
    let folder = tempfile::tempdir()?;
    let [near, far] = ["near", "far"].map(|name| folder.path().join(name).join("pawl.toml"));
    for config in [&near, &far] {
        ensure!(command(&pawl, config, &["init"]).output()?.status.success(), "pawl init failed");
    }
    let upstream = json!([pawl, "--config", far, "mcp"]);
    let mut policy = fs::read_to_string(&near)?
        + &format!("[upstreams.far]\ncommand = {upstream}\npass = [\"get_settings\"]\n");
    for agent in 0..=args.agents {
        let token = Digest::of_bytes(agent.to_string().as_bytes());
        policy += &format!(
            "[agents.a{agent}]\ntoken_sha256 = \"{token}\"\nmay_use = [\"release\", \"far\"]\n"
        );
    }
    fs::write(&near, policy)?;

    let mut server = Process::start(command(&pawl, &near, &["serve", "--listen", "127.0.0.1:0"]))?;
    let address = server.next()?["url"].as_str().context("no url")?.replace("http://", "");
    let (mut direct, mut piped) = (Process::mcp(&pawl, &far)?, Process::mcp(&pawl, &near)?);
    let mut remote = Remote::connect(&address, args.agents)?;
    // In turn, so that a noisy moment weighs on all three alike.
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..CALLS {
        times[0].push(timed(|| direct.exchange(&call("get_settings", json!({}))))?);
        times[1].push(timed(|| piped.exchange(&call("far_get_settings", json!({}))))?);
        times[2].push(timed(|| remote.exchange(&call("far_get_settings", json!({}))))?);
    }
    let [direct, piped, remote] =
        times.map(|mut times| *times.select_nth_unstable_by(CALLS / 2, f64::total_cmp).1);

    let (outcomes, resident) = crowd(args, &address, server.0.id())?;
    let report = json!({
        "profile": args.pawl.is_none().then(|| args.profile.name()),
        "median_ms": { "direct": direct, "added_by_stdio": piped - direct, "added_by_http": remote - direct },
        "agents": args.agents,
        "seconds": args.seconds,
        "outcomes": outcomes,
        "resident_mb_each_tenth": resident,
    });
    println!("{report:#}");
    Ok(outcomes.keys().all(|outcome| outcome == "ok" || outcome == "RATE_LIMITED"))
}

/// Each agent reads, passes a call, proposes, asks and withdraws, as fast as it is answered.
fn crowd(args: &Args, address: &str, server: u32) -> Result<(BTreeMap<String, u64>, Vec<u64>)> {
    let end = Instant::now() + Duration::from_secs(args.seconds);
    let agent = |number| -> Result<Vec<String>> {
        let (mut remote, mut outcomes) = (Remote::connect(address, number)?, Vec::new());
        let mut ask = |tool, arguments| -> Result<Value> {
            let mut reply = remote.exchange(&call(tool, arguments))?;
            outcomes.push(outcome(&reply));
            Ok(reply["result"]["structuredContent"]["id"].take())
        };
        while Instant::now() < end {
            ask("get_settings", json!({}))?;
            ask("far_get_settings", json!({}))?;
            let id = ask("propose_release", json!({ "max_parallel": 3, "rationale": "Load." }))?;
            if id.is_string() {
                ask("get_request", json!({ "id": id }))?;
                ask("withdraw_request", json!({ "id": id }))?;
            }
        }
        Ok(outcomes)
    };
    thread::scope(|threads| {
        let agents =
            Vec::from_iter((0..args.agents).map(|number| threads.spawn(move || agent(number))));
        let sample = |_| {
            thread::sleep(Duration::from_secs(args.seconds) / 10);
            let kilobytes =
                Command::new("ps").args(["-o", "rss=", "-p", &server.to_string()]).output()?.stdout;
            Ok(String::from_utf8(kilobytes)?.trim().parse::<u64>()? / 1024)
        };
        let resident = (0..10).map(sample).collect::<Result<_>>()?;
        let mut tally = BTreeMap::new();
        for agent in agents {
            agent
                .join()
                .ok()
                .context("an agent panicked")??
                .into_iter()
                .for_each(|outcome| *tally.entry(outcome).or_default() += 1);
        }
        Ok((tally, resident))
    })
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } })
}

fn outcome(reply: &Value) -> String {
    match reply["result"]["isError"].as_bool() {
        Some(false) => "ok".into(),
        _ => reply["result"]["structuredContent"]["reason"]
            .as_str()
            .map_or_else(|| reply.to_string(), Into::into),
    }
}

fn timed(exchange: impl FnOnce() -> Result<Value>) -> Result<f64> {
    let began = Instant::now();
    let (reply, took) = (exchange()?, began.elapsed());
    ensure!(outcome(&reply) == "ok", "{reply}");
    Ok(took.as_secs_f64() * 1000.0)
}

fn command(pawl: &Path, config: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(pawl);
    command
        .args(["--json", "--config"])
        .arg(config)
        .args(arguments)
        .env("HOME", config.with_file_name(""))
        .env_remove("SSH_AUTH_SOCK");
    command
}

struct Process(Child, BufReader<std::process::ChildStdout>);

impl Process {
    fn start(mut command: Command) -> Result<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self(child, output))
    }

    fn mcp(pawl: &Path, config: &Path) -> Result<Self> {
        let mut process = Self::start(command(pawl, config, &["mcp"]))?;
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "load", "version": "1" } });
        process.exchange(
            &json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }),
        )?;
        Ok(process)
    }

    fn next(&mut self) -> Result<Value> {
        let mut line = String::new();
        self.1.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    fn exchange(&mut self, message: &Value) -> Result<Value> {
        self.0.stdin.as_mut().context("no pipe")?.write_all(format!("{message}\n").as_bytes())?;
        self.next()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// One agent's connection, kept alive. Its token is its number.
struct Remote(BufReader<TcpStream>, usize);

impl Remote {
    fn connect(address: &str, agent: usize) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        Ok(Self(BufReader::new(stream), agent))
    }

    fn exchange(&mut self, message: &Value) -> Result<Value> {
        let (Self(stream, agent), body) = (self, message.to_string());
        let request = format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {agent}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.get_mut().write_all(request.as_bytes())?;
        let head = stream
            .lines()
            .take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
            .collect::<Result<Vec<_>, _>>()?;
        let length =
            head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.with_context(|| format!("no length in {head:?}"))?];
        stream.read_exact(&mut body)?;
        serde_json::from_slice(&body).with_context(|| format!("{head:?}"))
    }
}
