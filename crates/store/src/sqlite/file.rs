//! Opening, identifying and creating the database, and explaining its errors.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use rusqlite::{Connection, Error, ErrorCode, OpenFlags, TransactionBehavior, config::DbConfig};

use super::packing::Format;
use crate::{ErrorKind, StoreError};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Pawl");
/// A commit touches a dozen pages whatever their size, so small ones mean less to write and sync.
/// Below this, long keys would no longer fit into their indexes, and many clients go slower.
pub(super) const PAGE_SIZE: i64 = 1024;
/// How long to wait for a lock that another connection holds.
const PATIENCE: Duration = Duration::from_secs(30);
const CHECK_ACCESS: &str = "check that its folder exists, and that this user may write both, \
                            and any -wal or -shm file beside it";

/// An absolute path cannot start with `file:`, which SQLite may take for a URI whatever the flags.
pub(super) fn absolute(path: &Path) -> Result<PathBuf, StoreError> {
    std::path::absolute(path).map_err(|error| {
        StoreError::invalid(format!(
            "the store's path cannot be used ({error}); give the path of a file"
        ))
    })
}

/// Makes an empty file for its owner alone, unless there is one. SQLite would let everyone read it,
/// and gives the -wal and -shm files whatever mode this one has.
pub(super) fn create(path: &Path) -> Result<(), StoreError> {
    // Closing a file drops all of this process's locks on it, so no other thread may open it yet.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    if path.exists() {
        return Ok(());
    }
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Not `create_new`, which refuses a link to a file that is yet to be made.
    let created = options.append(true).create(true).open(path);
    created.map(drop).map_err(|error| unreachable(path, &error))
}

/// Opens the connection that writes, having made sure that the file is a store of a known format.
pub(super) fn open_writer(path: &Path) -> Result<(Connection, Format), StoreError> {
    // SQLite takes a file of one byte for an empty one, and would overwrite it.
    if fs::metadata(path).is_ok_and(|file| file.len() == 1) {
        return Err(foreign(path));
    }
    let failed = |error| explain(path, error);
    let mut db = connect(path).map_err(failed)?;
    let found = read_format(&db, path).inspect_err(|_| leave_wal_alone(&db))?;
    configure_writer(&db, path)?;
    let format = match found {
        Some(format) => format,
        None => create_tables(&mut db, path)?,
    };
    // A process killed just before its sync leaves a commit that recovery shows. This syncs it.
    db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").map_err(failed)?;
    Ok((db, format))
}

fn create_tables(db: &mut Connection, path: &Path) -> Result<Format, StoreError> {
    let failed = |error| explain(path, error);
    let creation = db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    // Another process may have got there first.
    if let Some(format) = read_format(&creation, path)? {
        return Ok(format);
    }
    creation.execute_batch(include_str!("schema.sql")).map_err(failed)?;
    creation.pragma_update(None, "application_id", APPLICATION_ID).map_err(failed)?;
    creation.pragma_update(None, "user_version", Format::Packed as i32).map_err(failed)?;
    creation.commit().map(|()| Format::Packed).map_err(failed)
}

pub(super) fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let db = connect(path)?;
    db.execute_batch("PRAGMA query_only = ON")?;
    // The first read opens the WAL by its name, which later on may be another store's.
    db.query_row("PRAGMA user_version", [], |_| Ok(()))?;
    Ok(db)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(path, flags)?;
    let mut since = Instant::now();
    db.busy_handler(Some(move |attempt| {
        if attempt == 0 {
            since = Instant::now();
        }
        pause(since)
    }))?;
    db.set_prepared_statement_cache_capacity(32);
    // Otherwise a statement may be compiled again for each new value of a parameter.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(db)
}

/// Sleeps before another try at a lock, or gives false when patience has run out.
///
/// The pauses stay short and random. SQLite's own grow to 100 ms, which lets a busy process starve
/// whichever has waited longest.
fn pause(since: Instant) -> bool {
    let waited = since.elapsed();
    thread::sleep(Duration::from_micros(
        fastrand::Rng::with_seed(waited.subsec_nanos().into()).u64(100..2000),
    ));
    waited < PATIENCE
}

fn configure_writer(db: &Connection, path: &Path) -> Result<(), StoreError> {
    // The size takes effect only in a new file.
    db.pragma_update(None, "page_size", PAGE_SIZE).map_err(|error| explain(path, error))?;
    db.execute_batch(
        "PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA secure_delete = ON;
         PRAGMA cache_size = 4096;
         PRAGMA wal_autocheckpoint = 8192;
         PRAGMA journal_size_limit = 67108864;",
    )
    .map_err(|error| explain(path, error))?;
    let since = Instant::now();
    loop {
        match db.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0)) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => {
                return Err(error(
                    path,
                    ErrorKind::Unavailable,
                    "cannot use a WAL; move it to a local disk",
                ));
            }
            // The switch upgrades a read lock, and for that SQLite does not call the busy handler.
            Err(busy)
                if busy.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && pause(since) => {}
            Err(error) => return Err(explain(path, error)),
        }
    }
}

/// The format of a store, `None` for a database with nothing in it, and otherwise an error.
pub(super) fn read_format(db: &Connection, path: &Path) -> Result<Option<Format>, StoreError> {
    let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    match db.query_row(sql, [], |row| row.try_into()).map_err(|error| explain(path, error))? {
        (0, 0, false) => Ok(None),
        (APPLICATION_ID, version, _) => known_format(path, version).map(Some),
        _ => Err(foreign(path)),
    }
}

fn known_format(path: &Path, version: i32) -> Result<Format, StoreError> {
    Format::of(version).ok_or_else(|| {
        let problem =
            format!("has format {version}, and this version of Pawl knows 1 and 2; upgrade Pawl");
        error(path, ErrorKind::Format, &problem)
    })
}

/// Refuses a file whose format is no longer the one that it was `opened` with.
pub(super) fn check_format(path: &Path, version: i32, opened: Format) -> Result<(), StoreError> {
    if known_format(path, version)? == opened {
        return Ok(());
    }
    Err(error(path, ErrorKind::Format, "has changed its format; open it again"))
}

/// Keeps the closing of a refused database from folding its owner's WAL into it. An empty WAL is
/// the one that looking created, and closing removes it.
fn leave_wal_alone(db: &Connection) {
    let wal = db.path().and_then(|path| fs::metadata(format!("{path}-wal")).ok());
    drop(db.set_db_config(
        DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
        wal.is_none_or(|wal| wal.len() > 0),
    ));
}

pub(super) fn explain(path: &Path, cause: Error) -> StoreError {
    let (kind, advice) = match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => return foreign(path),
        Some(ErrorCode::DatabaseBusy) => {
            (ErrorKind::Unavailable, "try again, or stop the process that holds its lock")
        }
        Some(ErrorCode::DiskFull) => (ErrorKind::Unavailable, "free some disk space"),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            (ErrorKind::Unavailable, CHECK_ACCESS)
        }
        // The statements are fixed, so only damage can break a constraint or give a column of the wrong type.
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::ConstraintViolation | ErrorCode::Unknown)
        | None => (ErrorKind::Corrupt, "it is damaged or was altered, so restore it from a backup"),
        Some(_) => (ErrorKind::Unavailable, "check the disk and try again"),
    };
    error(path, kind, &format!("failed ({cause}); {advice}"))
}

pub(super) fn unreachable(path: &Path, cause: &io::Error) -> StoreError {
    error(path, ErrorKind::Unavailable, &format!("failed ({cause}); {CHECK_ACCESS}"))
}

fn foreign(path: &Path) -> StoreError {
    error(
        path,
        ErrorKind::Format,
        "is not a Pawl database and was left untouched; choose another path",
    )
}

pub(super) fn error(path: &Path, kind: ErrorKind, problem: &str) -> StoreError {
    StoreError::new(kind, format!("the store at {path:?} {problem}"))
}
