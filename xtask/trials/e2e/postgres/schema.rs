//! Creating the schema, refusing one, and filling it to the limits.

use std::{iter, time::Duration};

use anyhow::{Result, ensure};
use pawl_store::{Commit, CommitError, ErrorKind, PostgresStore, Scan, Store, limits};
use tokio::task::JoinSet;
use xtask::postgres::{Server, sql};

use super::{append, expect_revision, fresh, refusal};

pub async fn eight_pools_race_to_set_up(server: &Server) -> Result<()> {
    for preparation in ["SELECT 1", "CREATE SCHEMA pawl"] {
        let url = server.fresh_database()?;
        sql(&url, preparation)?;
        let racers = (0..8).map(|racer| {
            let url = url.clone();
            async move {
                let store = PostgresStore::connect(&url).await?;
                anyhow::Ok(store.commit(&append(&racer.to_string(), 0)).await?)
            }
        });
        JoinSet::from_iter(racers).join_all().await.into_iter().collect::<Result<()>>()?;
        let streams = PostgresStore::connect(&url).await?.streams("", None, 9).await?;
        ensure!(streams.len() == 8, "found {streams:?}");
    }
    Ok(())
}

pub async fn a_foreign_schema_is_refused_untouched(server: &Server) -> Result<()> {
    for table in ["streams", "store_format"] {
        let url = server.fresh_database()?;
        sql(&url, &format!("CREATE SCHEMA pawl; CREATE TABLE pawl.{table} AS SELECT 7 AS mine"))?;
        refusal(&url, ErrorKind::Format).await?;
        let survey = format!(
            "SELECT relname, mine FROM pg_class, pawl.{table} WHERE relnamespace = 'pawl'::regnamespace"
        );
        let found = sql(&url, &survey)?;
        ensure!(found == format!("{table}|7"), "the schema now holds {found}");
    }
    Ok(())
}

pub async fn a_newer_format_is_refused_even_while_open(server: &Server) -> Result<()> {
    let (store, url) = fresh(server).await?;
    sql(&url, "UPDATE pawl.store_format SET version = 2")?;
    refusal(&url, ErrorKind::Format).await?;
    let outcome = store.commit(&append("a", 0)).await;
    ensure!(
        matches!(&outcome, Err(CommitError::NotWritten(why)) if why.kind() == ErrorKind::Format),
        "the commit gave {outcome:?}"
    );
    let found =
        sql(&url, "SELECT version, (SELECT count(*) FROM pawl.streams) FROM pawl.store_format")?;
    ensure!(found == "2|0", "the format and the count of streams are {found}");
    Ok(())
}

/// The server's lock table and its index entries are both smaller than the store's limits.
pub async fn the_largest_commit_and_the_longest_names_fit(server: &Server) -> Result<()> {
    let (store, _) = fresh(server).await?;
    // Random, so that the server cannot compress them.
    let mut random = fastrand::Rng::with_seed(1);
    let [stream, key, queue] = [(); 3].map(|()| {
        String::from_iter(iter::repeat_with(|| random.alphanumeric()).take(limits::MAX_NAME_BYTES))
    });
    let mut commit = Commit::new();
    commit.write(&stream, 0).put_listed(&key, "value").schedule(&key, &queue, 0);
    (3..limits::MAX_ITEMS).for_each(|number| _ = commit.write(number.to_string(), 0));
    store.commit(&commit).await?;
    expect_revision(&store, "99999", 1).await?;
    ensure!(store.records(&Scan::listed()).await?.len() == 1, "the record is not listed");
    ensure!(store.lease(&[queue], 9, Duration::MAX).await?.len() == 1, "the entry is not due");
    Ok(())
}
