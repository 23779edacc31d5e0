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

use anyhow::{Result, ensure};
use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};
use serde_json::Value;

use super::{
    Run,
    ledger::{Ledger, Mark},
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
            if name != format!("{place}.json") {
                if what.contains(ReadFlags::CREATE)
                    && let Some(by) = ledger.last_voted_through(place)
                {
                    ledger.put(Mark::Stirred { by });
                }
            } else if what.intersects(ReadFlags::MOVED_TO | ReadFlags::MODIFY) {
                let held = fs::read(self.folder.join(&*name))?;
                let held: Value = serde_json::from_slice(&held).unwrap_or_default();
                let ticket = held["ticket"].as_u64().unwrap_or(0);
                ledger.put(Mark::Arrived { ticket, place, from: None, acted: true });
            }
        }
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
