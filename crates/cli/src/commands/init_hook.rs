//! `init --hook`: a coding agent's tools, and the settings that have its host ask us.

use std::{env, path::Path};

use pawl_config::command::folder_of;
use serde_json::{Value, json};

use crate::{
    args::Host,
    failure::{Exit, Failure, Result},
    out::{Line, Out, Tone},
};

const SHELL: &str = include_str!("../../templates/hook/shell.toml");
const PATCH: &str = include_str!("../../templates/hook/patch.toml");
const EDIT: &str = include_str!("../../templates/hook/edit.toml");
const READ: &str = include_str!("../../templates/hook/read.toml");
const SEARCH: &str = include_str!("../../templates/hook/search.toml");
/// Claude Code's tools that search, each with the argument that picks files.
const SEARCHES: [(&str, &str); 2] = [("Glob", "pattern"), ("Grep", "glob")];
/// Its tools that change a file, each with the argument that names it.
const EDITS: [(&str, &str); 4] = [
    ("Edit", "file_path"),
    ("MultiEdit", "file_path"),
    ("Write", "file_path"),
    ("NotebookEdit", "notebook_path"),
];
/// What the templates have in common, in the order in which it is filled in.
const PHRASES: [(&str, &str); 4] = [
    ("SECRETS", r"r'(?i)\.(SECRET_ENDS)\b|\bid_(rsa|ecdsa|ed25519)'"),
    ("SECRET_ENDS", "env|envrc|key|pem|ssh|aws|netrc|npmrc"),
    ("SETTINGS", "git|codex|claude|mcp|bashrc|zshrc|profile"),
    ("NEAR_THE_GATE", "under(args.cwd, GATE_FOLDER) || under(GATE_FOLDER, args.cwd)"),
];

/// The host gives up a minute after we do.
const WAIT: &str = "9m";
const HOST_TIMEOUT_SECONDS: u32 = 600;

pub fn tables(config: &Path, host: Host) -> Result<String> {
    let folder = std::path::absolute(folder_of(config))?;
    let folder = folder.canonicalize().unwrap_or(folder).to_string_lossy().into_owned();
    if folder.contains("'''") {
        return Err(Failure::file(config, "its folder's name cannot be written into a rule"));
    }
    let edits = EDITS.map(|(tool, key)| EDIT.replace("TOOL", tool).replace("PATH_KEY", key));
    let searches =
        SEARCHES.map(|(tool, key)| SEARCH.replace("TOOL", tool).replace("GLOB_KEY", key));
    let tables = match host {
        Host::Codex => [SHELL, PATCH].concat(),
        Host::ClaudeCode => [SHELL, READ, &searches.concat(), &edits.concat()].concat(),
    };
    let filled = PHRASES.iter().fold(tables, |tables, (name, phrase)| tables.replace(name, phrase));
    Ok(filled.replace("GATE_FOLDER", &json!(folder).to_string()))
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

pub fn tell_host(
    config: &Path,
    host: Host,
    mut value: Value,
    mut lines: Vec<Line>,
    out: &Out,
) -> Result {
    let (program, config) = (quoted(&env::current_exe()?), quoted(&config.canonicalize()?));
    // A binary that is missing or killed must block the call too.
    let command = format!(
        "{program} --config {config} hook --wait {WAIT} || {{ echo 'pawl blocked this' >&2; exit 2; }}"
    );
    let (tools, events, advice): (_, &[&str], _) = match host {
        Host::Codex => (
            "Bash|apply_patch".to_owned(),
            &["PreToolUse", "PostToolUse"],
            "Put this in ~/.codex/hooks.json. Then trust it under /hooks in Codex, which skips it until you do:",
        ),
        Host::ClaudeCode => (
            format!("Bash|Read|Glob|Grep|{}", EDITS.map(|(tool, _)| tool).join("|")),
            &["PreToolUse", "PostToolUse", "PostToolUseFailure"],
            "Add this to ~/.claude/settings.json:",
        ),
    };
    let hook = json!({ "type": "command", "command": command, "timeout": HOST_TIMEOUT_SECONDS });
    let entry = json!([{ "matcher": format!("^({tools})$"), "hooks": [hook] }]);
    value["settings"] =
        json!({ "hooks": Value::from_iter(events.iter().map(|event| (*event, entry.clone()))) });
    lines.extend([Line::new(advice), Line::default()]);
    lines.extend(format!("{:#}", value["settings"]).lines().map(Line::new));
    lines.extend([
        Line::default(),
        Line::toned(Tone::Wary, "note: ").text("keep this folder outside the agent's project"),
        Line::toned(Tone::Faint, "next: ").text("pawl approve --watch"),
    ]);
    out.result(&value, lines)?;
    Ok(Exit::Done)
}
