//! Files that people write.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

pub(crate) const MAX_BYTES: u64 = 4 << 20;

/// A UTF-8 file of at most 4 MiB, without its byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(MAX_BYTES + 1))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// What paths in the file at `path` are relative to.
pub fn folder_of(path: &Path) -> PathBuf {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")).into()
}
