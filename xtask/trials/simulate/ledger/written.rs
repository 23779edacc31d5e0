//! What a commit writes, as far as the ledger cares.

use std::fmt;

use pawl_gate::{Basis, Content, RequestId, SignedVote, Statement, Status};
use pawl_receipts::{Digest, Receipt};
use pawl_store::{Change, Commit};
use serde::{Deserialize, de::DeserializeOwned};

use super::{Breach, Law};

#[derive(Default)]
pub struct Written {
    pub rows: Vec<Row>,
    pub contents: Vec<Content>,
    pub records: Vec<Record>,
}

#[derive(Deserialize)]
pub struct Row {
    pub receipt: Receipt,
    pub input: Input,
    pub result: Vec<Transition>,
}

#[derive(Deserialize)]
pub struct Input {
    pub stream: String,
    pub events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Activated { policy: Policy },
    Renewed { era: u64 },
    Requested { statement: Box<Statement> },
    Voted { request: Option<RequestId>, signed: SignedVote },
    Covered { request: RequestId, grant: RequestId },
    Curtailed { request: RequestId },
    Withdrawn { request: RequestId },
    Moved { request: RequestId },
    Decided {},
    Claimed { request: RequestId, attempt: u32 },
    Recovering { request: RequestId },
    Learnt { request: RequestId, attempt: u32, observation: String, source: String },
    Erased { request: RequestId },
}

#[derive(Deserialize)]
pub struct Policy {
    pub settings: std::collections::BTreeMap<String, Digest>,
}

#[derive(Deserialize)]
pub struct Transition {
    pub request: RequestId,
    pub status: Status,
    pub reason: Option<String>,
    pub basis: Option<Basis>,
}

/// A request's state.
#[derive(Deserialize)]
pub struct Record {
    pub statement: Named,
    pub status: Status,
}

#[derive(Deserialize)]
pub struct Named {
    pub request: RequestId,
}

impl Written {
    pub fn of(commit: &Commit) -> Result<Self, Breach> {
        let mut written = Self::default();
        for change in commit.writes().flat_map(|(_, write)| write.changes()) {
            match change {
                Change::Append { bytes } => written.rows.push(parse(bytes)?),
                Change::Put { key, value, listed } if key.starts_with("request/") => {
                    if *listed {
                        // Of several steps in one commit, the last has the say.
                        let record: Record = parse(value)?;
                        written
                            .records
                            .retain(|it| it.statement.request != record.statement.request);
                        written.records.push(record);
                    } else if key.ends_with("/content") {
                        written.contents.push(parse(value)?);
                    }
                }
                _ => {}
            }
        }
        Ok(written)
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Breach> {
    serde_json::from_slice(bytes)
        .map_err(|error| Breach::new(Law::ChainAgrees, format!("a commit cannot be read: {error}")))
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "commit to {}", self.input.stream)?;
        for event in &self.input.events {
            match event {
                Event::Activated { .. } => write!(f, "; a policy is activated"),
                Event::Renewed { .. } => write!(f, "; a new era"),
                Event::Requested { statement } => write!(f, "; a {}", statement.kind.as_str()),
                Event::Voted { request, signed: SignedVote { approver, vote, .. } } => {
                    let about = request.as_ref().map_or("the gate".into(), RequestId::to_string);
                    write!(f, "; {approver} votes to {} {about}", vote.act.as_str())
                }
                Event::Covered { grant, .. } => write!(f, "; {grant} covers it"),
                Event::Curtailed { request } => write!(f, "; {request} is ended"),
                Event::Withdrawn { request } => write!(f, "; {request} is withdrawn"),
                Event::Moved { .. } => write!(f, "; its values move"),
                Event::Decided {} => Ok(()),
                Event::Claimed { request, attempt } => write!(f, "; claim {attempt} of {request}"),
                Event::Recovering { request } => write!(f, "; the claim of {request} is ended"),
                Event::Learnt { request, attempt, observation, source } => {
                    write!(f, "; attempt {attempt} of {request}, by {source}: {observation}")
                }
                Event::Erased { request } => write!(f, "; {request} is erased"),
            }?;
        }
        self.result.iter().try_for_each(|Transition { request, status, reason, .. }| {
            write!(f, "; {request} is {status}")?;
            reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
        })
    }
}
