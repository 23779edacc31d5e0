//! What is particular to the SQLite backend: its file, its locks and its syncs.

#![allow(clippy::unwrap_used)]

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    task::{Context, Waker},
    time::Duration,
};

use pawl_store::{Commit, CommitError, ErrorKind, Read, SqliteStore, Store, StreamInfo};
use rusqlite::{Connection, config::DbConfig};
use tempfile::TempDir;

const HOUR: Duration = Duration::from_secs(3600);

fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    (folder, path)
}

fn append(stream: &str, revision: u64) -> Commit {
    let mut commit = Commit::new();
    commit.write(stream, revision).append("entry");
    commit
}

fn sql(path: &Path, statements: &str) -> Connection {
    let db = Connection::open(path).unwrap();
    db.execute_batch(statements).unwrap();
    db
}

fn files(folder: &TempDir) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    // The shared-memory index holds no data, and any reader rebuilds it.
    paths.retain(|path| !path.ends_with("store.db-shm"));
    paths.into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Queues every commit while another connection holds the write lock, so that they pile up.
async fn commit_together(
    store: &SqliteStore,
    path: &Path,
    commits: &[Commit],
) -> Vec<Result<(), CommitError>> {
    let lock = sql(path, "BEGIN IMMEDIATE");
    let mut pending: Vec<_> = commits.iter().map(|commit| store.commit(commit)).collect();
    for commit in &mut pending {
        assert!(commit.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
    assert_eq!(
        store.streams("", None, 9).await.unwrap(),
        [],
        "a read goes on while the writer waits"
    );
    drop(lock);
    let mut outcomes = Vec::new();
    for commit in pending {
        outcomes.push(commit.await);
    }
    outcomes
}

#[tokio::test]
async fn concurrent_commits_share_a_sync() {
    let (_folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    let commits: Vec<_> = (0..64).map(|index| append(&(index / 2).to_string(), 0)).collect();
    for pair in commit_together(&store, &path, &commits).await.chunks(2) {
        assert!(matches!(pair, [Ok(()), Err(CommitError::Conflict)]), "{pair:?}");
    }
    assert!((1..=2).contains(&store.synced_commits()));
}

#[tokio::test]
async fn a_commit_that_fails_midway_spoils_no_other() {
    let (_folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    sql(
        &path,
        "CREATE TRIGGER fault BEFORE INSERT ON records BEGIN SELECT RAISE(ABORT, 'fault'); END",
    );
    let mut commits = ["a", "b", "c"].map(|stream| append(stream, 0));
    commits[1].write("z", 0).put("key", "value");
    let outcomes = commit_together(&store, &path, &commits).await;
    assert!(
        matches!(outcomes[..], [Ok(()), Err(CommitError::NotWritten(_)), Ok(())]),
        "{outcomes:?}"
    );
    assert_eq!(
        store.streams("", None, 9).await.unwrap(),
        [StreamInfo::new("a", 1, 1), StreamInfo::new("c", 1, 1)]
    );
}

#[tokio::test]
async fn a_failure_of_the_commit_statement_is_unknown() {
    let (_folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    // A deferred constraint is checked only by COMMIT.
    let fault = "CREATE TABLE orphans (token REFERENCES expired DEFERRABLE INITIALLY DEFERRED);
                 CREATE TRIGGER fault AFTER INSERT ON log BEGIN INSERT INTO orphans VALUES (x'00'); END";
    sql(&path, fault);
    let commit = append("a", 0);
    assert!(matches!(store.commit(&commit).await, Err(CommitError::Unknown(_))));
    sql(&path, "DROP TRIGGER fault");
    store.commit(&commit).await.unwrap();
    assert_eq!(store.log("a", 0, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn only_a_commit_that_writes_is_synced() {
    let (_folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    let mut commit = Commit::new();
    commit.write("a", 0).schedule("key", "queue", 0);
    store.commit(&commit).await.unwrap();
    store.commit(&commit).await.unwrap();
    store.commit(&append("a", 0)).await.unwrap_err();
    assert_eq!(store.lease(&["queue".into()], 9, HOUR).await.unwrap().len(), 1);

    let _lock = sql(&path, "BEGIN IMMEDIATE");
    assert_eq!(store.lease(&["queue".into()], 9, HOUR).await.unwrap(), []);
    store.commit(Commit::new().rely("a", 1)).await.unwrap();
    assert_eq!(store.synced_commits(), 1);
}

#[tokio::test]
async fn dropping_the_last_clone_leaves_one_whole_file() {
    let (folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap().clone();
    store.commit(&append("a", 0)).await.unwrap();
    assert_eq!(store.log("a", 0, 9).await.unwrap().len(), 1);
    drop(store);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(SqliteStore::open(&path).await.unwrap().log("a", 0, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn what_is_not_a_store_of_this_format_is_refused_untouched() {
    const IN_WAL: &str = "PRAGMA journal_mode = WAL; CREATE TABLE theirs (a)";
    let makers: [fn(&Path); 8] = [
        |path| fs::write(path, "\n").unwrap(),
        |path| fs::write(path, "notes").unwrap(),
        |path| fs::write(path, "notes".repeat(9999)).unwrap(),
        |path| drop(sql(path, "CREATE TABLE theirs (a)")),
        |path| drop(sql(path, "PRAGMA application_id = 7")),
        |path| drop(sql(path, IN_WAL)),
        |path| {
            drop(sql(path, IN_WAL).set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true))
        },
        |path| drop(sql(path, "PRAGMA application_id = 0x5061776c; PRAGMA user_version = 3")),
    ];
    for (index, make) in makers.into_iter().enumerate() {
        let (folder, path) = place();
        make(&path);
        let before = files(&folder);
        assert_eq!(
            SqliteStore::open(&path).await.unwrap_err().kind(),
            ErrorKind::Format,
            "file {index}"
        );
        assert!(files(&folder) == before, "file {index} changed");
    }
}

#[tokio::test]
async fn a_store_upgraded_while_open_takes_no_more_commits() {
    let (_folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    store.commit(&append("a", 0)).await.unwrap();
    sql(&path, "PRAGMA user_version = 3");
    let outcome = store.commit(&append("a", 1)).await;
    assert!(
        matches!(outcome, Err(CommitError::NotWritten(error)) if error.kind() == ErrorKind::Format)
    );
}

#[tokio::test]
async fn erased_values_leave_no_bytes_in_a_closed_store() {
    let (folder, path) = place();
    // Packing cannot shrink it, so it lies as it is, on pages of its own.
    let mut state = 1_u64;
    let large = Vec::from_iter((0..50_000).map(|_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state.to_be_bytes()[0]
    }));
    let holds = |piece: &[u8]| {
        files(&folder).iter().any(|(_, bytes)| bytes.windows(piece.len()).any(|it| it == piece))
    };
    let lingers = || {
        let of_large = large.chunks(2_500).any(|chunk| holds(&chunk[..12]));
        [holds(b"sesame"), of_large]
    };
    let (mut write, mut erase) = (Commit::new(), Commit::new());
    write.write("a", 0).put("small", "sesame".repeat(9)).put("large", &large[..]);
    erase.write("a", 1).put("small", "").delete("large");
    for (commit, expected) in [(write, true), (erase, false)] {
        SqliteStore::open(&path).await.unwrap().commit(&commit).await.unwrap();
        assert_eq!(lingers(), [expected; 2]);
    }
}

#[tokio::test]
async fn a_bad_path_is_an_error() {
    let (_folder, path) = place();
    assert_eq!(SqliteStore::open("").await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(
        SqliteStore::open(path.join("deeper.db")).await.unwrap_err().kind(),
        ErrorKind::Unavailable
    );
}

/// Runs itself again in child processes, which find the store's name in their environment. The
/// names are relative, and would mean a database in memory if SQLite saw them as given.
#[cfg(unix)]
#[tokio::test]
async fn eight_processes_create_and_share_one_file() {
    const COMMITS: u64 = 25;
    if let Ok(name) = env::var("PAWL_TEST_STORE") {
        std::io::read_to_string(std::io::stdin()).unwrap();
        let store = SqliteStore::open(name).await.unwrap();
        let mut done = 0;
        while done < COMMITS {
            let revision = store.read(&Read::new().stream("a")).await.unwrap().revision("a");
            match store.commit(&append("a", revision)).await {
                Err(CommitError::Conflict) => {}
                outcome => done += outcome.map(|()| 1).unwrap(),
            }
        }
        return;
    }
    for (name, exists) in [("file:store.db?mode=memory", false), (":memory:", true)].repeat(3) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        if exists {
            fs::write(&path, "").unwrap();
        }
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", "eight_processes_create_and_share_one_file"])
            .env("PAWL_TEST_STORE", name);
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut children: Vec<_> = (0..8).map(|_| command.spawn().unwrap()).collect();
        // Closing their input starts them together.
        children.iter_mut().for_each(|child| drop(child.stdin.take()));
        for output in children.into_iter().map(|child| child.wait_with_output().unwrap()) {
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        }
        let streams = SqliteStore::open(&path).await.unwrap().streams("", None, 9).await.unwrap();
        assert_eq!(streams, [StreamInfo::new("a", 8 * COMMITS, 8 * COMMITS)]);
    }
}
