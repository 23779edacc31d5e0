//! The laws that hold some time after faults stop.

use pawl_control::Values;
use pawl_gate::{Basis, Status};

use super::{Breach, Entry, Law, Ledger, require};
use crate::simulate::rules::{FIELD, Place, Reach};

impl Ledger {
    /// Whether the gate has done all that it can do without people.
    pub fn at_rest(&self) -> Result<(), Breach> {
        require(!self.frozen, Law::Settles, || "the gate could not be thawed".into())?;
        self.entries().try_for_each(|entry| {
            let (id, status) = (&entry.id, entry.status());
            let evidence = self.evidence(entry);
            let is_settled = match status {
                Status::Pending | Status::Approved => false,
                Status::Unknown if entry.was_flagged => true,
                Status::Unknown => {
                    evidence.is_none() && (!self.fence_can_tell(entry) || self.is_muddled(entry))
                }
                _ => true,
            };
            require(is_settled, Law::Settles, || format!("{id} is still {status}"))?;
            // People who overrule a flag have seen the evidence.
            let stands = entry.basis == Some(Basis::Attested) && !entry.was_flagged;
            let is_refuted = evidence.is_some_and(|happened| Some(happened) != entry.attested);
            require(!(stands && is_refuted), Law::FlagsLies, || {
                format!("{id} is {status} by attestation, against evidence that the gate can get")
            })
        })
    }

    /// Whether a look behind a fence settles the last attempt. On a scenario's target it takes the
    /// new value, or the old one with no mark of that attempt.
    fn fence_can_tell(&self, entry: &Entry) -> bool {
        let Some(place) = entry.place.filter(|it| it.reach == Reach::Fenced) else { return false };
        let held = Some(self.held(place));
        let is_marked = self.has_mark(place, &entry.id, entry.attempts.len() as u32);
        place.is_tool || held == entry.number || (held == entry.before && !is_marked)
    }

    /// Whether the last attempt happened, if the gate is bound to find that out: its worker was told
    /// and has lived, or it shows on a target that the gate looks at.
    fn evidence(&self, entry: &Entry) -> Option<bool> {
        let (attempt, place) = (entry.attempts.last()?, entry.place?);
        let is_looked_for =
            entry.status() == Status::Unknown || (entry.is_watched && !entry.is_stale);
        let shows = entry.landings > 0
            && ![Reach::Blind, Reach::Caller].contains(&place.reach)
            && (place.is_tool || entry.number == Some(self.held(place)));
        let answer = attempt.answer.filter(|_| !self.dead.contains(&attempt.life));
        answer.or((is_looked_for && shows).then_some(true))
    }

    /// A scenario's target holds what is desired, unless something that the gate cannot help says why not.
    pub fn desires(&self, place: &Place, desired: &Values) -> Result<(), Breach> {
        let mut entries = self.entries().filter(|it| it.place == Some(place));
        let excuses = |it: &Entry| {
            // It counted as done on a person's write, and its own then came late, over a newer one.
            let came_late =
                place.reach == Reach::Contained && it.was_done_by_hand && it.landings > 0;
            // A last answer can turn `unknown` back to `approved` while the fleet retires.
            let is_unfinished = matches!(it.status(), Status::Unknown | Status::Approved);
            it.was_belied || came_late || is_unfinished
        };
        let is_excused =
            place.reach == Reach::Nowhere || self.is_edited(place) || entries.any(excuses);
        let held = self.held(place);
        let number =
            desired.get(FIELD).and_then(|it| it.as_i64()).filter(|_| is_excused).unwrap_or(held);
        require(*desired == place.holding(number), Law::TrueOutcome, || {
            format!("{} holds {held}, but {desired:?} is desired", place.name)
        })
    }

    /// What to tally, by group and name.
    pub fn counts(&self) -> Vec<(&'static str, String)> {
        let mut counts = Vec::new();
        for entry in self.entries() {
            let (status, reason) = (entry.status(), entry.reason.as_deref().unwrap_or_default());
            counts.push(("requests", entry.kind.as_str().into()));
            counts.push(("statuses", format!("{status} {reason}").trim_end().into()));
            if let Some(place) = entry.place.filter(|_| !entry.attempts.is_empty()) {
                counts.push(("effects", format!("{:?}, {status}", place.reach).to_lowercase()));
            }
            let notes = [
                (entry.covered_by.is_some(), "covered by a grant", status.as_str()),
                (entry.attempts.len() > 1, "effects", "any, claimed more than once"),
                (entry.attested.is_some() && !entry.was_belied, "attestations", "true"),
                (entry.was_belied && entry.was_flagged, "attestations", "false, flagged"),
                (entry.was_belied && !entry.was_flagged, "attestations", "false, no evidence"),
                (
                    entry.agent.is_none() && entry.was_approved(),
                    "motions carried",
                    entry.kind.as_str(),
                ),
            ];
            let notes = notes.into_iter().filter(|(applies, ..)| *applies);
            counts.extend(notes.map(|(_, group, name)| (group, name.into())));
        }
        counts
    }
}
