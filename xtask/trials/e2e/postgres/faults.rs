//! Stalls, crashes and refusals, and what each does to a commit.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::Stdio,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use pawl_store::{CommitError, ErrorKind, PostgresStore, Store, settle};
use tokio::{runtime::Handle, task::block_in_place, time::sleep};
use xtask::postgres::{Server, psql, sql};

use super::{address, append, expect_revision, fresh, refusal};

/// An outside session locks a row, so that a commit stops while it relies on a shared stream.
pub async fn a_stuck_commit_holds_up_only_its_rivals(server: &Server) -> Result<()> {
    const WAITING: &str = "SELECT count(*) FROM pg_stat_activity
                           WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let (store, url) = fresh(server).await?;
    store.commit(&append("stuck", 0)).await?;
    let mut session = psql(&url)?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) =
        session.stdin.take().zip(session.stdout.take()).context("no pipes")?;
    writeln!(input, "BEGIN; SELECT name FROM pawl.streams FOR UPDATE;")?;
    BufReader::new(output).read_line(&mut String::new())?;

    let (mut first, mut second) = (append("stuck", 1), append("free", 0));
    first.rely("shared", 0);
    second.rely("shared", 0);
    let (handle, copy) = (store.clone(), first.clone());
    let stuck = tokio::spawn(async move { handle.commit(&copy).await });
    while sql(&url, WAITING)? == "0" {
        ensure!(!stuck.is_finished(), "the commit never waited");
    }
    store.commit(&second).await?;
    ensure!(!stuck.is_finished(), "the second commit waited for the first");
    let outcome = stuck.await?;
    ensure!(matches!(outcome, Err(CommitError::NotWritten(_))), "the wait ended in {outcome:?}");
    drop(input);
    session.wait()?;
    expect_revision(&store, "stuck", 1).await?;
    Ok(store.commit(&first).await?)
}

pub async fn commits_survive_a_crash_and_the_store_reconnects(server: &Server) -> Result<()> {
    // A commit that heeded this setting would be lost.
    let url = server.fresh_database()? + "?options=-c%20synchronous_commit%3Doff";
    sql(&url, "ALTER SYSTEM SET wal_writer_delay = '10s'")?;
    server.crash_and_restart()?;
    let store = PostgresStore::connect(&url).await?;
    let commits = Vec::from_iter((0..20).map(|revision| append("a", revision)));
    for commit in &commits {
        store.commit(commit).await?;
    }
    let next = append("a", 20);
    // The first attempt may still find a connection that looks open.
    let [_, outcome] = server.while_down(|| {
        [(); 2].map(|()| block_in_place(|| Handle::current().block_on(store.commit(&next))))
    })?;
    ensure!(matches!(outcome, Err(CommitError::NotWritten(_))), "while down: {outcome:?}");
    expect_revision(&store, "a", 20).await?;
    store.commit(&commits[7]).await?;
    store.commit(&next).await?;
    expect_revision(&store, "a", 21).await
}

/// The worst moment to freeze: the server has the whole call, but not the message that ends it.
pub async fn a_client_frozen_in_mid_commit_holds_no_lock(server: &Server) -> Result<()> {
    let (store, url) = fresh(server).await?;
    let address = address(&url)?;
    let relay = TcpListener::bind("127.0.0.1:0")?;
    let relayed = url.replace(address, &relay.local_addr()?.to_string()) + "?sslmode=disable";
    let upstream = TcpStream::connect(address)?;
    let relay = thread::spawn(move || relay_until_frozen(relay.accept()?.0, upstream));

    let (client, commit) = (PostgresStore::connect(&relayed).await?, append("frozen", 0));
    let copy = commit.clone();
    let frozen = tokio::spawn(async move { client.commit(&copy).await });
    while expect_revision(&store, "frozen", 1).await.is_err() {
        ensure!(!frozen.is_finished(), "the server waited for the client before committing");
        sleep(Duration::from_millis(10)).await;
    }
    store.commit(&append("frozen", 1)).await?;

    relay.join().ok().context("the relay panicked")??.shutdown(Shutdown::Both)?;
    let outcome = frozen.await?;
    ensure!(matches!(outcome, Err(CommitError::Unknown(_))), "a lost reply gave {outcome:?}");
    settle(&store, &commit).await?;
    expect_revision(&store, "frozen", 2).await
}

/// Passes everything on, up to the Sync message after the stream name `frozen`.
fn relay_until_frozen(mut client: TcpStream, mut server: TcpStream) -> io::Result<TcpStream> {
    let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut back));
    let mut buffer = [0; 1 << 16];
    loop {
        let length = client.read(&mut buffer)?;
        match buffer[..length].strip_suffix(b"S\0\0\0\x04") {
            Some(call) if call.windows(6).any(|word| word == b"frozen") => {
                return server.write_all(call).map(|()| client);
            }
            _ if length == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ => server.write_all(&buffer[..length])?,
        }
    }
}

pub async fn no_error_shows_the_password(server: &Server) -> Result<()> {
    let (store, url) = fresh(server).await?;
    let password = url.split([':', '@']).nth(2).context("the URL has no password")?;
    let mut shown = format!("{store:?}");
    for (url, kind) in [
        (url.replace('@', "wrong@"), ErrorKind::Unavailable),
        (format!("{url}_missing"), ErrorKind::Unavailable),
        (format!("{url}?sslmode=require"), ErrorKind::Unavailable),
        (format!("{url}?{password}=1"), ErrorKind::Invalid),
        (url.replace("pawl:", "pawl:stray@"), ErrorKind::Invalid),
    ] {
        shown += &format!("{:?}", refusal(&url, kind).await?);
    }
    ensure!(!shown.contains(password), "it is in {shown}");
    Ok(())
}
