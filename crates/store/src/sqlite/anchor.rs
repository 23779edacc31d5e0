//! Noticing that the store's names no longer lead to the files that it has open.
//!
//! SQLite goes on using a file that has been unlinked, so its commits would succeed, and be gone
//! with the process.

use std::{
    fs, io,
    ops::Deref,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use rusqlite::{Connection, config::DbConfig};

use super::{file, packing::Format};
use crate::{ErrorKind, StoreError};

/// The three files of an open store.
pub(super) struct Anchor {
    main: Pinned,
    /// The main file again, with links resolved.
    real: Pinned,
    wal: Pinned,
    shm: Pinned,
    /// Whether the WAL is known to hold pages of this main file.
    wal_is_used: AtomicBool,
    /// When the main file had last changed, as of our last commit and any checkpoint in it.
    last_change: Mutex<Option<SystemTime>>,
    /// Kept even if the files come back, since another process may have used their names meanwhile.
    loss: OnceLock<StoreError>,
}

/// A name, and the file that it led to. While that is open, no other file can take its number.
pub(super) struct Pinned {
    path: PathBuf,
    id: FileId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileId {
    device: u64,
    inode: u64,
}

enum Found {
    Same { len: u64 },
    Other,
    Nothing,
}

impl Pinned {
    pub fn new(path: PathBuf) -> Result<Self, StoreError> {
        match look_up(&path) {
            Ok((id, _)) => Ok(Self { path, id }),
            Err(error) => Err(file::unreachable(&path, &error)),
        }
    }

    fn find(&self) -> io::Result<Found> {
        use io::ErrorKind::{NotADirectory, NotFound};
        match look_up(&self.path) {
            Ok((id, len)) if id == self.id => Ok(Found::Same { len }),
            Ok(_) => Ok(Found::Other),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Found::Nothing),
            Err(error) => Err(error),
        }
    }

    fn is_in_place(&self) -> bool {
        matches!(self.find(), Ok(Found::Same { .. }))
    }
}

impl Anchor {
    /// Takes the main file as it was before SQLite opened it, and the other two as they are now.
    pub fn new(main: Pinned) -> Result<Self, StoreError> {
        // SQLite keeps them beside the file itself, not beside a link to it.
        let real =
            fs::canonicalize(&main.path).map_err(|error| file::unreachable(&main.path, &error))?;
        Ok(Self {
            wal: Pinned::new(with_ending(&real, "-wal"))?,
            shm: Pinned::new(with_ending(&real, "-shm"))?,
            real: Pinned { path: real, id: main.id },
            main,
            wal_is_used: AtomicBool::new(false),
            last_change: Mutex::default(),
            loss: OnceLock::new(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.main.path
    }

    /// Fails unless each name has led to its own file at every check so far.
    pub fn check(&self) -> Result<(), StoreError> {
        if self.loss.get().is_none() {
            self.look_for_loss().map_err(|error| file::unreachable(self.path(), &error))?;
        }
        let Some(loss) = self.loss.get() else { return Ok(()) };
        self.shield_replacement();
        Err(loss.clone())
    }

    /// To be called before a transaction's pages go to the WAL.
    pub fn note_write(&self) {
        self.wal_is_used.store(true, Ordering::Relaxed);
    }

    pub fn note_commit(&self) {
        *self.last_change.lock().unwrap_or_else(PoisonError::into_inner) =
            changed_at(&self.real.path).ok();
    }

    /// Whether the WAL has lost its name, and nothing has touched the main file since our last
    /// commit. Then the WAL that we hold open is that file's, and the only copy of its commits.
    fn holds_the_only_wal(&self) -> bool {
        let last_change = *self.last_change.lock().unwrap_or_else(PoisonError::into_inner);
        self.real.is_in_place()
            && matches!(self.wal.find(), Ok(Found::Nothing))
            && changed_at(&self.real.path).is_ok_and(|at| Some(at) == last_change)
    }

    fn look_for_loss(&self) -> io::Result<()> {
        // The WAL is measured first, so that a replacement's pages are never taken for ours.
        let wal = self.wal.find()?;
        let wal_has_pages = matches!(wal, Found::Same { len: 1.. });
        let files = [
            (self.main.find()?, "was"),
            (wal, "had its -wal file"),
            (self.shm.find()?, "had its -shm file"),
        ];
        for (found, subject) in files {
            let fate = match found {
                Found::Same { .. } => continue,
                Found::Other => "replaced",
                Found::Nothing => "deleted or moved",
            };
            let problem = format!(
                "{subject} {fate} while in use; stop every process that has it open, \
                 put the right files in place, and start again"
            );
            self.loss.get_or_init(|| file::error(self.path(), ErrorKind::Unavailable, &problem));
            return Ok(());
        }
        if wal_has_pages {
            self.note_write();
        }
        Ok(())
    }

    /// A WAL does not say whose it is, so SQLite would play ours into a file that has taken the
    /// store's name. It is set aside and not removed, as it holds the old file's last commits.
    fn shield_replacement(&self) {
        // Not by the store's own name: if that is a link, the WAL may still be beside its file.
        if self.wal_is_used.load(Ordering::Relaxed) && matches!(self.real.find(), Ok(Found::Other))
        {
            if self.wal.is_in_place() {
                let aside = with_ending(&self.wal.path, &format!(".old-{}", self.wal.id.inode));
                drop(fs::rename(&self.wal.path, aside));
            }
            if self.shm.is_in_place() {
                drop(fs::remove_file(&self.shm.path));
            }
        }
    }
}

/// A connection that touches no file as it closes, if the store is no longer in place.
pub(super) struct Anchored {
    db: Connection,
    pub anchor: Arc<Anchor>,
    pub format: Format,
}

impl Anchored {
    pub fn new(db: Connection, format: Format, anchor: &Arc<Anchor>) -> Self {
        Self { db, anchor: Arc::clone(anchor), format }
    }
}

impl Deref for Anchored {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.db
    }
}

impl Drop for Anchored {
    fn drop(&mut self) {
        // The last connection folds its WAL into the main file, which may hold a backup by now,
        // and then removes whatever is called -wal and -shm.
        if self.anchor.check().is_err() && !self.anchor.holds_the_only_wal() {
            drop(self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true));
        }
    }
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// A file's identity and length. It is never opened: closing it would drop SQLite's locks.
#[cfg(unix)]
fn look_up(path: &Path) -> io::Result<(FileId, u64)> {
    use std::os::unix::fs::MetadataExt;
    // Once Linux has been asked for a file's times, its next write records a finer one, which the
    // next sync must then store as well.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
        match statx(CWD, path, AtFlags::empty(), StatxFlags::INO | StatxFlags::SIZE) {
            Ok(file) => {
                let device = makedev(file.stx_dev_major, file.stx_dev_minor);
                return Ok((FileId { device, inode: file.stx_ino }, file.stx_size));
            }
            Err(rustix::io::Errno::NOSYS) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let file = fs::metadata(path)?;
    Ok((FileId { device: file.dev(), inode: file.ino() }, file.len()))
}

/// When a file last changed, by the one time that a copy cannot bring with it.
#[cfg(unix)]
fn changed_at(path: &Path) -> io::Result<SystemTime> {
    use std::{os::unix::fs::MetadataExt, time::Duration};
    let file = fs::metadata(path)?;
    Ok(SystemTime::UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32))
}

#[cfg(not(unix))]
fn changed_at(path: &Path) -> io::Result<SystemTime> {
    fs::metadata(path)?.modified()
}

/// Windows lets nobody remove or rename a file that SQLite has open.
#[cfg(not(unix))]
fn look_up(path: &Path) -> io::Result<(FileId, u64)> {
    Ok((FileId { device: 0, inode: 0 }, fs::metadata(path)?.len()))
}
