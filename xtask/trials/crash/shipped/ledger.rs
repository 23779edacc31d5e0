//! All that people and far ends saw, in one order. It owes nothing to the gate's own records.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use pawl_gate::{Act, Status};

use super::site::Place;

/// What one request asks for: a field's new value, or a call's one argument. No two share one.
pub type Ticket = u64;
/// Servers count from 1, in the order of their starts.
pub type ServerNumber = u32;

#[derive(Debug, Clone, PartialEq)]
pub enum Mark {
    /// The gate told the agent its request's id.
    Asked {
        ticket: Ticket,
        place: Place,
        request: String,
    },
    /// A vote is about to leave for that server.
    Signed {
        ticket: Ticket,
        act: Act,
        by: &'static str,
        to: ServerNumber,
    },
    /// The gate said that it took the vote.
    Counted {
        ticket: Ticket,
        act: Act,
        by: &'static str,
    },
    /// The gate told the agent that its request had ended so.
    Told {
        ticket: Ticket,
        status: Status,
    },
    /// An effect reached a far end, which carried it out or not. A file does not know its writer.
    Arrived {
        ticket: Ticket,
        place: Place,
        from: Option<ServerNumber>,
        acted: bool,
    },
    /// The far end stopped keeping the sender waiting.
    Released {
        ticket: Ticket,
    },
    /// A file is about to be replaced, most likely by that server.
    Stirred {
        by: ServerNumber,
    },
    Killed(ServerNumber),
}

#[derive(Default)]
pub struct Ledger {
    pages: Mutex<Pages>,
    news: Condvar,
}

#[derive(Default)]
struct Pages {
    marks: Vec<Mark>,
    issued: Ticket,
    by_request: BTreeMap<String, Ticket>,
    /// The latest ticket that each place carried out.
    held: BTreeMap<Place, Ticket>,
    acted: BTreeSet<Ticket>,
    closed: BTreeSet<Ticket>,
}

impl Ledger {
    pub fn new_ticket(&self) -> Ticket {
        let mut pages = self.pages();
        pages.issued += 1;
        pages.issued
    }

    pub fn put(&self, mark: Mark) {
        self.write(&mut self.pages(), mark);
    }

    /// Notes an arrival, and gives whether it is carried out: only if `willing`, and not once closed.
    pub fn arrive(
        &self,
        ticket: Ticket,
        place: Place,
        from: Option<ServerNumber>,
        willing: bool,
    ) -> bool {
        let mut pages = self.pages();
        let acted = willing && !pages.closed.contains(&ticket);
        self.write(&mut pages, Mark::Arrived { ticket, place, from, acted });
        acted
    }

    /// Whether it was carried out. The far end refuses it from now on, as a killed server's effect
    /// may still be on its way, and would make a liar of whoever has looked.
    pub fn close(&self, ticket: Ticket) -> bool {
        let mut pages = self.pages();
        pages.closed.insert(ticket);
        pages.acted.contains(&ticket)
    }

    pub fn held_by(&self, place: Place) -> Ticket {
        self.pages().held.get(&place).copied().unwrap_or(0)
    }

    pub fn ticket_of(&self, request: &str) -> Option<Ticket> {
        self.pages().by_request.get(request).copied()
    }

    /// The server that got the last vote on the latest request for `place`.
    pub fn last_voted_through(&self, place: Place) -> Option<ServerNumber> {
        let pages = self.pages();
        let latest = pages.marks.iter().rev().find_map(|mark| match mark {
            Mark::Asked { ticket, place: asked, .. } if *asked == place => Some(*ticket),
            _ => None,
        })?;
        pages.marks.iter().rev().find_map(|mark| match mark {
            Mark::Signed { ticket, to, .. } if *ticket == latest => Some(*to),
            _ => None,
        })
    }

    /// Whether a new mark that is `wanted` comes within `time`.
    pub fn sees(&self, time: Duration, wanted: impl Fn(&Mark) -> bool) -> bool {
        let pages = self.pages();
        let old = pages.marks.len();
        let is_missing = |pages: &mut Pages| !pages.marks[old..].iter().any(&wanted);
        let waited = self.news.wait_timeout_while(pages, time, is_missing);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    pub fn marks(&self) -> Vec<Mark> {
        self.pages().marks.clone()
    }

    fn write(&self, pages: &mut Pages, mark: Mark) {
        match &mark {
            Mark::Asked { ticket, request, .. } => {
                pages.by_request.insert(request.clone(), *ticket);
            }
            Mark::Arrived { ticket, place, acted: true, .. } => {
                pages.acted.insert(*ticket);
                pages.held.insert(*place, *ticket);
            }
            _ => {}
        }
        pages.marks.push(mark);
        self.news.notify_all();
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
