//! Reading the receipt chains.

use std::collections::BTreeMap;

use pawl_receipts::{Broken, Checkpoint, Digest, Receipt, Verifier};
use pawl_store::Read;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Gate;
use crate::{
    Error, Subject,
    effects::records::{GATE, Head},
    stored::{HEAD, PAGE, decode, load},
};

/// One step in a subject's chain. The manual's page on evidence gives the shapes of its parts.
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

    /// Checks that the last `rows` rows (at most 1,000) of a chain are whole, and lead to `end`, which
    /// [`chains`](Self::chains) gave. It is quick at any length; an audit checks the rest.
    #[doc(hidden)]
    pub async fn check_tail(
        &self,
        subject: &Subject,
        end: Checkpoint,
        rows: usize,
    ) -> Result<Result<(), Broken>, Error> {
        let rows = end.count().min(rows.clamp(1, 1_000) as u64);
        let tail = self.log(subject, end.count() - rows, rows as usize).await?;
        let start = tail.first().map_or(Digest::ZERO, |first| first.receipt.prev_hash());
        let mut chain = Verifier::ending_at(end).after(Checkpoint::new(end.count() - rows, start));
        let check = |LogRow { receipt, input, result }: &LogRow| {
            chain.push(receipt)?;
            receipt.covers(Digest::of_json(input), Digest::of_json(result))
        };
        Ok(tail.iter().try_for_each(check).and_then(|()| chain.finish().map(drop)))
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
