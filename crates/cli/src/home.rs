//! Which folder on this machine is a store's own.
//!
//! A file or a program is named relative to the policy file. So a copy of its folder has the same
//! policy and can reach the same store, but its files are not the targets that approvers mean.

use std::{
    fs,
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use pawl_config::{Config, StoreAt, command::folder_of};
use pawl_store::{Commit, CommitError, Read, Store};
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};

/// The stream that holds each machine's [`Home`], under the machine's name.
const HOMES: &str = "homes";

#[derive(PartialEq, Serialize, Deserialize)]
struct Home {
    folder: String,
    /// The policy file's name in it.
    file: String,
    /// Where the SQLite file was.
    store: Option<String>,
}

/// What opening a store may note in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Settle {
    Never,
    /// That this folder is its own, unless it has another.
    IfFree,
    /// That this folder is its own from now on.
    Here,
}

impl Home {
    fn of(config: &Config) -> Result<Self> {
        let whole = |path: &Path| path.canonicalize().map(|it| it.to_string_lossy().into_owned());
        Ok(Self {
            folder: whole(&folder_of(config.path()))?,
            file: config.path().file_name().unwrap_or_default().to_string_lossy().into(),
            store: match config.store() {
                StoreAt::Sqlite(path) => Some(whole(path)?),
                _ => None,
            },
        })
    }

    /// Whether this is still the store's folder, and `here` another. If the store has moved or was
    /// copied with the rest, or the policy file is gone from here, the whole site has moved.
    fn stands_apart_from(&self, here: &Self) -> bool {
        let identity = |folder: &str| fs::metadata(folder).map(|it| (it.dev(), it.ino())).ok();
        let policy = fs::metadata(PathBuf::from(&self.folder).join(&self.file));
        let is_gone = policy.is_err_and(|error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        });
        self.store == here.store && !is_gone && identity(&self.folder) != identity(&here.folder)
    }
}

/// Why this process must leave files and programs alone, if it runs in a copy of the store's folder.
pub async fn away(
    store: &dyn Store,
    machine: &str,
    config: &Config,
    settle: Settle,
) -> Result<Option<String>> {
    let here = Home::of(config)?;
    loop {
        let view = store.read(&Read::new().record(HOMES, machine)).await?;
        let home = view.record(HOMES, machine).map(serde_json::from_slice::<Home>).transpose();
        match home.map_err(|error| {
            Failure::Machine(format!("the store's record of its folder is damaged: {error}"))
        })? {
            Some(home) if settle != Settle::Here && home.stands_apart_from(&here) => {
                return Ok(Some(format!(
                    "this store's files and programs are those in {}, and this folder is a copy; \
                     work there, or move them here with pawl apply-policy --here",
                    home.folder
                )));
            }
            Some(home)
                if home.folder == here.folder
                    && home.store == here.store
                    && settle != Settle::Here =>
            {
                return Ok(None);
            }
            _ if settle == Settle::Never => return Ok(None),
            _ => {}
        }
        let mut commit = Commit::new();
        commit.write(HOMES, view.revision(HOMES)).put(machine, serde_json::json!(here).to_string());
        match pawl_store::settle(store, &commit).await {
            Ok(()) => return Ok(None),
            Err(CommitError::Conflict) => {}
            Err(CommitError::NotWritten(error) | CommitError::Unknown(error)) => {
                return Err(error.into());
            }
        }
    }
}
