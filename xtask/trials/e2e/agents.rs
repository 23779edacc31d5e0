//! Agents that speak no MCP: plain HTTP, the Python package under real frameworks, and real Codex.

use std::{path::Path, process::Command};

use anyhow::Result;

use super::{
    Run,
    tools::{CLIENTS, install_python},
};

const PACKAGE: &str = "crates/server/python";

pub(super) fn suite(run: &mut Run) -> Result<()> {
    let tools = run.tools()?;
    let folder = tools.folder.join("gateway");
    install_python(&folder)?;
    let program = |name: &str| Command::new(folder.join("venv/bin").join(name));
    let (sources, wheels) = (Path::new(CLIENTS).join("agents"), tempfile::tempdir()?);
    run.command(
        "the tests pass the linter",
        tools.program("oxlint").arg("--deny-warnings").arg(&sources),
    );
    run.command(
        "the package passes the linter",
        program("ruff").args(["check", "--no-cache", PACKAGE]).arg(sources),
    );
    run.command(
        "it passes the type checker",
        program("mypy")
            .args(["--strict", "--cache-dir", "/dev/null"])
            .arg(Path::new(PACKAGE).join("src")),
    );
    run.command(
        "it builds as a wheel",
        program("pip")
            .args(["wheel", "--quiet", "--wheel-dir"])
            .arg(wheels.path())
            .arg(Path::new(".").join(PACKAGE)),
    );
    run.command(
        "that installs",
        program("pip")
            .args([
                "install",
                "--quiet",
                "--force-reinstall",
                "--no-index",
                "pawl-client",
                "--find-links",
            ])
            .arg(wheels.path()),
    );
    let database = run.server.fresh_database()?;
    let tests = [
        ("python", "a refund under LangGraph and openai-agents runs once, killed or not"),
        ("codex", "Codex reads, waits, is refused, and is blocked without the gate"),
        ("http", "each answer fits the OpenAPI document, and of racing claims one wins"),
    ];
    let tests = tests.map(|(file, name)| {
        let mut test = tools.test(&format!("agents/{file}.test.mjs"));
        test.env("PAWL_DATABASE_URL", &database);
        (name.into(), test)
    });
    run.commands(2, tests.into());
    Ok(())
}
