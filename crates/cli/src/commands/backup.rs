//! `backup` and `restored`.

use std::{fs::File, path::Path, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use pawl_config::{Config, StoreAt, command::folder_of};
use pawl_gate::{
    Gate,
    evidence::{Audit, Report},
};
use pawl_protocol::reason::Reason;
use pawl_server::PasskeyVerifier;
use pawl_store::SqliteStore;
use serde_json::json;

use super::{evidence::progress, read};
use crate::{
    desk::Desk,
    failure::{Exit, Failure, Result},
    out::{Line, Out, Tone},
    session::Session,
};

pub async fn backup(config: &Path, file: &Path, out: &Out) -> Result {
    let config = Config::load(config)?;
    let store = match config.store() {
        StoreAt::Sqlite(path) => path,
        StoreAt::Postgres { variable, .. } => {
            return Err(Failure::Usage(format!(
                "this store is on PostgreSQL, so run: pg_dump --schema pawl --format custom --file FILE \"${variable}\""
            )));
        }
        _ => return Err(Failure::Usage("this command cannot copy that kind of store".into())),
    };
    let size = store.metadata().map_err(|error| Failure::file(store, error))?.len();
    if file.symlink_metadata().is_ok() {
        return Err(Failure::file(
            file,
            "it exists, and a backup replaces nothing; give another name",
        ));
    }
    // It is for its owner alone, and gets its name only once it is whole and verified.
    let folder = folder_of(file);
    let draft = tempfile::Builder::new().prefix(".pawl-backup-").tempfile_in(&folder);
    let draft = draft.map_err(|error| Failure::file(file, error))?.into_temp_path();
    copy(&SqliteStore::open(store).await?, &draft, size).await?;
    let report = verify(&draft, &config).await?;
    File::open(&draft)?.sync_all()?;
    draft.persist_noclobber(file).map_err(|failed| Failure::file(file, failed.error))?;
    File::open(folder)?.sync_all()?;

    let said = format!(
        "{} holds {} receipts of gate {}, verified",
        file.display(),
        report.rows,
        report.gate
    );
    out.result(
        &json!({ "file": file.to_string_lossy(), "gate": report.gate, "rows": report.rows }),
        [Line::toned(Tone::Good, "ok: ").text(said)],
    )?;
    Ok(Exit::Done)
}

/// With a bar on standard error, if that is a terminal and the job turns out to be long.
async fn copy(store: &SqliteStore, draft: &Path, size: u64) -> Result<()> {
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of at most {total_bytes}");
    let bar =
        ProgressBar::new(size).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let mut copying = std::pin::pin!(store.copy_to(draft));
    loop {
        match tokio::time::timeout(Duration::from_millis(500), &mut copying).await {
            Ok(copied) => {
                bar.finish_and_clear();
                return Ok(copied?);
            }
            Err(_) => bar.set_position(draft.metadata()?.len()),
        }
    }
}

async fn verify(copy: &Path, config: &Config) -> Result<Report> {
    let gate =
        Gate::builder(SqliteStore::open(copy).await?, config.policy()).open_existing().await?;
    let gate = gate.ok_or_else(|| Reason::NotVerified.because("the store has never been used"))?;
    let bar = ProgressBar::no_length();
    let audited =
        Audit::new().verifier(PasskeyVerifier).on_progress(progress(&bar)).store(&gate).await;
    bar.finish_and_clear();
    Ok(audited
        .map_err(|error| Reason::NotVerified.because(format!("no backup was kept: {error}")))?)
}

pub async fn restored(session: &Session, out: &Out) -> Result {
    session.gate.restored().await??;
    read::status(&Desk::Here(session), out).await
}
