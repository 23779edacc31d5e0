//! The `pawl` command with PostgreSQL and OpenSSH, and as `cargo install` gives it to a user.

use std::{path::Path, process::Command};

use anyhow::Result;

use super::Run;

fn tests(filter: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--package", "pawl", "--test", "cli", "--", filter]);
    cargo
}

pub(super) fn suite(run: &mut Run) -> Result<()> {
    let database = run.server.fresh_database()?;
    run.command(
        "every command on PostgreSQL, and real OpenSSH",
        tests("--ignored").env("PAWL_TEST_DATABASE_URL", database),
    );
    Ok(())
}

/// The git URL gives what is committed, and the path what is in the work tree.
pub(super) fn install(run: &mut Run) -> Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?;
    let url = format!("file://{}", workspace.display());
    for (from, source) in
        [("a path", vec!["--path", "crates/cli"]), ("a git URL", vec!["--git", &url, "pawl"])]
    {
        let root = tempfile::tempdir()?;
        let mut cargo = Command::new(env!("CARGO"));
        // Unoptimised and in the workspace's target folder, so that the dependencies are built already.
        cargo
            .args(["install", "--debug", "--locked", "--target-dir", "target", "--root"])
            .arg(root.path())
            .args(source);
        run.command(&format!("it installs from {from}"), &mut cargo);
        let installed = root.path().join("bin/pawl");
        // Or the tests would find some other `pawl` on the path.
        anyhow::ensure!(installed.exists(), "nothing was installed");
        run.command(
            "the demo and the README's walk-through pass with it",
            tests("manual::").env("PAWL_UNDER_TEST", installed),
        );
    }
    Ok(())
}
