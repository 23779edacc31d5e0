//! What a worker does next for a request, and the one commit that lets it send.

use std::sync::atomic::Ordering::Relaxed;

use pawl_control::Values;

use super::{Stop, Tx, lifecycle::Ending, refuse, vote::is_whole};
use crate::{
    Act, Basis, Bulk, Content, Effect, Refusal, RequestId, SignedVote, Statement, Status,
    effects::{
        journal::Event,
        policy::{subjects::Outlet, terms::DAY_MS},
        records::{ALIVE, Alive, Attempt, PROCESSES, Phase, Record, content_key, queue},
        refusal::clip,
    },
};

/// A worker waits out a pause this short itself, and leaves a longer one to the outbox.
const SHORT_PAUSE_MS: i64 = 2_000;
pub(super) const LONGEST_BACKOFF_MS: i64 = 300_000;

/// How long a running dispatcher is given to pick a lapsed claim up.
const GRACE_MS: i64 = 5_000;

pub(crate) enum Step {
    /// Nothing, for this worker and for now.
    Idle,
    /// Ask again after this many milliseconds.
    Pause(i64),
    /// Make room for arguments of this size, and ask again.
    MakeRoom(Bulk),
    /// Observe the target before this attempt, and ask again.
    Inspect(Outlet, u32),
    /// The claim is this worker's once the commit is known to be applied.
    Send(Outlet, Effect),
    /// Look for the attempt, and send nothing.
    Look(Outlet, Effect),
}

/// What the target held just before an attempt.
pub(crate) struct Inspection {
    /// The attempt must go where the inspection went.
    pub(crate) outlet: Outlet,
    pub(crate) attempt: u32,
    pub(crate) observed: Result<Option<Values>, String>,
}

impl Tx<'_> {
    pub(crate) fn next_step(
        &mut self,
        id: &RequestId,
        inspection: Option<&Inspection>,
        has_room: bool,
    ) -> Result<Step, Stop> {
        let mut record = self.stored(id)?;
        // This worker is about to look, so an effect in flight is not abandoned after all.
        if !self.is_abandoned(&record) {
            self.require_current(&record)?;
        }
        let now = self.now_ms();
        let due = match (record.effect.phase, record.effect.watch) {
            (Some(Phase::Ready { due }), _) if due > now && due - now <= SHORT_PAUSE_MS => {
                return Ok(Step::Pause(due - now));
            }
            (
                Some(
                    Phase::Ready { due }
                    | Phase::InFlight { until: due }
                    | Phase::Looking { due, .. },
                ),
                _,
            ) => due,
            (None, Some(watch)) => watch.due,
            _ => return Ok(Step::Idle),
        };
        let is_elsewhere = record
            .effect
            .machine
            .as_ref()
            .is_some_and(|machine| *machine != self.sight.setup.machine);
        let is_first = record.effect.attempts.is_empty();
        if is_elsewhere || (due > now && !is_first) {
            return Ok(Step::Idle);
        }
        let outlet = self.policy()?.outlet(self.subject);
        if self.leave_to_its_session(&record)? {
            return Ok(Step::Idle);
        }
        let bulk = self.bulk(&content_key(id));
        if !has_room && !bulk.is_small() {
            return Ok(Step::MakeRoom(bulk));
        }
        let content = self.content(id)?;
        if record.effect.phase.is_none() && (content.is_none() || !self.keeps_watch(&record)) {
            record.effect.watch = None;
            self.save(&mut record);
            return Ok(Step::Idle);
        }
        let Some(outlet) = outlet else { return Ok(Step::Idle) };
        if let Err(cause) = self.sight.setup.ready(outlet) {
            return refuse(
                "TARGET_NOT_READY",
                clip(&format!("this process cannot reach the target of {id}: {cause}")),
            );
        }
        match record.effect.phase {
            Some(Phase::Ready { .. })
                if content.as_ref().is_some_and(|it| is_whole(&record, it)) =>
            {
                self.claim(record, content, outlet, inspection)
            }
            Some(Phase::Ready { .. }) => {
                let detail = "the stored request is not the one that was signed";
                self.give_up(record, Ending(Status::Stale, "CONTENT_CHANGED", detail))
            }
            _ => Ok(self.look(record, content, outlet)),
        }
    }

    /// Whether the call belongs to a session of another process that lives, and so is not for this
    /// one to send. If so, it comes due for others again when that process's word runs out.
    fn leave_to_its_session(&mut self, record: &Record) -> Result<bool, Stop> {
        if !matches!(record.effect.phase, Some(Phase::Ready { .. })) {
            return Ok(false);
        }
        let Some(until) = self.other_session_until(&record.statement)? else { return Ok(false) };
        let queue = queue("send", self.subject, record.effect.machine.as_deref());
        self.write().schedule(record.id().suffix(), queue, until);
        Ok(true)
    }

    /// If the call belongs to another process that lives: until when that is known to.
    pub(super) fn other_session_until(&self, statement: &Statement) -> Result<Option<i64>, Stop> {
        let Some(process) = statement.process().filter(|it| *it != self.sight.setup.process) else {
            return Ok(None);
        };
        let alive: Alive = self.get_in(PROCESSES, ALIVE)?.unwrap_or_default();
        Ok(alive.until(process, self.now_ms()))
    }

    /// An approval that completes the quorum, and the claim of its first attempt, each with its own
    /// receipt. In any other case it refuses and so writes nothing: take the two steps apart then.
    pub(crate) fn approve_and_claim(
        &mut self,
        id: &RequestId,
        signed: &SignedVote,
    ) -> Result<Step, Stop> {
        let apart =
            || Stop::from(Refusal::new("NOT_AT_ONCE", "it cannot be claimed with its approval"));
        let outlet =
            self.policy()?.outlet(self.subject).filter(|it| !it.has_sessions).ok_or_else(apart)?;
        let (mut record, content) = (self.current(id)?, self.content(id)?);
        self.count(&mut record, content.as_ref(), signed)?;
        if !matches!(
            (signed.vote.act, record.effect.phase),
            (Act::Approve, Some(Phase::Ready { .. }))
        ) {
            return Err(apart());
        }
        self.sign_off(Act::Approve.as_str());
        match self.claim(record, content, outlet, None)? {
            send @ Step::Send(..) => Ok(send),
            _ => Err(apart()),
        }
    }

    pub(super) fn keeps_watch(&self, record: &Record) -> bool {
        record.effect.watch.is_some_and(|watch| {
            record.statement.era == self.head.era
                && watch.version == self.policy_version()
                && self.now_ms() - watch.since < DAY_MS
        })
    }

    /// Ends a silent worker's claim before anything looks: a fenced executor relies on that order.
    fn look(&mut self, mut record: Record, content: Option<Content>, outlet: &Outlet) -> Step {
        if let Some(Phase::InFlight { .. }) = record.effect.phase {
            self.end_claim(&mut record, self.sight.lease_ms());
            self.save(&mut record);
        }
        Step::Look(outlet.clone(), effect(&record, content, record.effect.attempts.len() as u32))
    }

    fn end_claim(&mut self, record: &mut Record, next_look_in_ms: i64) {
        let now = self.now_ms();
        record.effect.phase = Some(Phase::Looking { since: now, due: now + next_look_in_ms });
        if let Some(workflow) = &mut record.effect.workflow {
            workflow.recover(now);
        }
        record.note(self.now, "recovering", Some(&self.sight.setup.machine));
        let attempt = record.effect.attempts.len() as u32;
        self.events.push(Event::Recovering { request: record.id().clone(), attempt });
    }

    /// Its worker is silent and no other has come to look, perhaps because its machine is gone.
    pub(super) fn is_abandoned(&self, record: &Record) -> bool {
        let Some(Phase::InFlight { until: due } | Phase::Looking { due, .. }) = record.effect.phase
        else {
            return false;
        };
        record.status == Status::Approved && self.now_ms() - due > GRACE_MS
    }

    /// Says that the outcome is unknown, so that people can resolve it. A worker may still look.
    pub(super) fn abandon(&mut self, record: &mut Record) {
        if let Some(Phase::InFlight { .. }) = record.effect.phase {
            self.end_claim(record, 0);
        }
        record.effect.doubts += 1;
        let detail = "its worker fell silent, and no other has looked at the target yet";
        self.set_status(record, Ending(Status::Unknown, "OUTCOME_UNKNOWN", detail));
    }

    /// Everything is checked again here, and the commit relies on the streams that say so. Expiry,
    /// generation and content were checked on the way in.
    fn claim(
        &mut self,
        mut record: Record,
        content: Option<Content>,
        outlet: &Outlet,
        inspection: Option<&Inspection>,
    ) -> Result<Step, Stop> {
        if self.active.frozen {
            // The entry may have been leased just before the freeze. It must be due at the thaw.
            return Ok(self.put_off(record, 0, None));
        }
        if self.lane(record.call)?.unfinished.len() > 1 {
            return Ok(self.put_off(record, 1_000, Some("a reopened effect comes first")));
        }
        if content.as_ref().is_some_and(|content| !content.is_in_order()) {
            return refuse(
                "TARGET_NOT_READY",
                "this program would send the call's keys in another order than was signed; build it with serde_json's preserve_order",
            );
        }
        let attempt = record.effect.attempts.len() as u32 + 1;
        let effect = effect(&record, content, attempt);
        let (outlet, observed) = match inspection.filter(|it| it.attempt == attempt) {
            Some(inspection) => (inspection.outlet.clone(), &inspection.observed),
            None => {
                let is_ours = record.statement.process() == Some(&self.sight.setup.process);
                let outlet = outlet.for_attempt(!is_ours);
                if !outlet.blind.load(Relaxed) {
                    return Ok(Step::Inspect(outlet, attempt));
                }
                (outlet, &Ok(None))
            }
        };
        if !self.has_quorum(&record)? {
            return self.give_up(
                record,
                Ending(
                    Status::Stale,
                    "APPROVAL_INVALID",
                    "an approval no longer verifies against today's approvers; ask again",
                ),
            );
        }
        match observed.as_ref().map(|values| effect.drift_in(values.as_ref()?)) {
            Ok(None) => {}
            Ok(Some(drift)) => {
                record.basis = Some(Basis::Observed);
                self.end(&mut record, Ending(Status::Failed, "DRIFT", &drift_advice(&drift)))?;
                self.save(&mut record);
                return Ok(Step::Idle);
            }
            Err(cause) => {
                let pause =
                    backoff(self.now_ms() - record.statement.created_at.unix_ms()).min(15_000);
                return Ok(self.put_off(
                    record,
                    pause,
                    Some(&format!("the target cannot be observed: {cause}")),
                ));
            }
        }
        let now = self.now_ms();
        if !record.effect.workflow.as_mut().is_some_and(|workflow| workflow.reserve(now)) {
            return self.give_up(
                record,
                Ending(
                    Status::Expired,
                    "EXPIRED",
                    "its authorization ran out before it was sent; ask again",
                ),
            );
        }

        let machine = &self.sight.setup.machine;
        self.commit.deadline(record.statement.expires_at.unix_ms());
        record.effect.phase = Some(Phase::InFlight { until: now + self.sight.lease_ms() });
        record.effect.attempts.push(Attempt::default());
        record.effect.machine = outlet.target.identity.local.then(|| machine.clone());
        record.detail = None;
        record.note(self.now, "claimed", Some(machine));
        self.events.push(Event::Claimed {
            request: record.id().clone(),
            attempt,
            machine: machine.clone(),
        });
        self.save(&mut record);
        Ok(Step::Send(outlet, effect))
    }

    /// Verifies each proof anew. A process that lacks a verifier refuses, and leaves it to another.
    fn has_quorum(&self, record: &Record) -> Result<bool, Stop> {
        let mut approvers = std::collections::BTreeSet::new();
        for approval in self.standing(self.policy()?, record) {
            let (signed, verifier) =
                (&approval.signed, self.sight.setup.verifier(&approval.signed.scheme)?);
            let is_for_this =
                signed.vote.act == Act::Approve && signed.vote.digest == record.digest;
            if is_for_this
                && !record.revoked.contains(&signed.approver)
                && verifier.verify_at(&self.active.gate, &approval.key, signed).is_ok()
            {
                approvers.insert(&signed.approver);
            }
        }
        let quorum =
            record.statement.quorum.max(self.policy()?.quorum(self.subject, record.statement.risk));
        Ok(approvers.len() >= quorum as usize)
    }

    fn put_off(&mut self, mut record: Record, pause_ms: i64, why: Option<&str>) -> Step {
        record.effect.phase = Some(Phase::Ready { due: self.now_ms() + pause_ms });
        record.detail = why.map(clip).or(record.detail.take());
        self.save(&mut record);
        Step::Idle
    }

    fn give_up(&mut self, mut record: Record, ending: Ending<'_>) -> Result<Step, Stop> {
        self.call_off(&mut record, ending)?;
        self.save(&mut record);
        Ok(Step::Idle)
    }

    /// Whether `attempt` may still be sent.
    pub(crate) fn is_live(&self, id: &RequestId, attempt: u32) -> Result<bool, Stop> {
        let effect = self.stored(id)?.effect;
        Ok(holds_claim(&effect, attempt) && !effect.cancelled)
    }

    /// Keeps the claim of a worker that is still at it. False once the claim is over.
    pub(crate) fn renew(&mut self, id: &RequestId, attempt: u32) -> Result<bool, Stop> {
        let mut record = self.stored(id)?;
        let holds = holds_claim(&record.effect, attempt);
        if holds {
            record.effect.phase =
                Some(Phase::InFlight { until: self.now_ms() + self.sight.lease_ms() });
            self.save(&mut record);
        }
        Ok(holds)
    }
}

fn holds_claim(effect: &crate::effects::records::Progress, attempt: u32) -> bool {
    matches!(effect.phase, Some(Phase::InFlight { .. }))
        && effect.attempts.len() == attempt as usize
}

fn effect(record: &Record, content: Option<Content>, attempt: u32) -> Effect {
    let (changes, arguments) =
        content.map(|it| (it.changes, it.arguments.unwrap_or_default())).unwrap_or_default();
    Effect { id: record.id().clone(), attempt, approvers: record.approvers(), changes, arguments }
}

pub(super) fn drift_advice(drift: &str) -> String {
    format!("nothing was written: {drift:.400}; mend the target, or adopt what it holds")
}

/// The pause before the next look at something that has been in doubt for `age_ms`.
pub(super) fn backoff(age_ms: i64) -> i64 {
    (age_ms / 2).clamp(250, LONGEST_BACKOFF_MS)
}
