//! The laws that hold at each commit.

use pawl_control::Risk;
use pawl_gate::{Act, Basis, Content, Kind, RequestId, SignedVote, Statement, Status};

use super::{
    Attempt, Breach, Entry, Event, Law, Ledger, Written,
    allowances::Scope,
    require,
    written::{Record, Transition},
};
use crate::simulate::rules::{FIELD, Place, Reach, risk_of};

impl Ledger {
    /// False for a copy of a commit that was applied before.
    pub fn is_new(&mut self, token: [u8; 16]) -> bool {
        self.tokens.insert(token)
    }

    /// The process `life` made this commit, and the store applied it at `now_ms`.
    pub fn commit(&mut self, written: Written, life: u64, now_ms: i64) -> Result<(), Breach> {
        let Written { rows, contents, records } = written;
        for row in rows {
            for event in &row.input.events {
                match event {
                    Event::Activated { policy } => {
                        let serial = self
                            .offered
                            .iter()
                            .position(|it| it.settings() == policy.settings["serial"]);
                        self.activate(serial.ok_or_else(|| unasked("a policy"))?);
                    }
                    Event::Renewed { era } => self.renew(&row.input.stream, *era),
                    Event::Requested { statement } => self.admit(statement, &contents)?,
                    Event::Voted { request, signed } => self.vote(request.as_ref(), signed)?,
                    Event::Covered { request, grant } => self.cover(request, grant)?,
                    Event::Withdrawn { request } => self.entry_mut(request)?.is_called_off = true,
                    Event::Claimed { request, attempt } => {
                        self.claim(request, *attempt, life, now_ms)?;
                    }
                    Event::Moved { request } => {
                        let entries = self.entries.values_mut();
                        let neighbours = entries.filter(|it| it.id.subject() == request.subject());
                        neighbours.for_each(|it| it.is_watched = false);
                    }
                    Event::Erased { request } => self.entry_mut(request)?.is_watched = false,
                    Event::Decided {}
                    | Event::Curtailed { .. }
                    | Event::Recovering { .. }
                    | Event::Learnt { .. } => {}
                }
            }
            for transition in &row.result {
                let Transition { request, status, .. } = transition;
                self.transition(transition, now_ms)?;
                let is_saved = records.iter().any(|it| it.statement.request == *request);
                require(is_saved, Law::ChainAgrees, || {
                    format!("the chain has {request} turn {status}, but its state was not written")
                })?;
            }
            self.chains.entry(row.input.stream).or_default().push(row.receipt);
        }
        records.iter().try_for_each(|Record { statement, status }| {
            let (id, chained) = (&statement.request, self.entry(&statement.request)?.status());
            require(*status == chained, Law::ChainAgrees, || {
                format!("{id} is stored as {status}, but its chain says {chained}")
            })
        })
    }

    fn activate(&mut self, serial: usize) {
        let (old, new) = (self.rules().clone(), self.offered[serial].clone());
        self.make_stale(|it| !new.has_generation_of(&old, it.place));
        self.narrow_grants(|place| !new.has_generation_of(&old, Some(place)));
        self.active = serial;
    }

    /// A tool's first interface begins no new era.
    fn renew(&mut self, stream: &str, era: u64) {
        if self.eras.insert(stream.into(), era) != Some(era) {
            self.make_stale(|it| it.id.subject().to_string() == stream);
            self.narrow_grants(|place| {
                stream.split_once('/').is_some_and(|(_, name)| name == place.name)
            });
        }
    }

    /// How many other requests for the same call have been sent.
    fn sent_twins(&self, entry: &Entry) -> usize {
        let is_sent_twin =
            |it: &&Entry| it.id != entry.id && it.shares_lane(entry) && !it.attempts.is_empty();
        if entry.kind == Kind::Call { self.entries().filter(is_sent_twin).count() } else { 0 }
    }

    /// A pending call gets a new statement, which starts with no approvals.
    fn restate(&mut self, id: &RequestId) -> Result<(), Breach> {
        let sent = self.sent_twins(self.entry(id)?);
        let entry = self.entry_mut(id)?;
        let is_due = entry.status() == Status::Pending && sent > entry.sent_before;
        require(is_due, Law::KeepsItsWord, || format!("{id} was overwritten by another request"))?;
        entry.sent_before = sent;
        entry.approvals.clear();
        Ok(())
    }

    fn make_stale(&mut self, is_affected: impl Fn(&Entry) -> bool) {
        self.entries.values_mut().filter(|it| is_affected(it)).for_each(|it| it.is_stale = true);
    }

    fn admit(&mut self, statement: &Statement, contents: &[Content]) -> Result<(), Breach> {
        let Statement { request: id, kind, about, requester, .. } = statement;
        if self.entries.contains_key(id) {
            return self.restate(id);
        }
        let content = contents.iter().find(|it| it.digest() == statement.content);
        let content = content.ok_or_else(|| unasked(id))?;
        let number = match &content.arguments {
            Some(arguments) => arguments[FIELD].as_i64(),
            None => content.changes.first().and_then(|change| change.after.as_i64()),
        };
        let place = Place::of(id.subject());
        let agent = matches!(kind, Kind::Change | Kind::Call).then(|| requester.name.clone());
        let risk = match (&agent, about) {
            (Some(agent), _) => {
                let ask = place.zip(number).map(|(it, number)| (agent.clone(), it.index, number));
                let is_half = place.is_some_and(Place::has_twin) && content.changes.len() < 2;
                let (.., number) =
                    ask.filter(|ask| self.asks.contains(ask)).ok_or_else(|| unasked(id))?;
                risk_of(number).filter(|_| !is_half)
            }
            (None, Some(about)) => {
                // After a detour a rollback is also assessed as a change, which can only raise its risk.
                let as_change = number.and_then(risk_of).filter(|risk| *risk == statement.risk);
                self.entry(about)?.risk.max(as_change)
            }
            (None, None) if *kind == Kind::Grant => Some(statement.risk),
            (None, None) => Some(Risk::High),
        };
        let mut entry = Entry {
            id: id.clone(),
            kind: *kind,
            needs_person: agent.is_none(),
            scope: statement.grant.as_deref().map(Scope::of),
            covered_by: None,
            sent_before: 0,
            agent,
            place,
            number,
            before: content.changes.first().and_then(|change| change.before.as_i64()),
            was_done_by_hand: false,
            attests: about.clone().zip(content.happened),
            risk,
            expires_ms: statement.created_at.unix_ms() + self.rules().expires_ms as i64,
            approvals: Default::default(),
            is_called_off: false,
            is_stale: false,
            history: Vec::new(),
            reason: None,
            basis: None,
            attempts: Vec::new(),
            landings: 0,
            reports: Vec::new(),
            attested: None,
            was_belied: false,
            was_flagged: false,
            is_watched: false,
        };
        entry.sent_before = self.sent_twins(&entry);
        entry.needs_person |= entry.sent_before > 0;
        self.entries.insert(id.clone(), entry);
        Ok(())
    }

    fn vote(&mut self, id: Option<&RequestId>, signed: &SignedVote) -> Result<(), Breach> {
        if !self.signed.contains(signed) {
            return Err(unasked(format!("{signed:?}")));
        }
        self.counted.push(signed.clone());
        let Some(id) = id else {
            self.frozen = true;
            return Ok(());
        };
        let key = self.rules().key(&signed.approver, Place::of(id.subject()));
        let entry = self.entry_mut(id)?;
        match signed.vote.act {
            Act::Approve => drop(entry.approvals.insert(signed.approver.clone(), key)),
            Act::Revoke => {
                entry.approvals.remove(&signed.approver);
                entry.is_called_off |= entry.was_approved();
            }
            _ => entry.is_called_off = true,
        }
        Ok(())
    }

    /// Why the request may not go ahead at this moment, if it may not.
    fn objection(&self, entry: &Entry, now_ms: i64) -> Option<String> {
        let Some(risk) = entry.risk else { return Some("policy denies it".into()) };
        let counts = |(name, key): &(&String, &Option<u32>)| {
            key.is_some()
                && self.rules().key(name, entry.place) == **key
                && entry.agent.as_ref() != Some(name)
        };
        let grant = entry.covered_by.as_ref().and_then(|id| self.entries.get(id));
        let live = grant.unwrap_or(entry).approvals.iter().filter(counts).count() as u32;
        let quorum = self.rules().quorum(risk).max((entry.needs_person || grant.is_some()).into());
        // A standing approval is given as the request is made, however late that commit arrives.
        let is_being_made = entry.history.is_empty();
        if entry.is_called_off {
            Some("it was rejected, revoked, cancelled or withdrawn".into())
        } else if let Some(stretch) = grant.and_then(|grant| Self::stretch(grant, entry, now_ms)) {
            Some(stretch)
        } else if entry.is_stale {
            Some("its generation has changed".into())
        } else if now_ms >= entry.expires_ms && !is_being_made {
            Some(format!("it expired {} ms before", now_ms - entry.expires_ms))
        } else {
            (live < quorum).then(|| format!("it has {live} live approvals of {quorum}"))
        }
    }

    fn claim(
        &mut self,
        id: &RequestId,
        attempt: u32,
        life: u64,
        now_ms: i64,
    ) -> Result<(), Breach> {
        let entry = self.entry(id)?;
        let objection = match entry.status() {
            _ if self.frozen => Some("the gate is frozen".into()),
            Status::Approved => self.objection(entry, now_ms),
            status => Some(format!("it is {status}")),
        };
        if let Some(why) = objection {
            return Err(Breach::new(Law::LiveApprovals, format!("{id} was claimed, but {why}")));
        }
        let is_callers = entry.place.is_some_and(|place| place.reach == Reach::Caller);
        require(
            entry.attempts.len() + 1 == attempt as usize && (attempt == 1 || !is_callers),
            Law::SendsItsClaim,
            || format!("attempt {attempt} of {id} was claimed out of turn"),
        )?;
        let is_unfinished = |it: &Entry| !it.attempts.is_empty() && it.status().is_open();
        let rival =
            self.entries().find(|it| it.id != *id && it.shares_lane(entry) && is_unfinished(it));
        if let Some(Entry { id: rival, .. }) = rival {
            let detail = format!("{id} was claimed while {rival} was unfinished");
            return Err(Breach::new(Law::LandsOnce, detail));
        }
        self.entry_mut(id)?.attempts.push(Attempt { life, is_sent: false, answer: None });
        Ok(())
    }

    fn transition(&mut self, transition: &Transition, now_ms: i64) -> Result<(), Breach> {
        let Transition { request: id, status, reason, basis } = transition;
        // The request lives on, under the statement that the next row gives it.
        if reason.as_deref() == Some("RAN_MEANWHILE") {
            return Ok(());
        }
        if *status == Status::Approved && !self.entry(id)?.was_approved() {
            self.carry(id, now_ms)?;
        }
        let is_contradicted = reason.as_deref() == Some("CONTRADICTED");
        let (commit, is_muddled) = (self.commits(), self.is_muddled(self.entry(id)?));
        let entry = self.entry_mut(id)?;
        let (was, is_attested) = (entry.status(), *basis == Some(Basis::Attested));
        let is_curtailed = entry.kind == Kind::Grant && entry.is_called_off;
        require(
            was.is_open() || was == *status || is_contradicted || is_curtailed,
            Law::KeepsItsWord,
            || format!("{id} had ended {was}, and is now {status}"),
        )?;
        require(!is_contradicted || is_muddled || entry.was_done_by_hand, Law::FlagsLies, || {
            format!("{id} is contradicted, though nobody attested anything false")
        })?;
        let is_backed = match status {
            _ if is_attested => entry.attested == Some(*status == Status::Done),
            Status::Done => entry.was_approved(),
            _ => true,
        };
        require(is_backed, Law::LiveApprovals, || format!("{id} is {status} on nobody's word"))?;
        entry.history.push((commit, *status));
        (entry.reason, entry.basis) = (reason.clone(), *basis);
        entry.was_flagged |= is_contradicted;
        entry.is_watched |= is_attested && was == Status::Unknown;
        self.check_outcome(self.entry(id)?)
    }

    /// The request has its quorum, says the gate.
    fn carry(&mut self, id: &RequestId, now_ms: i64) -> Result<(), Breach> {
        let entry = self.entry(id)?;
        if let Some(why) = self.objection(entry, now_ms) {
            return Err(Breach::new(Law::LiveApprovals, format!("{id} was approved, but {why}")));
        }
        require(self.sent_twins(entry) == entry.sent_before, Law::LiveApprovals, || {
            format!("{id} was approved by people who had not been told that the same call was sent")
        })?;
        self.require_funds(entry)?;
        if let Some((about, happened)) = entry.attests.clone() {
            let effect = self.entry_mut(&about)?;
            effect.attested = Some(happened);
            effect.was_belied |= happened != (effect.landings > 0);
        } else if entry.kind == Kind::Thaw {
            self.frozen = false;
        }
        Ok(())
    }
}

fn unasked(what: impl std::fmt::Display) -> Breach {
    Breach::new(Law::LiveApprovals, format!("{what} was stored, but nobody asked for it"))
}
