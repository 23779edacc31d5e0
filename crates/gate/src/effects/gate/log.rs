//! Reading the receipt chains.

use std::collections::BTreeMap;

use pawl_receipts::{Checkpoint, Receipt};
use pawl_store::Read;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Gate;
use crate::{
    Error, Subject,
    effects::records::{GATE, Head},
    stored::{HEAD, PAGE, decode, load},
};

/// One commit in a subject's chain. The manual's page on evidence gives the shapes of its parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogRow {
    /// The receipt.
    pub receipt: Receipt,
    /// What its `input_digest` covers: the stream, the epoch and the events.
    pub input: Value,
    /// What its `result_digest` covers: the statuses that requests took.
    pub result: Value,
}

impl Gate {
    /// Where each subject's chain ends, at one moment. Subjects that left the policy are included.
    pub async fn chains(&self) -> Result<BTreeMap<Subject, Checkpoint>, Error> {
        loop {
            // Only an activation adds a stream, and each writes the gate's own.
            let revision = self.0.store.read(&Read::new().stream(GATE)).await?.revision(GATE);
            let mut streams = vec![GATE.to_owned()];
            for prefix in ["scenario/", "tool/"] {
                let mut after = None;
                loop {
                    let page = self.0.store.streams(prefix, after.as_deref(), PAGE).await?;
                    after = page.get(PAGE - 1).map(|last| last.name.clone());
                    streams.extend(page.into_iter().map(|stream| stream.name));
                    if after.is_none() {
                        break;
                    }
                }
            }
            let view = self
                .0
                .store
                .read(&streams.iter().fold(Read::new(), |read, stream| read.record(stream, HEAD)))
                .await?;
            if view.revision(GATE) == revision {
                let end = |stream: &String| {
                    let found = stream.parse().ok().zip(load::<Head>(&view, stream, HEAD)?);
                    found
                        .map(|(subject, head)| (subject, head.chain))
                        .ok_or_else(|| Error::missing(stream, HEAD))
                };
                return streams.iter().map(end).collect();
            }
        }
    }

    /// Up to `limit` rows (at most 10,000) that follow number `after`, oldest first and unverified.
    pub async fn log(
        &self,
        subject: &Subject,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogRow>, Error> {
        let stream = subject.to_string();
        let page = self.0.store.log(&stream, after, limit).await?;
        page.iter()
            .map(|entry| decode(&stream, &format!("row {}", entry.seq), &entry.bytes))
            .collect()
    }
}
