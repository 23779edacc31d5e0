//! Checking evidence: an export with no store, or a store in place.

use std::{fmt, io::BufRead};

use pawl_receipts::{Checkpoint, Timestamp};
use serde::Serialize;

use super::{
    checkpoint::{Ends, Lines, SignedCheckpoint},
    export::BATCH,
    rules::Rules,
};
use crate::{
    Act, Error, Gate, RequestId, Subject, Verifier,
    effects::journal::Row,
    ssh::{PublicKey, SshVerifier},
};

/// Why evidence does not stand.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuditError {
    /// The checkpoint, or the earlier one, cannot be read or trusted.
    #[error("{0}")]
    Checkpoint(String),
    /// The first row that is not what it should be.
    #[error("row {row} of {subject}{}: {fault}", line.map(|line| format!(" (line {line})")).unwrap_or_default())]
    #[non_exhaustive]
    Row {
        /// Its chain.
        subject: Subject,
        /// Its number in that chain, from 1.
        row: u64,
        /// Its line in the export, if an export was checked.
        line: Option<u64>,
        /// What is wrong with it.
        fault: String,
    },
    /// The export cannot be read, or is not UTF-8.
    #[error("the export cannot be read: {0}")]
    Io(std::io::Error),
    /// The store failed.
    #[error(transparent)]
    Gate(#[from] Error),
}

impl AuditError {
    pub(super) fn checkpoint(fault: impl Into<String>) -> Self {
        Self::Checkpoint(fault.into())
    }
}

/// What an audit that passed has covered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The gate's id.
    pub gate: String,
    /// When the evidence was taken.
    pub at: Timestamp,
    /// Chains.
    pub chains: u64,
    /// Rows in all of them.
    pub rows: u64,
    /// Policies activated.
    pub policies: u64,
    /// Requests made.
    pub requests: u64,
    /// Votes whose proof is the approver's own signature.
    pub signed_votes: u64,
    /// Votes for which there is only the gate's word.
    pub attested_votes: u64,
    /// Contents and results that were there, and matched their digests.
    pub values: u64,
}

/// A vote that verified against the key that its approver had at the time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckedVote {
    /// Its request. A freeze has none.
    pub request: Option<RequestId>,
    /// The decision.
    pub act: Act,
    /// Whose it is.
    pub approver: String,
    /// The scheme of its proof.
    pub scheme: String,
    /// Whether that proof is the approver's own signature, rather than the gate's attestation.
    pub own_signature: bool,
}

/// Checks that each chain is whole and ends at the checkpoint, that each vote is by an approver of
/// its time, and that nothing was approved or claimed without its quorum.
#[must_use]
pub struct Audit<'a> {
    keys: Vec<PublicKey>,
    earlier: Vec<SignedCheckpoint>,
    pub(super) verifiers: Vec<Box<dyn Verifier>>,
    pub(super) on_vote: Box<dyn FnMut(CheckedVote) + Send + 'a>,
    progress: Box<dyn FnMut(u64, u64) + Send + 'a>,
}

impl Default for Audit<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Audit<'a> {
    /// An audit that accepts votes only as SSH signatures, and has no gate key pinned yet.
    pub fn new() -> Self {
        let verifiers: Vec<Box<dyn Verifier>> = vec![Box::new(SshVerifier)];
        Self {
            keys: Vec::new(),
            earlier: Vec::new(),
            verifiers,
            on_vote: Box::new(drop),
            progress: Box::new(|_, _| {}),
        }
    }

    /// Pins a key of the gate, which you must have from elsewhere than the export. Pin the old one
    /// too if the key was replaced since an earlier checkpoint.
    pub fn gate_key(mut self, key: PublicKey) -> Self {
        self.keys.push(key);
        self
    }

    /// Also checks that every chain has only grown since `earlier`.
    pub fn since(mut self, earlier: SignedCheckpoint) -> Self {
        self.earlier.push(earlier);
        self
    }

    /// Also accepts votes of this verifier's scheme.
    pub fn verifier(mut self, verifier: impl Verifier) -> Self {
        self.verifiers.push(Box::new(verifier));
        self
    }

    /// Called with each vote that verified.
    pub fn on_vote(self, on_vote: impl FnMut(CheckedVote) + Send + 'a) -> Self {
        Self { on_vote: Box::new(on_vote), ..self }
    }

    /// Called now and then with the rows checked, and the rows in all.
    pub fn on_progress(self, progress: impl FnMut(u64, u64) + Send + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Checks an export.
    pub fn export(mut self, export: impl BufRead) -> Result<Report, AuditError> {
        let mut lines = Lines::new(export);
        let signed = SignedCheckpoint::from_lines(&mut lines)?;
        signed.verify(&self.keys).map_err(|fault| {
            AuditError::checkpoint(format!("the checkpoint is not the pinned gate key's: {fault}"))
        })?;
        let ends = &signed.checkpoint;
        let mut rules = self.begin(ends)?;
        let mut last = (&Subject::Gate, 0);
        for (subject, end) in &ends.chains {
            let mut chain = self.chain(subject, *end);
            for number in 1..=end.count() {
                let row = lines.next()?.map(|line| parse(line.as_bytes())).transpose();
                let checked = row.and_then(|row| rules.check(&mut self, &mut chain, subject, row));
                checked.map_err(|fault| bad_row(subject, number, Some(lines.number), fault))?;
                if number % BATCH == 0 {
                    (self.progress)(rules.report.rows, ends.rows());
                }
            }
            rules.end_chain(subject, chain)?;
            last = (subject, end.count());
        }
        match lines.next()? {
            Some(_) => Err(bad_row(
                last.0,
                last.1 + 1,
                Some(lines.number),
                "it lies past the checkpoint".into(),
            )),
            None => Ok(rules.report),
        }
    }

    /// Checks a gate's store in place, with its values. Whoever can write that store could have
    /// rewritten it whole: only an [earlier checkpoint](Self::since) shows that.
    pub async fn store(mut self, gate: &Gate) -> Result<Report, AuditError> {
        let ends = gate.ends().await?;
        let mut rules = self.begin(&ends)?;
        for (subject, end) in &ends.chains {
            let (mut chain, mut number) = (self.chain(subject, *end), 0);
            while number < end.count() {
                let entries = gate.entries(subject, number, end.count()).await?;
                let mut rows =
                    Vec::from_iter(entries.iter().map_while(|entry| parse(&entry.bytes).ok()));
                gate.add_values(subject, &mut rows, ends.at).await?;
                // Whatever stopped the batch short is reported after the rows before it.
                let unreadable = entries.get(rows.len()).map(|entry| parse(&entry.bytes).map(Some));
                let missing = entries.is_empty().then_some(Ok(None));
                for row in
                    rows.into_iter().map(|row| Ok(Some(row))).chain(unreadable).chain(missing)
                {
                    number += 1;
                    row.and_then(|row| rules.check(&mut self, &mut chain, subject, row))
                        .map_err(|fault| bad_row(subject, number, None, fault))?;
                }
                (self.progress)(rules.report.rows, ends.rows());
            }
            rules.end_chain(subject, chain)?;
            // A head that was set back leaves rows beyond it; a commit since then moves the head too.
            if !gate
                .0
                .store
                .log(&subject.to_string(), number, 1)
                .await
                .map_err(Error::from)?
                .is_empty()
                && gate.chains().await?.get(subject) == Some(end)
            {
                return Err(bad_row(
                    subject,
                    number + 1,
                    None,
                    "it lies past the end that the state records".into(),
                ));
            }
        }
        Ok(rules.report)
    }

    fn begin(&self, ends: &Ends) -> Result<Rules, AuditError> {
        for earlier in &self.earlier {
            earlier.verify(&self.keys).map_err(|fault| {
                AuditError::checkpoint(format!(
                    "the earlier checkpoint is not the pinned gate key's: {fault}"
                ))
            })?;
            if earlier.checkpoint.gate != ends.gate {
                return Err(AuditError::checkpoint(
                    "the earlier checkpoint is another gate's, or this store was started afresh",
                ));
            }
            if let Some(gone) =
                earlier.checkpoint.chains.keys().find(|subject| !ends.chains.contains_key(subject))
            {
                return Err(bad_row(
                    gone,
                    1,
                    None,
                    "the whole chain is missing, though the earlier checkpoint has it".into(),
                ));
            }
        }
        Ok(Rules::new(ends))
    }

    fn chain(&self, subject: &Subject, end: Checkpoint) -> pawl_receipts::Verifier {
        let earlier =
            self.earlier.iter().filter_map(|earlier| earlier.checkpoint.chains.get(subject));
        earlier
            .fold(pawl_receipts::Verifier::ending_at(end), |chain, earlier| chain.through(*earlier))
    }
}

fn parse(json: &[u8]) -> Result<Row, String> {
    serde_json::from_slice(json)
        .map_err(|error| format!("it cannot be read: {:.300}", error.to_string()))
}

pub(super) fn bad_row(subject: &Subject, row: u64, line: Option<u64>, fault: String) -> AuditError {
    AuditError::Row { subject: subject.clone(), row, line, fault }
}

impl fmt::Debug for Audit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Audit")
            .field("keys", &self.keys)
            .field("verifiers", &self.verifiers)
            .finish_non_exhaustive()
    }
}
