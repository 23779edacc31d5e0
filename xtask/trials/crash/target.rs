//! The target: a file for each scenario and tool, with a line for every write that ever reached it.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use pawl_control::{Cause, Values};
use pawl_gate::{Claim, Effect, Executor, Finding, Observation, RequestId, Subject, Target};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::sleep;

use super::{
    lines::{self, Lines},
    marks::{Marks, Phase},
    random_ms,
};

/// A scenario's only field, and a call's only argument.
pub const FIELD: &str = "value";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Fenced,
    Contained,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Fenced, Self::Contained];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fenced => "fenced",
            Self::Contained => "contained",
        }
    }

    /// From a subject's name or a request's id, both of which hold the executor's name.
    pub fn of(name: &str) -> Self {
        if name.contains(Self::Fenced.name()) { Self::Fenced } else { Self::Contained }
    }

    pub fn subjects(self) -> impl Iterator<Item = Subject> {
        let name = self.name();
        (0..4).flat_map(move |n| {
            [
                Subject::Scenario(format!("{name}_setting_{n}")),
                Subject::Tool(format!("{name}_tool_{n}")),
            ]
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Write {
    pub request: String,
    pub value: u64,
}

pub struct Ledger {
    path: PathBuf,
    subject: Subject,
    kind: Kind,
    marks: Marks,
}

impl Ledger {
    pub fn open(folder: &Path, subject: &Subject, marks: &Marks) -> Result<Self> {
        let (path, kind) = (folder.join(subject.name()), Kind::of(subject.name()));
        lines::open(&path)?;
        Ok(Self { path, subject: subject.clone(), kind, marks: marks.clone() })
    }

    pub fn writes(folder: &Path, subject: &Subject) -> Result<Vec<Write>> {
        Lines::read(&folder.join(subject.name()))?.parse().collect()
    }

    pub fn holds(folder: &Path, id: &RequestId) -> Result<bool> {
        Ok(Lines::read(&folder.join(id.subject().name()))?.mention(&format!("\"{id}\"")))
    }

    /// The file, locked until it is dropped if the executor is fenced. Its holder may be frozen, so
    /// the wait must leave the thread free.
    async fn enter(&self) -> Result<File> {
        let file = lines::open(&self.path)?;
        if self.kind == Kind::Contained {
            return Ok(file);
        }
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(3)).await,
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    async fn send(&self, claim: Claim, effect: &Effect) -> Result<Observation> {
        let value = match effect.changes.first() {
            Some(change) => json!(change.after).as_u64(),
            None => effect.arguments[FIELD].as_u64(),
        };
        let write = Write { request: effect.id.to_string(), value: value.context("no value")? };
        sleep(random_ms(0..30)).await;
        let file = self.enter().await?;
        if self.kind == Kind::Fenced && !claim.is_live().await {
            return Ok(Observation::NotSubmitted("the claim is over".into()));
        }
        // A freeze here, after the last check, is the one that a fence exists for.
        sleep(random_ms(0..20)).await;
        lines::append(&file, &write)?;
        drop(file);
        sleep(random_ms(0..60)).await;
        Ok(Observation::Done(None))
    }

    async fn look(&self, effect: &Effect) -> Result<Finding> {
        sleep(random_ms(0..20)).await;
        let _lock = self.enter().await?;
        Ok(match self.values()? {
            Some(values) => effect.find_in(&values),
            None if Lines::read(&self.path)?.mention(&format!("\"{}\"", effect.id)) => {
                Finding::Happened(None)
            }
            None => Finding::Absent,
        })
    }

    /// A scenario holds what was written last.
    fn values(&self) -> Result<Option<Values>> {
        let Subject::Scenario(_) = self.subject else { return Ok(None) };
        let last = Lines::read(&self.path)?.parse::<Write>().next_back().transpose()?;
        Ok(Some(Values::default().with(FIELD, i64::try_from(last.map_or(0, |write| write.value))?)))
    }
}

#[async_trait]
impl Executor for Ledger {
    fn target(&self) -> Target {
        let target = Target::new(format!("the file {}", self.subject.name()));
        if self.kind == Kind::Fenced { target.fenced() } else { target }
    }

    async fn dispatch(&self, claim: Claim, effect: &Effect) -> Observation {
        let _phase = self.marks.during(Phase::ClaimToOutcome, Some(effect.id.to_string()));
        self.send(claim, effect)
            .await
            .unwrap_or_else(|error| Observation::Unknown(error.to_string()))
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        Ok(self.values()?)
    }

    async fn recover(&self, effect: &Effect) -> Finding {
        let _phase = self.marks.during(Phase::Recovering, Some(effect.id.to_string()));
        self.look(effect).await.unwrap_or_else(|error| Finding::Inconclusive(error.to_string()))
    }
}
