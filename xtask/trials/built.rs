//! The `pawl` binary, built for a run that drives it.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// A cargo profile that can be measured.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Profile {
    /// What `cargo install` builds
    #[default]
    Release,
    /// With whole-program optimisation
    Whole,
    /// Unoptimised, for trying a benchmark out
    Dev,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Whole => "whole",
            Self::Dev => "dev",
        }
    }

    /// The name of its folder in the target folder.
    pub fn folder(self) -> &'static str {
        if self == Self::Dev { "debug" } else { self.name() }
    }

    /// Whether this program was built with it.
    pub fn is_ours(self) -> Result<bool> {
        Ok(std::env::current_exe()?.parent().is_some_and(|it| it.ends_with(self.folder())))
    }
}

/// Builds it with this cargo profile, and gives its path.
pub fn pawl(profile: &str) -> Result<PathBuf> {
    let output = Command::new(env!("CARGO"))
        .args([
            "build",
            "--quiet",
            "--package",
            "pawl",
            "--profile",
            profile,
            "--message-format",
            "json-render-diagnostics",
        ])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "pawl did not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok);
    messages
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .last()
        .context("cargo named no binary")
}

/// Cargo's target folder, where this program was built.
pub fn target_folder() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.ancestors().nth(2).context("this is in no target folder")?.into())
}

/// Runs a command that must succeed, and gives what it printed.
pub fn succeed(command: &mut Command) -> Result<Vec<u8>> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(output.stdout)
}
