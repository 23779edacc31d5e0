//! The peers of `benches/peers`, from their registries, at each setting that may be their best.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use super::rounds::{Contender, Figures, Side};
use crate::built::{Profile, succeed, target_folder};

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/peers");

fn figures(command: &mut Command) -> Result<Figures> {
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Builds the Rust peer as ours is built. It has a workspace of its own, which lacks our profiles.
fn build_rival(profile: Profile, home: &Path) -> Result<PathBuf> {
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--locked", "--profile", profile.name()]);
    for setting in [
        "profile.release.lto = false",
        "profile.release.codegen-units = 16",
        "profile.whole.inherits = 'release'",
        "profile.whole.lto = true",
        "profile.whole.codegen-units = 1",
    ] {
        build.args(["--config", setting]);
    }
    succeed(
        build.arg("--target-dir").arg(home).current_dir(Path::new(PEERS).join("agent-effects")),
    )?;
    Ok(home.join(profile.folder()).join("rival"))
}

/// Restate's driver, in a copy of its folder, since Node looks for packages beside a script.
fn install_restate(home: &Path) -> Result<PathBuf> {
    let folder = home.join("restate");
    fs::create_dir_all(&folder)?;
    for name in ["package.json", "cycle.ts", "service.ts"] {
        fs::copy(Path::new(PEERS).join("restate").join(name), folder.join(name))?;
    }
    let has_types = ["--eval", "process.exit(process.features.typescript ? 0 : 1)"];
    succeed(Command::new("node").args(has_types)).context("Restate needs Node 22.18 or later")?;
    // One package's script would report the install.
    let install = ["install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"];
    succeed(Command::new("npm").args(install).arg("--omit=dev").current_dir(&folder))?;
    Ok(folder.join("cycle.ts"))
}

/// In a network namespace of its own, where it can reach nothing.
fn restate(driver: &Path, clients: usize, partitions: usize) -> Contender<'static> {
    let (driver, cycles) = (driver.to_owned(), if clients == 1 { 256 } else { 2_048 });
    let name = if partitions == 1 { "Restate, 1 partition" } else { "Restate, 2 partitions" };
    Contender::new(name, Side::Peer, clients, move |folder| {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#]);
        command.args(["sh", "node"]).arg(&driver);
        figures(command.args([cycles, clients, partitions].map(|it| it.to_string())).arg(folder))
    })
}

pub(super) fn install(profile: Profile) -> Result<Vec<Contender<'static>>> {
    eprintln!("installing the peers");
    let (peers, home) = (Path::new(PEERS), target_folder()?.join("peers"));
    let restate_driver = install_restate(&home)?;
    let rival = build_rival(profile, &home)?;
    succeed(Command::new("python3").args(["-m", "venv"]).arg(home.join("venv")))?;
    let pip = ["install", "--quiet", "--disable-pip-version-check", "-r", "requirements.txt"];
    succeed(Command::new(home.join("venv/bin/pip")).args(pip).current_dir(peers))?;

    let mut field = Vec::new();
    for clients in [1, 64] {
        for (name, pool) in [("agent-effects", None), ("agent-effects, 1 connection", Some("1"))] {
            let program = rival.clone();
            field.push(Contender::new(name, Side::Peer, clients, move |folder| {
                let mut command = Command::new(&program);
                command
                    .args(["cycle", "1024", &clients.to_string()])
                    .arg(folder)
                    .env_remove("RIVAL_POOL");
                figures(command.envs(pool.map(|size| ("RIVAL_POOL", size))))
            }));
        }
        field.extend([1, 2].map(|partitions| restate(&restate_driver, clients, partitions)));
        // Each waiting client of DBOS polls, so the shortest interval need not be the best for many.
        let dbos = |poll| vec!["dbos", "--poll", poll, "--wal"];
        let mut settings = vec![("LangGraph", vec!["langgraph"]), ("DBOS", dbos("0.001"))];
        settings.extend((clients > 1).then(|| ("DBOS, slower polling", dbos("0.1"))));
        for (name, settings) in settings {
            let python = home.join("venv/bin/python");
            field.push(Contender::new(name, Side::Peer, clients, move |folder| {
                let mut command = Command::new(&python);
                command.arg(peers.join("peers.py")).args([
                    "cycle",
                    "--n",
                    if clients == 1 { "128" } else { "256" },
                    "--clients",
                    &clients.to_string(),
                ]);
                figures(command.arg("--peer").args(&settings).arg("--dir").arg(folder))
            }));
        }
    }
    Ok(field)
}
