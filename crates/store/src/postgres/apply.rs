//! A commit as the arguments of one call of `pawl.apply`.

use std::collections::BTreeMap;

use tokio_postgres::types::Type;

use super::{column, link::Link, only, setup::FORMAT, signed};
use crate::{Change, Commit, CommitError, StoreError};

const APPLY: &str = "CALL pawl.apply(
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, NULL)";
/// With the most names that a commit may hold, this stays under the server's 1 GiB for a message.
const MAX_BYTES: usize = 512 << 20;

/// Whether the commit is applied, by this attempt or an earlier one.
pub(super) async fn send(link: &Link, commit: &Commit) -> Result<bool, CommitError> {
    // Only the last change to each key matters.
    let (mut records, mut outbox) = (BTreeMap::new(), BTreeMap::new());
    let (mut log, mut gains) = (Vec::new(), BTreeMap::new());
    for (stream, write) in commit.writes() {
        let mut depth = 0_i64;
        for change in write.changes().iter().rev() {
            match change {
                Change::Put { key, value, listed } => {
                    records.entry((stream, key)).or_insert((*listed, Some(value)));
                }
                Change::Delete { key } => _ = records.entry((stream, key)).or_insert((false, None)),
                Change::Append { bytes } => {
                    log.push((stream, depth, bytes));
                    depth += 1;
                }
                Change::Schedule { key, queue, due_ms } => {
                    outbox.entry((stream, key)).or_insert((Some(queue), *due_ms));
                }
                Change::Unschedule { key } => _ = outbox.entry((stream, key)).or_insert((None, 0)),
            }
        }
        gains.insert(stream, depth);
    }
    let (names, revisions, appends): (Vec<_>, Vec<_>, Vec<_>) = commit
        .expectations()
        .map(|(stream, revision)| (stream, signed(revision), gains.get(stream)))
        .collect();
    let ((record_streams, record_keys), (listed, values)): Columns<_, _, _, _> =
        records.into_iter().collect();
    let (log_streams, depths, entries): (Vec<_>, Vec<_>, Vec<_>) = log.into_iter().rev().collect();
    let ((outbox_streams, outbox_keys), (queues, dues)): Columns<_, _, _, _> =
        outbox.into_iter().collect();

    let size: usize = values.iter().flatten().chain(&entries).map(|bytes| bytes.len()).sum();
    if size > MAX_BYTES {
        return Err(CommitError::NotWritten(StoreError::invalid(format!(
            "{size} bytes in a commit is over the limit of {MAX_BYTES}; split the work"
        ))));
    }
    #[rustfmt::skip]
    let rows = link.call(APPLY, &[
        (&FORMAT, Type::INT4),
        (&commit.token().as_slice(), Type::BYTEA),
        (&commit.deadline_ms(), Type::INT8),
        (&names, Type::TEXT_ARRAY), (&revisions, Type::INT8_ARRAY), (&appends, Type::INT8_ARRAY),
        (&record_streams, Type::TEXT_ARRAY), (&record_keys, Type::TEXT_ARRAY),
        (&listed, Type::BOOL_ARRAY), (&values, Type::BYTEA_ARRAY),
        (&log_streams, Type::TEXT_ARRAY), (&depths, Type::INT8_ARRAY), (&entries, Type::BYTEA_ARRAY),
        (&outbox_streams, Type::TEXT_ARRAY), (&outbox_keys, Type::TEXT_ARRAY),
        (&queues, Type::TEXT_ARRAY), (&dues, Type::INT8_ARRAY),
    ]).await?;
    only(rows).and_then(|row| column(&row, 0)).map_err(CommitError::Unknown)
}

type Columns<A, B, C, D> = ((Vec<A>, Vec<B>), (Vec<C>, Vec<D>));
