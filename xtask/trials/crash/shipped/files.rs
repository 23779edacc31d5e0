//! Counts the writes to the file targets, as the kernel reports them.
//!
//! A write is put down to the ticket that the file then holds. A lane catches up before it asks for
//! the next one, so no write is put down to a later ticket unless it came late itself.

use std::{
    fs,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};

use super::{
    Run,
    ledger::{Ledger, Mark, Ticket},
    site::Place,
};

pub struct Files {
    folder: PathBuf,
    events: Mutex<OwnedFd>,
}

impl Files {
    pub fn watch(folder: &Path) -> Result<Self> {
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
        // The kernel merges an event with a like one just before it. With `MOVED_FROM` and
        // `CLOSE_WRITE`, another always stands between those of two writes.
        let wanted = WatchFlags::CREATE | WatchFlags::MOVE | WatchFlags::MODIFY;
        inotify::add_watch(&events, folder, wanted | WatchFlags::CLOSE_WRITE)?;
        Ok(Self { folder: folder.into(), events: Mutex::new(events) })
    }

    /// Once this returns, every write so far is in the ledger.
    pub fn catch_up(&self, ledger: &Ledger) -> Result<()> {
        let events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&*events, &mut buffer);
        loop {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return Ok(()),
                event => event?,
            };
            let what = event.events();
            ensure!(!what.contains(ReadFlags::QUEUE_OVERFLOW), "some writes went uncounted");
            let name = event.file_name().unwrap_or_default().to_string_lossy();
            let Some(place) = name.split('.').find_map(Place::named) else { continue };
            if name != place.file().0 {
                if what.contains(ReadFlags::CREATE)
                    && let Some(by) = ledger.last_voted_through(place)
                {
                    ledger.put(Mark::Stirred { by });
                }
            } else if what.intersects(ReadFlags::MOVED_TO | ReadFlags::MODIFY) {
                let held = fs::read_to_string(self.folder.join(&*name))?;
                let ticket = ticket_in(&held)
                    .with_context(|| format!("{name} holds half a change: {held:?}"))?;
                ledger.put(Mark::Arrived { ticket, place, from: None, acted: true });
            }
        }
    }
}

/// The number that both of a file's fields hold.
fn ticket_in(text: &str) -> Option<Ticket> {
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|word| !word.is_empty());
    match Vec::from_iter(numbers)[..] {
        [ticket, copy] if ticket == copy => ticket.parse().ok(),
        _ => None,
    }
}

#[test]
fn half_a_change_is_noticed() {
    assert_eq!(ticket_in("ticket: 17\ncopy: 17 # again\n"), Some(17));
    for half in ["ticket: 17\ncopy: 16\n", "ticket: 17\n", ""] {
        assert_eq!(ticket_in(half), None, "{half}");
    }
}

/// Catches up often enough for a server to be killed in the middle of a write.
pub fn keep_up(run: &Run) -> Result<()> {
    while !run.is_over() {
        run.files.catch_up(&run.ledger)?;
        thread::sleep(Duration::from_micros(500));
    }
    Ok(())
}
