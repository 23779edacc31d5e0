//! The signed statement of where every chain ends, and the lines that an export is made of.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
};

use pawl_protocol::{
    format::Active,
    json::canonical,
    model::Subject,
    ssh::{PrivateKey, PublicKey, SshError},
};
use pawl_receipts::{Checkpoint, Timestamp};
use serde::{Deserialize, Serialize};

use super::failure::AuditError;

/// The namespace in which the RFC 8785 form of a checkpoint is signed.
pub const NAMESPACE: &str = "pawl-checkpoint";
/// An export is format 2 only if it holds something that a reader of format 1 would misread.
const FORMAT: u32 = 2;
/// Above the largest row that a store can hold, with its values.
const MAX_LINE: u64 = 32 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ends {
    format: u32,
    pub(super) gate: String,
    pub(super) at: Timestamp,
    pub(super) chains: BTreeMap<Subject, Checkpoint>,
}

impl Ends {
    pub(super) fn new(
        active: Active,
        at: Timestamp,
        chains: BTreeMap<Subject, Checkpoint>,
    ) -> Self {
        let format = if active.is_marked() { FORMAT } else { 1 };
        Self { format, gate: active.gate, at, chains }
    }

    pub(super) fn rows(&self) -> u64 {
        self.chains.values().fold(0, |sum, end| sum.saturating_add(end.count()))
    }
}

/// The first line of an export. Kept out of the reach of whoever can write the store, it exposes any
/// later rewriting or restoring of that store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedCheckpoint {
    pub(super) checkpoint: Ends,
    signature: String,
}

impl SignedCheckpoint {
    pub(super) fn sign(checkpoint: Ends, key: &PrivateKey) -> Result<Self, SshError> {
        Ok(Self { signature: key.sign(NAMESPACE, &canonical(&checkpoint))?, checkpoint })
    }

    /// Reads the first line of an export, and nothing more. An [`Audit`](super::Audit) checks its signature.
    pub fn read(export: impl BufRead) -> Result<Self, AuditError> {
        Self::from_lines(&mut Lines::new(export))
    }

    pub(super) fn from_lines(lines: &mut Lines<impl BufRead>) -> Result<Self, AuditError> {
        let line = lines.next()?.ok_or_else(|| AuditError::checkpoint("the export is empty"))?;
        let unreadable = |error| {
            AuditError::checkpoint(format!(
                "the first line is not the checkpoint of an export: {error}"
            ))
        };
        match serde_json::from_str::<serde_json::Value>(line).map_err(unreadable)?["checkpoint"]["format"].as_u64() {
            Some(newer) if newer > FORMAT.into() => Err(AuditError::checkpoint(format!("the export has format {newer}; use a newer version"))),
            _ => serde_json::from_str(line).map_err(unreadable),
        }
    }

    /// When it was made, by the store's clock.
    pub fn at(&self) -> Timestamp {
        self.checkpoint.at
    }

    /// How many rows it covers, in all chains.
    pub fn rows(&self) -> u64 {
        self.checkpoint.rows()
    }

    pub(super) fn verify(&self, keys: &[PublicKey]) -> Result<(), String> {
        let message = canonical(&self.checkpoint);
        let mut fault = "no gate key is pinned".to_owned();
        for key in keys {
            match key.verify(NAMESPACE, &message, &self.signature) {
                Ok(()) => return Ok(()),
                Err(error) => fault = error.to_string(),
            }
        }
        Err(fault)
    }
}

/// The lines of an export that hold a value, less the punctuation of an array.
pub(super) struct Lines<R> {
    reader: R,
    line: String,
    pub(super) number: u64,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader, line: String::new(), number: 0 }
    }

    fn text(&self) -> &str {
        self.line.trim_start_matches('\u{feff}').trim().trim_end_matches(',')
    }

    pub(super) fn next(&mut self) -> Result<Option<&str>, AuditError> {
        loop {
            self.line.clear();
            self.number += 1;
            match self
                .reader
                .by_ref()
                .take(MAX_LINE)
                .read_line(&mut self.line)
                .map_err(AuditError::Io)? as u64
            {
                0 => return Ok(None),
                MAX_LINE => {
                    return Err(AuditError::checkpoint(format!(
                        "line {} is longer than 32 MiB",
                        self.number
                    )));
                }
                _ if matches!(self.text(), "" | "[" | "]") => {}
                _ => return Ok(Some(self.text())),
            }
        }
    }
}
