//! `init --upstream`: a table for an MCP server with all of its tools gated, and what to tell a client.

use std::{collections::BTreeMap, env, path::Path};

use pawl_config::command::{folder_of, name_warning, tool_subject};
use pawl_targets::{InvalidTarget, Program, Upstream};
use serde_json::{Value, json};

use crate::{
    args::{Init, is_url},
    failure::{Failure, Result},
    out::{Line, Out, Tone},
};

/// Programs that only run the one that follows them.
const RUNNERS: [&str; 12] = [
    "npx", "node", "bunx", "deno", "uvx", "uv", "pipx", "python", "python3", "docker", "sh", "run",
];

/// What suits the official filesystem and git servers: a gated tool, its preview, and the rest of its line.
const PREVIEWS: [(&str, &str, &str); 4] = [
    ("write_file", "read_text_file", r#"args = "{'path': args.path}", against = "content""#),
    ("edit_file", "read_text_file", r#"args = "{'path': args.path}", against = "edits""#),
    ("git_commit", "git_diff_staged", r#"args = "{'repo_path': args.repo_path}""#),
    ("git_reset", "git_diff_staged", r#"args = "{'repo_path': args.repo_path}""#),
];

/// They are comments, since a preview's tool must pass, which is for the user to decide.
fn previews(upstream: &str, tools: &[Value]) -> String {
    let has = |name: &str| tools.iter().any(|tool| tool["name"] == name);
    let suited = Vec::from_iter(PREVIEWS.iter().filter(|(gated, tool, _)| has(gated) && has(tool)));
    let Some((_, tool, _)) = suited.first() else { return String::new() };
    let lines = suited
        .iter()
        .map(|(gated, tool, rest)| format!("# {gated} = {{ tool = \"{tool}\", {rest} }}\n"));
    format!(
        "\n# With {tool} moved from gate to pass, these show approvers what a call acts on:\n\
         # [upstreams.{upstream}.previews]\n{}",
        String::from_iter(lines)
    )
}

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

/// A name from a URL's host: `linear` for `https://mcp.linear.app/mcp`.
fn name_at(url: &str) -> String {
    let authority = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default().split(':').next();
    let labels = host.unwrap_or_default().split('.');
    let telling = labels.filter(|it| !["www", "api", "mcp", "localhost"].contains(it));
    let name = telling.take(1).filter(|it| it.starts_with(|c: char| c.is_ascii_alphabetic()));
    name_for(&Vec::from_iter(name.map(String::from)))
}

fn list<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", Vec::from_iter(words.into_iter().map(|it| quoted(it))).join(", "))
}

fn usage(error: InvalidTarget) -> Failure {
    Failure::Usage(error.to_string())
}

/// The server's name, the server, and the lines of its table that say where it is.
fn locate(folder: &Path, given: Option<&str>, args: &Init) -> Result<(String, Upstream, String)> {
    let Init { command, env, header: headers, .. } = args;
    let name = given.filter(|it| !is_url(it)).map(String::from);
    let url = match (given.filter(|it| is_url(it)), &command[..]) {
        (Some(url), []) => url,
        (None, [url]) if is_url(url) => url,
        (None, [_, ..]) if headers.is_empty() => {
            let program = Program::new(folder, command).map_err(usage)?.env(env);
            let env = if env.is_empty() { String::new() } else { format!("env = {}\n", list(env)) };
            let lines = format!("command = {}\n{env}", list(command));
            return Ok((
                name.unwrap_or_else(|| name_for(command)),
                Upstream::command(program),
                lines,
            ));
        }
        _ => {
            let how =
                "give --upstream a URL with any --header, or give the server's command after --";
            return Err(Failure::Usage(how.into()));
        }
    };
    if !env.is_empty() {
        return Err(Failure::Usage("a URL takes --header HEADER=VARIABLE, and no --env".into()));
    }
    let (mut upstream, mut pairs) = (Upstream::url(url).map_err(usage)?, Vec::new());
    for (header, variable) in headers {
        upstream = upstream.header_from_env(header, variable).map_err(usage)?;
        pairs.push(format!("{} = {}", quoted(header), quoted(variable)));
    }
    let mut lines = format!("url = {}\n", quoted(url));
    if !pairs.is_empty() {
        lines += &format!("headers_env = {{ {} }}\n", pairs.join(", "));
    }
    Ok((name.unwrap_or_else(|| name_at(url)), upstream, lines))
}

/// Asks the server for its tools, and words its table.
pub async fn table(config: &Path, given: Option<&str>, args: &Init, out: &Out) -> Result<String> {
    let folder = folder_of(config);
    std::fs::create_dir_all(&folder)?;
    let (name, upstream, place) = locate(&folder, given, args)?;
    let tools = upstream.common().tools(false).await;
    let tools = tools.map_err(|cause| Failure::Machine(cause.to_string()))?;
    let named = tools.iter().filter_map(|tool| Some((tool["name"].as_str()?.to_owned(), tool)));

    let warn = |warning: String| out.aside(Line::toned(Tone::Wary, "warning: ").text(warning));
    let (mut gated, mut read_only) = (String::new(), Vec::new());
    for (tool, definition) in BTreeMap::from_iter(named) {
        if tool_subject(&name, &tool).is_none() {
            warn(format!(
                "the tool {tool:.140} has a name that cannot be offered, so it is hidden"
            ));
            continue;
        }
        name_warning(&name, &format!("{name}_{tool}")).into_iter().for_each(warn);
        let key = if tool.contains('.') { quoted(&tool) } else { tool.clone() };
        gated += &format!("{key} = \"medium\"\n");
        if definition["annotations"]["readOnlyHint"] == true {
            read_only.push(tool);
        }
    }
    let suggestion = match read_only.is_empty() {
        true => String::new(),
        false => format!(
            "# The server calls these read-only, which nobody has checked:\n# pass = {}\n",
            list(&read_only)
        ),
    };
    Ok(format!(
        "\n[upstreams.{name}]\n{place}\
         wait = \"15m\" # A gated call is held until a person decides,\n\
         transparent = true # and ends with the tool's own result.\n\
         pass = [] # Move a tool here only if you know that it has no effect.\n{suggestion}\n\
         [upstreams.{name}.gate] # Each call needs approval. A tool in neither place is hidden.\n{gated}{}",
        previews(&name, &tools)
    ))
}

/// What to paste into an MCP client, which may start the gate from any folder.
pub fn client_configuration(config: &Path) -> Result<Value> {
    let (program, config) = (env::current_exe()?, config.canonicalize()?);
    Ok(
        json!({ "mcpServers": { "pawl": { "command": program.to_string_lossy(), "args": ["--config", config.to_string_lossy(), "mcp"] } } }),
    )
}
