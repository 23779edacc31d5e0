//! `export` and `verify`.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter},
    path::Path,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use pawl_config::Config;
use pawl_gate::{
    evidence::{Audit, AuditError, CheckedVote, Export, ExportError, Report, SignedCheckpoint},
    ssh::PublicKey,
};
use pawl_protocol::reason::Reason;
use pawl_server::PasskeyVerifier;
use serde_json::json;

use crate::{
    args::Verify,
    desk::Desk,
    failure::{Exit, Failure, Result},
    home::Settle,
    keys::Key,
    out::{Line, Out, Tone},
    session::Session,
};

/// With `--json` the votes are held in memory, so only this many are listed.
const MAX_LISTED: usize = 10_000;
/// Without `--votes`, a person is shown this many.
const MAX_SHOWN: usize = 20;

pub fn gate_key(config: &Config) -> Result<pawl_gate::ssh::PrivateKey> {
    let path = config.signing_key().ok_or_else(|| {
        Failure::file(
            config.path(),
            "it has no signing_key; make one with ssh-keygen -t ed25519 -N '' -f gate.key",
        )
    })?;
    match Key::named(path)? {
        Key::File(key, _) if !key.is_locked() => Ok(*key),
        _ => Err(Failure::file(path, "the gate's key must be a private key with no passphrase")),
    }
}

/// A bar on standard error, if that is a terminal and the job turns out to be long.
pub fn progress(bar: &ProgressBar) -> impl FnMut(u64, u64) + Send + use<> {
    let bar = bar.clone().with_style(
        ProgressStyle::with_template("{wide_bar} {pos}/{len} rows, {eta} left")
            .unwrap_or_else(|_| ProgressStyle::default_bar()),
    );
    move |done, all| {
        if bar.elapsed() > Duration::from_millis(500) {
            bar.update(|state| {
                state.set_len(all);
                state.set_pos(done);
            });
        }
    }
}

pub async fn export(desk: &Desk<'_>, with_values: bool, out: &Out) -> Result {
    let session = match desk {
        Desk::Here(session) => session,
        Desk::Remote(remote) => {
            let form = [("with_values", with_values), ("as_array", out.is_json())];
            remote.download(&["export"], &form, BufWriter::new(io::stdout())).await?;
            return Ok(Exit::Done);
        }
    };
    let (key, bar) = (gate_key(&session.config)?, ProgressBar::no_length());
    let export = Export::new(&key)
        .with_values(with_values)
        .as_array(out.is_json())
        .on_progress(progress(&bar));
    let written = export.write(&session.gate, BufWriter::new(io::stdout())).await;
    bar.finish_and_clear();
    match written {
        Ok(_) => Ok(Exit::Done),
        Err(ExportError::Io(error)) => Err(error.into()),
        Err(error) => Err(Failure::Machine(error.to_string())),
    }
}

fn open(path: &Path) -> Result<BufReader<File>> {
    File::open(path).map(BufReader::new).map_err(|error| Failure::file(path, error))
}

/// The keys that the user named, or else the policy file's own.
fn pinned(config: &Path, args: &Verify) -> Result<Vec<PublicKey>> {
    if !args.gate_key.is_empty() || (args.file.is_none() && args.checkpoint.is_none()) {
        return args.gate_key.iter().map(|path| Ok(Key::named(path)?.public())).collect();
    }
    if !config.exists() {
        return Err(Failure::Usage("give the gate's public key with --gate-key; take it from the gate's operator, not from the export".into()));
    }
    let config = Config::load(config)?;
    let public =
        config.signing_key().and_then(|path| Key::read(&path.with_added_extension("pub")).ok());
    gate_key(&config)
        .map(|key| key.public_key())
        .or_else(|failure| public.map(|key| key.public()).ok_or(failure))
        .map(|key| vec![key])
}

pub async fn verify(config: &Path, args: &Verify, out: &Out) -> Result {
    let (bar, mut votes) = (ProgressBar::no_length(), Vec::new());
    let most = if out.is_json() { MAX_LISTED } else { MAX_SHOWN };
    let on_vote = |vote: CheckedVote| match args.votes && !out.is_json() {
        true => drop(out.lines([vote_line(&vote)])),
        false => votes.extend((votes.len() < most).then_some(vote)),
    };
    let mut audit = pinned(config, args)?
        .into_iter()
        .fold(Audit::new().verifier(PasskeyVerifier), Audit::gate_key)
        .on_vote(on_vote)
        .on_progress(progress(&bar));
    if let Some(earlier) = &args.checkpoint {
        audit = audit.since(
            SignedCheckpoint::read(open(earlier)?)
                .map_err(|error| Failure::file(earlier, error))?,
        );
    }
    let audited = match &args.file {
        Some(file) => audit.export(open(file)?),
        None => {
            let session = Session::existing(Config::load(config)?, Settle::Never).await?;
            audit
                .store(
                    &session
                        .ok_or_else(|| {
                            Reason::NotVerified
                                .because("the store is missing, or has never been used")
                        })?
                        .gate,
                )
                .await
        }
    };
    bar.finish_and_clear();
    match audited {
        Ok(report) => {
            let mut value = json!(report);
            (value["ok"], value["votes"]) = (json!(true), json!(votes));
            let more = (report.signed_votes + report.attested_votes > MAX_SHOWN as u64
                && !args.votes)
                .then(|| Line::toned(Tone::Faint, "… and more, which --votes lists"));
            out.result(
                &value,
                votes.iter().map(vote_line).chain(more).chain(summary(&report, args)),
            )?;
            Ok(Exit::Done)
        }
        Err(AuditError::Gate(pawl_gate::Error::Store(error))) => Err(error.into()),
        Err(error) if out.is_json() => {
            let mut value =
                json!({ "ok": false, "reason": Reason::NotVerified, "message": error.to_string() });
            if let AuditError::Row { subject, row, line, .. } = &error {
                (value["subject"], value["row"], value["line"]) =
                    (json!(subject), json!(row), json!(line));
            }
            out.json(&value)?;
            Ok(Exit::Refused)
        }
        Err(error) => Err(Reason::NotVerified.because(error.to_string()).into()),
    }
}

fn vote_line(
    CheckedVote { request, act, approver, scheme, own_signature, .. }: &CheckedVote,
) -> Line {
    let about = request.as_ref().map_or_else(|| "the gate".into(), ToString::to_string);
    let basis = if *own_signature { "their own signature" } else { "the gate's attestation" };
    Line::new(format!("{about}: {} by {approver}", act.as_str()))
        .tone(Tone::Faint, format!("  {basis} ({scheme})"))
}

fn summary(report: &Report, args: &Verify) -> Vec<Line> {
    let Report { rows, chains, requests, signed_votes, attested_votes, .. } = report;
    let mut lines = vec![
        Line::toned(Tone::Good, "ok: ").text(format!(
            "{rows} receipts in {chains} chains of gate {}, as of {}",
            report.gate, report.at
        )),
        Line::new(format!(
            "    {requests} requests; {signed_votes} votes by the approver's own signature, {attested_votes} by the gate's attestation"
        )),
    ];
    if report.covered > 0 {
        lines.push(Line::new(format!("    {} covered by a grant", report.covered)));
    }
    if report.unchecked_conditions > 0 {
        lines.push(Line::toned(Tone::Wary, format!(
            "    for {} of them the grant's condition could not be checked, which takes an export --with-values",
            report.unchecked_conditions
        )));
    }
    if report.restored > 0 {
        lines.push(Line::toned(
            Tone::Wary,
            format!("    {} put in doubt by a restore of the store", report.restored),
        ));
    }
    lines.push(match &args.checkpoint {
        Some(earlier) => Line::new(format!("    every chain has only grown since {}", earlier.display())),
        None => Line::toned(Tone::Faint, "    only --checkpoint with an earlier export would show a history that was rewritten whole"),
    });
    lines
}
