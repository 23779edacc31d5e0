//! Reading a file, and replacing it atomically under a lock.

use std::{
    ffi::OsString,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
    time::Duration,
};

const MAX_BYTES: u64 = 16 << 20;

pub(super) fn read(path: &Path) -> io::Result<String> {
    // Opening a pipe would block, so look first.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(io::Error::other("it is not a regular file of at most 16 MiB"));
    }
    io::read_to_string(File::open(path)?.take(2 * MAX_BYTES))
}

/// The lock beside a file, held until this is dropped or its process dies.
pub(super) struct Locked {
    /// With links resolved, so that the file is replaced and a link to it stays.
    pub(super) path: PathBuf,
    _lock: File,
}

/// How far a replacement got before it failed.
pub(super) enum Failed {
    Untouched(io::Error),
    /// The file is replaced, but that might not survive a loss of power.
    Unsynced(io::Error),
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    path.with_file_name(OsString::from_iter([
        ".".as_ref(),
        path.file_name().unwrap_or_default(),
        ending.as_ref(),
    ]))
}

impl Locked {
    /// Waits up to five seconds. The lock file stays: removing it would let two hold "the" lock.
    pub(super) async fn take(path: PathBuf) -> io::Result<Self> {
        let open = move || -> io::Result<_> {
            let path = fs::canonicalize(path)?;
            let lock = beside(&path, ".pawl-lock");
            Ok((
                File::open(&lock)
                    .or_else(|_| File::options().append(true).create(true).open(&lock))?,
                path,
            ))
        };
        let (lock, path) = tokio::task::spawn_blocking(open).await??;
        for _ in 0..500 {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, _lock: lock }),
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::Error::other("another worker holds its lock"))
    }

    pub(super) fn replace(&self, text: &str) -> Result<(), Failed> {
        let draft = beside(&self.path, ".pawl-new");
        let write = || {
            let old = fs::metadata(&self.path)?;
            // A killed worker may have left one.
            drop(fs::remove_file(&draft));
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
            file.write_all(text.as_bytes())?;
            // Only root may give a file away, but its group decides who else can read it.
            fchown(&file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&file, None, Some(old.gid())))?;
            file.set_permissions(old.permissions())?;
            file.sync_all()?;
            fs::rename(&draft, &self.path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&draft))).map_err(Failed::Untouched)?;
        self.sync_folder().map_err(Failed::Unsynced)
    }

    pub(super) fn sync_folder(&self) -> io::Result<()> {
        File::open(self.path.parent().unwrap_or(Path::new("/")))?.sync_all()
    }
}
