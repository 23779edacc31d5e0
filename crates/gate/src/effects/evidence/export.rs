//! Writing the evidence out.

use std::{fmt, io::Write};

use pawl_receipts::Timestamp;
use pawl_store::{LogEntry, Read};
use serde_json::Value;

use super::checkpoint::{Ends, SignedCheckpoint};
use crate::{
    Content, Error, Gate, Subject,
    effects::{
        journal::{Event, Row, result_digest},
        records::{content_key, result_key},
        tx::timestamp,
    },
    ssh::{PrivateKey, SshError},
    stored::{decode, digest_of, encode, load},
    text::visible_json,
};

/// Rows at a time. With values, each can bring 2 MiB.
pub(super) const BATCH: u64 = 32;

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
        let signed = SignedCheckpoint::sign(gate.ends().await?, self.key)?;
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
                let mut rows = Vec::new();
                for entry in gate.entries(subject, after, end.count()).await? {
                    rows.push(decode(&stream, &format!("row {}", entry.seq), &entry.bytes)?);
                }
                if self.with_values {
                    gate.add_values(subject, &mut rows, ends.at).await?;
                }
                for mut row in rows {
                    drop_expired(&mut row, ends.at);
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

fn drop_expired(row: &mut Row, now: Timestamp) {
    for expired in row
        .input
        .events
        .iter()
        .filter_map(Event::artifact)
        .filter(|cited| cited.retain_until <= now)
    {
        row.artifacts.retain(|artifact| digest_of(artifact) != expired.digest);
    }
}

impl Gate {
    pub(super) async fn ends(&self) -> Result<Ends, Error> {
        let chains = self.chains().await?;
        let (_, active) = self.active().await?;
        Ok(Ends::new(active, timestamp(self.0.store.now().await?)?, chains))
    }

    /// The next batch, short of row `end` + 1: later rows are not this checkpoint's.
    pub(super) async fn entries(
        &self,
        subject: &Subject,
        after: u64,
        end: u64,
    ) -> Result<Vec<LogEntry>, Error> {
        let last = end.min(after + BATCH);
        let mut entries =
            self.0.store.log(&subject.to_string(), after, (last - after) as usize).await?;
        entries.retain(|entry| entry.seq <= last);
        Ok(entries)
    }

    /// Adds each request's content to the row that made it, and each result to the row that names it.
    pub(super) async fn add_values(
        &self,
        subject: &Subject,
        rows: &mut [Row],
        now: Timestamp,
    ) -> Result<(), Error> {
        let stream = subject.to_string();
        let read = rows.iter().flat_map(|row| &row.input.events).fold(
            Read::new().stream(&stream),
            |read, event| match event {
                Event::Requested { statement } => {
                    read.record(&stream, content_key(&statement.request))
                }
                Event::Learnt { request, result: Some(_), .. } => {
                    read.record(&stream, content_key(request)).record(&stream, result_key(request))
                }
                _ => read,
            },
        );
        let view = self.0.store.read(&read).await?;
        for row in rows {
            for event in &row.input.events {
                match event {
                    Event::Requested { statement } if now < statement.retain_until => {
                        row.content = load(&view, &stream, &content_key(&statement.request))?;
                    }
                    Event::Learnt { request, result: Some(digest), artifact, .. }
                        if now < artifact.retain_until =>
                    {
                        let content: Option<Content> = load(&view, &stream, &content_key(request))?;
                        let result: Option<Value> = load(&view, &stream, &result_key(request))?;
                        // A late answer may have replaced it since.
                        let salted = content.zip(result).filter(|(content, result)| {
                            result_digest(&content.salt, result) == *digest
                        });
                        row.output = salted.map(|(content, result)| serde_json::json!({ "salt": content.salt, "result": result }));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
