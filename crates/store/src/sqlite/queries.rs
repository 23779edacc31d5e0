//! Everything that reads. Each statement walks an index in order, so a page costs what it returns.

use std::{collections::BTreeMap, ops::Range};

use rusqlite::{Connection, OptionalExtension, Params, Result, Row};

use super::anchor::Anchored;
use crate::{
    Commit, Due, LogEntry, Read, Record, Scan, StreamInfo, View, limits, poll::Occupied,
    system_time,
};

const HEAD: &str =
    "SELECT revision, log_len FROM revisions WHERE stream = ? ORDER BY revision DESC LIMIT 1";
const VALUE: &str = "SELECT value FROM records WHERE stream = ? AND key = ?";
const NEXT_STREAM: &str =
    "SELECT stream FROM revisions WHERE stream >= ? AND stream < ? ORDER BY stream LIMIT 1";
const LOG: &str = "SELECT seq, bytes FROM log WHERE stream = ? AND seq > ? ORDER BY seq";
const DUE: &str =
    "SELECT due, stream, key FROM outbox WHERE queue = ? AND due <= ? ORDER BY due, stream, key";
const NEXT_QUEUE: &str =
    "SELECT queue, due FROM outbox WHERE queue > ? ORDER BY queue, due LIMIT 1";
/// Forwards, then in reverse.
const RECORDS: [&str; 2] = [
    "SELECT stream, key, value FROM records WHERE stream = ? AND key >= ? AND key < ? ORDER BY key",
    "SELECT stream, key, value FROM records WHERE stream = ? AND key >= ? AND key < ? ORDER BY key DESC",
];
const LISTED: [&str; 2] = [
    "SELECT stream, key, value FROM records
     WHERE listed AND (key, stream) >= (?, ?) AND (key, stream) < (?, ?) ORDER BY key, stream",
    "SELECT stream, key, value FROM records
     WHERE listed AND (key, stream) >= (?, ?) AND (key, stream) < (?, ?) ORDER BY key DESC, stream DESC",
];

/// A stream's revision and the length of its log: both 0 if it does not exist.
#[derive(Clone, Copy, Default)]
pub(super) struct Head {
    pub revision: u64,
    pub log_len: u64,
}

pub(super) fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params).map(drop)
}

/// Ends the transaction, unless an error has already done so.
pub(super) fn roll_back(db: &Connection) -> Result<()> {
    if db.is_autocommit() { Ok(()) } else { execute(db, "ROLLBACK", []) }
}

pub(super) fn in_snapshot<T>(
    db: &Anchored,
    query: impl FnOnce(&Anchored) -> Result<T>,
) -> Result<T> {
    let answer = execute(db, "BEGIN", []).and_then(|()| query(db));
    roll_back(db).and(answer)
}

pub(super) fn head(db: &Connection, stream: &str) -> Result<Head> {
    let parse = |row: &Row| Ok(Head { revision: unsigned(row, 0)?, log_len: unsigned(row, 1)? });
    Ok(db.prepare_cached(HEAD)?.query_row([stream], parse).optional()?.unwrap_or_default())
}

pub(super) fn view(db: &Anchored, read: &Read) -> Result<View> {
    // The first statement fixes the snapshot, so the time is no earlier than any commit in it.
    let heads: Vec<Head> =
        read.streams().map(|(stream, _)| head(db, stream)).collect::<Result<_>>()?;
    let mut view = View::new(system_time());
    let mut values = db.prepare_cached(VALUE)?;
    for ((stream, keys), head) in read.streams().zip(heads) {
        view.set_revision(stream, head.revision);
        for key in keys {
            let found = values.query_row([stream, key], |row| db.format.unpack(row, 0));
            if let Some(value) = found.optional()? {
                view.set_record(stream, key, value);
            }
        }
    }
    Ok(view)
}

/// The heads of the streams that a commit names, if each is at its expected revision.
pub(super) fn expected_heads<'a>(
    db: &Connection,
    commit: &'a Commit,
) -> Result<Option<BTreeMap<&'a str, Head>>> {
    let check = |(stream, expected)| {
        head(db, stream).map(|head| (head.revision == expected).then_some((stream, head)))
    };
    commit.expectations().map(check).collect()
}

/// Whether a commit that writes nothing passes its checks.
pub(super) fn holds(db: &Connection, commit: &Commit) -> Result<bool> {
    Ok(expected_heads(db, commit)?.is_some()
        && commit.deadline_ms().is_none_or(|deadline| system_time() < deadline))
}

pub(super) fn records(db: &Anchored, scan: &Scan) -> Result<Vec<Record>> {
    let Range { start, end } = scan.range();
    let (direction, limit) = (usize::from(scan.is_reverse()), scan.page_size());
    let parse = |row: &Row| {
        Ok(Record { stream: row.get(0)?, key: row.get(1)?, value: db.format.unpack(row, 2)? })
    };
    match scan.stream_name() {
        Some(stream) => page(db, RECORDS[direction], (stream, start.0, end.0), limit, parse),
        None => page(db, LISTED[direction], (start.0, start.1, end.0, end.1), limit, parse),
    }
}

pub(super) fn log(db: &Anchored, stream: &str, after: u64, limit: usize) -> Result<Vec<LogEntry>> {
    page(db, LOG, (stream, signed(after)), limit, |row| {
        Ok(LogEntry { seq: unsigned(row, 0)?, bytes: db.format.unpack(row, 1)? })
    })
}

/// Seeks from each stream to the next, over however many revisions lie between.
pub(super) fn streams(
    db: &Connection,
    mut names: Range<String>,
    limit: usize,
) -> Result<Vec<StreamInfo>> {
    let mut next = db.prepare_cached(NEXT_STREAM)?;
    let mut found = Vec::new();
    while found.len() < limit
        && let Some(name) =
            next.query_row([&names.start, &names.end], |row| row.get::<_, String>(0)).optional()?
    {
        let Head { revision, log_len } = head(db, &name)?;
        names.start = limits::successor(&name);
        found.push(StreamInfo { name, revision, log_len });
    }
    Ok(found)
}

/// Seeks from each queue to the next, over however many entries lie between.
pub(super) fn occupied(db: &Connection, now: i64, limit: usize) -> Result<Vec<Occupied>> {
    let mut next = db.prepare_cached(NEXT_QUEUE)?;
    let mut found = Vec::<Occupied>::new();
    let parse =
        |row: &Row| Ok(Occupied { queue: row.get(0)?, is_due: row.get::<_, i64>(1)? <= now });
    while found.len() < limit {
        let after = found.last().map_or("", |last| &last.queue);
        let Some(occupied) = next.query_row([after], parse).optional()? else { break };
        found.push(occupied);
    }
    Ok(found)
}

pub(super) fn due(db: &Connection, queues: &[String], now: i64, limit: usize) -> Result<Vec<Due>> {
    let mut found = BTreeMap::<(i64, String, String), _>::new();
    for queue in queues {
        let entries = page(db, DUE, (queue, now), limit, |row| row.try_into())?;
        found.extend(entries.into_iter().map(|entry| (entry, queue)));
        while found.len() > limit {
            found.pop_last();
        }
    }
    Ok(found.into_iter().map(|((_, stream, key), queue)| Due::new(stream, key, queue)).collect())
}

fn page<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    limit: usize,
    parse: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_map(params, parse)?.take(limit).collect()
}

/// No stored count reaches the cap, so a capped one matches nothing.
pub(super) fn signed(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

fn unsigned(row: &Row, column: usize) -> Result<u64> {
    let count: i64 = row.get(column)?;
    u64::try_from(count).map_err(|_| rusqlite::Error::IntegralValueOutOfRange(column, count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_query_seeks_an_index_and_sorts_nothing() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("schema.sql")).unwrap();
        for sql in
            [HEAD, VALUE, NEXT_STREAM, LOG, DUE, NEXT_QUEUE].iter().chain(&RECORDS).chain(&LISTED)
        {
            let mut explain = db.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
            let plan: Vec<String> =
                explain.raw_query().mapped(|row| row.get(3)).collect::<Result<_>>().unwrap();
            assert!(matches!(&plan[..], [step] if step.starts_with("SEARCH")), "{sql}: {plan:?}");
            assert_eq!(plan[0].matches('?').count(), sql.matches('?').count(), "{sql}: {plan:?}");
        }
    }
}
