//! `init`: a short policy file that works as it stands.

use std::{
    env, fs,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use pawl_config::{Config, command::folder_of};
use pawl_gate::ssh::PrivateKey;
use serde_json::{Value, json};

use super::{init_hook, init_upstream};
use crate::{
    args::{Init, plain_name},
    failure::{Exit, Failure, Result},
    keys::{Key, OWN_KEY},
    out::{Line, Out, Tone},
    session::Session,
};

pub const HEAD: &str = include_str!("../../templates/head.toml");
pub const SCENARIO: &str = include_str!("../../templates/scenario.toml");
pub const TARGET: &str = include_str!("../../templates/release.toml");

pub fn random() -> Result<[u8; 32]> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed)
        .map_err(|error| Failure::Machine(format!("the machine gave no random bytes: {error}")))?;
    Ok(seed)
}

pub fn new_key() -> Result<PrivateKey> {
    Ok(PrivateKey::from_seed(&random()?))
}

/// Files that are written all together, and over nothing.
pub struct Scaffold {
    folder: PathBuf,
    files: Vec<(PathBuf, String, u32)>,
}

impl Scaffold {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), files: Vec::new() }
    }

    pub fn file(&mut self, name: impl AsRef<Path>, text: impl Into<String>) {
        self.files.push((self.folder.join(name), text.into(), 0o644));
    }

    pub fn key_pair(&mut self, name: &str, key: &PrivateKey) -> Result<()> {
        self.files.push((self.folder.join(name), key.to_openssh()?, 0o600));
        self.file(format!("{name}.pub"), format!("{}\n", key.public_key()));
        Ok(())
    }

    pub fn write(self) -> Result<Vec<PathBuf>> {
        if let Some((path, ..)) =
            self.files.iter().find(|(path, ..)| path.symlink_metadata().is_ok())
        {
            return Err(Failure::file(
                path,
                "it exists already, so nothing was written; run pawl init in a new folder",
            ));
        }
        for (path, text, mode) in &self.files {
            fs::create_dir_all(folder_of(path))
                .and_then(|()| {
                    fs::File::options()
                        .write(true)
                        .create_new(true)
                        .mode(*mode)
                        .open(path)?
                        .write_all(text.as_bytes())
                })
                .map_err(|error| Failure::Machine(format!("{}: {error}", path.display())))?;
        }
        Ok(self.files.into_iter().map(|(path, ..)| path).collect())
    }
}

pub async fn run(config: &Path, args: &Init, out: &Out) -> Result {
    let table = match (&args.upstream, args.hook) {
        (Some(name), _) => init_upstream::table(config, name.as_deref(), args, out).await?,
        (None, Some(host)) => init_hook::tables(config, host)?,
        (None, None) => return found(config, args, None, out).await,
    };
    if !config.exists() {
        return found(config, args, Some(&table), out).await;
    }
    // The file is added to only if the result would load.
    let mut draft = tempfile::NamedTempFile::new_in(folder_of(config))?;
    let added = format!("\n{table}");
    draft.write_all(&[fs::read(config)?, added.clone().into()].concat())?;
    Config::load(config)?;
    Config::load(draft.path()).map_err(|_| {
        Failure::file(config, match args.hook {
            Some(_) => "it has a tool of one of these names already; run this in a new folder to see the tables",
            None => "the upstream's name is taken; give another, as in --upstream NAME",
        })
    })?;
    fs::File::options().append(true).open(config)?.write_all(added.as_bytes())?;
    let lines = vec![Line::new(format!(
        "Added the {} to {}. Run pawl apply-policy to put it in force.",
        if args.hook.is_some() { "tools" } else { "upstream" },
        config.display()
    ))];
    tell_client(config, args, json!({ "written": [config] }), lines, out)
}

fn tell_client(
    config: &Path,
    args: &Init,
    mut value: Value,
    mut lines: Vec<Line>,
    out: &Out,
) -> Result {
    if let Some(host) = args.hook {
        return init_hook::tell_host(config, host, value, lines, out);
    }
    value["client"] = init_upstream::client_configuration(config)?;
    lines.extend([
        Line::new("Give your MCP client this, in place of the server itself:"),
        Line::default(),
    ]);
    lines.extend(format!("{:#}", value["client"]).lines().map(Line::new));
    let variables = args.env.iter().chain(args.header.iter().map(|(_, variable)| variable));
    let variables = Vec::from_iter(variables.cloned()).join(", ");
    if !variables.is_empty() {
        let note = format!("the client must start pawl with {variables} in its environment");
        lines.extend([Line::default(), Line::toned(Tone::Wary, "note: ").text(note)]);
    }
    out.result(&value, lines)?;
    Ok(Exit::Done)
}

/// Writes a new policy file, around the tables of an upstream or a host, or else the sample scenario.
async fn found(config: &Path, args: &Init, upstream: Option<&str>, out: &Out) -> Result {
    let name = args
        .name
        .clone()
        .or_else(|| plain_name(&env::var("USER").ok()?).ok())
        .unwrap_or_else(|| "me".into());
    let (folder, file_name) = (
        folder_of(config),
        config
            .file_name()
            .ok_or_else(|| Failure::file(config, "give --config the name of a file"))?,
    );
    let mut files = Scaffold::new(&folder);
    let found = match &args.key {
        Some(path) => Some(Key::named(path)?),
        None => Key::usual().next(),
    };
    let public = match &found {
        Some(key) => key.public(),
        None => {
            new_key().and_then(|key| files.key_pair(OWN_KEY, &key).map(|()| key.public_key()))?
        }
    };
    files.file(file_name, HEAD.replace("APPROVER", &name) + upstream.unwrap_or(SCENARIO));
    if upstream.is_none() {
        files.file("release.toml", TARGET);
    }
    files.file(format!("keys/{name}.pub"), format!("{public}\n"));
    files.key_pair("gate.key", &new_key()?)?;
    if !folder.join(".gitignore").exists() {
        files.file(".gitignore", "*.key\npawl.db*\n.*.pawl-*\n");
    }
    let written = files.write()?;
    if args.hook.is_some() {
        // The hook never makes a store.
        Session::open(Config::load(config)?).await?.gate.active_policy().await??;
    }

    let mut lines = Vec::from_iter(written.iter().map(|path| {
        Line::toned(Tone::Faint, "wrote ").text(path.strip_prefix(".").unwrap_or(path).display())
    }));
    lines.push(Line::new(format!("Enrolled {} as the approver {name}.", public.fingerprint())));
    if found.is_none() {
        let warning = format!(
            "you had no SSH key, so {OWN_KEY} was made. Whoever can read it can approve: move it out of the agent's reach"
        );
        lines.push(Line::toned(Tone::Wary, "note: ").text(warning));
    }
    let value = json!({ "written": written, "approver": name, "key": public.to_string() });
    if upstream.is_some() {
        return tell_client(config, args, value, lines, out);
    }
    lines.push(
        Line::toned(Tone::Faint, "next: ")
            .text("pawl propose release max_parallel 3 --why 'The queue is long.'"),
    );
    out.result(&value, lines)?;
    Ok(Exit::Done)
}
