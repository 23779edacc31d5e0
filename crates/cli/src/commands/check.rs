//! `check` and `apply-policy`.

use std::path::Path;

use pawl_config::Config;
use pawl_protocol::rehearsal::Difference;
use pawl_receipts::Timestamp;
use serde_json::{Value, json};

use super::{check_targets, evidence::gate_key};
use crate::{
    failure::{Exit, Result},
    home::Settle,
    out::{Line, Out, Tone},
    session::Session,
};

pub async fn check(path: &Path, history: Option<Timestamp>, out: &Out) -> Result {
    let config = Config::load(path)?;
    config.check_examples()?;
    let mut warnings = check_targets::run(&config).await?;
    warnings.extend(config.policy().falling_quorums());
    warnings.extend(config.parts().warnings.iter().cloned());
    if gate_key(&config).is_err() {
        warnings.push("signing_key names no OpenSSH private key that can be read here, so pawl export would fail".into());
    }
    let (policy, parts) = (config.policy(), config.parts());
    let counts = [
        ("scenarios", policy.scenarios().count()),
        ("upstreams", parts.upstreams.len()),
        ("tools", parts.tools.len()),
        ("approvers", policy.approvers().count()),
        ("agents", parts.agents),
        ("examples", parts.examples),
    ];

    let mut value = json!({ "ok": true, "policy": policy.digest(), "warnings": warnings });
    counts.iter().for_each(|(name, count)| value[name] = json!(count));
    let counted = counts.iter().filter(|(_, count)| *count > 0).map(|(name, count)| {
        format!("{count} {}", if *count == 1 { name.trim_end_matches('s') } else { name })
    });
    let summary = Line::toned(Tone::Good, "ok: ").text(format!(
        "{} has {}",
        path.display(),
        Vec::from_iter(counted).join(", ")
    ));
    let warnings =
        warnings.iter().map(|warning| Line::toned(Tone::Wary, "warning: ").text(warning));
    if !out.is_json() {
        out.lines(warnings.chain([summary]))?;
    }
    if let Some(since) = history {
        value["history"] = rehearse(&config, since, out).await?;
    }
    out.result(&value, [])?;
    Ok(Exit::Done)
}

/// Tells of each stored request whose verdict the file would change.
async fn rehearse(config: &Config, since: Timestamp, out: &Out) -> Result<Value> {
    let (mut differences, mut count) = (Vec::new(), 0_u64);
    let tell = |difference: Difference| {
        count += 1;
        if out.is_json() {
            return differences.push(difference);
        }
        let Difference { id, was, would_be, reasons } = difference;
        let line = Line::new(format!("{id}  {was} → ")).tone(Tone::Wary, would_be);
        drop(out.lines([line.tone(Tone::Faint, format!("  {}", reasons.join(" ")))]));
    };
    let (assessed, unknown) = match Session::existing(config.clone(), Settle::Never).await? {
        Some(session) => session.gate.rehearse(&config.policy(), since, tell).await?,
        None => (0, 0),
    };
    if !out.is_json() {
        let mut summary = format!(
            "{count} of {assessed} requests since {since:.16}Z would have had another verdict."
        );
        if unknown > 0 {
            summary +=
                &format!(" {unknown} more cannot be assessed, since their values are not kept.");
        }
        let limit = "Calls that passed, and proposals that were refused, are not stored.";
        out.lines([Line::new(summary), Line::toned(Tone::Faint, limit)])?;
    }
    Ok(
        json!({ "since": since, "assessed": assessed, "not_assessed": unknown, "differences": differences }),
    )
}

pub async fn apply_policy(path: &Path, dry_run: bool, here: bool, out: &Out) -> Result {
    let config = Config::load(path)?;
    config.check_examples()?;
    let mut value = json!({ "epoch": 1, "changed": true, "subjects": [], "stale": [] });
    let would = |done: &'static str, planned: &'static str| if dry_run { planned } else { done };
    let headline = |epoch| {
        Line::new(format!(
            "The policy {} active, as epoch {epoch}.",
            would("is now", "would become")
        ))
    };
    let settle = match (dry_run, here) {
        (true, _) => Settle::Never,
        (_, true) => Settle::Here,
        _ => Settle::IfFree,
    };
    let mut lines = match Session::existing_for_use(config.clone(), settle).await? {
        None => {
            if !dry_run {
                Session::open(config).await?.gate.active_policy().await??;
            }
            vec![headline(1)]
        }
        Some(session) => {
            session.note_corrections(out).await?;
            let gate = session.gate;
            let policy = config.policy();
            let activation = if dry_run {
                gate.preview_policy(&policy).await??
            } else {
                gate.apply_policy(policy).await??
            };
            value = json!(activation);
            let changed = activation.subjects.iter().map(|subject| {
                Line::new(format!("  {subject} {}", would("has changed", "would change")))
            });
            let stale = activation.stale.iter().map(|id| {
                Line::toned(Tone::Wary, format!("  {id} {} stale", would("is now", "would go")))
            });
            // A subject that comes or goes brings settings of its own, which is no news.
            let is_news = |name: &&String| activation.subjects.is_empty() || *name == "public_url";
            let settings = activation.settings.iter().filter(is_news).map(|name| {
                let step = if name == "public_url" { "; restart pawl serve" } else { "" };
                Line::new(format!("  {name} {}{step}", would("has changed", "would change")))
            });
            match activation.changed {
                true => [headline(activation.epoch)]
                    .into_iter()
                    .chain(changed)
                    .chain(settings)
                    .chain(stale)
                    .collect(),
                false => vec![Line::new(format!(
                    "This is the active policy already, as epoch {}.",
                    activation.epoch
                ))],
            }
        }
    };
    if here {
        lines.push(Line::new("The files and programs in this folder are now the targets. Each pawl serve and pawl mcp in the other stops: start them here."));
    }
    value["dry_run"] = json!(dry_run);
    out.result(&value, lines)?;
    Ok(Exit::Done)
}
