//! Measures the SQLite backend on cycles of 4 reads and 4 commits of 5 rows, on an empty store and
//! again at a million log entries. It works in the system's temporary folder, and needs about 2 GB.

use std::{
    error::Error,
    time::{Duration, Instant, UNIX_EPOCH},
};

use pawl_store::{Commit, Read, SqliteStore, Store};
use tokio::task::JoinSet;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main]
async fn main() -> Fallible<()> {
    let folder = tempfile::tempdir()?;
    let store = SqliteStore::open(folder.path().join("store.db")).await?;
    for (label, entries_a_stream) in [("empty", 0), ("a million entries", 15_625)] {
        for stream in (0..64).map(|client| format!("client/{client}")) {
            let mut commit = Commit::new();
            let write = commit
                .write(&stream, store.read(&Read::new().stream(&stream)).await?.revision(&stream));
            (0..entries_a_stream).for_each(|_| _ = write.append([1; 400]));
            store.commit(&commit).await?;
        }
        for clients in [1, 64] {
            let (start, syncs) = (Instant::now(), store.synced_commits());
            let tasks: JoinSet<_> = (0..clients)
                .map(|id| client(store.clone(), format!("client/{id}"), start))
                .collect();
            let cycles = tasks.join_all().await.into_iter().sum::<Fallible<f64>>()?;
            let (rate, syncs) =
                (cycles / start.elapsed().as_secs_f64(), (store.synced_commits() - syncs) as f64);
            println!(
                "{label}, {clients} at once: {rate:.0} cycles/s, {:.2} syncs a cycle",
                syncs / cycles
            );
        }
    }
    Ok(())
}

/// Runs cycles for three seconds, and counts them.
async fn client(store: SqliteStore, stream: String, start: Instant) -> Fallible<f64> {
    let mut cycles = 0.0;
    while start.elapsed() < Duration::from_secs(3) {
        let id = UNIX_EPOCH.elapsed()?.as_nanos();
        let (request, effect) = (format!("request/{id}"), format!("effect/{id}"));
        for step in 0..4 {
            let read =
                Read::new().stream("policy").record(&stream, "head").record(&stream, &request);
            let view = store.read(&read).await?;
            let mut commit = Commit::new();
            let write = commit.rely("policy", 0).write(&stream, view.revision(&stream));
            write
                .put("head", [step; 200])
                .put_listed(&request, [step; 800])
                .put(&effect, [step; 3000])
                .append([step; 400]);
            match step {
                3 => write.unschedule(&effect),
                _ => write.schedule(&effect, "effects", view.now()),
            };
            store.commit(&commit).await?;
        }
        cycles += 1.0;
    }
    Ok(cycles)
}
