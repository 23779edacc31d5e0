//! A minimal real host, to copy: it persists, dispatches and recovers one refund.
//!
//!     cargo run -p pawl-loop --example host -- FOLDER [crash-before|crash-after]
//!
//! The target is `FOLDER/ledger`. Crash on either side of the effect, then run it again: the ledger
//! ends with one line. The sample's decision, authorization and clock stand in for yours.

mod refund;

use std::{
    error::Error,
    fs::{self, File},
    io::Write,
    path::Path,
};

use pawl_contracts::{Disposition, EffectReceipt, Id, Importer, Limits, Observation};
use pawl_loop::{Command, EventKind, LoopState, Phase, advance, create};
use serde::{Deserialize, Serialize};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A state is stored together with what it asked for, and with its evidence.
#[derive(Serialize, Deserialize)]
struct Record {
    state: LoopState,
    commands: Vec<Command>,
    receipts: Vec<EffectReceipt>,
}

fn store(folder: &Path, record: &Record) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(record)?)?;
    file.as_file().sync_all()?;
    file.persist(folder.join("loop.json"))?;
    Ok(File::open(folder)?.sync_all()?)
}

fn run(folder: &Path, crash: Option<&str>) -> Result<LoopState> {
    fs::create_dir_all(folder)?;
    let ledger_path = folder.join("ledger");
    let mut ledger = File::options().create(true).append(true).open(&ledger_path)?;
    // The lock orders the steps, and is the fence: while we hold it no earlier attempt can still
    // land. Without a fence, finding nothing in the ledger would be `Unknown`, not `NoEffect`.
    ledger.lock()?;

    let path = folder.join("loop.json");
    let mut record = if path.try_exists()? {
        serde_json::from_slice(&fs::read(path)?)?
    } else {
        let step = create(&refund::start(Limits::new(40, 3, 3)?)?, &Importer::new())?;
        Record { state: step.next, commands: step.commands, receipts: Vec::new() }
    };
    let mut resumed = true;
    while record.state.phase() != Phase::Stopped {
        let state = &record.state;
        let now = state.clamp(refund::minute(1)?);
        let (effect, attempt) = (state.binding().effect_id(), state.attempt().id());
        let observed = |seen| refund::receipt(state, seen, &now).map(EventKind::Observation);
        // Only the last command of a step needs an answer.
        let kind = match record.commands.last() {
            None => EventKind::Begin,
            Some(Command::RequestDecision { .. }) => {
                EventKind::Decision(refund::decision(state, Disposition::Proceed)?)
            }
            Some(Command::RequestAuthorization { .. }) => EventKind::authorized(
                refund::v1(&format!("grants/{attempt}"))?,
                refund::minute(10)?,
            ),
            // Storing the step that this causes is the reservation.
            Some(Command::ReserveEffect { .. }) => {
                EventKind::reserved(refund::v1(&format!("reservations/{attempt}"))?)
            }
            // A dispatch that an earlier process stored may have been sent.
            Some(Command::MediatedDispatch { .. }) if resumed => EventKind::Recover,
            Some(Command::MediatedDispatch { .. }) => {
                // Make the `DISPATCH_CHECKS` against your own authority here.
                crash_if(crash == Some("crash-before"))?;
                ledger.write_all(format!("{effect}\n").as_bytes())?;
                ledger.sync_all()?;
                crash_if(crash == Some("crash-after"))?;
                observed(Observation::Succeeded)?
            }
            Some(Command::ReconcileEffect { .. }) => {
                ledger.sync_all()?;
                let found = fs::read_to_string(&ledger_path)?.lines().any(|line| effect == line);
                observed(if found { Observation::Succeeded } else { Observation::NoEffect })?
            }
            // The loop is live and asks nothing more, so the attempt did not happen.
            Some(Command::RecordOutcome { .. }) => EventKind::Retry {
                next_attempt_id: Id::new(format!("attempt-{}", state.attempts() + 1))?,
            },
            Some(Command::Hold { .. }) => break,
        };
        let step = advance(state, state.event(now, kind.clone()))?;
        if let EventKind::Observation(receipt) = kind {
            record.receipts.push(receipt);
        }
        (record.state, record.commands) = (step.next, step.commands);
        store(folder, &record)?;
        resumed = false;
    }
    Ok(record.state)
}

fn crash_if(asked: bool) -> Result<()> {
    if asked { Err("crashed, as asked: run again to recover".into()) } else { Ok(()) }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let state = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [folder] => run(folder.as_ref(), None)?,
        [folder, crash @ ("crash-before" | "crash-after")] => run(folder.as_ref(), Some(crash))?,
        _ => return Err("usage: host FOLDER [crash-before|crash-after]".into()),
    };
    let reason = state.reason().map_or("held", |reason| reason.as_str());
    println!("{reason}; attempts: {}; uncertain: {}", state.attempts(), state.is_uncertain());
    Ok(())
}

#[test]
fn the_refund_lands_once_wherever_the_host_crashes() {
    let (before, after) = ("crash-before", "crash-after");
    for (crashes, attempts) in [(&[][..], 1), (&[after], 1), (&[before], 2), (&[before, after], 2)]
    {
        let folder = tempfile::tempdir().unwrap();
        for crash in crashes {
            assert!(run(folder.path(), Some(crash)).unwrap_err().to_string().contains("crashed"));
        }
        let state = run(folder.path(), None).unwrap();
        assert_eq!((state.disposition(), state.attempts()), (Some(Disposition::Proceed), attempts));
        assert_eq!(run(folder.path(), None).unwrap(), state);
        assert_eq!(fs::read_to_string(folder.path().join("ledger")).unwrap(), "refund-81\n");
    }
}
