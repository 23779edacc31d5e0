//! `pawl hook` on a call that passes, in turns with `pawl list --limit 1`, under the policy that `init` writes.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
    time::Instant,
};

use anyhow::Result;
use serde_json::json;

use super::median;
use crate::built::{Profile, succeed};

const EACH_ROUND: usize = 40;

/// The medians of both, in milliseconds.
pub(super) fn measure(profile: Profile, folder: &Path, rounds: usize) -> Result<[f64; 2]> {
    let (pawl, site) = (crate::built::pawl(profile.name())?, folder.join("hook"));
    let event = json!({
        "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": "1", "cwd": "/project",
        "tool_input": { "command": "git status --short" },
    });
    fs::create_dir(&site)?;
    fs::write(site.join("event.json"), event.to_string())?;
    let timed = |arguments: &[&str]| -> Result<f64> {
        let mut command = Command::new(&pawl);
        command.args(arguments).current_dir(&site).env("HOME", &site).env_remove("SSH_AUTH_SOCK");
        command.stdin(File::open(site.join("event.json"))?);
        let began = Instant::now();
        succeed(&mut command)?;
        Ok(began.elapsed().as_secs_f64() * 1e3)
    };
    timed(&["init", "--hook", "codex"])?;
    let (mut hooks, mut lists) = (Vec::new(), Vec::new());
    for _ in 0..rounds * EACH_ROUND {
        hooks.push(timed(&["hook"])?);
        lists.push(timed(&["list", "--limit", "1"])?);
    }
    Ok([median(hooks), median(lists)])
}
