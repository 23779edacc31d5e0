//! How a command ends.

use std::{io, path::Path};

use pawl_config::{Mistake, Mistakes};
use pawl_gate::Refusal;
use pawl_protocol::reason::Reason;
use serde_json::json;

use crate::out::{Line, Out, Tone};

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
    /// Each reason why a file target cannot serve its policy.
    Targets(Vec<String>),
    Machine(String),
    /// Whoever was reading the output has had enough.
    PipeClosed,
}

impl Failure {
    /// A file that the user named cannot be used.
    pub fn file(path: &Path, why: impl std::fmt::Display) -> Self {
        Self::Usage(format!("{}: {why}", path.display()))
    }

    /// For a reader who cannot mend it, and gets nothing else.
    pub fn in_words(&self) -> String {
        let why = match self {
            Self::Refused(refusal) => {
                return format!("{} [{}]", refusal.message(), refusal.reason());
            }
            Self::Usage(why) | Self::Machine(why) => why.clone(),
            Self::Policy(_) | Self::Targets(_) => {
                "its policy file has mistakes, which pawl check lists".into()
            }
            Self::PipeClosed => "a pipe was closed".into(),
        };
        format!("the gate cannot work: {why}. Tell the user, and do not look for a way around it")
    }

    pub fn report(self, out: &Out) -> Exit {
        let (exit, refusal) = match &self {
            Self::PipeClosed => return Exit::Done,
            Self::Refused(refusal) => (Exit::Refused, refusal.clone()),
            Self::Usage(message) => (Exit::Usage, Refusal::new("USAGE", message)),
            Self::Targets(faults) => {
                (Exit::Usage, Refusal::new("INVALID_TARGET", faults.join("\n")))
            }
            Self::Policy(mistakes) => {
                (Exit::Usage, Refusal::new("INVALID_POLICY", mistakes.to_string()))
            }
            Self::Machine(message) => (Exit::Machine, Refusal::new("FAILURE", message)),
        };
        let mut value = json!(refusal);
        match self {
            Self::Policy(mistakes) if out.is_json() => value["mistakes"] = json!(mistakes),
            Self::Policy(mistakes) => {
                mistakes.iter().flat_map(explain).for_each(|line| out.aside(line))
            }
            _ if out.is_json() => {}
            Self::Targets(faults) => {
                faults.iter().for_each(|it| out.aside(Line::toned(Tone::Bad, "error: ").text(it)))
            }
            Self::Refused(_) => {
                out.aside(
                    Line::toned(Tone::Bad, "refused: ")
                        .text(refusal.message())
                        .tone(Tone::Faint, format!(" [{}]", refusal.reason())),
                );
                if let Some(command) = next_command(Reason::of(&refusal)) {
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

/// A mistake in the policy file, with its line, a caret and the likely fix.
fn explain(Mistake { file, line, column, message, help, excerpt, .. }: &Mistake) -> [Line; 6] {
    let margin = " ".repeat(line.to_string().len());
    let [before, at] = [&excerpt[0], &excerpt[1]].map(|part| part.chars().count());
    [
        Line::toned(Tone::Bad, "error: ").tone(Tone::Strong, message),
        Line::toned(Tone::Faint, format!("{margin}--> ")).text(format!("{file}:{line}:{column}")),
        Line::toned(Tone::Faint, format!("{line} | ")).text(excerpt.concat()),
        Line::toned(Tone::Faint, format!("{margin} | {:before$}", ""))
            .tone(Tone::Bad, "^".repeat(at.max(1))),
        Line::toned(Tone::Faint, format!("{margin} = help: ")).text(help),
        Line::default(),
    ]
}

/// The gate's messages say what to do; this says it as a command.
fn next_command(reason: &Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::PolicyNotActive => "pawl apply-policy --dry-run, then pawl apply-policy",
        Reason::NotFound => "pawl list",
        Reason::Blocked | Reason::EffectUnfinished => "pawl run, or pawl list --open",
        Reason::UnknownScenario | Reason::NoEffect => "pawl status",
        Reason::Other(code) if matches!(&**code, "UNKNOWN_FIELD" | "INVALID_VALUE_TYPE") => {
            "pawl status"
        }
        Reason::DigestMismatch | Reason::RanMeanwhile => "pawl show ID",
        _ => return None,
    })
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match Reason::of(&refusal) {
            Reason::Unavailable => Self::Machine(refusal.to_string()),
            _ => Self::Refused(refusal),
        }
    }
}

impl From<pawl_config::Error> for Failure {
    fn from(error: pawl_config::Error) -> Self {
        match error {
            pawl_config::Error::Mistakes(mistakes) => Self::Policy(mistakes),
            pawl_config::Error::Unreadable(path, error)
                if error.kind() == io::ErrorKind::NotFound =>
            {
                Self::file(
                    &path,
                    "there is no such policy file; write one with pawl init, or name it with --config",
                )
            }
            error => Self::Usage(error.to_string()),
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

impl From<pawl_server::plain::Fault> for Failure {
    fn from(fault: pawl_server::plain::Fault) -> Self {
        match fault {
            pawl_server::plain::Fault::Refused(refusal) => refusal.into(),
            pawl_server::plain::Fault::Failed(error) => error.into(),
        }
    }
}
