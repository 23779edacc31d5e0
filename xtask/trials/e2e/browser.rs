//! The approval page and WebMCP, in the Chromium that is on `PATH` or that `CHROMIUM` names.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use pawl_adapters::{access_control, content_publication, spending_policy};
use serde_json::{Map, json};

use super::{Run, tools::CLIENTS};

const SCRIPTS: [&str; 4] = [
    "crates/server/src/approvers/page/assets/mend.js",
    "crates/server/src/approvers/page/assets/notes.js",
    "crates/server/src/approvers/page/assets/page.js",
    "crates/server/src/approvers/page/assets/live.js",
];

pub(super) fn page(run: &mut Run) -> Result<()> {
    let (tools, sources) = (run.tools()?, Path::new(CLIENTS).join("page"));
    run.command(
        "the page's scripts and their tests pass the linter",
        tools.program("oxlint").arg("--deny-warnings").arg(&sources).args(SCRIPTS),
    );
    let strict = ["--noEmit", "--allowJs", "--checkJs", "--strict", "--target", "es2023"];
    run.command(
        "the page's scripts pass the type checker",
        tools.program("tsc").args(strict).args(SCRIPTS),
    );

    let mut jobs = Vec::new();
    for entry in fs::read_dir(sources)? {
        let name = entry?.file_name();
        jobs.extend(name.to_string_lossy().strip_suffix(".test.mjs").map(String::from));
    }
    ensure!(!jobs.is_empty(), "there are no tests");
    jobs.sort();
    let database = run.server.fresh_database()?;
    let tests = jobs.iter().map(|job| {
        let mut test = tools.test(&format!("page/{job}.test.mjs"));
        test.env("PAWL_DATABASE_URL", &database);
        (job.replace('-', " "), test)
    });
    // They spend much of their time waiting for a screen's next update.
    run.commands(3, tests.collect());
    Ok(())
}

pub(super) fn webmcp(run: &mut Run) -> Result<()> {
    let tools = run.tools()?;
    run.command(
        "the test passes the linter",
        tools.program("oxlint").arg("--deny-warnings").arg(Path::new(CLIENTS).join("webmcp")),
    );
    let mut schemas = Map::new();
    for adapter in [access_control(), content_publication(), spending_policy()] {
        let name = adapter.scenario();
        schemas.insert(format!("propose_{name}"), adapter.proposal_schema());
        schemas.insert(format!("decide_{name}"), adapter.decision_schema());
    }
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, json!(schemas).to_string())?;
    run.command(
        "generated schemas register unchanged, and the approval page offers no tools",
        tools.test("webmcp/tools.test.mjs").env("PAWL_SCHEMAS", file.path()),
    );
    Ok(())
}

pub(super) fn wasm(run: &mut Run) -> Result<()> {
    let (tools, package) = (run.tools()?, xtask::wasm::build()?);
    run.command(
        "the package and its tests pass the linter",
        tools
            .program("oxlint")
            .args(["--deny-warnings", "crates/web"])
            .arg(Path::new(CLIENTS).join("wasm")),
    );
    let strict = [
        "--noEmit",
        "--allowJs",
        "--checkJs",
        "--strict",
        "--target",
        "es2023",
        "--module",
        "nodenext",
    ];
    run.command(
        "the package and its example pass the type checker",
        tools.program("tsc").args(strict).arg(package.join("example/page.js")),
    );
    for (file, name) in [
        ("engine", "it answers as the native engine does, and a policy that throws denies"),
        ("browser", "in Chromium a proposal comes through WebMCP, and only a click applies it"),
    ] {
        let mut test = tools.test(&format!("wasm/{file}.test.mjs"));
        run.command(
            name,
            test.env("PAWL_PACKAGE", &package).env("PAWL_XTASK", std::env::current_exe()?),
        );
    }
    Ok(())
}
