//! The SQLite file's formats, and the migration between them.

#![allow(clippy::unwrap_used)]

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use pawl_store::{
    Commit, CommitError, Due, ErrorKind, LogEntry, Record, Scan, SqliteStore, Store, StreamInfo,
    testkit,
};
use rusqlite::Connection;
use tempfile::TempDir;

const HOUR: Duration = Duration::from_secs(3600);
const FRAME_START: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

fn copy_of(fixture: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/store");
    fs::copy(fixtures.join(fixture), &path).unwrap();
    (folder, path)
}

fn number(path: &Path, query: &str) -> i64 {
    Connection::open(path).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
}

fn format_of(path: &Path) -> i64 {
    number(path, "PRAGMA user_version")
}

/// The commits that began each stored file, in order. The last was refused for its deadline.
fn first_commits() -> [Commit; 3] {
    let mut commits = [1, 2, 3].map(|byte| Commit::with_token([byte; 16]));
    commits[0]
        .write("door", 0)
        .put("state", "shut")
        .put("gone", "soon")
        .append("built")
        .schedule("oil", "chores", 2);
    commits[1].write("door", 1).put_listed("state", "open").delete("gone").append([0, 255]);
    commits[1]
        .write("fenêtre", 0)
        .put_listed("state", "ajar")
        .put("empty", "")
        .schedule("wash", "chores", 1);
    commits[2].write("late", 0);
    commits
}

async fn holds_the_first_commits(store: &SqliteStore) {
    let [first, second, mut late] = first_commits();
    store.commit(&first).await.unwrap();
    store.commit(&second).await.unwrap();
    assert!(matches!(store.commit(late.deadline(i64::MAX)).await, Err(CommitError::Conflict)));
    assert_eq!(store.synced_commits(), 0, "the file already held all three");

    let streams = [StreamInfo::new("door", 2, 2), StreamInfo::new("fenêtre", 1, 0)];
    assert_eq!(store.streams("", None, 2).await.unwrap(), streams);
    let records =
        [("door", "state", "open"), ("fenêtre", "empty", ""), ("fenêtre", "state", "ajar")];
    let [door, empty, window] = records.map(|(stream, key, value)| Record::new(stream, key, value));
    assert_eq!(
        store.records(&Scan::listed().prefix("state")).await.unwrap(),
        [door.clone(), window.clone()]
    );
    assert_eq!(store.records(&Scan::stream("door")).await.unwrap(), [door]);
    assert_eq!(store.records(&Scan::stream("fenêtre")).await.unwrap(), [empty, window]);
    assert_eq!(
        store.log("door", 0, 9).await.unwrap(),
        [LogEntry::new(1, "built"), LogEntry::new(2, [0, 255])]
    );
    let due = [Due::new("fenêtre", "wash", "chores"), Due::new("door", "oil", "chores")];
    assert_eq!(store.lease(&["chores".into()], 9, HOUR).await.unwrap(), due);
}

/// Values that format 2 packs, and some that only look packed.
fn values() -> Vec<Vec<u8>> {
    let row =
        r#"{"receipt":{"version":"ceiling.receipt.v1","seq":1,"result_ok":true,"reason":null}}"#;
    let mut random = fastrand::Rng::with_seed(2);
    let noise = std::iter::repeat_with(|| random.u8(..)).take(3_000).collect();
    let framed = [&FRAME_START[..], b"but no frame"].concat();
    vec![row.repeat(4).into(), row.repeat(400).into(), noise, FRAME_START.into(), framed]
}

async fn add_values(store: &SqliteStore, stream: &str, values: &[Vec<u8>]) {
    let mut commit = Commit::new();
    let write = commit.write(stream, 0);
    for (index, value) in values.iter().enumerate() {
        write.append(&**value).put(format!("a{index}"), &**value);
        write.put_listed(format!("b{index}"), &**value);
    }
    store.commit(&commit).await.unwrap();
}

async fn holds_values(store: &SqliteStore, stream: &str, values: &[Vec<u8>]) {
    let log = store.log(stream, 0, 9).await.unwrap();
    assert!(log.iter().map(|entry| &entry.bytes).eq(values));
    let records = store.records(&Scan::stream(stream)).await.unwrap();
    assert!(records.iter().map(|record| &record.value).eq(values.iter().chain(values)));
}

#[tokio::test]
async fn a_file_of_format_1_reads_back_whole_and_keeps_its_format() {
    let (_folder, path) = copy_of("format-1.db");
    let store = SqliteStore::open(&path).await.unwrap();
    holds_the_first_commits(&store).await;
    add_values(&store, "values", &values()).await;
    holds_values(&store, "values", &values()).await;
    drop(store);
    assert_eq!(format_of(&path), 1);
    let plain = values().concat().len() as i64;
    assert_eq!(number(&path, "SELECT sum(length(bytes)) FROM log WHERE stream = 'values'"), plain);
}

/// It has the dictionary's text twice: packed, which refers to every byte of it, and in short plain pieces.
#[tokio::test]
async fn a_file_of_format_2_reads_back_whole() {
    let (_folder, path) = copy_of("format-2.db");
    let store = SqliteStore::open(&path).await.unwrap();
    holds_the_first_commits(&store).await;
    holds_values(&store, "values", &values()).await;
    let words = store.records(&Scan::stream("words")).await.unwrap();
    let words = Vec::from_iter(words.into_iter().flat_map(|record| record.value));
    assert_eq!(store.log("words", 0, 9).await.unwrap(), [LogEntry::new(1, words)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_of_format_1_passes_the_suite() {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    let report = testkit::run(|| {
        count += 1;
        let path = folder.path().join(format!("{count}.db"));
        async move {
            drop(SqliteStore::open(&path).await?);
            Connection::open(&path).unwrap().pragma_update(None, "user_version", 1).unwrap();
            SqliteStore::open(path).await
        }
    })
    .await;
    assert!(report.passed(), "{report}");
}

#[tokio::test]
async fn a_migration_keeps_every_value_and_token_and_says_how_far_it_is() {
    let (folder, path) = copy_of("format-1.db");
    add_values(&SqliteStore::open(&path).await.unwrap(), "values", &values()).await;
    let (before, mut told) = (fs::metadata(&path).unwrap().len(), Vec::new());
    assert!(SqliteStore::migrate(&path, |done, all| told.push((done, all))).unwrap());
    assert_eq!(told, Vec::from_iter((1..=20).map(|done| (done, 20))));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "it leaves no journal");
    assert!(fs::metadata(&path).unwrap().len() < before && format_of(&path) == 2);
    assert!(!SqliteStore::migrate(&path, |_, _| told.clear()).unwrap() && !told.is_empty());

    let store = SqliteStore::open(&path).await.unwrap();
    holds_the_first_commits(&store).await;
    holds_values(&store, "values", &values()).await;
    add_values(&store, "later", &values()).await;
    holds_values(&store, "later", &values()).await;
}

#[tokio::test]
async fn a_store_that_is_in_use_or_missing_is_not_migrated() {
    let (folder, path) = copy_of("format-1.db");
    let store = SqliteStore::open(&path).await.unwrap();
    let refusal = SqliteStore::migrate(&path, |_, _| {}).unwrap_err();
    assert!(refusal.to_string().contains("is in use"), "{refusal}");
    holds_the_first_commits(&store).await;
    add_values(&store, "values", &values()).await;
    drop(store);
    assert_eq!(format_of(&path), 1);

    let missing = folder.path().join("missing.db");
    assert!(SqliteStore::migrate(&missing, |_, _| {}).is_err() && !missing.exists());
}

/// Runs itself again in a child process, which is killed ever later, until it gets to the end.
#[tokio::test]
async fn a_migration_that_is_killed_leaves_a_whole_store() {
    const TEST: &str = "a_migration_that_is_killed_leaves_a_whole_store";
    if let Ok(path) = env::var("PAWL_TEST_STORE") {
        SqliteStore::migrate(path, |_, _| {}).unwrap();
        return;
    }
    let (folder, original) = copy_of("format-1.db");
    let (store, streams) = (SqliteStore::open(&original).await.unwrap(), 0..20);
    for stream in streams.clone() {
        add_values(&store, &format!("values/{stream}"), &values()).await;
    }
    drop(store);
    let mut life = Duration::from_millis(1);
    for round in 0.. {
        let path = folder.path().join(format!("{round}.db"));
        fs::copy(&original, &path).unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", TEST]).env("PAWL_TEST_STORE", &path);
        let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
        std::thread::sleep(life);
        child.kill().unwrap();
        let ending = child.wait().unwrap();

        for _ in ["as it was left", "migrated again"] {
            let store = SqliteStore::open(&path).await.unwrap();
            for stream in streams.clone() {
                holds_values(&store, &format!("values/{stream}"), &values()).await;
            }
            drop(store);
            SqliteStore::migrate(&path, |_, _| {}).unwrap();
        }
        if let Some(code) = ending.code() {
            return assert_eq!(code, 0);
        }
        life = life.mul_f64(1.25);
    }
}

#[tokio::test]
async fn a_packed_value_that_is_damaged_or_too_large_is_an_error() {
    // The second says that it holds 4 GiB.
    for frame in ["substr(bytes, 1, length(bytes) - 1)", "x'28b52ffda0ffffffff010000'"] {
        let (_folder, path) = copy_of("format-2.db");
        let damage = format!("UPDATE log SET bytes = {frame} WHERE stream = 'words'");
        Connection::open(&path).unwrap().execute_batch(&damage).unwrap();
        let store = SqliteStore::open(&path).await.unwrap();
        assert_eq!(store.log("words", 0, 9).await.unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn a_file_that_is_empty_or_missing_is_not_taken_for_a_migrated_store() {
    let (_folder, path) = copy_of("format-1.db");
    fs::write(&path, "").unwrap();
    let error = SqliteStore::migrate(&path, |_, _| {}).unwrap_err();
    assert!(error.to_string().contains("is empty"), "{error}");
    assert_eq!(fs::read(&path).unwrap(), b"");
    fs::remove_file(&path).unwrap();
    assert!(SqliteStore::migrate(&path, |_, _| {}).is_err() && !path.exists());
}
