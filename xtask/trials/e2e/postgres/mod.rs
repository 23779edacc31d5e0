//! The suite `postgres`: the checks of every store, and those of this backend alone.

mod faults;
mod schema;
mod tls;

use std::{env, process::Command};

use anyhow::{Context, Result, anyhow, ensure};
use pawl_store::{Commit, ErrorKind, PostgresStore, Read, Store, StoreError, testkit};
use tokio::runtime::Runtime;
use xtask::postgres::Server;

use super::Run;

pub fn suite(run: &mut Run) -> Result<()> {
    let (runtime, shared) = (Runtime::new()?, run.server.clone());
    let report = runtime.block_on(testkit::run(|| async {
        let unavailable = |error| StoreError::new(ErrorKind::Unavailable, format!("{error:#}"));
        PostgresStore::connect(&shared.fresh_database().map_err(unavailable)?).await
    }));
    for case in report.cases() {
        run.record(case.name, case.failure.clone().map_or(Ok(()), |why| Err(anyhow!(why))));
    }
    for task in ["conformance", "stress"] {
        run.command(task, Command::new(env::current_exe()?).args([task, "--store", "postgres"]));
    }

    macro_rules! check {
        ($server:expr => $($module:ident::$name:ident),* $(,)?) => {
            $(run.record(stringify!($name), runtime.block_on($module::$name($server)));)*
        };
    }
    check!(&shared =>
        schema::eight_pools_race_to_set_up,
        schema::a_foreign_schema_is_refused_untouched,
        schema::a_newer_format_is_refused_even_while_open,
        schema::the_largest_commit_and_the_longest_names_fit,
        faults::a_stuck_commit_holds_up_only_its_rivals,
    );
    // These restart or reconfigure their server, or need to know its password.
    let own = Server::start_own()?;
    check!(&own =>
        faults::commits_survive_a_crash_and_the_store_reconnects,
        faults::a_client_frozen_in_mid_commit_holds_no_lock,
        faults::no_error_shows_the_password,
        tls::each_sslmode_accepts_only_what_it_should,
    );
    Ok(())
}

/// A store in a new database, and its URL.
async fn fresh(server: &Server) -> Result<(PostgresStore, String)> {
    let url = server.fresh_database()?;
    Ok((PostgresStore::connect(&url).await?, url))
}

async fn refusal(url: &str, kind: ErrorKind) -> Result<StoreError> {
    let error = PostgresStore::connect(url).await.err().context("it was accepted")?;
    ensure!(error.kind() == kind, "expected {kind:?}, found {error:?}");
    Ok(error)
}

fn append(stream: &str, revision: u64) -> Commit {
    let mut commit = Commit::new();
    commit.write(stream, revision).append("entry");
    commit
}

async fn expect_revision(store: &PostgresStore, stream: &str, expected: u64) -> Result<()> {
    let found = store.read(&Read::new().stream(stream)).await?.revision(stream);
    ensure!(found == expected, "{stream} is at revision {found}, not {expected}");
    Ok(())
}
