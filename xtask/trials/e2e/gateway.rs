//! Real servers behind the gate, real frameworks in front of it, and MCP's own conformance suite.

use std::path::Path;

use anyhow::Result;
use xtask::postgres::psql;

use super::{
    Run,
    tools::{CLIENTS, install_python},
};

pub(super) fn suite(run: &mut Run) -> Result<()> {
    let tools = run.tools()?;
    // The frameworks need an older `mcp` than the official client's flow does.
    install_python(&tools.folder.join("gateway"))?;
    run.command(
        "the tests pass the linter",
        tools.program("oxlint").arg("--deny-warnings").arg(Path::new(CLIENTS).join("gateway")),
    );
    let tests = [
        ("conformance", "the conformance suite passes 30 of 30, directly and through the gate"),
        ("servers", "the filesystem, git, memory, everything and Playwright servers do a job"),
        ("previews", "writes and commits are shown as diffs, and sent only over what was shown"),
        ("recipes", "a working day takes five decisions; refunds keep their limit; reads pass"),
        ("frameworks", "openai-agents, LangGraph and pydantic-ai wait for a person"),
    ];
    let database = run.server.fresh_database()?;
    let psql = psql(&database)?;
    let tests = tests.map(|(file, name)| {
        let mut test = tools.test(&format!("gateway/{file}.test.mjs"));
        test.env("PAWL_MANUAL", "docs/mcp.md")
            .env("PAWL_PSQL", psql.get_program())
            .env("PAWL_DATABASE_URL", &database);
        (name.into(), test)
    });
    run.commands(2, tests.into());
    Ok(())
}
