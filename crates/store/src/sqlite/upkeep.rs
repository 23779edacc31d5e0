//! Copying the file, and emptying its WAL, each on a connection and a thread of its own.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{SqliteStore, file, no_thread, stopped};
use crate::StoreError;

/// A checkpoint holds writers up while it waits for readers, so it waits briefly, and tries again.
const BRIEFLY: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(30);

impl SqliteStore {
    /// Writes the store, as it is at one moment, into `copy`, which must be missing or empty. It
    /// holds no other reader or writer up, and does not sync the copy.
    #[doc(hidden)]
    pub async fn copy_to(&self, copy: &Path) -> Result<(), StoreError> {
        // An absolute path cannot be taken for a URI.
        let copy = std::path::absolute(copy).ok().and_then(|it| it.to_str().map(str::to_owned));
        let copy =
            copy.ok_or_else(|| StoreError::invalid("the path of a copy must be UTF-8".into()))?;
        self.apart(move |db| db.execute("VACUUM INTO ?1", [copy]).map(drop)).await
    }

    /// Moves the WAL into the file and empties it, so that it keeps nothing that was deleted. It
    /// gives false if a reader kept it from that for half a minute.
    #[doc(hidden)]
    pub async fn empty_wal(&self) -> Result<bool, StoreError> {
        self.apart(|db| {
            db.busy_timeout(BRIEFLY)?;
            let began = Instant::now();
            while began.elapsed() < PATIENCE {
                let is_busy: bool =
                    db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
                if !is_busy {
                    return Ok(true);
                }
                thread::sleep(4 * BRIEFLY);
            }
            Ok(false)
        })
        .await
    }

    async fn apart<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (path, (reply, answer)) = (self.0.path.clone(), oneshot::channel());
        let work = move || {
            let (db, _) = file::open_writer(&path)?;
            work(&db).map_err(|error| file::explain(&path, error))
        };
        thread::Builder::new().spawn(move || drop(reply.send(work()))).map_err(no_thread)?;
        answer.await.map_err(stopped)?
    }
}
