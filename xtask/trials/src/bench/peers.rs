//! The peers of `benches/peers`, from their registries, at each setting that may be their best.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::rounds::{Contender, Figures, Side};
use crate::built::{succeed, target_folder};

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/peers");

fn figures(command: &mut Command) -> Result<Figures> {
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout)?;
    if let Some(errors) = report["errors"].as_u64().filter(|errors| *errors > 0) {
        eprintln!("{errors} of the next peer's cycles failed, and are not counted");
    }
    Ok(serde_json::from_value(report)?)
}

pub(super) fn install() -> Result<Vec<Contender<'static>>> {
    eprintln!("installing the peers");
    let (peers, home) = (Path::new(PEERS), target_folder()?.join("peers"));
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--release", "--locked", "--target-dir"]).arg(&home);
    succeed(build.current_dir(peers.join("agent-effects")))?;
    succeed(Command::new("python3").args(["-m", "venv"]).arg(home.join("venv")))?;
    let pip = ["install", "--quiet", "--disable-pip-version-check", "-r", "requirements.txt"];
    succeed(Command::new(home.join("venv/bin/pip")).args(pip).current_dir(peers))?;

    let mut field = Vec::new();
    for clients in [1, 64] {
        for (name, pool) in [("agent-effects", None), ("agent-effects, 1 connection", Some("1"))] {
            let program = home.join("release/rival");
            field.push(Contender::new(name, Side::Peer, clients, move |folder| {
                let mut command = Command::new(&program);
                command
                    .args(["cycle", "512", &clients.to_string()])
                    .arg(folder)
                    .env_remove("RIVAL_POOL");
                figures(command.envs(pool.map(|size| ("RIVAL_POOL", size))))
            }));
        }
        // With many clients, each waiting one polls, and DBOS does better polling less.
        let poll = if clients == 1 { "0.001" } else { "0.1" };
        for (name, settings) in
            [("LangGraph", vec!["langgraph"]), ("DBOS", vec!["dbos", "--poll", poll, "--wal"])]
        {
            let python = home.join("venv/bin/python");
            field.push(Contender::new(name, Side::Peer, clients, move |folder| {
                let mut command = Command::new(&python);
                command.arg(peers.join("peers.py")).args([
                    "cycle",
                    "--n",
                    "128",
                    "--clients",
                    &clients.to_string(),
                ]);
                figures(command.arg("--peer").args(&settings).arg("--dir").arg(folder))
            }));
        }
    }
    Ok(field)
}
