//! What all requests share: being made, found, shown, lapsing and ending.

use pawl_control::{Assessment, Risk};
use pawl_receipts::Digest;
use serde_json::Value;

use super::{Stop, Tx, refuse, timestamp};
use crate::{
    Basis, Bulk, Content, Draft, Kind, Repeat, Request, RequestId, Requester, Statement, Status,
    effects::{
        journal::{Event, Transition},
        model::{id::not_found, statement::STATEMENT_VERSION},
        policy::terms::DAY_MS,
        records::{
            Lane, OWN, Phase, Progress, Record, TIMERS, change_key, content_key, lane_key,
            open_prefix, outline_key, own_queue, queue, record_key, result_key,
        },
        refusal::clip,
    },
    stored::{canonical, encode},
};

/// Work that is due at once is scheduled this long ago, so that no clock that is set back can hold it.
const LONG_AGO_MS: i64 = 3_653 * DAY_MS;

/// What a statement says beyond what the transaction knows.
pub(super) struct Ask<'a> {
    pub(super) id: RequestId,
    pub(super) nonce: String,
    pub(super) created_ms: i64,
    pub(super) kind: Kind,
    pub(super) about: Option<RequestId>,
    pub(super) requester: &'a Requester,
    pub(super) assessment: Assessment,
    /// A standing approval does not cover it.
    pub(super) needs_person: bool,
    pub(super) baseline: u64,
}

/// A status, and why.
pub(super) struct Ending<'a>(pub(super) Status, pub(super) &'a str, pub(super) &'a str);

impl Tx<'_> {
    pub(super) fn draw_up(&self, ask: Ask<'_>, mut content: Content) -> Result<Draft, Stop> {
        let (terms, limits) = (self.terms()?, self.policy()?.document().limits);
        let risk: Risk = ask.assessment.risk();
        let expires_ms = ask.created_ms + terms.expires_ms;
        content.reasons = ask.assessment.reasons().map(Into::into).collect();
        let statement = Statement {
            version: STATEMENT_VERSION,
            gate: self.active.gate.clone(),
            request: ask.id,
            nonce: ask.nonce,
            kind: ask.kind,
            about: ask.about,
            requester: ask.requester.clone(),
            content: content.digest(),
            target: terms.target.as_ref().map(|target| target.description.clone()),
            risk,
            code: ask.assessment.code().into(),
            quorum: self.policy()?.quorum(self.subject, risk).max(ask.needs_person.into()),
            generation: terms.generation,
            era: self.head.era,
            baseline: ask.baseline,
            created_at: timestamp(ask.created_ms)?,
            expires_at: timestamp(expires_ms)?,
            retain_until: timestamp(expires_ms + limits.retention_ms)?,
        };
        Ok(Draft { statement, content })
    }

    /// Makes `draft` a request, and gives it with the size of its content. The caller gives it its first status, and saves it.
    pub(super) fn admit(&mut self, draft: &Draft, call: Option<Digest>) -> (Record, Bulk) {
        let Draft { statement, content } = draft;
        self.head.last_id = self.head.last_id.max(statement.request.number());
        let json = canonical(content);
        let bulk = Bulk::of(&json);
        self.write().put(content_key(&statement.request), json);
        self.events.push(Event::Requested { statement: Box::new(statement.clone()) });
        let mut record = Record {
            statement: statement.clone(),
            digest: statement.digest(),
            status: Status::Pending,
            reason: None,
            detail: None,
            basis: None,
            approvals: Vec::new(),
            revoked: Vec::new(),
            open_key: None,
            call,
            effect: Progress::default(),
            timeline: Vec::new(),
        };
        record.note(self.now, "proposed", Some(&statement.requester.name));
        (record, bulk)
    }

    /// Lists `record` as open under `key`, by which the same ask finds it again.
    pub(super) fn list_as_open(&mut self, record: &mut Record, key: String) {
        self.write().put_listed(&key, encode(record.id()));
        record.open_key = Some(key);
    }

    /// The request as it was stored, even if it has lapsed since.
    pub(super) fn stored(&self, id: &RequestId) -> Result<Record, Stop> {
        Ok(self.get(&record_key(id))?.ok_or_else(|| not_found(&id.to_string()))?)
    }

    /// The request as it stands. No lapsed request gets past here, on any path.
    pub(super) fn current(&self, id: &RequestId) -> Result<Record, Stop> {
        let record = self.stored(id)?;
        self.require_current(&record).map(|()| record)
    }

    pub(super) fn require_current(&self, record: &Record) -> Result<(), Stop> {
        let can_restore = record.effect.phase == Some(Phase::Restoring) && self.can_restore(record);
        if self.lapse_of(record)?.is_some() || self.is_abandoned(record) || can_restore {
            return Err(Stop::Lapsed(record.id().clone()));
        }
        Ok(())
    }

    /// Why a request that is not on its way to the target can no longer go there, if it cannot.
    pub(super) fn lapse_of(&self, record: &Record) -> Result<Option<Ending<'static>>, Stop> {
        let is_pending = record.status == Status::Pending;
        if !is_pending && !matches!(record.effect.phase, Some(Phase::Ready { .. })) {
            return Ok(None);
        }
        let statement = &record.statement;
        Ok(if statement.era != self.head.era {
            Some(Ending(
                Status::Stale,
                "POLICY_CHANGED",
                "its policy or target has changed since; ask again",
            ))
        } else if is_pending
            && self.baseline(statement.kind, statement.about.as_ref())? != Some(statement.baseline)
        {
            Some(Ending(
                Status::Stale,
                "STALE_BASELINE",
                "what it was assessed against has changed since; ask again",
            ))
        } else if self.now >= statement.expires_at {
            Some(Ending(
                Status::Expired,
                "EXPIRED",
                "it was not approved and sent in time; ask again",
            ))
        } else {
            None
        })
    }

    /// The state that a request of this kind is assessed against. It only ever rises.
    pub(super) fn baseline(
        &self,
        kind: Kind,
        about: Option<&RequestId>,
    ) -> Result<Option<u64>, Stop> {
        Ok(match (kind, about) {
            (Kind::Thaw, _) => Some(self.active.switches),
            (Kind::Resolve, Some(about)) => Some(self.stored(about)?)
                .filter(|it| it.status == Status::Unknown)
                .map(|it| it.effect.doubts),
            _ => Some(self.policy_version()),
        })
    }

    /// Stores what [`current`](Self::current) found.
    pub(crate) fn lapse(&mut self, id: &RequestId) -> Result<(), Stop> {
        let mut record = self.stored(id)?;
        match self.lapse_of(&record)? {
            Some(ending) => self.call_off(&mut record, ending)?,
            None if self.is_abandoned(&record) => self.abandon(&mut record),
            None => {
                self.leave_lane(&mut record)?;
                // Even if no value moves, the head has changed, and that takes a receipt.
                self.transitions.push(transition(&record));
            }
        }
        if record.status == Status::Unknown {
            return self.conclude(record, self.content(id)?).map(drop);
        }
        self.save(&mut record);
        Ok(())
    }

    /// Ends a request of which no attempt can land. One that was ever sent has `failed`: the other
    /// endings say that it never was.
    pub(super) fn call_off(
        &mut self,
        record: &mut Record,
        Ending(status, reason, detail): Ending<'_>,
    ) -> Result<(), Stop> {
        let was_sent = !record.effect.attempts.is_empty();
        record.basis = was_sent.then_some(Basis::Observed);
        self.end(record, Ending(if was_sent { Status::Failed } else { status }, reason, detail))
    }

    pub(super) fn end(&mut self, record: &mut Record, ending: Ending<'_>) -> Result<(), Stop> {
        self.set_status(record, ending);
        record.effect.workflow = None;
        self.leave_lane(record)
    }

    /// An empty reason or detail is none.
    pub(super) fn set_status(
        &mut self,
        record: &mut Record,
        Ending(status, reason, detail): Ending<'_>,
    ) {
        record.status = status;
        record.reason = (!reason.is_empty()).then(|| reason.into());
        record.detail = (!detail.is_empty()).then(|| clip(detail));
        record.note(self.now, status.as_str(), None);
        self.transitions.push(transition(record));
    }

    /// Writes the request. Its outbox entry and its place in the open list follow from its state,
    /// so they cannot disagree with it.
    pub(super) fn save(&mut self, record: &mut Record) {
        if !record.status.is_open() {
            if let Some(key) = record.open_key.take() {
                self.write().delete(key);
            }
        } else if record.open_key.is_none() {
            let agent = Some(&*record.statement.requester.name)
                .filter(|_| record.statement.kind.is_by_agent());
            self.list_as_open(record, format!("{}{}", open_prefix(agent), record.id()));
        }
        let effect = &record.effect;
        let queue = |verb| queue(verb, self.subject, effect.machine.as_deref());
        let next = match effect.phase {
            Some(Phase::Ready { due }) => Some((queue("send"), due)),
            Some(Phase::InFlight { until: due } | Phase::Looking { due, .. }) => {
                Some((queue("look"), due))
            }
            Some(Phase::Restoring) => Some((TIMERS.into(), self.now_ms())),
            Some(Phase::Held | Phase::Contradicted) => None,
            None if record.status == Status::Pending => {
                Some((TIMERS.into(), record.statement.expires_at.unix_ms()))
            }
            None => effect.watch.map(|watch| (queue("look"), watch.due)),
        };
        let now = self.now_ms();
        self.aftermath.work_is_due |= next.as_ref().is_some_and(|(_, due)| *due <= now);
        let next =
            next.map(|(queue, due)| (queue, if due <= now { due - LONG_AGO_MS } else { due }));
        let key = record.id().suffix();
        if let Some(process) = record.statement.process()
            && record.status != Status::Pending
        {
            let own_queue = own_queue(self.subject, process);
            let own_key = format!("{key}{OWN}");
            match (effect.phase, &next) {
                (Some(Phase::Ready { .. }), Some((_, due))) => {
                    self.write().schedule(own_key, own_queue, *due)
                }
                _ => self.write().unschedule(own_key),
            };
        }
        match next {
            Some((queue, due)) => self.write().schedule(key, queue, due),
            None => self.write().unschedule(key),
        }
        .put_listed(record_key(record.id()), encode(record));
    }

    pub(super) fn lane(&self, call: Option<Digest>) -> Result<Lane, Stop> {
        match call {
            Some(call) => Ok(self.get(&lane_key(call))?.unwrap_or_default()),
            None => Ok(self.head.lane.clone()),
        }
    }

    fn set_lane(&mut self, call: Option<Digest>, lane: Lane) {
        match call {
            Some(call) => self.put(lane_key(call), &lane),
            None => self.head.lane = lane,
        }
    }

    /// The lane, once whatever has lapsed in it is gone.
    pub(super) fn current_lane(&self, call: Option<Digest>) -> Result<Lane, Stop> {
        let lane = self.lane(call)?;
        lane.unfinished.iter().try_for_each(|id| self.current(id).map(drop))?;
        Ok(lane)
    }

    /// An unfinished effect comes first.
    pub(super) fn require_free_lane(&self, call: Option<Digest>) -> Result<(), Stop> {
        match self.current_lane(call)?.unfinished.first() {
            Some(id) => refuse(
                "BLOCKED",
                format!(
                    "the effect of {id} is unfinished, and comes first; try again once it has ended"
                ),
            ),
            None => Ok(()),
        }
    }

    pub(super) fn enter_lane(&mut self, record: &mut Record, phase: Phase) -> Result<(), Stop> {
        if record.effect.phase.replace(phase).is_none() {
            let mut lane = self.lane(record.call)?;
            lane.unfinished.push(record.id().clone());
            self.head.unfinished += 1;
            self.set_lane(record.call, lane);
        }
        Ok(())
    }

    fn leave_lane(&mut self, record: &mut Record) -> Result<(), Stop> {
        if record.effect.phase.is_none() {
            return Ok(());
        }
        if record.status != Status::Done && !self.restore(record)? {
            record.effect.phase = Some(Phase::Restoring);
            return Ok(());
        }
        record.effect.phase = None;
        let mut lane = self.lane(record.call)?;
        lane.unfinished.retain(|id| id != record.id());
        if record.call.is_some() && !record.effect.attempts.is_empty() {
            lane.last = Some(Repeat { request: record.id().clone(), at: self.now });
        }
        self.head.unfinished = self.head.unfinished.saturating_sub(1);
        self.set_lane(record.call, lane);
        Ok(())
    }

    /// The last call in this lane, if it is recent.
    pub(super) fn recent_call(&self, call: Option<Digest>) -> Result<Option<Repeat>, Stop> {
        let window = self.sight.policy.document().limits.repeat_window_ms;
        Ok(self.lane(call)?.last.filter(|last| self.now_ms() - last.at.unix_ms() < window))
    }

    pub(super) fn content(&self, id: &RequestId) -> Result<Option<Content>, Stop> {
        self.get(&content_key(id))
    }

    pub(crate) fn result(&self, id: &RequestId) -> Result<Option<Value>, Stop> {
        self.stored(id)?;
        self.get(&result_key(id))
    }

    /// The size of a record of this stream that was read, without parsing it.
    pub(crate) fn bulk(&self, key: &str) -> Bulk {
        self.sight.view.record(&self.stream, key).map(Bulk::of).unwrap_or_default()
    }

    pub(crate) fn erase(&mut self, id: &RequestId) -> Result<Request, Stop> {
        self.policy()?;
        let mut record = self.current(id)?;
        if record.status.is_open() {
            return refuse(
                "STILL_OPEN",
                format!("{id} is {}; only a request that has ended can be erased", record.status),
            );
        }
        // An unfinished rollback may need the change, to put its values back.
        self.require_free_lane(None)?;
        if self.content(id)?.is_some() {
            self.write()
                .delete(content_key(id))
                .delete(change_key(id))
                .delete(result_key(id))
                .delete(outline_key(id));
            self.set_outline(id, None);
            (record.detail, record.effect.watch) = (None, None);
            record.note(self.now, "erased", None);
            self.events.push(Event::Erased { request: id.clone() });
        }
        self.conclude(record, None)
    }
}

fn transition(record: &Record) -> Transition {
    Transition {
        request: record.id().clone(),
        status: record.status,
        reason: record.reason.clone(),
        basis: record.basis,
    }
}
