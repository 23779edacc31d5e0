//! The `pawl` command with PostgreSQL and OpenSSH, and as `cargo install` gives it to a user.

use std::{path::Path, process::Command};

use anyhow::Result;
use xtask::postgres::psql;

use super::{Run, tools::CLIENTS};

fn tests(filter: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--workspace", "--test", "cli", "--", filter]);
    cargo
}

pub(super) fn suite(run: &mut Run) -> Result<()> {
    let database = run.server.fresh_database()?;
    let mut ignored = tests("--ignored");
    for (fixture, variable) in [
        ("format-1-postgres", "PAWL_TEST_FORMAT_1_URL"),
        ("features-postgres", "PAWL_TEST_FEATURES_URL"),
    ] {
        let url = run.server.fresh_database()?;
        let dump = format!("fixtures/gate/{fixture}/pawl.sql");
        run.command(&format!("{dump} restores"), psql(&url)?.args(["--file", &dump]));
        ignored.env(variable, url);
    }
    run.command(
        "the command's tests that need PostgreSQL or other programs",
        ignored.env("PAWL_TEST_DATABASE_URL", database),
    );
    Ok(())
}

/// The git URL gives what is committed, and the path what is in the work tree.
pub(super) fn install(run: &mut Run) -> Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?;
    let tools = run.tools()?;
    let sources = Path::new(CLIENTS).join("install");
    run.command(
        "the test passes the linter",
        tools.program("oxlint").arg("--deny-warnings").arg(sources),
    );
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
            "the demo and the walk-through pass with it",
            tests("manual::").env("PAWL_UNDER_TEST", &installed),
        );
        let mut node = Command::new("node");
        node.arg("--test-reporter=spec").arg(tools.folder.join("install/getting-started.test.mjs"));
        node.env("PAWL", installed).env("PAWL_MANUAL", workspace.join("docs/getting-started.md"));
        run.command("the whole getting-started page runs as written", &mut node);
    }
    Ok(())
}
