//! `migrate`.

use std::path::Path;

use indicatif::ProgressBar;
use pawl_config::{Config, StoreAt};
use pawl_store::SqliteStore;
use serde_json::json;

use super::evidence::progress;
use crate::{
    failure::{Exit, Failure, Result},
    out::{Line, Out, Tone},
};

pub fn run(config: &Path, out: &Out) -> Result {
    let config = Config::load(config)?;
    let (is_migrated, said) = match config.store() {
        StoreAt::Sqlite(path) => on_sqlite(path, out)?,
        _ => (false, "this kind of store has only one format".into()),
    };
    out.result(&json!({ "migrated": is_migrated }), [Line::toned(Tone::Good, "ok: ").text(said)])?;
    Ok(Exit::Done)
}

fn on_sqlite(path: &Path, out: &Out) -> Result<(bool, String)> {
    if !path.try_exists().map_err(|error| Failure::file(path, error))? {
        return Ok((false, format!("there is no store at {} yet", path.display())));
    }
    let size = || path.metadata().map(|it| it.len()).map_err(|error| Failure::file(path, error));
    let (before, bar) = (size()?, ProgressBar::no_length());
    let mut advance = progress(&bar);
    let migrated = SqliteStore::migrate(path, |done, all| {
        advance(done, all);
        if done == all {
            bar.finish_and_clear();
            out.aside(Line::new(format!("{all} rows are packed; rebuilding the file")));
        } else if bar.is_hidden() && done % 100_000 == 0 {
            out.aside(Line::new(format!("{done} of {all} rows are packed")));
        }
    });
    bar.finish_and_clear();
    if !migrated? {
        return Ok((false, format!("{} has the newest format", path.display())));
    }
    let [before, after] = [before, size()?].map(indicatif::DecimalBytes);
    Ok((true, format!("{} has format 2 now, and went from {before} to {after}", path.display())))
}
