//! The laws that hold at a target.

use pawl_control::Values;
use pawl_gate::{Basis, Effect, Kind, Observation, Outcome, RequestId, Status};

use super::{Attempt, Breach, Entry, Law, Ledger, require};
use crate::simulate::rules::{FIELD, Place, Reach};

pub struct LastWrite {
    /// The value that it replaced.
    pub before: i64,
    pub is_unfinished: bool,
}

impl Ledger {
    /// The value on a scenario's target.
    pub fn held(&self, place: &Place) -> i64 {
        self.targets[place.index].number
    }

    pub fn has_landed(&self, id: &RequestId) -> bool {
        self.entry(id).is_ok_and(|entry| entry.landings > 0)
    }

    pub fn is_edited(&self, place: &Place) -> bool {
        self.targets[place.index].is_edited
    }

    /// The write that a scenario's target holds, unless a person has written over it.
    pub fn last_write(&self, place: &Place) -> Option<LastWrite> {
        let writer =
            self.targets[place.index].writer.as_ref().filter(|_| !self.is_edited(place))?;
        let entry = self.entries.get(writer)?;
        Some(LastWrite { before: entry.before?, is_unfinished: entry.status().is_open() })
    }

    /// A person writes to a scenario's target.
    pub fn edit(&mut self, place: &Place, number: i64) {
        self.targets[place.index].number = number;
        self.targets[place.index].is_edited = true;
        for entry in self.entries.values_mut().filter(|it| it.place == Some(place)) {
            entry.was_done_by_hand |= entry.number == Some(number) && entry.landings == 0;
        }
    }

    /// An attempt is about to write a fenced scenario's target. Its mark replaces the one before.
    pub fn mark(&mut self, place: &Place, effect: &Effect) {
        self.targets[place.index].mark = Some((effect.id.clone(), effect.attempt));
    }

    pub fn has_mark(&self, place: &Place, id: &RequestId, attempt: u32) -> bool {
        self.targets[place.index].mark == Some((id.clone(), attempt))
    }

    fn attempt(&mut self, Effect { id, attempt, .. }: &Effect) -> Result<&mut Attempt, Breach> {
        let claimed = self.entry_mut(id)?.attempts.get_mut((*attempt as usize).wrapping_sub(1));
        claimed.ok_or_else(|| {
            let detail = format!("attempt {attempt} of {id} was sent, but its claim is not stored");
            Breach::new(Law::SendsItsClaim, detail)
        })
    }

    /// The process `life` has called its executor.
    pub fn send(&mut self, effect: &Effect, life: u64) -> Result<(), Breach> {
        let attempt = self.attempt(effect)?;
        let is_own = attempt.life == life && !std::mem::replace(&mut attempt.is_sent, true);
        require(is_own, Law::SendsItsClaim, || {
            format!("attempt {} of {} was sent on a spent claim", effect.attempt, effect.id)
        })
    }

    /// A claim has been answered to `agent`.
    pub fn handed_to(&mut self, agent: &str, effect: &Effect) -> Result<(), Breach> {
        let is_first =
            !std::mem::replace(&mut self.attempt(effect)?.is_sent, true) && effect.attempt == 1;
        let entry = self.entry(&effect.id)?;
        let is_theirs = entry.agent.as_deref() == Some(agent)
            && entry.place.is_some_and(|it| it.reach == Reach::Caller);
        require(is_first && is_theirs, Law::SendsItsClaim, || {
            format!("{agent} was given {}, and may not run it", effect.id)
        })
    }

    /// A caller sets out to say this.
    pub fn reported(&mut self, id: &RequestId, outcome: Outcome, lies: bool) -> Result<(), Breach> {
        let entry = self.entry_mut(id)?;
        entry.reports.push(outcome);
        entry.was_belied |= lies;
        Ok(())
    }

    pub fn answer(&mut self, effect: &Effect, answer: &Observation) -> Result<(), Breach> {
        self.attempt(effect)?.answer = match answer {
            Observation::Done(_) => Some(true),
            Observation::Unknown(_) | Observation::Errored(_) => None,
            _ => Some(false),
        };
        Ok(())
    }

    pub fn land(&mut self, effect: &Effect) -> Result<(), Breach> {
        self.attempt(effect)?;
        let (id, entry) = (&effect.id, self.entry_mut(&effect.id)?);
        let number = match effect.changes.first() {
            Some(change) => change.after.as_i64(),
            None => effect.arguments[FIELD].as_i64(),
        };
        require(number == entry.number, Law::SendsItsClaim, || {
            format!("{id} landed {number:?}, but {:?} was approved", entry.number)
        })?;
        let written = Values::default().with_changes(&effect.changes);
        let whole =
            entry.place.filter(|it| !it.is_tool).zip(number).map(|(it, number)| it.holding(number));
        require(whole.is_none_or(|whole| whole == written), Law::SendsItsClaim, || {
            format!("{id} landed only a part of its change: {written:?}")
        })?;
        entry.landings += 1;
        entry.was_belied |= entry.attested == Some(false);
        require(entry.landings == 1, Law::LandsOnce, || format!("{id} landed twice"))?;
        if let Some((place, number)) = entry.place.zip(number) {
            let target = &mut self.targets[place.index];
            target.number = number;
            target.is_edited = false;
            target.writer = Some(id.clone());
        }
        self.check_outcome(self.entry(id)?)
    }

    /// Whether a false attestation bears on it. On a scenario any does: the target may then hold a
    /// value that the gate takes for another request's.
    pub(super) fn is_muddled(&self, entry: &Entry) -> bool {
        match entry.kind {
            Kind::Call => entry.was_belied,
            _ => self.entries().any(|it| it.was_belied && it.place == entry.place),
        }
    }

    pub(super) fn check_outcome(&self, entry: &Entry) -> Result<(), Breach> {
        let Entry { id, landings, .. } = entry;
        let has_target = matches!(entry.kind, Kind::Change | Kind::Call | Kind::Rollback)
            && entry.place.is_some_and(|place| place.reach != Reach::Nowhere);
        let is_true = match entry.status() {
            _ if entry.basis == Some(Basis::Attested) => true,
            Status::Done if entry.basis == Some(Basis::Reported) => {
                entry.reports.contains(&Outcome::Done)
            }
            Status::Failed if entry.basis == Some(Basis::Reported) => {
                entry.reports.contains(&Outcome::Failed)
            }
            Status::Approved | Status::Unknown | Status::Errored => true,
            Status::Done => {
                *landings > 0 || !has_target || entry.was_done_by_hand || self.is_muddled(entry)
            }
            Status::Failed => *landings == 0,
            _ => entry.attempts.is_empty(),
        };
        require(is_true, Law::TrueOutcome, || {
            let (status, claims) = (entry.status(), entry.attempts.len());
            format!("{id} is {status}, with {claims} claims and {landings} landings")
        })
    }
}
