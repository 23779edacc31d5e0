//! The suite `postgres`: the checks of every store, and those of this backend alone.

mod driver;
mod faults;
mod pooler;
mod relay;
mod schema;
mod tls;

use std::{env, process::Command};

use anyhow::{Context, Result, anyhow, ensure};
use pawl_store::{Commit, ErrorKind, PostgresStore, Read, Store, StoreError, testkit};
use tokio::runtime::Runtime;
use xtask::postgres::{Server, sql};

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
        driver::a_commit_whose_answer_is_lost_is_sent_once,
        driver::an_abandoned_call_answers_nobody_else,
        driver::new_and_reused_connections_have_our_settings,
        driver::only_a_host_that_takes_writes_is_used,
        driver::an_idle_poll_sends_none_of_its_queues,
        pooler::a_shared_session_is_left_as_it_was_found,
        pooler::commits_have_our_settings_behind_a_pooler,
        pooler::the_suite_passes_behind_a_transaction_pooler,
        pooler::what_cannot_work_behind_a_pooler_is_refused_with_its_cause,
        tls::each_sslmode_accepts_only_what_it_should,
    );
    Ok(())
}

/// A store in a new database, and its URL.
async fn fresh(server: &Server) -> Result<(PostgresStore, String)> {
    let url = server.fresh_database()?;
    Ok((PostgresStore::connect(&url).await?, url))
}

/// The `HOST:PORT` in the URL of a server of our own.
fn address(url: &str) -> Result<&str> {
    url.split(['@', '/']).nth(3).context("the URL has no address")
}

/// Makes every later append fail unless it runs under the settings that the store relies on.
fn demand_our_settings(url: &str) -> Result<()> {
    const TRIGGER: &str = "
        CREATE FUNCTION public.demand() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE
            seen text := concat_ws('|', current_setting('transaction_isolation'),
                current_setting('search_path'), current_setting('lock_timeout'),
                current_setting('statement_timeout'), current_setting('enable_seqscan'));
        BEGIN
            IF seen <> 'read committed|pg_catalog, pg_temp|5s|0|off' THEN
                RAISE check_violation USING MESSAGE = seen;
            END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER demand BEFORE INSERT ON pawl.log FOR EACH ROW EXECUTE FUNCTION public.demand()";
    sql(url, TRIGGER).map(drop)
}

/// Changes a setting for the database's later sessions.
fn set_default(url: &str, setting: &str) -> Result<()> {
    let name = sql(url, "SELECT current_database()")?;
    sql(url, &format!("ALTER DATABASE {name} SET {setting}")).map(drop)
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
