//! Checking evidence: an export with no store, or a store in place.

use std::{fmt, io::BufRead};

use pawl_protocol::{
    audit::{CheckedVote, Report, Rules},
    format::Row,
    model::{Subject, Verifier},
    ssh::{PublicKey, SshVerifier},
};
use pawl_receipts::Checkpoint;

use super::{
    checkpoint::{Ends, Lines, SignedCheckpoint},
    failure::{AuditError, bad_row},
    rows::{self, BATCH},
};
use crate::{effects::gate::Gate, error::Error};

/// Checks that each chain is whole and ends at the checkpoint, that each vote is by an approver of
/// its time, and that nothing was approved or claimed without its quorum.
#[must_use]
pub struct Audit<'a> {
    keys: Vec<PublicKey>,
    earlier: Vec<SignedCheckpoint>,
    verifiers: Vec<Box<dyn Verifier>>,
    on_vote: Box<dyn FnMut(CheckedVote) + Send + 'a>,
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
                let checked =
                    row.and_then(|row| rules.check(&mut chain, subject, row, &mut self.on_vote));
                checked.map_err(|fault| bad_row(subject, number, Some(lines.number), fault))?;
                if number % BATCH == 0 {
                    (self.progress)(rules.report.rows, ends.rows());
                }
            }
            end_chain(&mut rules, subject, chain)?;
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
        let ends = rows::ends(gate).await?;
        let mut rules = self.begin(&ends)?;
        for (subject, end) in &ends.chains {
            let (mut chain, mut number) = (self.chain(subject, *end), 0);
            while number < end.count() {
                let entries = rows::entries(gate, subject, number, end.count()).await?;
                let mut rows =
                    Vec::from_iter(entries.iter().map_while(|entry| parse(&entry.bytes).ok()));
                rows::add_values(gate, subject, &mut rows, ends.at).await?;
                // Whatever stopped the batch short is reported after the rows before it.
                let unreadable = entries.get(rows.len()).map(|entry| parse(&entry.bytes).map(Some));
                let missing = entries.is_empty().then_some(Ok(None));
                for row in
                    rows.into_iter().map(|row| Ok(Some(row))).chain(unreadable).chain(missing)
                {
                    number += 1;
                    row.and_then(|row| rules.check(&mut chain, subject, row, &mut self.on_vote))
                        .map_err(|fault| bad_row(subject, number, None, fault))?;
                }
                (self.progress)(rules.report.rows, ends.rows());
            }
            end_chain(&mut rules, subject, chain)?;
            // A head that was set back leaves rows beyond it; a commit since then moves the head too.
            let beyond = gate.store().log(&subject.to_string(), number, 1).await;
            if !beyond.map_err(Error::from)?.is_empty()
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

    fn begin(&mut self, ends: &Ends) -> Result<Rules, AuditError> {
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
        Ok(Rules::new(&ends.gate, ends.at, std::mem::take(&mut self.verifiers)))
    }

    fn chain(&self, subject: &Subject, end: Checkpoint) -> pawl_receipts::Verifier {
        let earlier =
            self.earlier.iter().filter_map(|earlier| earlier.checkpoint.chains.get(subject));
        earlier
            .fold(pawl_receipts::Verifier::ending_at(end), |chain, earlier| chain.through(*earlier))
    }
}

fn end_chain(
    rules: &mut Rules,
    subject: &Subject,
    chain: pawl_receipts::Verifier,
) -> Result<(), AuditError> {
    rules.end_chain();
    chain
        .finish()
        .map(drop)
        .map_err(|broken| bad_row(subject, broken.row, None, broken.fault.to_string()))
}

fn parse(json: &[u8]) -> Result<Row, String> {
    serde_json::from_slice(json)
        .map_err(|error| format!("it cannot be read: {:.300}", error.to_string()))
}

impl fmt::Debug for Audit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Audit")
            .field("keys", &self.keys)
            .field("verifiers", &self.verifiers)
            .finish_non_exhaustive()
    }
}
