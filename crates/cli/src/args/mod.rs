//! The command line.

mod agent;
mod upkeep;

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

pub use agent::{Call, Hook, Host, Propose};
use clap::{
    Args, Parser, Subcommand, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use pawl_control::Risk;
use pawl_gate::{Status, Subject};
use pawl_receipts::{Digest, Timestamp};
pub use upkeep::{Erase, LogFormat, Serve};

/// Where `serve` listens unless it is told otherwise.
pub const PORT: u16 = 7295;

/// Lets an AI agent change real things without being trusted
#[derive(Parser)]
#[command(
    name = "pawl",
    version,
    after_help = "\
Start with:
  pawl demo    the whole story, in a temporary folder
  pawl init    a working policy file of your own

Exit status: 0 done as asked, 1 refused, 2 bad usage or policy file, 3 an effect did not end done,
4 the store or machine failed."
)]
pub struct Cli {
    /// The policy file
    #[arg(long, global = true, value_name = "FILE", default_value = "pawl.toml")]
    pub config: PathBuf,
    /// Work through this pawl serve, with only your SSH key: to read, decide or enrol; for hook, with PAWL_TOKEN
    #[arg(long, global = true, value_name = "URL", value_parser = crate::remote::origin)]
    pub server: Option<String>,
    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Tell the whole story in a temporary folder, all of it really happening
    #[command(after_help = "Example:\n  pawl demo")]
    Demo,
    /// Write a short policy file, the gate's key and a sample target, and enrol your SSH key
    #[command(
        after_help = "Examples:\n  pawl init\n  pawl init --key ~/.ssh/work.pub --name lead\n  pawl init --hook codex\n  pawl init --upstream -- npx -y @modelcontextprotocol/server-filesystem ./docs"
    )]
    Init(Init),
    /// Check the policy file and run its examples, changing nothing
    #[command(
        after_help = "Examples:\n  pawl check --config staging/pawl.toml\n  pawl check --history 7d"
    )]
    Check {
        /// Also list each stored request since then whose verdict this file would change: an age such as 7d, or a date
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        history: Option<Timestamp>,
    },
    /// Show each scenario's desired and observed values, the grants and budgets, and what is open
    #[command(after_help = "Example:\n  pawl status --json")]
    Status(Reader),
    /// List requests, newest first
    #[command(
        after_help = "Examples:\n  pawl list --open\n  pawl list --status failed --subject scenario/release\n  pawl list --since 7d --approver lead --text refund"
    )]
    List(List),
    /// Show one request in full
    #[command(after_help = "Example:\n  pawl show release-1m3v9x0q2k7ab")]
    Show {
        /// The request
        id: String,
        /// Show unchanged lines too
        #[arg(long)]
        full: bool,
        #[command(flatten)]
        reader: Reader,
    },
    /// Print the receipts, oldest first
    #[command(after_help = "Examples:\n  pawl log\n  pawl log --subject scenario/release --json")]
    Log {
        /// Only the chain of gate, grants, scenario/NAME or tool/NAME
        #[arg(long)]
        subject: Option<Subject>,
        #[command(flatten)]
        reader: Reader,
    },
    /// Make the policy file the active policy
    #[command(after_help = "Examples:\n  pawl apply-policy --dry-run\n  pawl apply-policy")]
    ApplyPolicy {
        /// Only list what would go stale
        #[arg(long)]
        dry_run: bool,
        /// Make this folder's files and programs the targets, although the store knows another folder
        #[arg(long, conflicts_with = "dry_run")]
        here: bool,
    },
    /// Propose a change, as an agent would
    #[command(
        after_help = "Example:\n  pawl propose release max_parallel 3 --why 'The queue is long.' --request-id r1\n  pawl propose web min=6 max=10 --why 'A sale begins.'"
    )]
    Propose(Propose),
    /// Ask for a call of a tool under [tools], as an agent would
    #[command(
        after_help = "Example:\n  pawl call refund '{\"order\": \"A1\", \"amount\": 20}' --why 'It came broken.'"
    )]
    Call(Call),
    /// Gate a coding agent's own tools: read one hook event, and exit 0 to let it through or 2 to block it
    #[command(
        after_help = "Example, as pawl init --hook sets it up:\n  pawl --config /srv/gate/pawl.toml hook --wait 9m"
    )]
    Hook(Hook),
    /// See a request, and approve exactly that
    #[command(
        after_help = "Examples:\n  pawl approve release-1m3v9x0q2k7ab\n  pawl approve ID --key ~/.ssh/id_ed25519 --digest DIGEST\n  pawl approve ID --more --for 2h\n  pawl approve --all\n  pawl approve --watch"
    )]
    Approve(Approve),
    /// Turn a pending request down
    #[command(after_help = "Example:\n  pawl reject ID --why 'Not during the sale.'")]
    Reject(Decide),
    /// Take your own approval back
    #[command(after_help = "Example:\n  pawl revoke ID --why 'I misread it.'")]
    Revoke(Decide),
    /// End a request or a grant, or stop an effect that was sent from being sent again
    #[command(after_help = "Example:\n  pawl cancel ID")]
    Cancel(Decide),
    /// Let one agent use some tools or scenarios for a while, with no further vote
    #[command(
        after_help = "Example:\n  pawl grant coder write_file edit_file --for 2h --when \"under(args.path, '/srv/app')\" --why 'The refactoring.'"
    )]
    Grant(Grant),
    /// List the live grants, with what is left of each
    #[command(after_help = "Example:\n  pawl grants --json")]
    Grants(Reader),
    /// Undo a scenario's latest change
    #[command(after_help = "Example:\n  pawl rollback ID --why 'Error rates rose.'")]
    Rollback {
        /// The change
        id: String,
        #[command(flatten)]
        signer: Signer,
        /// Do not wait for the effect's outcome
        #[arg(long)]
        no_wait: bool,
    },
    /// Attest what became of an effect whose outcome is unknown
    #[command(
        after_help = "Example:\n  pawl resolve ID happened --why 'It is in the service log.'"
    )]
    #[command(mut_arg("why", |why| why.required(true).help("How you know")))]
    Resolve {
        /// The request
        id: String,
        /// What you found
        verdict: Verdict,
        #[command(flatten)]
        signer: Signer,
    },
    /// Take what a scenario's target holds as the desired values
    #[command(
        after_help = "Example:\n  pawl adopt release --why 'Changed by hand during the incident.'"
    )]
    Adopt {
        /// The scenario
        scenario: String,
        #[command(flatten)]
        signer: Signer,
    },
    /// Stop all dispatch
    #[command(after_help = "Example:\n  pawl freeze --why 'Incident in progress.'")]
    Freeze(Signer),
    /// Ask to let dispatch resume
    #[command(after_help = "Example:\n  pawl thaw --why 'The incident is over.'")]
    Thaw(Signer),
    /// Get a link that enrols one passkey for the approval page, within ten minutes
    #[command(
        after_help = "Examples:\n  pawl enroll\n  pawl --server https://pawl.example.com enroll --key ~/.ssh/id_ed25519"
    )]
    Enroll {
        /// Your OpenSSH key, which vouches for the link [default: whichever key in ssh-agent or ~/.ssh is an approver's]
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Dispatch and recover what is due, then exit
    #[command(after_help = "Example:\n  pawl run")]
    Run,
    /// Write the evidence to standard output, under a signed checkpoint
    #[command(after_help = "Example:\n  pawl export > evidence.jsonl")]
    Export {
        /// Include values, arguments, rationales and results
        #[arg(long)]
        with_values: bool,
        #[command(flatten)]
        reader: Reader,
    },
    /// Check an export, or the store in place
    #[command(
        after_help = "Examples:\n  pawl verify\n  pawl verify evidence.jsonl --gate-key gate.key.pub --checkpoint last-month.jsonl"
    )]
    Verify(Verify),
    /// Serve one agent over MCP on standard input and output, and dispatch meanwhile
    #[command(
        after_help = "Example, as an MCP client would start it:\n  pawl --config /srv/gate/pawl.toml mcp --agent release_bot"
    )]
    Mcp {
        /// The agent's name; if it is under [agents], its may_use holds
        #[arg(long, value_name = "NAME", default_value = "agent", value_parser = plain_name)]
        agent: String,
        /// How to write the log
        #[arg(long, value_name = "FORMAT", default_value = "text")]
        log_format: LogFormat,
    },
    /// Serve the approval page, and agents over MCP at /mcp, and dispatch meanwhile
    #[command(after_help = "Examples:\n  pawl serve\n  pawl serve --listen 0.0.0.0:7295")]
    Serve(Serve),
    /// Write a verified copy of a SQLite store, while it is in use
    #[command(after_help = "Example:\n  pawl backup /var/backups/pawl-2026-03-01.db")]
    Backup {
        /// The copy, which must not exist
        file: PathBuf,
    },
    /// Bring a stopped SQLite store to the newest format, which takes less than half the space
    #[command(after_help = "Example:\n  pawl migrate")]
    Migrate,
    /// Say that the store was restored from a backup: freeze, and put all that is open in doubt
    #[command(after_help = "Example:\n  pawl restored")]
    Restored,
    /// Delete the arguments, results, previews and rationales of requests that have ended
    #[command(
        after_help = "Examples:\n  pawl erase ID\n  pawl erase --matching ada@example.com\n  pawl erase --older-than 90d --yes"
    )]
    Erase(Erase),
    /// Make a bearer token for an agent that comes over HTTP
    #[command(after_help = "Example:\n  pawl token release_bot")]
    Token {
        /// The agent's name
        #[arg(value_parser = plain_name)]
        name: String,
    },
    /// Print a shell's completions
    #[command(
        after_help = "Example:\n  pawl completions bash > ~/.local/share/bash-completion/completions/pawl"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Whether it stops something, or finds what to stop, and so must work whatever the policy file says.
    pub fn needs_only_the_store(&self) -> bool {
        let stops =
            matches!(self, Self::Freeze(_) | Self::Cancel(_) | Self::Reject(_) | Self::Revoke(_));
        stops || matches!(self, Self::Restored | Self::List(_) | Self::Show { .. })
    }

    pub fn log_format(&self) -> LogFormat {
        match self {
            Self::Mcp { log_format, .. } | Self::Serve(Serve { log_format, .. }) => *log_format,
            _ => LogFormat::Text,
        }
    }

    /// For a command that an approver can also give from another machine, its `--key`.
    pub fn approvers_key(&self) -> Option<Option<&Path>> {
        let key = match self {
            Self::Status(reader)
            | Self::Grants(reader)
            | Self::List(List { reader, .. })
            | Self::Log { reader, .. }
            | Self::Export { reader, .. }
            | Self::Show { reader, .. } => &reader.key,
            Self::Reject(it) | Self::Revoke(it) | Self::Cancel(it) => &it.signer.key,
            Self::Approve(Approve { signer, .. })
            | Self::Grant(Grant { signer, .. })
            | Self::Rollback { signer, .. }
            | Self::Resolve { signer, .. }
            | Self::Adopt { signer, .. }
            | Self::Freeze(signer)
            | Self::Thaw(signer) => &signer.key,
            Self::Enroll { key } => key,
            _ => return None,
        };
        Some(key.as_deref())
    }
}

#[derive(Args)]
pub struct Reader {
    /// With --server, the OpenSSH key to log in with [default: whichever key in ssh-agent or ~/.ssh is an approver's]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
}

#[derive(Args)]
pub struct Signer {
    /// Your OpenSSH key, or its .pub if ssh-agent holds it [default: whichever key in ssh-agent or ~/.ssh is an approver's]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
    /// Why; it is signed and kept, approvers read it, and so does the agent if this ends the request
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub why: Option<String>,
}

#[derive(Args)]
pub struct Init {
    /// The OpenSSH key to enrol [default: your first in ~/.ssh or ssh-agent, or else a new one]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
    /// Your name as an approver [default: your user name]
    #[arg(long, value_parser = plain_name)]
    pub name: Option<String>,
    /// Put the MCP server that COMMAND starts, or the one at a URL, behind the gate, with every tool gated; it is added to the policy file if there is one
    #[arg(long, value_name = "NAME|URL", value_parser = name_or_url)]
    pub upstream: Option<Option<String>>,
    /// Gate this coding agent's own shell and edits; its tools are added to the policy file if there is one
    #[arg(long, value_name = "HOST", conflicts_with = "upstream")]
    pub hook: Option<Host>,
    /// A header that the URL needs, and the environment variable that holds its value; repeat it for more
    #[arg(long, value_name = "HEADER=VARIABLE", requires = "upstream", value_parser = header_and_variable)]
    pub header: Vec<(String, String)>,
    /// An environment variable that the server needs, such as its token; repeat it for more
    #[arg(long, value_name = "NAME", requires = "upstream", value_parser = variable_name)]
    pub env: Vec<String>,
    /// The server's command, or its URL
    #[arg(last = true, requires = "upstream")]
    pub command: Vec<String>,
}

/// A name that needs no quotes in the policy file.
pub fn plain_name(name: &str) -> Result<String, &'static str> {
    let is_plain = (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    is_plain.then(|| name.into()).ok_or("a name has up to 64 letters, digits, _ and -")
}

pub fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

fn name_or_url(text: &str) -> Result<String, &'static str> {
    if is_url(text) { Ok(text.into()) } else { plain_name(text) }
}

fn header_and_variable(text: &str) -> Result<(String, String), &'static str> {
    let (header, variable) = text.split_once('=').ok_or("write it like Authorization=DOCS_AUTH")?;
    Ok((header.into(), variable_name(variable)?))
}

fn variable_name(name: &str) -> Result<String, &'static str> {
    let why = "give the variable's name, such as GITHUB_TOKEN, and never its value";
    pawl_config::command::is_variable(name).then(|| name.into()).ok_or(why)
}

#[derive(Args)]
pub struct List {
    /// Only those that are pending, approved or unknown
    #[arg(long)]
    pub open: bool,
    /// Only those with this status
    #[arg(long, value_parser = status_parser())]
    pub status: Option<Status>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Only those about gate, grants, scenario/NAME or tool/NAME
    #[arg(long)]
    pub subject: Option<Subject>,
    /// Only those that this approver has approved, rejected, revoked or cancelled
    #[arg(long, value_name = "NAME")]
    pub approver: Option<String>,
    /// Only those made since then: an age such as 7d, or a date or time in UTC
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// Only those made before then
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub until: Option<Timestamp>,
    /// Only those that hold this text, in any case, in their id, a name, a value or a reason
    #[arg(long, allow_hyphen_values = true)]
    pub text: Option<String>,
    /// At most this many
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    #[command(flatten)]
    pub reader: Reader,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
    let bare = text.trim_end_matches('Z');
    let spelt = [text.to_owned(), format!("{bare}:00"), format!("{bare} 00:00:00")];
    let time = spelt.iter().find_map(|it| humantime::parse_rfc3339_weak(it).ok()).or_else(ago);
    let since_1970 = time.map(|time| time.duration_since(UNIX_EPOCH).unwrap_or_default());
    since_1970
        .and_then(|it| Timestamp::from_unix_ms(it.as_millis() as i64).ok())
        .ok_or("write it like 7d, 2026-03-01 or 2026-03-01T14:30:00Z")
}

fn status_parser() -> impl TypedValueParser<Value = Status> {
    PossibleValuesParser::new(Status::ALL.iter().map(|status| status.as_str()))
        .try_map(|name| serde_json::from_value(name.into()))
}

#[derive(Args)]
pub struct Approve {
    /// The request; several are shown together, and approved with one signature
    #[arg(value_name = "ID", required_unless_present_any = ["watch", "all"])]
    pub ids: Vec<String>,
    /// The digest of what you saw, which stands for your answer; one for each ID
    #[arg(long)]
    pub digest: Vec<Digest>,
    /// Ask about each request that waits for you, and sign all the answers at once
    #[arg(long, conflicts_with_all = ["ids", "digest", "watch"])]
    pub all: bool,
    /// Ask about each request as it comes, unlocking the key once
    #[arg(long, conflicts_with_all = ["ids", "digest"])]
    pub watch: bool,
    /// Also sign a grant for more like it: that agent, tool and risk, and its folder or amounts
    #[arg(long, conflicts_with_all = ["all", "watch"])]
    pub more: bool,
    /// With --more, a wider folder that holds the request's paths
    #[arg(long, value_name = "PATH", requires = "more")]
    pub folder: Option<String>,
    /// With --more, how long the grant lasts [default: 30m, or the policy's longest if that is less]
    #[arg(long = "for", value_name = "TIME", requires = "more", value_parser = humantime::parse_duration)]
    pub lasting: Option<Duration>,
    /// With --more, how many further requests it covers at most
    #[arg(long, value_name = "N", requires = "more")]
    pub uses: Option<u32>,
    /// Do not wait for the effect's outcome
    #[arg(long)]
    pub no_wait: bool,
    #[command(flatten)]
    pub signer: Signer,
}

#[derive(Args)]
pub struct Grant {
    /// The agent's name
    pub agent: String,
    /// Each scenario or gated tool, or an upstream for all of its gated tools
    #[arg(required = true, value_name = "SUBJECT")]
    pub subjects: Vec<String>,
    /// How long it lasts [default: 30m, or the policy's longest if that is less]
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    pub lasting: Option<Duration>,
    /// It covers only what this holds for, over agent, tool and args, or field, previous and proposed
    #[arg(long, value_name = "CEL", allow_hyphen_values = true)]
    pub when: Option<String>,
    /// How many requests it covers at most
    #[arg(long, value_name = "N")]
    pub uses: Option<u32>,
    /// The highest risk that it covers [default: the highest that the policy lets a grant have]
    #[arg(long, value_parser = risk_parser())]
    pub risk: Option<Risk>,
    #[command(flatten)]
    pub signer: Signer,
}

fn risk_parser() -> impl TypedValueParser<Value = Risk> {
    PossibleValuesParser::new(["low", "medium", "high", "critical"])
        .try_map(|name| serde_json::from_value(name.into()))
}

#[derive(Args)]
pub struct Decide {
    /// The request
    pub id: String,
    /// Only if it has this digest
    #[arg(long)]
    pub digest: Option<Digest>,
    #[command(flatten)]
    pub signer: Signer,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Verdict {
    Happened,
    DidNotHappen,
}

#[derive(Args)]
pub struct Verify {
    /// The export [default: the store]
    pub file: Option<PathBuf>,
    /// The gate's public key; repeat it if the key was replaced [default: that of the policy file]
    #[arg(long, value_name = "FILE")]
    pub gate_key: Vec<PathBuf>,
    /// An earlier export, since which every chain must only have grown
    #[arg(long, value_name = "EARLIER_EXPORT")]
    pub checkpoint: Option<PathBuf>,
    /// List every vote, not only the first 20, and whether it is the approver's own signature
    #[arg(long)]
    pub votes: bool,
}
