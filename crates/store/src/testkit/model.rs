//! Seeded operations, compared with a model that filters and sorts everything for each answer.
//!
//! The model shares no logic with the backends, so it also checks the ranges that they are given.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{Checked, HOUR, Subject, applied, same};
use crate::{Change, Commit, Due, LogEntry, Read, Record, Scan, StreamInfo};

const SEED: u64 = 0x7061_776c;
const STEPS: usize = 3000;
/// Names that are prefixes and neighbours of each other, or that a collation or `LIKE` would confuse.
const NAMES: [&str; 10] =
    ["a", "a\u{1}", "a/", "a/b", "a\u{10FFFF}z", "B", "b", "%", "\u{FFFD}", "\u{10000}"];
const QUEUES: [&str; 3] = ["q", "q2", "r"];

pub async fn agrees_with_a_naive_model(store: Subject) -> Checked {
    let mut run =
        Run { store, rng: Rng::with_seed(SEED), model: Model::default(), sent: Vec::new() };
    for step in 0..STEPS {
        let outcome = match run.rng.u8(..12) {
            0..2 => run.commit().await,
            2 => run.repeat().await,
            3 => run.read().await,
            4 => run.log().await,
            5 => run.streams().await,
            6 => run.lease().await,
            _ => run.scan().await,
        };
        outcome.map_err(|error| format!("step {step}: {error}"))?;
    }
    Ok(())
}

#[derive(Default)]
struct Model {
    revisions: BTreeMap<String, u64>,
    /// Each record, and whether it is listed.
    records: Vec<(Record, bool)>,
    log: Vec<(String, Vec<u8>)>,
    /// Only the entries that are due, with their times.
    outbox: Vec<(i64, Due)>,
}

impl Model {
    fn revision(&self, stream: &str) -> u64 {
        self.revisions.get(stream).copied().unwrap_or(0)
    }

    fn log(&self, stream: &str) -> impl Iterator<Item = LogEntry> {
        let entries = self.log.iter().filter(move |(name, _)| name == stream);
        entries.zip(1..).map(|((_, bytes), seq)| LogEntry::new(seq, bytes.clone()))
    }

    fn apply(&mut self, stream: &str, change: &Change) {
        match change {
            Change::Put { key, value, listed } => {
                self.apply(stream, &Change::Delete { key: key.clone() });
                self.records.push((Record::new(stream, key, value.clone()), *listed));
            }
            Change::Delete { key } => {
                self.records.retain(|(record, _)| record.stream != stream || record.key != *key)
            }
            Change::Append { bytes } => self.log.push((stream.to_owned(), bytes.clone())),
            Change::Schedule { key, queue, due_ms } => {
                self.apply(stream, &Change::Unschedule { key: key.clone() });
                self.outbox
                    .extend((*due_ms != i64::MAX).then(|| (*due_ms, Due::new(stream, key, queue))));
            }
            Change::Unschedule { key } => {
                self.outbox.retain(|(_, due)| due.stream != stream || due.key != *key)
            }
        }
    }
}

struct Run {
    store: Subject,
    rng: Rng,
    model: Model,
    /// The commits that wrote something.
    sent: Vec<Commit>,
}

impl Run {
    fn pick(&mut self, from: &[&'static str]) -> &'static str {
        from[self.rng.usize(..from.len())]
    }

    fn prefix(&mut self) -> &'static str {
        if self.rng.bool() { "" } else { self.pick(&NAMES) }
    }

    async fn commit(&mut self) -> Checked {
        let mut commit = Commit::with_token(self.rng.u128(..).to_be_bytes());
        let (mut valid, mut names) = (true, NAMES);
        self.rng.shuffle(&mut names);
        for &stream in &names[..self.rng.usize(..4)] {
            let current = self.model.revision(stream);
            let expected =
                if self.rng.u8(..10) == 0 { self.rng.u64(..=current + 1) } else { current };
            valid &= expected == current;
            commit.rely(stream, expected);
            for _ in 0..self.rng.u8(..6) {
                let (write, key) = (commit.write(stream, expected), self.pick(&NAMES));
                let value = vec![self.rng.u8(..); self.rng.usize(..4)];
                match self.rng.u8(..10) {
                    0 => write.put(key, value),
                    1..4 => write.put_listed(key, value),
                    4 => write.delete(key),
                    5 => write.append(value),
                    6 => write.unschedule(key),
                    7 => write.schedule(key, self.pick(&QUEUES), i64::MAX),
                    _ => write.schedule(key, self.pick(&QUEUES), self.rng.i64(-3..3)),
                };
            }
        }
        same(format!("{commit:?} applied"), applied(self.store.commit(&commit).await)?, valid)?;
        if valid && commit.writes().next().is_some() {
            for (stream, write) in commit.writes() {
                *self.model.revisions.entry(stream.to_owned()).or_default() += 1;
                write.changes().iter().for_each(|change| self.model.apply(stream, change));
            }
            self.sent.push(commit);
        }
        Ok(())
    }

    async fn repeat(&mut self) -> Checked {
        let Some(commit) = self.rng.choice(&self.sent) else { return Ok(()) };
        same("a repeat succeeded", applied(self.store.commit(commit).await)?, true)
    }

    async fn read(&mut self) -> Checked {
        let wanted: Vec<_> = (0..6).map(|_| (self.pick(&NAMES), self.pick(&NAMES))).collect();
        let read = wanted.iter().fold(Read::new(), |read, &(stream, key)| read.record(stream, key));
        let view = self.store.read(&read).await?;
        wanted.into_iter().try_for_each(|(stream, key)| {
            let record = self
                .model
                .records
                .iter()
                .find(|(record, _)| record.stream == stream && record.key == key);
            let expected =
                (self.model.revision(stream), record.map(|(record, _)| &record.value[..]));
            same(
                format_args!("{key:?} in {stream:?}"),
                (view.revision(stream), view.record(stream, key)),
                expected,
            )
        })
    }

    async fn log(&mut self) -> Checked {
        let (stream, after, limit) = (self.pick(&NAMES), self.rng.u64(..12), self.rng.usize(..20));
        let expected =
            self.model.log(stream).filter(|entry| entry.seq > after).take(limit).collect();
        same(
            format!("the log of {stream:?} after {after}"),
            self.store.log(stream, after, limit).await?,
            expected,
        )
    }

    async fn streams(&mut self) -> Checked {
        let (prefix, after, limit) =
            (self.prefix(), self.rng.bool().then(|| self.pick(&NAMES)), self.rng.usize(..12));
        let expected = (self.model.revisions.iter())
            .filter(|(name, _)| name.starts_with(prefix) && Some(name.as_str()) > after)
            .map(|(name, &revision)| {
                StreamInfo::new(name, revision, self.model.log(name).count() as u64)
            })
            .take(limit)
            .collect();
        same(
            format!("streams in {prefix:?} after {after:?}"),
            self.store.streams(prefix, after, limit).await?,
            expected,
        )
    }

    async fn lease(&mut self) -> Checked {
        let queues: Vec<String> =
            (0..self.rng.u8(..4)).map(|_| self.pick(&QUEUES).to_owned()).collect();
        let limit = self.rng.usize(..4);
        self.model.outbox.sort_by_key(|(time, due)| (*time, due.stream.clone(), due.key.clone()));
        let due = self.model.outbox.extract_if(.., |(_, due)| queues.contains(&due.queue));
        let expected = due.take(limit).map(|(_, due)| due).collect();
        same(
            format!("a lease of {queues:?}"),
            self.store.lease(&queues, limit, HOUR).await?,
            expected,
        )
    }

    async fn scan(&mut self) -> Checked {
        let stream = self.rng.bool().then(|| self.pick(&NAMES));
        let (prefix, reverse, limit) = (self.prefix(), self.rng.bool(), self.rng.usize(..20));
        let cursor = Record::new(stream.unwrap_or(self.pick(&NAMES)), self.pick(&NAMES), "");
        let scan = stream.map_or_else(Scan::listed, Scan::stream).prefix(prefix).limit(limit);
        let scan = if reverse { scan.reverse() } else { scan };

        let position = |record: &Record| (record.key.clone(), record.stream.clone());
        let mut expected: Vec<Record> = (self.model.records.iter())
            .filter(|(record, listed)| stream.map_or(*listed, |name| record.stream == name))
            .filter(|(record, _)| record.key.starts_with(prefix))
            .map(|(record, _)| record.clone())
            .collect();
        let order =
            |ascending: std::cmp::Ordering| if reverse { ascending.reverse() } else { ascending };
        expected.sort_by(|a, b| order(position(a).cmp(&position(b))));
        let scan = match self.rng.u8(..3) {
            0 => scan,
            1 => {
                expected.retain(|record| order(position(record).cmp(&position(&cursor))).is_gt());
                scan.after(&cursor)
            }
            _ => {
                expected.retain(|record| order(record.key.cmp(&cursor.key)).is_gt());
                scan.after_key(cursor.key)
            }
        };
        expected.truncate(limit);
        same(format!("{scan:?}"), self.store.records(&scan).await?, expected)
    }
}
