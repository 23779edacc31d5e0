//! What the store relies on in tokio-postgres and deadpool, which an upgrade of either could change.

use std::{
    task::{Context, Waker},
    time::Duration,
};

use anyhow::{Result, ensure};
use pawl_store::{Commit, CommitError, PostgresStore, Store, limits};
use xtask::postgres::{Server, sql};

use super::{
    address, append, demand_our_settings, expect_revision, fresh, pooler::Pooler, relay::Relay,
    set_default,
};

const END_SESSIONS: &str = "SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity
                            WHERE datname = current_database() AND application_name = 'pawl'";

fn count(bytes: &[u8], word: &[u8]) -> usize {
    bytes.windows(word.len()).filter(|window| *window == word).count()
}

pub async fn a_commit_whose_answer_is_lost_is_sent_once(server: &Server) -> Result<()> {
    let relay = Relay::start(&server.fresh_database()?)?;
    let store = PostgresStore::connect(&relay.url).await?;
    store.commit(&append("a", 0)).await?;
    relay.take_sent();

    let commit = append("a", 1);
    relay.lose_next_answer();
    let outcome = store.commit(&commit).await;
    ensure!(matches!(outcome, Err(CommitError::Unknown(_))), "it gave {outcome:?}");
    let sent = relay.take_sent();
    ensure!(count(&sent, &commit.token()) == 1, "it was not sent exactly once");
    // A check of the connection, or preparing the statement again, would have come first.
    ensure!(sent.starts_with(b"B"), "something was sent before it");
    expect_revision(&store, "a", 2).await
}

/// The pool takes a connection back while its answer is still to come.
pub async fn an_abandoned_call_answers_nobody_else(server: &Server) -> Result<()> {
    let (store, _) = fresh(server).await?;
    store.commit(&append("a", 0)).await?;
    for revision in 1..20 {
        let abandoned = append("a", revision);
        let first_poll =
            store.commit(&abandoned).as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let outcome = store.commit(&append("a", 0)).await;
        ensure!(matches!(outcome, Err(CommitError::Conflict)), "{outcome:?} after {first_poll:?}");
        expect_revision(&store, "a", revision + 1).await?;
    }
    Ok(())
}

pub async fn new_and_reused_connections_have_our_settings(server: &Server) -> Result<()> {
    let url = server.fresh_database()?;
    set_default(&url, "default_transaction_isolation = serializable")?;
    set_default(&url, "statement_timeout = '1h'")?;
    let store = PostgresStore::connect(&url).await?;
    demand_our_settings(&url)?;
    for stream in ["first", "replacement"] {
        for revision in 0..3 {
            pawl_store::settle(&store, &append(stream, revision)).await?;
        }
        let ended = sql(&url, END_SESSIONS)?;
        ensure!(ended == "1", "one call at a time took {ended} sessions");
    }
    Ok(())
}

/// The pooler stands in for a second server, with a database of its own under the same name.
pub async fn only_a_host_that_takes_writes_is_used(server: &Server) -> Result<()> {
    let (first, first_url) = fresh(server).await?;
    let (second, second_url) = fresh(server).await?;
    let pooler = Pooler::start(&first_url, "transaction", 1)?;
    let first_host = address(&pooler.url)?;
    let second_host = address(&second_url)?;
    let at = |hosts: &str| second_url.replace(second_host, hosts);
    let url = at(&format!("{first_host},{second_host}")) + "?target_session_attrs=any";

    let store = PostgresStore::connect(&url).await?;
    store.commit(&append("before", 0)).await?;
    expect_revision(&first, "before", 1).await?;

    sql(&at(first_host), "SET default_transaction_read_only = on")?;
    let commit = append("after", 0);
    let outcome = store.commit(&commit).await;
    ensure!(matches!(outcome, Err(CommitError::NotWritten(_))), "once demoted: {outcome:?}");
    store.commit(&commit).await?;
    expect_revision(&second, "after", 1).await
}

pub async fn an_idle_poll_sends_none_of_its_queues(server: &Server) -> Result<()> {
    let relay = Relay::start(&server.fresh_database()?)?;
    let store = PostgresStore::connect(&relay.url).await?;
    let queues = Vec::from_iter((0..limits::MAX_PAGE).map(|number| format!("wanted{number}")));
    let mut commit = Commit::new();
    commit.write("a", 0).schedule("later", &queues[7], i64::MAX).schedule("due", "unwanted", 0);
    store.commit(&commit).await?;
    relay.take_sent();
    ensure!(store.lease(&queues, 9, Duration::ZERO).await?.is_empty(), "something was due");
    ensure!(count(&relay.take_sent(), b"wanted") == 0, "the server was asked to look in a queue");
    Ok(())
}
