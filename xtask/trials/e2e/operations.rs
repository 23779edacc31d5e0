//! What an operator does: restores, backups, erasure and monitoring, with the real programs.

use std::path::Path;

use anyhow::Result;
use xtask::postgres::psql;

use super::{Run, tools::CLIENTS};

pub(super) fn suite(run: &mut Run) -> Result<()> {
    let tools = run.tools()?;
    run.command(
        "the tests pass the linter",
        tools.program("oxlint").arg("--deny-warnings").arg(Path::new(CLIENTS).join("operations")),
    );
    let mut tests = Vec::new();
    for (file, name) in [
        ("restore", "restores of a busy gate on each database repeat nothing"),
        ("steps", "the manual's steps: a separate user, a restore, erasure, and Prometheus"),
    ] {
        let mut test = tools.test(&format!("operations/{file}.test.mjs"));
        let database = run.server.fresh_database()?;
        test.env("PAWL_PSQL", psql(&database)?.get_program()).env("PAWL_DATABASE_URL", database);
        tests.push((name.into(), test));
    }
    run.commands(2, tests);
    Ok(())
}
