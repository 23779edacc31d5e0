//! Who may read the SQLite backend's files, and what it does when they go from under it.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic)]

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    task::{Context, Waker},
    time::Duration,
};

use pawl_store::{Commit, CommitError, ErrorKind, Read, Scan, SqliteStore, Store, StreamInfo};
use tempfile::TempDir;

const FILES: [&str; 3] = ["store.db", "store.db-wal", "store.db-shm"];

fn append(stream: &str, revision: u64) -> Commit {
    let mut commit = Commit::new();
    commit.write(stream, revision).append("entry");
    commit
}

async fn store_with(path: impl AsRef<Path>, stream: &str) -> SqliteStore {
    let store = SqliteStore::open(path).await.unwrap();
    store.commit(&append(stream, 0)).await.unwrap();
    store
}

/// An open store with the stream `old` in its WAL, beside a closed `backup.db` with `new`.
async fn store_and_backup() -> (TempDir, SqliteStore) {
    let folder = tempfile::tempdir().unwrap();
    store_with(folder.path().join("backup.db"), "new").await;
    let store = store_with(folder.path().join("store.db"), "old").await;
    (folder, store)
}

async fn streams_at(path: impl AsRef<Path>) -> Vec<StreamInfo> {
    SqliteStore::open(path).await.unwrap().streams("", None, 9).await.unwrap()
}

fn modes(folder: &TempDir) -> [u32; 3] {
    FILES.map(|name| fs::metadata(folder.path().join(name)).unwrap().permissions().mode() & 0o777)
}

fn contents(folder: &TempDir) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

async fn every_call_fails_with(store: &SqliteStore, cause: &str) {
    let not_written = |outcome| match outcome {
        Err(CommitError::NotWritten(error)) => error,
        other => panic!("a commit gave {other:?}"),
    };
    let many = Vec::from_iter((0..999).map(|number| number.to_string()));
    for error in [
        not_written(store.commit(&append("old", 1)).await),
        not_written(store.commit(Commit::new().rely("old", 1)).await),
        store.read(&Read::new().stream("old")).await.unwrap_err(),
        store.records(&Scan::listed()).await.unwrap_err(),
        store.log("old", 0, 9).await.unwrap_err(),
        store.streams("", None, 9).await.unwrap_err(),
        store.lease(&many[..1], 9, Duration::ZERO).await.unwrap_err(),
        store.lease(&many, 9, Duration::ZERO).await.unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_new_store_is_for_its_owner_alone() {
    for name in ["store.db", "link"] {
        let folder = tempfile::tempdir().unwrap();
        symlink("store.db", folder.path().join("link")).unwrap();
        let _open = store_with(folder.path().join(name), "a").await;
        assert_eq!(modes(&folder), [0o600; 3], "made through {name}");
    }
}

#[tokio::test]
async fn an_existing_store_keeps_its_mode() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    store_with(&path, "a").await;
    fs::set_permissions(&path, Permissions::from_mode(0o660)).unwrap();
    let _open = store_with(&path, "b").await;
    assert_eq!(modes(&folder), [0o660; 3]);
}

#[tokio::test]
async fn the_loss_of_any_of_its_files_fails_every_call() {
    for (name, subject) in FILES.into_iter().zip(["was", "-wal file", "-shm file"]) {
        let (folder, store) = store_and_backup().await;
        fs::remove_file(folder.path().join(name)).unwrap();
        every_call_fails_with(&store, &format!("{subject} deleted")).await;

        let (folder, store) = store_and_backup().await;
        fs::rename(folder.path().join("backup.db"), folder.path().join(name)).unwrap();
        every_call_fails_with(&store, &format!("{subject} replaced")).await;
    }
}

#[tokio::test]
async fn a_link_that_is_pointed_at_another_store_counts_as_a_replacement() {
    let (folder, store) = store_and_backup().await;
    drop(store);
    let link = folder.path().join("link");
    symlink("store.db", &link).unwrap();
    let store = store_with(&link, "later").await;
    fs::remove_file(&link).unwrap();
    symlink("backup.db", &link).unwrap();
    every_call_fails_with(&store, "was replaced").await;
    drop(store);
    assert_eq!(streams_at(folder.path().join("store.db")).await.len(), 2);
}

#[tokio::test]
async fn a_commit_that_waits_while_the_file_vanishes_is_not_written() {
    let (folder, store) = store_and_backup().await;
    let path = folder.path().join("store.db");
    let lock = rusqlite::Connection::open(&path).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let commit = append("old", 1);
    let mut waiting = store.commit(&commit);
    assert!(waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    fs::remove_file(&path).unwrap();
    drop(lock);
    assert!(matches!(waiting.await, Err(CommitError::NotWritten(_))));
}

#[tokio::test]
async fn a_moved_folder_is_an_error_and_loses_nothing() {
    let parent = tempfile::tempdir().unwrap();
    let [here, there] = ["here", "there"].map(|name| parent.path().join(name));
    fs::create_dir(&here).unwrap();
    let store = store_with(here.join("store.db"), "old").await;
    fs::rename(&here, &there).unwrap();
    every_call_fails_with(&store, "was deleted or moved").await;
    drop(store);
    assert_eq!(streams_at(there.join("store.db")).await, [StreamInfo::new("old", 1, 1)]);
}

#[tokio::test]
async fn a_file_that_comes_back_is_trusted_only_by_a_new_handle() {
    let (folder, store) = store_and_backup().await;
    let [path, away] = ["store.db", "away"].map(|name| folder.path().join(name));
    fs::rename(&path, &away).unwrap();
    every_call_fails_with(&store, "was deleted or moved").await;
    fs::rename(&away, &path).unwrap();
    every_call_fails_with(&store, "was deleted or moved").await;
    drop(store);
    assert_eq!(streams_at(&path).await, [StreamInfo::new("old", 1, 1)]);
}

/// The copy keeps the main file's identity, so SQLite alone would fold the old WAL into it.
#[tokio::test]
async fn closing_leaves_alone_a_backup_that_was_copied_in_and_the_wal_beside_it() {
    let (folder, store) = store_and_backup().await;
    let [path, wal, shm] = FILES.map(|name| folder.path().join(name));
    fs::write(&path, fs::read(folder.path().join("backup.db")).unwrap()).unwrap();
    for file in [wal, shm] {
        fs::remove_file(&file).unwrap();
        fs::write(&file, "another process's").unwrap();
    }
    let before = contents(&folder);
    drop(store);
    assert!(contents(&folder) == before);
}

#[tokio::test]
async fn closing_saves_the_commits_of_a_wal_that_was_removed() {
    let (folder, store) = store_and_backup().await;
    let [path, wal, _] = FILES.map(|name| folder.path().join(name));
    fs::remove_file(wal).unwrap();
    drop(store);
    assert_eq!(streams_at(&path).await, [StreamInfo::new("old", 1, 1)]);
}

#[tokio::test]
async fn but_not_into_a_backup_that_was_copied_in() {
    let (folder, store) = store_and_backup().await;
    let [path, wal, _] = FILES.map(|name| folder.path().join(name));
    // A file's times may be no finer than the kernel's tick.
    std::thread::sleep(std::time::Duration::from_millis(20));
    fs::write(&path, fs::read(folder.path().join("backup.db")).unwrap()).unwrap();
    fs::remove_file(wal).unwrap();
    let before = contents(&folder);
    drop(store);
    assert!(contents(&folder) == before);
}

#[tokio::test]
async fn a_replacement_in_use_outlives_the_old_handle() {
    let (folder, old) = store_and_backup().await;
    let path = folder.path().join("store.db");
    FILES.iter().for_each(|name| fs::remove_file(folder.path().join(name)).unwrap());
    fs::rename(folder.path().join("backup.db"), &path).unwrap();
    let new = store_with(&path, "newer").await;
    every_call_fails_with(&old, "was replaced").await;
    drop(old);
    new.commit(&append("newer", 1)).await.unwrap();
    drop(new);
    let expected = [StreamInfo::new("new", 1, 1), StreamInfo::new("newer", 2, 2)];
    assert_eq!(streams_at(&path).await, expected);
}

#[tokio::test]
async fn the_old_wal_is_not_played_into_a_replacement_and_not_lost() {
    let (folder, store) = store_and_backup().await;
    let [path, kept] = ["store.db", "kept.db"].map(|name| folder.path().join(name));
    fs::rename(&path, &kept).unwrap();
    fs::rename(folder.path().join("backup.db"), &path).unwrap();
    drop(store);
    assert_eq!(streams_at(&path).await, [StreamInfo::new("new", 1, 1)]);

    let mut paths = contents(&folder).into_keys();
    let aside = paths.find(|path| path.to_string_lossy().contains("store.db-wal.old-")).unwrap();
    fs::rename(aside, folder.path().join("kept.db-wal")).unwrap();
    assert_eq!(streams_at(&kept).await, [StreamInfo::new("old", 1, 1)]);
}

#[tokio::test]
async fn an_empty_wal_is_left_to_the_replacement_that_took_it_over() {
    let (folder, store) = store_and_backup().await;
    drop(store);
    let path = folder.path().join("store.db");
    let old = SqliteStore::open(&path).await.unwrap();
    fs::rename(folder.path().join("backup.db"), &path).unwrap();
    let new = store_with(&path, "newer").await;
    drop(old);
    new.commit(&append("newer", 1)).await.unwrap();
}
