//! The backend that keeps everything in one schema of a PostgreSQL database.

mod apply;
mod link;
mod session;
mod setup;
mod tls;
mod url;

use std::{
    fmt,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio_postgres::{
    Row,
    types::{FromSql, ToSql, Type},
};

use self::{link::Link, session::Param};
use crate::{
    Commit, CommitError, Due, ErrorKind, LogEntry, Read, Record, Scan, Store, StoreError,
    StreamInfo, View, limits,
    poll::{self, Occupied},
};

/// One statement, so one snapshot. The clock is read after it is taken.
const VIEW: &str = "
    SELECT pawl.now(),
        ARRAY(SELECT coalesce((SELECT revision FROM pawl.streams WHERE name = wanted), 0)
              FROM unnest($1::text[]) WITH ORDINALITY AS _(wanted, n) ORDER BY n),
        NULL::bigint, NULL::bytea
    UNION ALL
    SELECT NULL, NULL, n, (SELECT value FROM pawl.records WHERE stream = s AND key = k)
    FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS _(s, k, n)";
const RECORDS: [&str; 2] = [
    "SELECT stream, key, value FROM pawl.records
     WHERE stream = $1 AND key >= $2 AND key < $3 ORDER BY key LIMIT $4",
    "SELECT stream, key, value FROM pawl.records
     WHERE stream = $1 AND key >= $2 AND key < $3 ORDER BY key DESC LIMIT $4",
];
const LISTED: [&str; 2] = [
    "SELECT stream, key, value FROM pawl.records
     WHERE listed AND (key, stream) >= ($1, $2) AND (key, stream) < ($3, $4)
     ORDER BY key, stream LIMIT $5",
    "SELECT stream, key, value FROM pawl.records
     WHERE listed AND (key, stream) >= ($1, $2) AND (key, stream) < ($3, $4)
     ORDER BY key DESC, stream DESC LIMIT $5",
];
const LOG: &str =
    "SELECT seq, bytes FROM pawl.log WHERE stream = $1 AND seq > $2 ORDER BY seq LIMIT $3";
const STREAMS: &str = "SELECT name, revision, log_len FROM pawl.streams
                       WHERE name >= $1 AND name < $2 ORDER BY name LIMIT $3";
/// Seeks from each queue to the next, over however many entries lie between.
const OCCUPIED: &str = "
    WITH RECURSIVE heads AS (
        (SELECT queue, due FROM pawl.outbox ORDER BY queue, due LIMIT 1)
        UNION ALL
        SELECT next.* FROM heads, LATERAL (
            SELECT queue, due FROM pawl.outbox WHERE queue > heads.queue ORDER BY queue, due LIMIT 1
        ) AS next
    )
    SELECT queue, due <= (SELECT pawl.now()) FROM heads LIMIT $1";
const LEASE: &str = "CALL pawl.lease($1, $2, $3, $4, NULL, NULL, NULL)";
/// How long a caller waits for another's query of the time, whose connection may have gone silent.
const CLOCK_PATIENCE: Duration = Duration::from_millis(100);

/// A durable store in a PostgreSQL database, which many processes on many machines may share.
///
/// Clones share a pool of up to 16 connections, and lost ones are replaced as needed. It needs a
/// tokio runtime with I/O and timers enabled.
#[derive(Clone)]
pub struct PostgresStore {
    link: Link,
    clock: Arc<Mutex<Option<Asked>>>,
}

/// When the server was last asked for the time, and what it said.
type Asked = (Instant, Result<i64, StoreError>);

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, and creates the store in the
    /// schema `pawl` if that is missing or empty.
    ///
    /// `sslmode` and `sslrootcert` are parameters of the URL, as in libpq. The default, `prefer`,
    /// does not authenticate the server: across a network, use `sslmode=verify-full`.
    ///
    /// A schema that holds anything else, or a store of a newer format, is refused as
    /// [`ErrorKind::Format`] and left as it was. No error shows the password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let link = Link::new(url)?;
        setup::ensure(&link).await?;
        Ok(Self { link, clock: Arc::default() })
    }

    /// Whether a commit that writes nothing passes its checks.
    async fn holds(&self, commit: &Commit) -> Result<bool, StoreError> {
        let read = commit.expectations().fold(Read::new(), |read, (name, _)| read.stream(name));
        let view = self.read(&read).await?;
        Ok(commit.expectations().all(|(name, revision)| view.revision(name) == revision)
            && commit.deadline_ms().is_none_or(|deadline| view.now() < deadline))
    }

    async fn occupied(&self, limit: usize) -> Result<Vec<Occupied>, StoreError> {
        let rows = self.link.query(OCCUPIED, &[number(&signed(limit))]).await?;
        let parse = |row| Ok(Occupied { queue: column(&row, 0)?, is_due: column(&row, 1)? });
        rows.into_iter().map(parse).collect()
    }

    async fn ask_the_time(&self) -> Result<i64, StoreError> {
        column(&only(self.link.query("SELECT pawl.now()", &[]).await?)?, 0)
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn read(&self, read: &Read) -> Result<View, StoreError> {
        read.check()?;
        let (mut names, mut streams, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for (name, wanted) in read.streams() {
            names.push(name);
            keys.extend(wanted);
            streams.resize(keys.len(), name);
        }
        let params =
            [&names, &streams, &keys].map(|list| -> Param<'_> { (list, Type::TEXT_ARRAY) });
        let mut rows = self.link.query(VIEW, &params).await?;
        rows.sort_by_key(|row| row.try_get::<_, Option<i64>>(2).ok());
        let (head, values) = rows.split_first().ok_or_else(damaged)?;
        let mut view = View::new(column(head, 0)?);
        for (name, revision) in names.into_iter().zip(column::<Vec<i64>>(head, 1)?) {
            view.set_revision(name, unsigned(revision)?);
        }
        for ((stream, key), row) in streams.into_iter().zip(keys).zip(values) {
            if let Some(value) = column(row, 3)? {
                view.set_record(stream, key, value);
            }
        }
        Ok(view)
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        commit.check().map_err(CommitError::NotWritten)?;
        let passed = if commit.writes().next().is_none() {
            self.holds(commit).await.map_err(CommitError::NotWritten)?
        } else {
            apply::send(&self.link, commit).await?
        };
        if passed { Ok(()) } else { Err(CommitError::Conflict) }
    }

    async fn records(&self, scan: &Scan) -> Result<Vec<Record>, StoreError> {
        scan.check()?;
        let Range { start, end } = scan.range();
        let (way, limit) = (usize::from(scan.is_reverse()), signed(scan.page_size()));
        let rows = match scan.stream_name() {
            Some(name) => {
                let params = [text(&name), text(&start.0), text(&end.0), number(&limit)];
                self.link.query(RECORDS[way], &params).await
            }
            None => {
                let params =
                    [text(&start.0), text(&start.1), text(&end.0), text(&end.1), number(&limit)];
                self.link.query(LISTED[way], &params).await
            }
        };
        let parse = |row| {
            Ok(Record { stream: column(&row, 0)?, key: column(&row, 1)?, value: column(&row, 2)? })
        };
        rows?.into_iter().map(parse).collect()
    }

    async fn log(
        &self,
        stream: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<LogEntry>, StoreError> {
        limits::check_log(stream, limit)?;
        let rows = self
            .link
            .query(LOG, &[text(&stream), number(&signed(after)), number(&signed(limit))])
            .await?;
        let parse =
            |row| Ok(LogEntry { seq: unsigned(column(&row, 0)?)?, bytes: column(&row, 1)? });
        rows.into_iter().map(parse).collect()
    }

    async fn streams(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StreamInfo>, StoreError> {
        let Range { start, end } = limits::check_streams(prefix, after, limit)?;
        let rows =
            self.link.query(STREAMS, &[text(&start), text(&end), number(&signed(limit))]).await?;
        let parse = |row| {
            let (revision, log_len) = (unsigned(column(&row, 1)?)?, unsigned(column(&row, 2)?)?);
            Ok(StreamInfo { name: column(&row, 0)?, revision, log_len })
        };
        rows.into_iter().map(parse).collect()
    }

    async fn lease(
        &self,
        queues: &[String],
        limit: usize,
        duration: Duration,
    ) -> Result<Vec<Due>, StoreError> {
        let millis = limits::check_lease(queues, limit, duration)?;
        let queues = match poll::survey_size(queues) {
            Some(size) => poll::narrow(queues, &self.occupied(size).await?),
            None => queues.to_vec(),
        };
        if queues.is_empty() {
            return Ok(Vec::new());
        }
        let limit = signed(limit);
        let params: [Param<'_>; _] = [
            (&setup::FORMAT, Type::INT4),
            (&queues, Type::TEXT_ARRAY),
            number(&limit),
            number(&millis),
        ];
        let row = only(self.link.call(LEASE, &params).await?)?;
        let names = |index| column::<Vec<String>>(&row, index);
        let entries = names(0)?.into_iter().zip(names(1)?).zip(names(2)?);
        Ok(entries.map(|((stream, key), queue)| Due { stream, key, queue }).collect())
    }

    /// Callers share a query, as long as it is sent after they asked.
    async fn now(&self) -> Result<i64, StoreError> {
        let since = Instant::now();
        let Ok(mut last) = tokio::time::timeout(CLOCK_PATIENCE, self.clock.lock()).await else {
            return self.ask_the_time().await;
        };
        if let Some((_, now)) = last.as_ref().filter(|(sent, _)| *sent > since) {
            return now.clone();
        }
        let sent = Instant::now();
        last.insert((sent, self.ask_the_time().await)).1.clone()
    }
}

fn text(value: &(impl ToSql + Sync)) -> Param<'_> {
    (value, Type::TEXT)
}

fn number(value: &i64) -> Param<'_> {
    (value, Type::INT8)
}

fn only(rows: Vec<Row>) -> Result<Row, StoreError> {
    <[Row; 1]>::try_from(rows).map(|[row]| row).map_err(|_| damaged())
}

fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, StoreError> {
    row.try_get(index).map_err(|_| damaged())
}

/// No stored count reaches the cap, so a capped one matches nothing.
fn signed(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn unsigned(count: i64) -> Result<u64, StoreError> {
    count.try_into().map_err(|_| damaged())
}

fn damaged() -> StoreError {
    let message = "the PostgreSQL store is damaged or was altered; restore it from a backup";
    StoreError::new(ErrorKind::Corrupt, message)
}
