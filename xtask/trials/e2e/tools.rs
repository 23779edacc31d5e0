//! The built `pawl`, and the scripts that drive it with the npm packages that they need.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::built::{succeed, target_folder};

pub(super) const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/trials/clients");

#[derive(Clone)]
pub(super) struct Tools {
    pub(super) pawl: PathBuf,
    /// A copy of [`CLIENTS`] in the target folder, since Node looks for packages beside a script.
    pub(super) folder: PathBuf,
}

impl Tools {
    pub(super) fn install() -> Result<Self> {
        let pawl = crate::built::pawl("dev")?;
        let folder = target_folder()?.join("e2e");
        copy(Path::new(CLIENTS), &folder)?;
        let install = ["install", "--silent", "--no-audit", "--no-fund"];
        succeed(Command::new("npm").args(install).current_dir(&folder))?;
        Ok(Self { pawl, folder })
    }

    /// A program that npm installed.
    pub(super) fn program(&self, name: &str) -> Command {
        Command::new(self.folder.join("node_modules/.bin").join(name))
    }

    /// Node, on one of the scripts that are tests.
    pub(super) fn test(&self, script: &str) -> Command {
        let mut node = Command::new("node");
        node.arg("--test-reporter=spec").arg(self.folder.join(script)).env("PAWL", &self.pawl);
        node
    }
}

/// Installs the `requirements.txt` of `folder` in a `venv` there.
pub(super) fn install_python(folder: &Path) -> Result<()> {
    succeed(Command::new("python3").args(["-m", "venv", "venv"]).current_dir(folder))?;
    let mut pip = Command::new(folder.join("venv/bin/pip"));
    pip.args(["install", "--quiet", "--disable-pip-version-check", "--no-compile"]);
    succeed(pip.args(["-r", "requirements.txt"]).current_dir(folder)).map(drop)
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
