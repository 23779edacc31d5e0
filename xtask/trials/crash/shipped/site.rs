//! The folder that all servers run in: its policy, its keys and its targets.

use std::{
    env,
    fmt::{self, Write},
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use pawl_gate::ssh::PrivateKey;
use pawl_receipts::Digest;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    far_end::{REFUSED, SENDER},
    relay::{self, REFUSED_EXIT},
};

/// Every request needs both.
pub const APPROVERS: [&str; 2] = ["first", "second"];
/// Holds a server's name, which it passes on to the far ends.
pub const SERVER_VARIABLE: &str = "CRASH_SERVER";
const LANES_PER_TARGET: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Command,
    Url,
    McpStdio,
    McpHttp,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::File, Self::Command, Self::Url, Self::McpStdio, Self::McpHttp];

    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Command => "command",
            Self::Url => "url",
            Self::McpStdio => "mcp_stdio",
            Self::McpHttp => "mcp_http",
        }
    }

    pub fn is_upstream(self) -> bool {
        matches!(self, Self::McpStdio | Self::McpHttp)
    }
}

/// A scenario or an upstream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub kind: Kind,
    pub number: u8,
}

impl Place {
    /// A scenario has one effect at a time, so each lane needs its own. Lanes share an upstream.
    pub fn all() -> impl Iterator<Item = Self> {
        Kind::ALL.into_iter().flat_map(|kind| {
            let count = if kind.is_upstream() { 1 } else { LANES_PER_TARGET };
            (0..count).map(move |number| Self { kind, number })
        })
    }

    /// A file target's name and first text. Each has a format of its own, and the ticket twice, in two
    /// fields that move together.
    pub fn file(self) -> (String, &'static str) {
        let (ending, text) = match self.number {
            0 => ("json", "{\"ticket\": 0, /* again */ \"copy\": 0}\n"),
            1 => ("yaml", "ticket: 0\ncopy: 0 # again\n"),
            _ => ("env", "ticket=0\ncopy=0\n"),
        };
        (format!("{self}.{ending}"), text)
    }

    pub fn fields(self) -> &'static [&'static str] {
        if self.kind == Kind::File { &["ticket", "copy"] } else { &["ticket"] }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|place| place.to_string() == name)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.kind.name(), self.number)
    }
}

/// An agent, who makes one request after another of one place. Its name is also its token.
pub struct Lane {
    pub agent: String,
    pub place: Place,
}

pub fn lanes() -> impl Iterator<Item = Lane> {
    Place::all().flat_map(|place| {
        let count = if place.kind.is_upstream() { LANES_PER_TARGET } else { 1 };
        (0..count).map(move |number| Lane { agent: format!("agent_{place}_{number}"), place })
    })
}

pub fn key_of(name: &str) -> PrivateKey {
    PrivateKey::from_seed(Digest::of_bytes(name.as_bytes()).as_bytes())
}

#[derive(Clone)]
pub struct Site {
    pub folder: PathBuf,
    database: Option<String>,
}

impl Site {
    pub fn create(
        folder: &Path,
        pawl: &Path,
        far_end: SocketAddr,
        database: Option<String>,
    ) -> Result<Self> {
        let site = Self { folder: folder.into(), database };
        // Copies, as the originals may be rebuilt during the run.
        fs::copy(pawl, folder.join("pawl"))
            .with_context(|| format!("cannot copy {}", pawl.display()))?;
        fs::copy(env::current_exe()?, folder.join(relay::PROGRAM))
            .context("cannot copy this program")?;
        fs::write(folder.join("gate.key"), key_of("gate").to_openssh()?)?;
        fs::write(folder.join("pawl.toml"), site.policy(far_end)?)?;
        fs::create_dir(site.files())?;
        for place in Place::all().filter(|place| place.kind == Kind::File) {
            let (name, text) = place.file();
            fs::write(site.files().join(name), text)?;
        }
        site.run("apply-policy")?;
        Ok(site)
    }

    /// The folder of the file targets.
    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    pub fn pawl(&self) -> Command {
        let mut command = Command::new(self.folder.join("pawl"));
        command.arg("--json").current_dir(&self.folder).stdin(Stdio::null());
        command.env_clear().env("HOME", &self.folder);
        command.envs(self.database.as_ref().map(|url| ("DATABASE_URL", url)));
        command
    }

    /// How many receipts `pawl verify` found in order.
    pub fn verify(&self) -> Result<u64> {
        self.run("verify")?["rows"].as_u64().context("pawl verify counted no receipts")
    }

    fn run(&self, command: &str) -> Result<Value> {
        let output = self.pawl().arg(command).output().context("cannot start pawl")?;
        let said = String::from_utf8_lossy(&output.stdout);
        ensure!(output.status.success(), "pawl {command} failed: {said}");
        Ok(serde_json::from_str(&said)?)
    }

    fn policy(&self, far_end: SocketAddr) -> Result<String> {
        let store = match self.database {
            Some(_) => r#"{ url_env = "DATABASE_URL" }"#,
            None => r#""pawl.db""#,
        };
        let mut policy = format!(
            "store = {store}\nsigning_key = \"gate.key\"\nlease = \"500ms\"\n\n\
             [approval]\nexpires = \"1d\"\nquorum = {{ low = 2, medium = 2, high = 2, critical = 2 }}\n\n\
             [approvers]\n"
        );
        for name in APPROVERS {
            writeln!(policy, "{name} = \"{}\"", key_of(name).public_key())?;
        }
        for Lane { agent, place } in lanes() {
            let token = Digest::of_bytes(agent.as_bytes());
            writeln!(policy, "\n[agents.{agent}]\ntoken_sha256 = \"{token}\"")?;
            writeln!(policy, "may_use = [\"{place}\"]")?;
        }
        for place in Place::all() {
            if place.kind.is_upstream() {
                writeln!(policy, "\n[upstreams.{place}]\ngate = {{ act = \"medium\" }}")?;
            } else {
                writeln!(policy, "\n[scenarios.{place}]\ntogether = {}", place.fields().len() > 1)?;
                for field in place.fields() {
                    writeln!(
                        policy,
                        "\n[scenarios.{place}.fields.{field}]\nlabel = \"Ticket\"\n\
                         description = \"The latest to land.\"\ntype = \"integer\"\n\
                         minimum = 0\nmaximum = 1000000000\ninitial = 0"
                    )?;
                }
                writeln!(policy, "\n[scenarios.{place}.target]")?;
            }
            policy += &target(place, far_end);
        }
        Ok(policy)
    }
}

/// The keys that say how `place` is reached. Only the first command and URL can be observed.
fn target(place: Place, far_end: SocketAddr) -> String {
    let url = format!("http://{far_end}/{place}");
    let relay = |job| json!(relay::command_line(job, far_end, place));
    let by_command = |job| format!("command = {}\nenv = [\"{SERVER_VARIABLE}\"]\n", relay(job));
    let by_url = format!("url = \"{url}\"\nheaders_env = {{ {SENDER} = \"{SERVER_VARIABLE}\" }}\n");
    let observe =
        |how: Value| if place.number == 0 { format!("observe = {how}\n") } else { String::new() };
    match place.kind {
        Kind::File => format!("file = \"files/{}\"\n", place.file().0),
        Kind::Command => format!(
            "{}no_effect = [{REFUSED_EXIT}]\n{}",
            by_command("apply"),
            observe(relay("observe"))
        ),
        Kind::Url => format!("{by_url}no_effect = [{REFUSED}]\n{}", observe(json!(url))),
        Kind::McpStdio => by_command("mcp"),
        Kind::McpHttp => by_url,
    }
}
