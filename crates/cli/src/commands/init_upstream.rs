//! `init --upstream`: a table for an MCP server with all of its tools gated, and what to tell a client.

use std::{env, fmt::Write, path::Path};

use pawl_config::{command::folder_of, command::tool_subject};
use pawl_targets::{Program, Upstream};
use serde_json::{Value, json};

use crate::{
    args::Init,
    failure::{Failure, Result},
    out::{Line, Out, Tone},
};

/// Programs that only run the one that follows them.
const RUNNERS: [&str; 12] = [
    "npx", "node", "bunx", "deno", "uvx", "uv", "pipx", "python", "python3", "docker", "sh", "run",
];

/// A name from the command: `filesystem` for `npx -y @scope/server-filesystem ./docs`.
fn name_for(command: &[String]) -> String {
    let stems = command
        .iter()
        .filter(|it| !it.starts_with('-'))
        .filter_map(|it| it.rsplit('/').next()?.split(['.', '@', ':']).next());
    let program = stems
        .map(str::to_lowercase)
        .find(|stem| !RUNNERS.contains(&stem.as_str()))
        .unwrap_or_default();
    let words = program
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !["", "mcp", "server", "index", "main", "propose"].contains(word));
    Some(format!("{:.24}", Vec::from_iter(words).join("_")))
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "upstream".into())
}

/// A TOML string. Its escapes are JSON's, but for DEL.
fn quoted(text: &str) -> String {
    json!(text).to_string().replace('\u{7f}', "\\u007f")
}

/// Starts the server, and words its table.
pub async fn table(
    config: &Path,
    name: Option<&str>,
    Init { command, env, .. }: &Init,
    out: &Out,
) -> Result<String> {
    let (name, folder) = (name.map_or_else(|| name_for(command), Into::into), folder_of(config));
    std::fs::create_dir_all(&folder)?;
    let upstream = Upstream::command(
        Program::new(folder, command).map_err(|error| Failure::Usage(error.to_string()))?.env(env),
    );
    let tools = upstream.tools(false).await.map_err(|cause| Failure::Machine(cause.to_string()))?;

    let list = |words: &[String]| Vec::from_iter(words.iter().map(|it| quoted(it))).join(", ");
    let arguments = list(command);
    let env = if env.is_empty() { String::new() } else { format!("env = [{}]\n", list(env)) };
    let mut table = format!(
        "\n[upstreams.{name}]\ncommand = [{arguments}]\n{env}\
         pass = [] # Move a tool here only if you know that it has no effect.\n\n\
         [upstreams.{name}.gate] # Each call needs approval. A tool in neither place is hidden.\n"
    );
    for tool in
        std::collections::BTreeSet::from_iter(tools.iter().filter_map(|tool| tool["name"].as_str()))
    {
        match tool_subject(&name, tool) {
            Some(_) if tool.contains('.') => {
                writeln!(table, "{} = \"medium\"", quoted(tool)).unwrap_or_default()
            }
            Some(_) => writeln!(table, "{tool} = \"medium\"").unwrap_or_default(),
            None => out.aside(Line::toned(Tone::Wary, "warning: ").text(format!(
                "the tool {tool:.140} has a name that cannot be offered, so it is hidden"
            ))),
        }
    }
    Ok(table)
}

/// What to paste into an MCP client, which may start the gate from any folder.
pub fn client_configuration(config: &Path) -> Result<Value> {
    let (program, config) = (env::current_exe()?, config.canonicalize()?);
    Ok(
        json!({ "mcpServers": { "pawl": { "command": program.to_string_lossy(), "args": ["--config", config.to_string_lossy(), "mcp"] } } }),
    )
}
