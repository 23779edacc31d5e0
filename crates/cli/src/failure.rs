//! How a command ends.

use std::{io, path::Path};

use pawl_gate::Refusal;
use serde_json::json;

use crate::{
    config::Mistakes,
    out::{Line, Out, Tone},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    Refused = 1,
    Usage = 2,
    EffectNotDone = 3,
    Machine = 4,
}

pub type Result<T = Exit> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    Usage(String),
    Policy(Mistakes),
    Machine(String),
    /// Whoever was reading the output has had enough.
    PipeClosed,
}

impl Failure {
    /// A file that the user named cannot be used.
    pub fn file(path: &Path, why: impl std::fmt::Display) -> Self {
        Self::Usage(format!("{}: {why}", path.display()))
    }

    pub fn report(self, out: &Out) -> Exit {
        let (exit, refusal) = match &self {
            Self::PipeClosed => return Exit::Done,
            Self::Refused(refusal) => (Exit::Refused, refusal.clone()),
            Self::Usage(message) => (Exit::Usage, Refusal::new("USAGE", message)),
            Self::Policy(mistakes) => {
                (Exit::Usage, Refusal::new("INVALID_POLICY", mistakes.to_string()))
            }
            Self::Machine(message) => (Exit::Machine, Refusal::new("FAILURE", message)),
        };
        let mut value = json!(refusal);
        match self {
            Self::Policy(mistakes) if out.is_json() => value["mistakes"] = json!(mistakes),
            Self::Policy(mistakes) => mistakes.lines().for_each(|line| out.aside(line)),
            _ if out.is_json() => {}
            Self::Refused(_) => {
                out.aside(
                    Line::toned(Tone::Bad, "refused: ")
                        .text(refusal.message())
                        .tone(Tone::Faint, format!(" [{}]", refusal.reason())),
                );
                if let Some(command) = next_command(refusal.reason()) {
                    out.aside(Line::toned(Tone::Faint, "next: ").text(command));
                }
            }
            _ => out.aside(Line::toned(Tone::Bad, "error: ").text(refusal.message())),
        }
        if out.is_json() {
            // There is nowhere left to report a failure to report.
            drop(out.json(&value));
        }
        exit
    }
}

/// The gate's messages say what to do; this says it as a command.
fn next_command(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "POLICY_NOT_ACTIVE" => "pawl apply-policy --dry-run, then pawl apply-policy",
        "NOT_FOUND" => "pawl list",
        "BLOCKED" | "EFFECT_UNFINISHED" => "pawl run, or pawl list --open",
        "UNKNOWN_SCENARIO" | "UNKNOWN_FIELD" | "NO_EFFECT" | "INVALID_VALUE_TYPE" => "pawl status",
        "DIGEST_MISMATCH" => "pawl show ID",
        _ => return None,
    })
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal.reason() {
            "UNAVAILABLE" => Self::Machine(refusal.to_string()),
            _ => Self::Refused(refusal),
        }
    }
}

impl From<pawl_gate::Error> for Failure {
    fn from(error: pawl_gate::Error) -> Self {
        Self::Machine(error.to_string())
    }
}

impl From<pawl_store::StoreError> for Failure {
    fn from(error: pawl_store::StoreError) -> Self {
        Self::Machine(error.to_string())
    }
}

impl From<pawl_gate::ssh::SshError> for Failure {
    fn from(error: pawl_gate::ssh::SshError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            _ => Self::Machine(error.to_string()),
        }
    }
}
