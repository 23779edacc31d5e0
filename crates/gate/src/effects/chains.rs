//! Reading the receipt chains.

use std::collections::BTreeMap;

use pawl_protocol::{
    format::{
        Head,
        keys::{GATE, HEAD},
    },
    model::Subject,
};
use pawl_receipts::{Broken, Checkpoint, Digest, Receipt, Verifier};
use pawl_store::{Read, Store};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    error::Error,
    stored::{PAGE, decode, load},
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

pub(super) async fn ends(store: &dyn Store) -> Result<BTreeMap<Subject, Checkpoint>, Error> {
    loop {
        // Only an activation or a first grant adds a stream, and each writes the gate's own.
        let revision = store.read(&Read::new().stream(GATE)).await?.revision(GATE);
        let mut streams = vec![GATE.to_owned()];
        for prefix in ["grants", "scenario/", "tool/"] {
            let mut after = None;
            loop {
                let page = store.streams(prefix, after.as_deref(), PAGE).await?;
                after = page.get(PAGE - 1).map(|last| last.name.clone());
                streams.extend(page.into_iter().map(|stream| stream.name));
                if after.is_none() {
                    break;
                }
            }
        }
        let view = store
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

pub(super) async fn check_tail(
    store: &dyn Store,
    subject: &Subject,
    end: Checkpoint,
    rows: usize,
) -> Result<Result<(), Broken>, Error> {
    let rows = end.count().min(rows.clamp(1, 1_000) as u64);
    let tail = log(store, subject, end.count() - rows, rows as usize).await?;
    let start = tail.first().map_or(Digest::ZERO, |first| first.receipt.prev_hash());
    let mut chain = Verifier::ending_at(end).after(Checkpoint::new(end.count() - rows, start));
    let check = |LogRow { receipt, input, result }: &LogRow| {
        chain.push(receipt)?;
        receipt.covers(Digest::of_json(input), Digest::of_json(result))
    };
    Ok(tail.iter().try_for_each(check).and_then(|()| chain.finish().map(drop)))
}

pub(super) async fn log(
    store: &dyn Store,
    subject: &Subject,
    after: u64,
    limit: usize,
) -> Result<Vec<LogRow>, Error> {
    let stream = subject.to_string();
    let page = store.log(&stream, after, limit).await?;
    page.iter().map(|entry| decode(&stream, &format!("row {}", entry.seq), &entry.bytes)).collect()
}

/// Whether the chain of `stream` passes through `point`.
pub(super) async fn holds(
    store: &dyn Store,
    stream: &str,
    point: Checkpoint,
) -> Result<bool, Error> {
    #[derive(Deserialize)]
    struct Row {
        receipt: Receipt,
    }

    let page = store.log(stream, point.count().saturating_sub(1), 1).await?;
    let Some(entry) = page.first() else { return Ok(false) };
    let Row { receipt } = decode(stream, &format!("row {}", entry.seq), &entry.bytes)?;
    Ok(Checkpoint::new(receipt.seq(), receipt.hash()) == point)
}
