//! The recorded answers of the original implementations: replaying them, and judging the result.

mod artifact;
pub mod control;
mod judge;
mod policy;
mod reference_loop;

use std::{
    fs::{self, File},
    io::{self, BufRead, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use crate::site::{Backend, Site};

/// What every case has.
#[derive(Deserialize)]
struct Label {
    kind: String,
    #[serde(default)]
    name: String,
}

/// Our answer to one case, given as its line of JSON.
fn answer(kind: &str, line: &str, site: &Site) -> anyhow::Result<Value> {
    match kind {
        "adapter" => Ok(control::describe(&serde_json::from_str::<Value>(line)?["adapter"])),
        "artifact" => artifact::answer(line),
        "loop-create" => reference_loop::create(line),
        "loop-step" => reference_loop::step(line),
        "session" => serde_json::from_str::<control::Script>(line)?.play(site),
        other => bail!("unknown kind {other:?}"),
    }
}

/// `cargo xtask replay`: writes one line of answer for each line of `input`.
pub fn replay(backend: Backend, input: impl BufRead, mut output: impl Write) -> anyhow::Result<()> {
    let site = Site::open(backend)?;
    for (index, line) in input.lines().enumerate() {
        let reply = |line: &str| answer(&serde_json::from_str::<Label>(line)?.kind, line, &site);
        let line = line?;
        if !line.trim().is_empty() {
            writeln!(output, "{}", reply(&line).with_context(|| format!("line {}", index + 1))?)?;
        }
    }
    Ok(())
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/vectors")
}

/// The names of the recorded files, such as `control-sessions`, in order.
pub fn files() -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder())? {
        names.extend(
            entry?.file_name().to_string_lossy().strip_suffix(".jsonl.gz").map(String::from),
        );
    }
    names.sort();
    anyhow::ensure!(!names.is_empty(), "fixtures/vectors holds no vectors");
    Ok(names)
}

/// The text of one recorded file.
pub fn read(file: &str) -> anyhow::Result<String> {
    let path = folder().join(format!("{file}.jsonl.gz"));
    File::open(&path)
        .and_then(|file| io::read_to_string(GzDecoder::new(file)))
        .with_context(|| path.display().to_string())
}

/// How one recorded case went.
#[derive(Debug)]
pub struct Verdict {
    /// The case's name.
    pub name: String,
    /// The first difference from the recorded answer, if there is one.
    pub failure: Option<String>,
}

/// Replays the cases of `file` that `backend` bears on, and compares our answers with the recorded
/// ones. A store bears only on sessions, and has no prepare form.
pub fn check(file: &str, backend: Backend, site: &Site) -> anyhow::Result<Vec<Verdict>> {
    let mut verdicts = Vec::new();
    for line in read(file)?.lines() {
        let Label { kind, name } = serde_json::from_str(line)?;
        if backend == Backend::InProcess
            || (kind == "session" && !serde_json::from_str::<control::Script>(line)?.holds())
        {
            let failure = match answer(&kind, line, site) {
                Ok(answer) => judge::difference(&kind, &serde_json::from_str(line)?, answer),
                Err(error) => Some(format!("{error:#}")),
            };
            verdicts.push(Verdict { name, failure });
        }
    }
    Ok(verdicts)
}
