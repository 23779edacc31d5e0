//! What `sql_reads` and `runs_only` accept, run for real.

use std::process::Command;

use anyhow::Result;
use xtask::postgres::psql;

use super::Run;

pub(super) fn suite(run: &mut Run) -> Result<()> {
    let database = run.server.fresh_database()?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--workspace", "--test", "conditions", "--", "--ignored"]);
    cargo
        .env("PAWL_TEST_PSQL", psql(&database)?.get_program())
        .env("PAWL_TEST_DATABASE_URL", database);
    run.command("accepted queries and lines have no effect in PostgreSQL and bash", &mut cargo);
    Ok(())
}
