//! `demo`: runs this same program, step by step, in a temporary folder, and checks each step.

use std::{
    env, fs,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Command, Output, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::init::{self, Scaffold, new_key};
use crate::{
    failure::{Exit, Failure, Result},
    out::{Line, Out, Tone},
};

const LEASE: Duration = Duration::from_millis(500);
const KILLED: i32 = -9;

pub fn run(out: &Out) -> Result {
    let folder = tempfile::tempdir()?;
    let mut files = Scaffold::new(folder.path());
    let (head, lead) = (init::HEAD.replace("APPROVER", "lead"), new_key()?);
    let lease = format!("lease = \"{}ms\"\n", LEASE.as_millis());
    files.file(
        "pawl.toml",
        [&lease, &head, init::SCENARIO, include_str!("../../templates/demo.toml")].concat(),
    );
    files.file("release.toml", init::TARGET);
    files.file("site.json", "{\"maintenance\": false}\n");
    files.file("keys/lead.pub", lead.public_key().to_string());
    files.key_pair("lead.key", &lead)?;
    files.key_pair("gate.key", &new_key()?)?;
    files.write()?;

    let mut stage = Stage { folder: folder.path(), out, steps: Vec::new() };
    story(&mut stage)?;
    let end = Line::toned(Tone::Good, "All of that really happened.")
        .text(" To do it with your own files: pawl init");
    out.result(&json!({ "ok": true, "steps": stage.steps }), [Line::default(), end])?;
    Ok(Exit::Done)
}

fn story(stage: &mut Stage<'_>) -> Result<()> {
    stage.act("An agent asks for what policy forbids. Nobody is even asked.")?;
    stage.propose("release", "require_signed", "false", "Signing slows us down.", 1)?;

    stage.act("It proposes two changes. Nothing has happened yet.")?;
    let three = stage.propose("release", "max_parallel", "3", "The queue is long.", 0)?;
    let six = stage.propose("release", "max_parallel", "6", "Faster still.", 0)?;
    stage.file("release.toml", "max_parallel = 2")?;

    stage.act("A person signs the digest of exactly what they saw, and the file changes.")?;
    stage.approve(&three, 0)?;
    stage.file("release.toml", "max_parallel = 3")?;

    stage.act("The other proposal was assessed against the old value, so it is stale.")?;
    stage.approve(&six, 1)?;

    stage.act("A worker is killed just after its write, before it can record it.")?;
    let page = stage.propose("site", "maintenance", "true", "The database is moving.", 0)?;
    stage.approve(&page, KILLED)?;
    thread::sleep(LEASE + Duration::from_millis(100));

    stage.act("Once its lease is over, recovery only looks. There is one write, not two.")?;
    let recovered = stage.pawl(&["run"], 0)?;
    let writes = fs::read_to_string(stage.folder.join("writes.log"))?.lines().count();
    require(
        writes == 1 && recovered.contains("done"),
        "the effect was not recovered with exactly one write",
    )?;
    stage.say(Line::toned(Tone::Faint, "$ wc -l writes.log"))?;
    stage.say(Line::new(format!("{writes} writes.log")))?;

    stage.act("The first change is rolled back.")?;
    stage.pawl(&["rollback", &three.0, "--key", "lead.key", "--why", "Error rates rose."], 0)?;
    stage.file("release.toml", "max_parallel = 2")?;

    stage.act("Every step left a receipt, which anyone with the gate's public key can verify.")?;
    let evidence = String::from_utf8_lossy(&stage.quietly(&["export"])?.stdout).into_owned();
    fs::write(stage.folder.join("evidence.jsonl"), &evidence)?;
    stage.say(Line::toned(Tone::Faint, "$ pawl export > evidence.jsonl"))?;
    stage.pawl(&["verify", "evidence.jsonl", "--gate-key", "gate.key.pub"], 0)?;

    stage.act("Someone edits the evidence to hide the denial, and is caught.")?;
    fs::write(stage.folder.join("evidence.jsonl"), evidence.replace("\"denied\"", "\"expired\""))?;
    stage.pawl(&["verify", "evidence.jsonl", "--gate-key", "gate.key.pub"], 1).map(drop)
}

fn require(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Failure::Machine(format!("the demo went wrong: {fault}"))) }
}

struct Stage<'a> {
    folder: &'a Path,
    out: &'a Out,
    steps: Vec<Value>,
}

/// A request's id and digest.
struct Asked(String, String);

impl Stage<'_> {
    fn say(&self, line: Line) -> Result<()> {
        Ok(self.out.lines((!self.out.is_json()).then(|| Line::new("   ").then(line)))?)
    }

    fn act(&mut self, title: &str) -> Result<()> {
        self.steps.push(json!({ "title": title, "commands": [] }));
        let lines =
            [Line::default(), Line::toned(Tone::Strong, format!("{}. {title}", self.steps.len()))];
        Ok(self.out.lines(lines.into_iter().filter(|_| !self.out.is_json()))?)
    }

    fn quietly(&self, arguments: &[&str]) -> Result<Output> {
        Ok(Command::new(env::current_exe()?)
            .args(arguments)
            .current_dir(self.folder)
            .env("XDG_STATE_HOME", self.folder)
            .stdin(Stdio::null())
            .output()?)
    }

    /// Shows a command and its output. `expected` is its exit status, or minus the signal that ends it.
    fn pawl(&mut self, arguments: &[&str], expected: i32) -> Result<String> {
        let quote = |argument: &&str| {
            if argument.contains(' ') { format!("'{argument}'") } else { argument.to_string() }
        };
        let command = format!("pawl {}", Vec::from_iter(arguments.iter().map(quote)).join(" "));
        self.say(Line::toned(Tone::Faint, format!("$ {command}")))?;
        let Output { status, stdout, stderr } = self.quietly(arguments)?;
        let text = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
        for line in text
            .lines()
            .filter(|line| !line.starts_with("next: "))
            .chain(status.signal().map(|_| "Killed"))
        {
            self.say(Line::new(line))?;
        }
        let ended = status.code().or(status.signal().map(|signal| -signal));
        if let Some(commands) =
            self.steps.last_mut().and_then(|step| step["commands"].as_array_mut())
        {
            commands.push(json!({ "command": command, "exit": ended, "output": text }));
        }
        require(ended == Some(expected), &format!("{command} ended with {status}")).map(|()| text)
    }

    fn propose(
        &mut self,
        scenario: &str,
        field: &str,
        value: &str,
        why: &str,
        expected: i32,
    ) -> Result<Asked> {
        self.pawl(
            &["propose", scenario, field, value, "--why", why, "--agent", "release_bot"],
            expected,
        )?;
        let newest: Value =
            serde_json::from_slice(&self.quietly(&["list", "--limit", "1", "--json"])?.stdout)
                .unwrap_or_default();
        let text = |key| newest[0][key].as_str().unwrap_or_default().to_owned();
        Ok(Asked(text("id"), text("digest")))
    }

    fn approve(&mut self, Asked(id, digest): &Asked, expected: i32) -> Result<String> {
        self.pawl(&["approve", id, "--key", "lead.key", "--digest", digest], expected)
    }

    fn file(&self, name: &str, expected: &str) -> Result<()> {
        let text = fs::read_to_string(self.folder.join(name))?;
        self.say(Line::toned(Tone::Faint, format!("$ tail -n 1 {name}")))?;
        self.say(Line::new(text.lines().last().unwrap_or_default()))?;
        require(text.contains(expected), &format!("{name} does not hold {expected}"))
    }
}
