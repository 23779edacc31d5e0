//! Verification of a chain, one row at a time and in constant memory.

use std::borrow::Borrow;

use crate::{Checkpoint, Digest, Receipt, receipt::VERSION};

/// The first row at which a chain is not what it claims to be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("row {row}: {fault}")]
#[non_exhaustive]
pub struct Broken {
    /// The row's position, from 1.
    pub row: u64,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What is wrong with a row.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It is not a receipt: a member is missing, unknown, repeated or of the wrong type.
    #[error("it is not a receipt: {0}")]
    Malformed(String),
    /// Its `version` is not one that this crate knows.
    #[error("its version is unknown")]
    UnknownVersion,
    /// Its content does not have its hash.
    #[error("it was changed: its content does not have its hash")]
    Changed,
    /// It carries this other number, so rows were removed, added or reordered.
    #[error("it is numbered {0}, so rows were removed, added or reordered")]
    Misplaced(u64),
    /// It does not point back to the row before it.
    #[error("it does not follow the row before it")]
    Unlinked,
    /// It is not the row that a checkpoint recorded.
    #[error("it is not the row that the checkpoint recorded, so the chain was rewritten")]
    Rewritten,
    /// It is missing, though a checkpoint counts it.
    #[error("it is missing, though the checkpoint counts it, so the chain's tail was cut")]
    Cut,
    /// It lies past the checkpoint at which the chain should end.
    #[error("it lies past the checkpoint at which the chain should end")]
    Added,
}

impl Receipt {
    /// Checks that the input and result with these digests are the ones that the row is for.
    #[doc(hidden)]
    pub fn covers(&self, input: Digest, result: Digest) -> Result<(), Broken> {
        match (self.input_digest(), self.result_digest()) == (input, result) {
            true => Ok(()),
            false => Err(Broken { row: self.seq(), fault: Fault::Changed }),
        }
    }
}

/// Checks rows as they come.
#[derive(Debug, Clone, Default)]
pub struct Verifier {
    seen: Checkpoint,
    /// The chain must pass through each of these.
    anchors: Vec<Checkpoint>,
    last: Option<u64>,
}

impl Verifier {
    /// Checks that the rows form a chain. On its own this cannot notice a cut tail.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also checks that the chain ends exactly at `checkpoint`.
    pub fn ending_at(checkpoint: Checkpoint) -> Self {
        Self { last: Some(checkpoint.count()), ..Self::new().through(checkpoint) }
    }

    /// Takes the rows up to `known` as checked, so that the next row is the one after it.
    #[must_use]
    pub fn after(self, known: Checkpoint) -> Self {
        Self { seen: known, ..self }
    }

    /// Also checks that the chain once stood at `earlier`, and has only grown since.
    #[must_use]
    pub fn through(mut self, earlier: Checkpoint) -> Self {
        self.anchors.push(earlier);
        self
    }

    /// Checks the next row.
    pub fn push(&mut self, receipt: &Receipt) -> Result<(), Broken> {
        let row = self.seen.count() + 1;
        let here = Checkpoint::new(row, receipt.hash());
        let fault = if receipt.version() != VERSION {
            Fault::UnknownVersion
        } else if receipt.computed_hash() != receipt.hash() {
            Fault::Changed
        } else if receipt.seq() != row {
            Fault::Misplaced(receipt.seq())
        } else if receipt.prev_hash() != self.seen.tip() {
            Fault::Unlinked
        } else if self.last.is_some_and(|last| row > last) {
            Fault::Added
        } else if self.anchors.iter().any(|anchor| anchor.count() == row && *anchor != here) {
            Fault::Rewritten
        } else {
            self.seen = here;
            return Ok(());
        };
        Err(Broken { row, fault })
    }

    /// Reads the next row from its JSON text, and checks it.
    pub fn push_json(&mut self, json: &[u8]) -> Result<Receipt, Broken> {
        let receipt = serde_json::from_slice(json).map_err(|error| Broken {
            row: self.seen.count() + 1,
            fault: Fault::Malformed(error.to_string()),
        })?;
        self.push(&receipt).map(|()| receipt)
    }

    /// Checks that no row is missing from the end, and returns where the chain ends.
    pub fn finish(self) -> Result<Checkpoint, Broken> {
        if self.anchors.iter().any(|anchor| anchor.count() > self.seen.count()) {
            return Err(Broken { row: self.seen.count() + 1, fault: Fault::Cut });
        }
        Ok(self.seen)
    }

    /// Checks all of `rows`, then finishes.
    pub fn verify(
        mut self,
        rows: impl IntoIterator<Item = impl Borrow<Receipt>>,
    ) -> Result<Checkpoint, Broken> {
        rows.into_iter().try_for_each(|row| self.push(row.borrow()))?;
        self.finish()
    }
}
