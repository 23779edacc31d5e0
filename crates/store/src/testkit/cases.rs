//! The contract, one clause at a time.

use std::time::Duration;

use super::{Checked, HOUR, Subject, append, applied, same};
use crate::{
    Commit, CommitError, Due, ErrorKind, LogEntry, Read, Record, Scan, StoreError, StreamInfo,
    limits::{MAX_ITEMS, MAX_NAME_BYTES, MAX_PAGE, MAX_VALUE_BYTES},
};

pub async fn bytes_and_names_are_kept_exactly(store: Subject) -> Checked {
    let greatest = "\u{10FFFF}".repeat(MAX_NAME_BYTES / 4);
    let names = ["01", "1", "1.0", "a", "a ", "A", "'; --", "%_\\", "é", "e\u{301}", &greatest];
    let values = [Vec::new(), (0..=255).collect(), br#"{"n": 1.0, "n": 1e2}"#.to_vec()];
    for (name, value) in names.into_iter().zip(values.iter().cycle()) {
        let mut commit = Commit::new();
        commit.write(name, 0).put_listed(name, value.clone()).append(value.clone());
        store.commit(&commit).await?;
        let view = store.read(&Read::new().record(name, name)).await?;
        same("the record", view.record(name, name), Some(value))?;
        same("the log", store.log(name, 0, 9).await?, vec![LogEntry::new(1, value.clone())])?;
    }
    let mut sorted = names.map(String::from).to_vec();
    sorted.sort();
    let listed =
        store.records(&Scan::listed()).await?.into_iter().map(|record| record.key).collect();
    same("the listed keys", &listed, &sorted)?;
    same(
        "the streams",
        store.streams("", None, 99).await?.into_iter().map(|info| info.name).collect(),
        sorted,
    )
}

pub async fn a_conflict_writes_nothing(store: Subject) -> Checked {
    store.commit(&append("b", 0)).await?;
    for wrong in [0, 2, u64::MAX] {
        let mut commit = append("b", wrong);
        commit.write("a", 0).put_listed("key", "value").schedule("key", "queue", 0);
        same(
            "a commit at the wrong revision applied",
            applied(store.commit(&commit).await)?,
            false,
        )?;
    }
    same("the streams", store.streams("", None, 9).await?, vec![StreamInfo::new("b", 1, 1)])?;
    same("the listing", store.records(&Scan::listed()).await?, vec![])?;
    same("the outbox", store.lease(&["queue".into()], 9, HOUR).await?, vec![])
}

pub async fn a_relied_on_stream_is_checked_but_not_written(store: Subject) -> Checked {
    store.commit(&append("policy", 0)).await?;
    for (stream, revision, holds) in
        [("policy", 0, false), ("policy", 1, true), ("absent", 1, false), ("absent", 0, true)]
    {
        same(
            "a bare check held",
            applied(store.commit(Commit::new().rely(stream, revision)).await)?,
            holds,
        )?;
        same(
            "a relying commit applied",
            applied(
                store.commit(append(&format!("work/{stream}"), 0).rely(stream, revision)).await,
            )?,
            holds,
        )?;
    }
    let mut upgraded = Commit::new();
    upgraded.rely("policy", 1).write("policy", 1).append("one");
    upgraded.rely("policy", 1).write("policy", 1).append("two");
    store.commit(&upgraded).await?;
    let expected = [("policy", 2, 3), ("work/absent", 1, 1), ("work/policy", 1, 1)];
    let expected =
        expected.map(|(name, revision, log_len)| StreamInfo::new(name, revision, log_len));
    same("the streams", store.streams("", None, 9).await?, expected.into())
}

pub async fn a_repeated_commit_applies_once(store: Subject) -> Checked {
    let mut first = append("b", 0);
    first.rely("a", 0);
    store.commit(&first).await?;
    for revision in 1..50 {
        same("a repeat succeeded", applied(store.commit(&first).await)?, true)?;
        let mut later = append("b", revision);
        later.write("a", revision - 1);
        store.commit(&later).await?;
    }
    same(
        "a twin with another token applied",
        applied(store.commit(&append("b", 0)).await)?,
        false,
    )?;
    same("the stream", store.streams("b", None, 9).await?, vec![StreamInfo::new("b", 50, 50)])
}

pub async fn a_deadline_refuses_only_what_was_not_applied(store: Subject) -> Checked {
    let now = store.read(&Read::new()).await?.now();
    same("a late check held", applied(store.commit(Commit::new().deadline(now)).await)?, false)?;
    // Moving the deadline of one token stands for moving the clock the other way.
    let (late, timely) = (append("late", 0), append("timely", 0));
    same("a late commit applied", applied(store.commit(late.clone().deadline(now)).await)?, false)?;
    same(
        "it applied once the clock went back",
        applied(store.commit(late.clone().deadline(i64::MAX)).await)?,
        false,
    )?;
    store.commit(timely.clone().deadline(now + 3_600_000)).await?;
    same(
        "a late repeat succeeded",
        applied(store.commit(timely.clone().deadline(now)).await)?,
        true,
    )?;
    same("the streams", store.streams("", None, 9).await?, vec![StreamInfo::new("timely", 1, 1)])
}

pub async fn a_lease_ends(store: Subject) -> Checked {
    let (queues, due) = (["queue".to_owned()], vec![Due::new("a", "key", "queue")]);
    let mut commit = Commit::new();
    commit.write("a", 0).schedule("key", "queue", i64::MIN);
    store.commit(&commit).await?;
    same("the first lease", &store.lease(&queues, 9, Duration::from_millis(5)).await?, &due)?;
    let end = store.now().await? + 5;
    while store.now().await? < end {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    same("the lease after it ended", store.lease(&queues, 9, Duration::MAX).await?, due)?;
    same("a lease during an endless one", store.lease(&queues, 9, HOUR).await?, vec![])?;
    same("the revision", store.read(&Read::new().stream("a")).await?.revision("a"), 1)
}

/// Among more empty queues than occupied ones, and then among fewer.
pub async fn a_lease_of_many_queues_takes_only_what_is_due(store: Subject) -> Checked {
    let queues = Vec::from_iter((0..MAX_PAGE).map(|number| format!("q{number:04}")));
    same("a lease of an empty outbox", store.lease(&queues, 9, HOUR).await?, vec![])?;
    let mut commit = Commit::new();
    let write = commit.write("a", 0);
    for queue in &queues[..200] {
        write.schedule(queue, queue, i64::MAX);
    }
    write.schedule("unwanted", "other", 0).schedule("second", "q0007", 2);
    write.schedule("first", "q9999", 1).schedule("third", "q0000", 3).schedule("last", "q9950", 4);
    store.commit(&commit).await?;
    let due = vec![Due::new("a", "first", "q9999"), Due::new("a", "second", "q0007")];
    same("a lease of all", store.lease(&queues, 2, HOUR).await?, due)?;
    let due = vec![Due::new("a", "last", "q9950")];
    same("a lease of the last hundred", store.lease(&queues[9900..], 9, HOUR).await?, due)?;
    let due = vec![Due::new("a", "third", "q0000")];
    same("a lease of the rest", store.lease(&queues, 9, HOUR).await?, due)
}

pub async fn limits_are_enforced(store: Subject) -> Checked {
    let mut commits = Vec::new();
    let mut add = |build: &dyn Fn(&mut Commit)| {
        let mut commit = append("a", 0);
        build(&mut commit);
        commits.push(commit);
    };
    for bad in ["", "a\0b", &"x".repeat(MAX_NAME_BYTES + 1)] {
        add(&|commit| _ = commit.rely(bad, 0));
        add(&|commit| _ = commit.write("a", 0).put(bad, "value"));
        add(&|commit| _ = commit.write("a", 0).schedule("key", bad, 0));
        refused("a read of a bad key", store.read(&Read::new().record("a", bad)).await)?;
        refused("a scan of a bad stream", store.records(&Scan::stream(bad)).await)?;
        refused("the log of a bad stream", store.log(bad, 0, 1).await)?;
        refused("a lease of a bad queue", store.lease(&[bad.into()], 1, HOUR).await)?;
    }
    add(&|commit| _ = commit.rely("a", 1));
    add(&|commit| _ = commit.write("a", 0).append(vec![0; MAX_VALUE_BYTES + 1]));
    add(&|commit| (0..MAX_ITEMS).for_each(|_| _ = commit.write("a", 0).append("")));
    for (index, commit) in commits.iter().enumerate() {
        match store.commit(commit).await {
            Err(CommitError::NotWritten(error)) => {
                same("the error", error.kind(), ErrorKind::Invalid)?
            }
            other => return Err(format!("invalid commit {index} gave {other:?}").into()),
        }
    }
    refused("a bad prefix", store.streams("\0", None, 1).await)?;
    refused("a bad cursor", store.records(&Scan::listed().after_key("\0")).await)?;
    refused("too many records", store.records(&Scan::listed().limit(MAX_PAGE + 1)).await)?;
    refused("too many entries", store.log("a", 0, MAX_PAGE + 1).await)?;
    refused("too many streams", store.streams("", None, MAX_PAGE + 1).await)?;
    refused("too many leases", store.lease(&[], MAX_PAGE + 1, HOUR).await)?;

    let largest = Record::new("a", "key", vec![7; MAX_VALUE_BYTES]);
    let mut commit = Commit::new();
    commit.write("a", 0).put("key", largest.value.clone());
    store.commit(&commit).await?;
    same(
        "the largest value came back",
        store.records(&Scan::stream("a").limit(MAX_PAGE)).await? == [largest],
        true,
    )?;
    same("the log past the last number", store.log("a", u64::MAX, MAX_PAGE).await?, vec![])
}

fn refused<T>(what: &str, result: Result<T, StoreError>) -> Checked {
    same(what, result.err().map(|error| error.kind()), Some(ErrorKind::Invalid))
}
