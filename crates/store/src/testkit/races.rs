//! The contract under concurrent callers.

use tokio::task::JoinSet;

use super::{Checked, HOUR, Subject, append, applied, same};
use crate::{Commit, Read, StreamInfo};

const RIVALS: u64 = 8;
const ROUNDS: u64 = 12;

/// Runs the tasks at once, and gives their results in any order.
async fn race<T: Send + 'static>(
    tasks: impl Iterator<Item = impl Future<Output = Checked<T>> + Send + 'static>,
) -> Checked<Vec<T>> {
    tasks.collect::<JoinSet<_>>().join_all().await.into_iter().collect()
}

/// Sends the commits at once, and counts those that succeed.
async fn successes(store: &Subject, commits: Vec<Commit>) -> Checked<u64> {
    let send = |commit| {
        let store = store.clone();
        async move { applied(store.commit(&commit).await).map(u64::from) }
    };
    Ok(race(commits.into_iter().map(send)).await?.into_iter().sum())
}

pub async fn one_of_many_rivals_wins(store: Subject) -> Checked {
    for revision in 0..ROUNDS {
        same(
            "winners",
            successes(&store, (0..RIVALS).map(|_| append("a", revision)).collect()).await?,
            1,
        )?;
    }
    same(
        "the stream",
        store.streams("", None, 9).await?,
        vec![StreamInfo::new("a", ROUNDS, ROUNDS)],
    )
}

pub async fn copies_in_flight_apply_once(store: Subject) -> Checked {
    for revision in 0..ROUNDS {
        same(
            "successes",
            successes(&store, vec![append("a", revision); RIVALS as usize]).await?,
            RIVALS,
        )?;
    }
    same(
        "the stream",
        store.streams("", None, 9).await?,
        vec![StreamInfo::new("a", ROUNDS, ROUNDS)],
    )
}

/// Each rival creates its own stream, provided that no other has.
pub async fn relying_prevents_write_skew(store: Subject) -> Checked {
    for round in 0..ROUNDS {
        let name = |rival| format!("{round}/{rival}");
        let commits = (0..RIVALS).map(|rival| {
            let mut commit = append(&name(rival), 0);
            (0..RIVALS).for_each(|other| _ = commit.rely(name(other), 0));
            commit
        });
        same("winners", successes(&store, commits.collect()).await?, 1)?;
    }
    Ok(())
}

pub async fn reads_never_see_half_a_commit(store: Subject) -> Checked {
    race((0..RIVALS).map(|_| count_in_step(store.clone()))).await?;
    same("the count", store.read(&Read::new().stream("0")).await?.revision("0"), RIVALS * ROUNDS)
}

/// Raises one count that several streams each hold a copy of.
async fn count_in_step(store: Subject) -> Checked {
    const STREAMS: [&str; 6] = ["0", "1", "2", "3", "4", "5"];
    let read = STREAMS.iter().fold(Read::new(), |read, &stream| read.record(stream, "count"));
    let mut done = 0;
    while done < ROUNDS {
        let view = store.read(&read).await?;
        let count = view.revision("0");
        let mut commit = Commit::new();
        for stream in STREAMS {
            let found = (view.revision(stream), view.record(stream, "count").unwrap_or(&[0; 8]));
            same("a stream's revision and count", found, (count, &count.to_be_bytes()))?;
            commit.write(stream, count).put("count", (count + 1).to_be_bytes());
        }
        done += u64::from(applied(store.commit(&commit).await)?);
    }
    Ok(())
}

pub async fn an_entry_is_leased_to_one_worker(store: Subject) -> Checked {
    let keys: Vec<String> = (100..200).map(|key| key.to_string()).collect();
    let mut commit = Commit::new();
    keys.iter().for_each(|key| _ = commit.write("a", 0).schedule(key, "queue", 0));
    store.commit(&commit).await?;
    let work = |store: Subject| async move {
        let mut taken = Vec::new();
        for _ in 0..ROUNDS {
            taken.extend(
                store.lease(&["queue".into()], 3, HOUR).await?.into_iter().map(|due| due.key),
            );
        }
        Ok(taken)
    };
    let mut taken = race((0..RIVALS).map(|_| work(store.clone()))).await?.concat();
    taken.sort();
    same("the keys leased", taken, keys)
}
