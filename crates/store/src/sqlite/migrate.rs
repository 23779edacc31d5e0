//! Bringing a file to the newest format.
//!
//! One transaction packs the values and raises the format, and a second rebuilds the file with
//! smaller pages. A process that is killed leaves a whole store of either format.

use std::{fs, io, path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode, MAIN_DB};

use super::{
    SqliteStore,
    file::{self, PAGE_SIZE},
    packing::Format,
};
use crate::{ErrorKind, StoreError};

/// For each table: how to find its next value, and how to replace it.
const TABLES: [[&str; 2]; 2] = [
    [
        "SELECT rowid, bytes FROM log WHERE rowid > ? ORDER BY rowid LIMIT 1",
        "UPDATE log SET bytes = ?2 WHERE rowid = ?1",
    ],
    [
        "SELECT rowid, value FROM records WHERE rowid > ? ORDER BY rowid LIMIT 1",
        "UPDATE records SET value = ?2 WHERE rowid = ?1",
    ],
];
const COUNT: &str = "SELECT (SELECT count(*) FROM log) + (SELECT count(*) FROM records)";

impl SqliteStore {
    /// Brings the store at `path` to the newest format, and gives whether there was anything to do.
    ///
    /// It blocks, and fails if any other handle or process has the store open. `progress` is told how
    /// many values of how many are done; after the last, the file is rebuilt. That needs free space
    /// for a copy of it. Releases before format 2 cannot open the result.
    pub fn migrate(
        path: impl AsRef<Path>,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<bool, StoreError> {
        let path = &file::absolute(path.as_ref())?;
        // Opening would make a new store of it.
        if fs::metadata(path).map_err(|error| file::unreachable(path, &error))?.len() == 0 {
            return Err(file::error(
                path,
                ErrorKind::Format,
                "is empty, so there is nothing to migrate",
            ));
        }
        let (mut db, format) = file::open_writer(path)?;
        let failed = |error| file::explain(path, error);
        let page_size: i64 =
            db.pragma_query_value(None, "page_size", |row| row.get(0)).map_err(failed)?;
        if format == Format::Packed && page_size == PAGE_SIZE {
            return Ok(false);
        }
        if db.is_readonly(MAIN_DB).map_err(failed)? {
            return Err(file::unreachable(path, &io::ErrorKind::PermissionDenied.into()));
        }
        take_over(&db).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => {
                file::error(path, ErrorKind::Unavailable, "is in use; stop its processes first")
            }
            _ => failed(error),
        })?;
        // Another migration may have ended since the file was opened.
        if file::read_format(&db, path)? == Some(Format::Plain) {
            pack(&mut db, &mut progress).map_err(failed)?;
        }
        db.pragma_update(None, "page_size", PAGE_SIZE).map_err(failed)?;
        db.execute_batch("VACUUM; PRAGMA journal_mode = WAL").map_err(failed)?;
        Ok(true)
    }
}

/// Only the last connection can leave WAL mode, and this one then keeps its lock until it closes.
fn take_over(db: &Connection) -> rusqlite::Result<()> {
    db.busy_timeout(Duration::ZERO)?;
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE")
}

fn pack(db: &mut Connection, progress: &mut impl FnMut(u64, u64)) -> rusqlite::Result<()> {
    let db = db.transaction()?;
    let (mut done, total) = (0, db.query_row(COUNT, [], |row| row.get::<_, i64>(0))?);
    for [next, replace] in TABLES {
        let (mut next, mut replace, mut last) = (db.prepare(next)?, db.prepare(replace)?, i64::MIN);
        while let Some(row) = next.query_map([last], |row| row.try_into())?.next() {
            let (id, value): (i64, Vec<u8>) = row?;
            let packed = Format::Packed.pack(&value)?;
            if packed != value {
                replace.execute((id, packed))?;
            }
            (last, done) = (id, done + 1);
            progress(done, total.unsigned_abs());
        }
    }
    db.pragma_update(None, "user_version", Format::Packed as i32)?;
    db.commit()
}
