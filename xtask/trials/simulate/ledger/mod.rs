//! What really happened, and the laws that it must keep.
//!
//! A commit tells the ledger only *when* an ask, a vote or a policy took effect. Whether anyone made
//! it, what it allows and what landed, the ledger knows by itself.

mod allowances;
mod commits;
mod landings;
mod rest;
mod written;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use pawl_control::Risk;
use pawl_gate::{Basis, Kind, LogRow, Outcome, Request, RequestId, SignedVote, Status, Subject};
use pawl_receipts::Receipt;
use serde::Serialize;
pub use written::{Event, Written};

use super::rules::{PLACES, Place, Rules};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Law {
    /// No effect lands twice, or is claimed while another in its lane is unfinished.
    LandsOnce,
    /// Nothing is approved or claimed without live approvals.
    LiveApprovals,
    /// No grant covers more than it says, and no approval passes the budget.
    WithinBounds,
    /// What is sent was claimed by its sender, and is what was approved.
    SendsItsClaim,
    /// `done` landed and `failed` did not, unless people attested it or its agent reported it.
    TrueOutcome,
    /// A false attestation is flagged once there is evidence, and a true one never.
    FlagsLies,
    /// What was acknowledged is stored.
    KeepsItsWord,
    /// State and chain agree.
    ChainAgrees,
    /// Without faults every effect ends or is held, and behind a fence it ends if the target can tell.
    Settles,
    /// The gate fails only when its store does.
    NoInternalError,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Breach {
    pub law: Law,
    pub detail: String,
}

impl Breach {
    pub fn new(law: Law, detail: impl Display) -> Self {
        Self { law, detail: detail.to_string() }
    }
}

pub fn require(holds: bool, law: Law, detail: impl FnOnce() -> String) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(Breach::new(law, detail())) }
}

#[derive(Default)]
pub struct Ledger {
    entries: BTreeMap<RequestId, Entry>,
    offered: Vec<Rules>,
    active: usize,
    frozen: bool,
    /// Who asked for which number, of which place.
    asks: BTreeSet<(String, usize, i64)>,
    signed: Vec<SignedVote>,
    counted: Vec<SignedVote>,
    tokens: BTreeSet<[u8; 16]>,
    chains: BTreeMap<String, Vec<Receipt>>,
    eras: BTreeMap<String, u64>,
    dead: BTreeSet<u64>,
    targets: [Held; PLACES.len()],
    last_number: i64,
}

/// A scenario's target.
#[derive(Default)]
struct Held {
    number: i64,
    /// Whether a person has written to it since an effect last did.
    is_edited: bool,
    /// The effect that wrote it last.
    writer: Option<RequestId>,
    /// The last attempt that set out to write it, if it is fenced.
    mark: Option<(RequestId, u32)>,
}

/// One request.
pub struct Entry {
    pub id: RequestId,
    pub kind: Kind,
    pub agent: Option<String>,
    place: Option<&'static Place>,
    /// The value or the argument that it would land.
    number: Option<i64>,
    /// The value that it would replace.
    before: Option<i64>,
    /// Whether a person wrote its value first, which the gate cannot tell from its landing.
    was_done_by_hand: bool,
    /// What a resolve attests, and about what.
    attests: Option<(RequestId, bool)>,
    /// `None` if policy denies it.
    risk: Option<Risk>,
    needs_person: bool,
    /// What a grant reaches.
    scope: Option<allowances::Scope>,
    covered_by: Option<RequestId>,
    /// How many of the same call had been sent when its statement was made.
    sent_before: usize,
    expires_ms: i64,
    /// Each unrevoked approval, with the key that its approver had then.
    approvals: BTreeMap<String, Option<u32>>,
    is_called_off: bool,
    is_stale: bool,
    /// Each status that it took, and in which commit.
    history: Vec<(usize, Status)>,
    reason: Option<String>,
    basis: Option<Basis>,
    attempts: Vec<Attempt>,
    landings: u32,
    /// What its agent has said of it.
    reports: Vec<Outcome>,
    /// What people last said of it.
    attested: Option<bool>,
    was_belied: bool,
    was_flagged: bool,
    /// Since it was attested, nothing has happened that ends the gate's watch.
    is_watched: bool,
}

struct Attempt {
    /// The process that claimed it.
    life: u64,
    is_sent: bool,
    /// Whether it happened, if its executor said.
    answer: Option<bool>,
}

impl Entry {
    pub fn status(&self) -> Status {
        self.history.last().map_or(Status::Pending, |(_, status)| *status)
    }

    pub fn has_vote_of(&self, approver: &str) -> bool {
        self.approvals.contains_key(approver)
    }

    fn was_approved(&self) -> bool {
        self.history.iter().any(|(_, status)| *status == Status::Approved)
    }

    /// A scenario is one lane, and a tool has one for each argument.
    fn shares_lane(&self, other: &Self) -> bool {
        self.place == other.place && (self.kind != Kind::Call || self.number == other.number)
    }
}

/// What people did, and what they were told.
impl Ledger {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    fn entry(&self, id: &RequestId) -> Result<&Entry, Breach> {
        self.entries.get(id).ok_or_else(|| never_stored(id))
    }

    fn entry_mut(&mut self, id: &RequestId) -> Result<&mut Entry, Breach> {
        self.entries.get_mut(id).ok_or_else(|| never_stored(id))
    }

    pub fn rules(&self) -> &Rules {
        &self.offered[self.active]
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen
    }

    pub fn commits(&self) -> usize {
        self.tokens.len()
    }

    /// One that nothing has asked for or held, so that a value on a target names its writer.
    pub fn fresh_number(&mut self) -> i64 {
        self.last_number += 1;
        self.last_number + 3
    }

    pub fn offer(&mut self, mut rules: Rules) -> Rules {
        rules.serial = self.offered.len();
        self.offered.push(rules.clone());
        rules
    }

    pub fn asked(&mut self, agent: &str, place: &Place, number: i64) {
        self.asks.insert((agent.into(), place.index, number));
    }

    pub fn signed(&mut self, vote: &SignedVote) {
        self.signed.push(vote.clone());
    }

    pub fn died(&mut self, life: u64) {
        self.dead.insert(life);
    }

    pub fn counted(&self, vote: &SignedVote) -> Result<(), Breach> {
        require(self.counted.contains(vote), Law::KeepsItsWord, || {
            format!("{vote:?} was acknowledged, but not stored")
        })
    }

    /// Policies are offered one at a time, so only a late commit could have replaced it.
    pub fn activated(&self, rules: &Rules) -> Result<(), Breach> {
        require(self.active == rules.serial, Law::KeepsItsWord, || {
            format!("policy {} was acknowledged, but {} is active", rules.serial, self.active)
        })
    }

    /// A call that began after commit number `since` has shown `request`.
    pub fn shown(&self, Request { id, status, .. }: &Request, since: usize) -> Result<(), Breach> {
        let history = &self.entry(id)?.history;
        let first = history.iter().rposition(|(commit, _)| *commit <= since).unwrap_or(0);
        require(history[first..].iter().any(|(_, held)| held == status), Law::KeepsItsWord, || {
            format!("{id} was shown as {status} after commit {since}, but has been {history:?}")
        })
    }

    pub fn logged(&self, subject: &Subject, log: &[LogRow]) -> Result<(), Breach> {
        let committed = self.chains.get(&subject.to_string()).into_iter().flatten();
        require(log.iter().map(|row| &row.receipt).eq(committed), Law::ChainAgrees, || {
            format!("the log of {subject} is not what was committed")
        })
    }
}

fn never_stored(id: &RequestId) -> Breach {
    Breach::new(Law::KeepsItsWord, format!("{id} was never stored"))
}
