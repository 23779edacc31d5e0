//! What this machine remembers of a store, outside it: its last claim, or vote that stops something, in each chain.
//! A store that lacks one of them has gone back in time.

use std::{
    fs::{DirBuilder, File},
    io::{self, Read, Seek, Write},
    path::PathBuf,
};

use pawl_protocol::format::Active;
use pawl_receipts::{Checkpoint, Digest};
use pawl_store::Store;
use serde::{Deserialize, Serialize};

use super::{chains, setup::Setup};
use crate::error::Error;

/// The file for the last note on any chain.
const LAST: &str = "last";
/// Every note is padded to this length, so that one write replaces all of the last.
const LENGTH: usize = 512;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Note {
    stream: String,
    /// The gate's count of restores at the time.
    restores: u64,
    chain: Checkpoint,
}

/// The notes on one gate.
pub(super) struct Memory {
    folder: PathBuf,
    restores: u64,
}

impl Memory {
    pub(super) fn of(setup: &Setup, active: &Active) -> Option<Self> {
        let folder = setup.memory.as_ref()?.join(file_name(&active.gate));
        Some(Self { folder, restores: active.restores() })
    }

    /// If the store lacks a receipt, the count of restores under which that was noted.
    pub(super) async fn miss(
        &self,
        store: &dyn Store,
        stream: Option<&str>,
    ) -> Result<Option<u64>, Error> {
        // The notes are read before the store, so that no other process's new note looks like a lost one.
        for note in self.recall(stream).iter().filter(|note| note.restores >= self.restores) {
            if !chains::holds(store, &note.stream, note.chain).await? {
                return Ok(Some(note.restores));
            }
        }
        Ok(None)
    }

    /// Notes a receipt that is stored, before any effect leaves.
    pub(super) fn remember(&self, stream: &str, chain: Checkpoint) {
        if let Err(error) =
            self.note(&Note { stream: stream.into(), restores: self.restores, chain })
        {
            tracing::warn!(%error, "a receipt cannot be noted on this machine, so a restore would go unnoticed");
        }
    }

    /// The last note on any chain, and the last on that of `stream`. A note that is missing, or that a
    /// crash has torn, is none.
    fn recall(&self, stream: Option<&str>) -> Vec<Note> {
        let recall = |name: String| {
            let file = File::open(self.folder.join(name)).ok()?;
            file.lock_shared().ok()?;
            read(&file)
        };
        let names = [LAST.into()].into_iter().chain(stream.map(file_name));
        let mut notes = Vec::from_iter(names.filter_map(recall));
        notes.dedup();
        notes
    }

    fn note(&self, note: &Note) -> io::Result<()> {
        let line = format!("{:LENGTH$}\n", serde_json::to_string(note)?);
        let is_later = |old: Note| {
            old.stream == note.stream
                && (old.restores, old.chain.count()) > (note.restores, note.chain.count())
        };
        for name in [&file_name(&note.stream), LAST] {
            let mut file = self.open(name)?;
            file.lock()?;
            if !read(&file).is_some_and(is_later) {
                file.rewind()?;
                file.write_all(line.as_bytes())?;
            }
        }
        Ok(())
    }

    pub(super) fn check_writable(&self) -> io::Result<()> {
        self.open(LAST).map(drop)
    }

    fn open(&self, name: &str) -> io::Result<File> {
        let (path, mut options) = (self.folder.join(name), File::options());
        options.read(true).write(true).create(true).truncate(false);
        options.open(&path).or_else(|_| {
            let mut folders = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
            folders.recursive(true).create(&self.folder)?;
            options.open(&path)
        })
    }
}

/// The name comes from the store, so it is no part of a path as it stands.
fn file_name(name: &str) -> String {
    Digest::of_bytes(name.as_bytes()).to_string()
}

fn read(file: &File) -> Option<Note> {
    let mut line = Vec::with_capacity(2 * LENGTH);
    file.take(2 * LENGTH as u64).read_to_end(&mut line).ok()?;
    serde_json::from_slice(&line).ok()
}
