//! The official MCP clients against the built `pawl`, with the real filesystem server behind it.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::{
    Run,
    tools::{CLIENTS, Tools, install_python},
};

use crate::built::succeed;

pub(super) fn suite(run: &mut Run) -> Result<()> {
    let Tools { pawl, folder: tools } = run.tools()?;
    install_python(&tools)?;
    let (python, script) = (tools.join("venv/bin/python"), tools.join("flow.mjs"));

    let mut ruff = Command::new(tools.join("venv/bin/ruff"));
    run.command("the Python flow passes its linter", ruff.args(["check", "--no-cache", CLIENTS]));
    let mut oxlint = Command::new(tools.join("node_modules/.bin/oxlint"));
    oxlint.arg("--deny-warnings").arg(Path::new(CLIENTS).join("flow.mjs"));
    run.command("the JavaScript flow passes its linter", &mut oxlint);

    for transport in ["stdio", "http"] {
        for (mode, protocol) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
            let mut flow = Command::new(&python);
            flow.arg(Path::new(CLIENTS).join("flow.py")).args([transport, mode, protocol]);
            Site::new(&pawl, &tools, transport)?.host(
                run,
                &format!("Python client, {transport}, {protocol}"),
                &mut flow,
            );
        }
        let mut flow = Command::new("node");
        Site::new(&pawl, &tools, transport)?.host(
            run,
            &format!("TypeScript client, {transport}"),
            flow.arg(&script).arg(transport),
        );
    }
    Ok(())
}

/// A folder as `pawl init` writes it, with an agent and the filesystem server added.
struct Site {
    folder: TempDir,
    env: Vec<(&'static str, String)>,
    server: Option<Child>,
}

impl Site {
    fn new(pawl: &Path, tools: &Path, transport: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().canonicalize()?;
        let command = |arguments: &[&str]| {
            let mut command = Command::new(pawl);
            command
                .arg("--json")
                .args(arguments)
                .current_dir(&path)
                .env("HOME", &path)
                .env_remove("SSH_AUTH_SOCK");
            command
        };
        let text = |json: &Value, key: &str| {
            json[key].as_str().map(String::from).with_context(|| format!("no {key} in {json}"))
        };
        succeed(&mut command(&["init"]))?;
        let token = serde_json::from_slice(&succeed(&mut command(&["token", "bot"]))?)?;
        let files =
            tools.join("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
        let added = include_str!("../clients/upstream.toml")
            .replace("TOKEN_SHA256", &text(&token, "token_sha256")?)
            .replace("FILESYSTEM_SERVER", &files.to_string_lossy());
        fs::write(path.join("pawl.toml"), fs::read_to_string(path.join("pawl.toml"))? + &added)?;
        fs::create_dir(path.join("docs"))?;
        fs::write(path.join("docs/hello.txt"), "hello\n")?;
        fs::write(path.join("docs/.env"), "SECRET=1\n")?;

        let env = vec![
            ("PAWL", pawl.display().to_string()),
            ("PAWL_FOLDER", path.display().to_string()),
            ("PAWL_TOKEN", text(&token, "token")?),
        ];
        let mut site = Self { folder, env, server: None };
        if transport == "http" {
            let log = fs::File::create(site.folder.path().join("serve.log"))?;
            let server = site.server.insert(
                command(&["serve", "--listen", "127.0.0.1:0"])
                    .stdout(Stdio::piped())
                    .stderr(log)
                    .spawn()?,
            );
            let mut line = String::new();
            BufReader::new(server.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
            site.env.push(("PAWL_URL", text(&serde_json::from_str(&line)?, "mcp")?));
        }
        Ok(site)
    }

    fn host(self, run: &mut Run, name: &str, flow: &mut Command) {
        run.command(name, flow.envs(self.env.iter().cloned()));
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Its upstream ends with its input.
        if let Some(server) = &mut self.server {
            drop(server.kill().and_then(|()| server.wait()));
        }
    }
}
