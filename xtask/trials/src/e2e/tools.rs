//! The built `pawl`, and the scripts that drive it with the npm packages that they need.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

pub(super) const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients");

#[derive(Clone)]
pub(super) struct Tools {
    pub(super) pawl: PathBuf,
    /// A copy of [`CLIENTS`] in the target folder, since Node looks for packages beside a script.
    pub(super) folder: PathBuf,
}

impl Tools {
    pub(super) fn install() -> Result<Self> {
        let pawl = crate::built::pawl("dev")?;
        let target = pawl.ancestors().nth(2).context("the binary is in no target folder")?;
        let folder = target.join("e2e");
        copy(Path::new(CLIENTS), &folder)?;
        let install = ["install", "--silent", "--no-audit", "--no-fund"];
        succeed(Command::new("npm").args(install).current_dir(&folder))?;
        Ok(Self { pawl, folder })
    }

    /// A program that npm installed.
    pub(super) fn program(&self, name: &str) -> Command {
        Command::new(self.folder.join("node_modules/.bin").join(name))
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &to.join(entry.file_name()))?;
        } else {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// Runs a command that must succeed, and gives what it printed.
pub(super) fn succeed(command: &mut Command) -> Result<Vec<u8>> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(output.stdout)
}
