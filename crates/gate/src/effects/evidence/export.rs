//! Writing the evidence out.

use std::{fmt, io::Write};

use pawl_protocol::{
    format::Row,
    ssh::{PrivateKey, SshError},
    text::visible_json,
};

use super::{
    checkpoint::SignedCheckpoint,
    rows::{self, BATCH},
};
use crate::{
    effects::gate::Gate,
    error::Error,
    stored::{decode, encode},
};

/// Why an export is incomplete.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// The store failed, or holds a row that cannot be read.
    #[error(transparent)]
    Gate(#[from] Error),
    /// The gate's key cannot sign.
    #[error("the checkpoint cannot be signed: {0}")]
    Key(#[from] SshError),
    /// The output failed.
    #[error("the export cannot be written: {0}")]
    Io(#[from] std::io::Error),
}

/// Writes a gate's chains, policies, artifacts and votes under a signed checkpoint.
///
/// It holds digests and references, and each vote's [proof](crate::Verifier) and reason: values only
/// on request, and targets' credentials never. Artifacts and
/// values whose retention is over are left out.
#[must_use]
pub struct Export<'a> {
    key: &'a PrivateKey,
    with_values: bool,
    as_array: bool,
    progress: Box<dyn FnMut(u64, u64) + Send + 'a>,
}

impl<'a> Export<'a> {
    /// An export signed with the gate's `key`.
    pub fn new(key: &'a PrivateKey) -> Self {
        Self { key, with_values: false, as_array: false, progress: Box::new(|_, _| {}) }
    }

    /// Whether to include values, arguments, rationales and results.
    pub fn with_values(self, with_values: bool) -> Self {
        Self { with_values, ..self }
    }

    /// Whether to make the lines one JSON array, for readers that want one value. An audit takes either.
    #[doc(hidden)]
    pub fn as_array(self, as_array: bool) -> Self {
        Self { as_array, ..self }
    }

    /// Called now and then with the rows written, and the rows in all.
    pub fn on_progress(self, progress: impl FnMut(u64, u64) + Send + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Writes the gate as it is now, while others go on using it. Writes to `out` block this task.
    pub async fn write(
        mut self,
        gate: &Gate,
        mut out: impl Write,
    ) -> Result<SignedCheckpoint, ExportError> {
        let signed = SignedCheckpoint::sign(rows::ends(gate).await?, self.key)?;
        let [start, between, end] =
            if self.as_array { ["[\n", ",\n", "\n]\n"] } else { ["", "\n", "\n"] };
        // Others' text is escaped so that it means the same, and is safe on a terminal.
        let mut put = |before: &str, json: &[u8]| {
            write!(out, "{before}{}", visible_json(&String::from_utf8_lossy(json)))
        };
        put(start, &encode(&signed))?;
        let (ends, mut written) = (&signed.checkpoint, 0);
        for (subject, end) in &ends.chains {
            let stream = subject.to_string();
            for after in (0..end.count()).step_by(BATCH as usize) {
                let mut rows = Vec::<Row>::new();
                for entry in rows::entries(gate, subject, after, end.count()).await? {
                    rows.push(decode(&stream, &format!("row {}", entry.seq), &entry.bytes)?);
                }
                if self.with_values {
                    rows::add_values(gate, subject, &mut rows, ends.at).await?;
                }
                for mut row in rows {
                    row.drop_expired(ends.at);
                    put(between, &encode(&row))?;
                    written += 1;
                }
                (self.progress)(written, ends.rows());
            }
        }
        put(end, &[])?;
        out.flush()?;
        Ok(signed)
    }
}

impl fmt::Debug for Export<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("with_values", &self.with_values).finish_non_exhaustive()
    }
}
