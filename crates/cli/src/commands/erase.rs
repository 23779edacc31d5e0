//! `erase`.

use pawl_config::StoreAt;
use pawl_gate::{Erasable, Leftover, RequestId, Selection};
use pawl_protocol::reason::Reason;
use pawl_store::SqliteStore;
use serde_json::json;

use crate::{
    args::Erase,
    failure::{Exit, Result},
    out::{Line, Out, Tone},
    session::Session,
    show,
};

/// Of more, only the number is shown.
const MAX_SHOWN: usize = 50;

pub async fn run(session: &Session, args: &Erase, out: &Out) -> Result {
    let gate = session.gate.brief();
    let Erasable { requests, mut left } = match (&args.matching, args.older_than) {
        (Some(text), _) => gate.erasable(Selection::Matching(text)).await?,
        (None, Some(time)) => gate.erasable(Selection::Before(time)).await?,
        (None, None) => {
            let mut named = Erasable::default();
            for id in &args.ids {
                named.requests.push(gate.request(&id.parse()?).await??.id);
            }
            named
        }
    };
    if !args.yes && !requests.is_empty() {
        confirm(session, &requests, out).await?;
    }
    // Each is a commit of its own, so others get their turns, and a second run takes up what is left.
    let mut erased = 0;
    for id in &requests {
        match gate.erase(id).await? {
            Ok(_) => erased += 1,
            Err(refusal) if *Reason::of(&refusal) == Reason::PolicyNotActive => {
                return Err(refusal.into());
            }
            Err(refusal) => {
                left.push(Leftover { place: id.to_string(), why: refusal.message().into() })
            }
        }
    }
    let mut lines = vec![Line::new(format!("Erased the values of {}.", count(erased)))];
    match session.config.store() {
        StoreAt::Sqlite(path) if !SqliteStore::open(path).await?.empty_wal().await? => {
            let why = "a long read kept it from being emptied; erase again";
            left.push(Leftover { place: "the WAL".into(), why: why.into() });
        }
        StoreAt::Sqlite(_) => {}
        _ => lines.push(Line::toned(
            Tone::Faint,
            "PostgreSQL keeps old rows until VACUUM FULL, and its WAL for longer.",
        )),
    }
    lines.push(Line::toned(
        Tone::Faint,
        "Backups and exports that were made before still have them.",
    ));
    let leftovers = left
        .iter()
        .map(|it| Line::toned(Tone::Wary, "left: ").text(format!("{}: {}", it.place, it.why)));
    out.result(&json!({ "erased": erased, "left": left }), lines.into_iter().chain(leftovers))?;
    Ok(if left.is_empty() { Exit::Done } else { Exit::Refused })
}

async fn confirm(session: &Session, ids: &[RequestId], out: &Out) -> Result<()> {
    let (gate, mut shown) = (session.gate.brief(), Vec::new());
    for id in ids.iter().take(MAX_SHOWN) {
        shown.push(gate.request(id).await??);
    }
    show::rows(&shown).for_each(|row| out.aside(row));
    if ids.len() > MAX_SHOWN {
        out.aside(Line::toned(Tone::Faint, format!("… and {} more", ids.len() - MAX_SHOWN)));
    }
    match out.ask(&format!("Erase the values of {}, for good? [y/N]", count(ids.len())))?.as_deref()
    {
        Some("y" | "yes") => Ok(()),
        _ => Err(Reason::NotConfirmed
            .because("nothing was erased; a script answers with --yes")
            .into()),
    }
}

fn count(requests: usize) -> String {
    format!("{requests} request{}", if requests == 1 { "" } else { "s" })
}
