//! The store behind PgBouncer, whose sessions it shares with other clients.

use std::{
    env,
    fs::{self, File},
    net::{TcpListener, TcpStream},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    task::Waker,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use pawl_store::{Commit, CommitError, ErrorKind, PostgresStore, Scan, Store, StoreError, testkit};
use tempfile::TempDir;
use xtask::postgres::{Server, sql};

use super::{address, append, demand_our_settings, expect_revision, refusal, set_default};

/// PgBouncer on loopback, until this is dropped. Whatever name a client asks for, it serves one
/// database.
pub struct Pooler {
    pub url: String,
    process: Child,
    _folder: TempDir,
}

impl Pooler {
    /// `url` is that of a database on a server of our own.
    pub fn start(url: &str, mode: &str, sessions: usize) -> Result<Self> {
        let parts = Vec::from_iter(url.split([':', '@', '/']));
        let [.., user, password, host, port, database] = parts[..] else {
            bail!("the URL lacks a part");
        };
        let listen = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let folder = tempfile::tempdir()?;
        // The name that it logs in with is the store's own, which must not pass for a direct login.
        let settings = format!(
            "[databases]\n\
             * = host={host} port={port} dbname={database} user={user} password={password} \
             application_name=pawl\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = {mode}\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n",
            listen.port()
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings)?;
        let log = folder.path().join("log");
        let mut command = Command::new(program()?);
        if folder.path().metadata()?.uid() == 0 {
            command.args(["--user", "postgres"]);
        }
        command.arg("pgbouncer.ini").current_dir(&folder).env_clear().env("HOME", folder.path());
        let process = command.stdin(Stdio::null()).stderr(File::create(&log)?).spawn()?;
        let url = url.replace(address(url)?, &listen.to_string());
        let mut pooler = Self { url, process, _folder: folder };
        let since = Instant::now();
        while TcpStream::connect(listen).is_err() {
            if pooler.process.try_wait()?.is_some() || since.elapsed() > Duration::from_secs(60) {
                bail!("pgbouncer did not start:\n{}", fs::read_to_string(log)?);
            }
            thread::sleep(Duration::from_millis(10));
        }
        Ok(pooler)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

fn program() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join("pgbouncer")).find(|path| path.is_file());
    found.context("pgbouncer is not on the PATH or in /usr/sbin; install it")
}

/// The pool has one session, so the other client sees the very one that the store used.
pub async fn a_shared_session_is_left_as_it_was_found(server: &Server) -> Result<()> {
    // Loading PL/pgSQL adds its own settings, at their defaults.
    const STATE: &str = "
        SELECT pg_backend_pid();
        SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%' ORDER BY name;
        SELECT statement FROM pg_prepared_statements;
        SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
    let pooler = Pooler::start(&server.fresh_database()?, "transaction", 1)?;
    sql(&pooler.url, "SET lock_timeout = '7s'; SET search_path = theirs; PREPARE s0 AS SELECT 1")?;
    let before = sql(&pooler.url, STATE)?;

    let store = PostgresStore::connect(&pooler.url).await?;
    let mut commit = Commit::new();
    commit.write("a", 0).put_listed("key", "value").schedule("key", "queue", 0);
    store.commit(&commit).await?;
    ensure!(matches!(store.commit(&append("a", 0)).await, Err(CommitError::Conflict)));
    ensure!(store.records(&Scan::listed()).await?.len() == 1, "the record is not listed");
    ensure!(store.lease(&["queue".into()], 9, Duration::MAX).await?.len() == 1, "nothing is due");
    // Neither an abandoned read nor a failure may keep the session, or leave it in a transaction.
    drop(store.now().as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())));
    sql(&pooler.url, "DROP TABLE pawl.log")?;
    ensure!(store.log("a", 0, 9).await.is_err() && store.commit(&append("a", 1)).await.is_err());

    let after = sql(&pooler.url, STATE)?;
    let changed =
        Vec::from_iter(after.lines().filter(|line| !before.lines().any(|it| it == *line)));
    ensure!(after == before, "the session now has {changed:?}");
    Ok(())
}

pub async fn commits_have_our_settings_behind_a_pooler(server: &Server) -> Result<()> {
    for mode in ["session", "transaction"] {
        let url = server.fresh_database()?;
        set_default(&url, "statement_timeout = '1h'")?;
        let pooler = Pooler::start(&url, mode, 2)?;
        let store = PostgresStore::connect(&pooler.url).await?;
        demand_our_settings(&url)?;
        store.commit(&append("a", 0)).await.context(mode)?;
        expect_revision(&store, "a", 1).await?;
    }
    Ok(())
}

pub async fn the_suite_passes_behind_a_transaction_pooler(server: &Server) -> Result<()> {
    let mut poolers = Vec::new();
    let report = testkit::run(|| {
        let started = server.fresh_database().and_then(|url| Pooler::start(&url, "transaction", 3));
        let url = started.map(|pooler| {
            let url = pooler.url.clone();
            poolers.push(pooler);
            url
        });
        async {
            let unavailable = |error| StoreError::new(ErrorKind::Unavailable, format!("{error:#}"));
            PostgresStore::connect(&url.map_err(unavailable)?).await
        }
    })
    .await;
    ensure!(report.passed(), "{report}");
    Ok(())
}

pub async fn what_cannot_work_behind_a_pooler_is_refused_with_its_cause(
    server: &Server,
) -> Result<()> {
    let url = server.fresh_database()?;
    let pooler = Pooler::start(&url, "statement", 1)?;
    let error = refusal(&pooler.url, ErrorKind::Unavailable).await?;
    ensure!(error.to_string().contains("statement pooling"), "{error}");

    // Naming a standby that is not there would stall every other check on the same server.
    let server = Server::start_own()?;
    let url = server.fresh_database()?;
    let pooler = Pooler::start(&url, "transaction", 1)?;
    let store = PostgresStore::connect(&pooler.url).await?;
    sql(&url, "ALTER SYSTEM SET synchronous_standby_names = 'standby'")?;
    sql(&url, "SELECT pg_reload_conf()")?;
    while sql(&pooler.url, "SHOW synchronous_standby_names")?.is_empty() {}
    for (setting, value) in
        [("default_transaction_isolation", "serializable"), ("statement_timeout", "1h")]
    {
        sql(&pooler.url, &format!("RESET ALL; SET {setting} = '{value}'"))?;
        let outcome = store.commit(&append("a", 0)).await;
        ensure!(
            matches!(&outcome, Err(CommitError::NotWritten(why)) if why.to_string().contains(&format!("SET {setting}"))),
            "with {setting}, the commit gave {outcome:?}"
        );
        expect_revision(&store, "a", 0).await?;
    }
    Ok(())
}
