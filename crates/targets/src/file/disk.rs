//! Reading a file, locking it, and drafting the file that replaces it.

use std::{
    ffi::OsString,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

pub(super) const MAX_BYTES: usize = 16 << 20;

pub(super) fn read(path: &Path) -> io::Result<String> {
    // Opening a pipe would block, so look first.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other("it is over 16 MiB"));
    }
    String::from_utf8(bytes).map_err(|error| {
        io::Error::other(format!("it is not UTF-8 at byte {}", error.utf8_error().valid_up_to()))
    })
}

/// Puts what was being done before an error, which names no file.
pub(super) fn during(what: &str) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{what}: {error}"))
}

/// The hidden file `.NAME` and `ending`, in the folder of `path`.
pub(super) fn beside(path: &Path, ending: &str) -> PathBuf {
    path.with_file_name(OsString::from_iter([
        ".".as_ref(),
        path.file_name().unwrap_or_default(),
        ending.as_ref(),
    ]))
}

pub(super) fn sync_folder_of(path: &Path) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    File::open(folder.unwrap_or(Path::new(".")))
        .and_then(|folder| folder.sync_all())
        .map_err(during("its folder cannot be synced"))
}

/// Differs after any change to a file's content or to who may use it, as far as its clock can tell.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Version {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Version {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        Ok(Self {
            inode: file.ino(),
            size: file.size(),
            changed: (file.ctime(), file.ctime_nsec()),
        })
    }

    /// Editors take no lock, and what they saved since this version must not be written over.
    pub(super) fn require_at(&self, path: &Path) -> io::Result<()> {
        if Self::of(path)? != *self {
            return Err(io::Error::other("it was edited while the change was being written"));
        }
        Ok(())
    }
}

/// The lock beside a file, held until this is dropped or its process dies.
pub(super) struct Locked {
    /// With links resolved, so that the file is replaced and a link to it stays.
    pub(super) path: PathBuf,
    /// The name that was asked for, if that is a link.
    pub(super) link: Option<PathBuf>,
    lock: File,
}

impl Locked {
    /// Waits up to five seconds. The lock file stays: removing it would let two hold "the" lock.
    pub(super) async fn take(named: PathBuf) -> io::Result<Self> {
        let open = move || -> io::Result<_> {
            let path = fs::canonicalize(&named)?;
            let lock = beside(&path, ".pawl-lock");
            let lock = File::open(&lock)
                .or_else(|_| File::options().append(true).create(true).open(&lock))
                .map_err(during("its lock file cannot be opened or made"))?;
            Ok(Self { path, link: named.is_symlink().then_some(named), lock })
        };
        let opened = tokio::task::spawn_blocking(open).await??;
        for _ in 0..500 {
            match opened.lock.try_lock() {
                Ok(()) => return Ok(opened),
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                Err(TryLockError::Error(error)) => {
                    return Err(during("it cannot be locked")(error));
                }
            }
        }
        Err(io::Error::other("another worker has held its lock for over 5 s"))
    }
}

/// A file that only its owner can read, and that is removed unless it is renamed.
pub(super) struct Draft {
    pub(super) file: File,
    path: Option<PathBuf>,
}

impl Draft {
    pub(super) fn write(path: PathBuf, text: &str) -> io::Result<Self> {
        // A killed worker may have left one.
        drop(fs::remove_file(&path));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        let mut draft = Self { file, path: Some(path) };
        draft.file.write_all(text.as_bytes())?;
        Ok(draft)
    }

    pub(super) fn rename_to(mut self, place: &Path) -> io::Result<()> {
        if let Some(path) = &self.path {
            fs::rename(path, place)?;
        }
        self.path = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            drop(fs::remove_file(path));
        }
    }
}
