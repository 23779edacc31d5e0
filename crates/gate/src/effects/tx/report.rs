//! What is learnt about an attempt, from its worker, from a look or from people.

use pawl_contracts::Observation as Seen;
use serde_json::Value;

use super::{
    Stop, Tx,
    arguments::fits,
    claim::{backoff, drift_advice},
    lifecycle::Ending,
};
use crate::{
    Basis, Content, Error, Finding, Observation, Request, RequestId, Status,
    effects::{
        journal::{Event, Source, result_digest},
        records::{Phase, Record, Watch, result_key},
        refusal::clip,
        workflow,
    },
};

/// One piece of knowledge about an attempt.
#[derive(Debug)]
pub(crate) struct Evidence {
    source: Source,
    kind: Kind,
    detail: String,
    result: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Happened,
    Errored,
    /// It did not happen, for this reason, and trying again would not help.
    Refused(&'static str),
    /// It did not happen and no longer can, so another attempt is safe.
    Void(Seen),
    Unknown,
    Unobservable,
}

impl Evidence {
    pub(crate) fn answer(observation: Observation, is_call: bool) -> Self {
        let (kind, detail, result) = match observation {
            Observation::Done(result) => (Kind::Happened, String::new(), result),
            Observation::Errored(result) if is_call => (Kind::Errored, String::new(), Some(result)),
            Observation::Errored(result) => {
                (Kind::Unknown, "the target answered with an error".into(), Some(result))
            }
            Observation::NoEffect(why) => (Kind::Refused("NO_EFFECT"), why, None),
            Observation::Drift(drift) => (Kind::Refused("DRIFT"), drift_advice(&drift), None),
            Observation::NotSubmitted(why) => (Kind::Void(Seen::NotSubmitted), why, None),
            Observation::Unknown(why) => (Kind::Unknown, why, None),
        };
        Self::new(Source::Worker, kind, detail, result)
    }

    /// "I looked and it is not there" is proof only behind a fence.
    pub(crate) fn finding(finding: Finding, is_fenced: bool) -> Self {
        let (kind, detail, result) = match finding {
            Finding::Happened(result) => (Kind::Happened, String::new(), result),
            Finding::Absent if is_fenced => {
                (Kind::Void(Seen::NoEffect), "the attempt was lost before it landed".into(), None)
            }
            Finding::Absent => {
                (Kind::Unknown, "it is not on the target, but may still land".into(), None)
            }
            Finding::Inconclusive(why) => (Kind::Unknown, why, None),
            Finding::Unobservable => {
                (Kind::Unobservable, "the target cannot be observed".into(), None)
            }
        };
        Self::new(Source::Look, kind, detail, result)
    }

    fn new(source: Source, kind: Kind, detail: String, result: Option<Value>) -> Self {
        match result {
            Some(result) if !fits(&result) => Self {
                source,
                kind,
                detail: "its result was not kept: it is over 1 MiB, nests more than 64 deep, or has a reserved key"
                    .into(),
                result: None,
            },
            result => Self { source, kind, detail: clip(&detail), result },
        }
    }

    fn happened(&self) -> Option<bool> {
        match self.kind {
            Kind::Happened => Some(true),
            Kind::Refused(_) | Kind::Void(_) => Some(false),
            Kind::Errored | Kind::Unknown | Kind::Unobservable => None,
        }
    }

    fn seen(&self) -> Seen {
        match self.kind {
            Kind::Happened => Seen::Succeeded,
            Kind::Refused(_) => Seen::NoEffect,
            Kind::Void(seen) => seen,
            Kind::Errored | Kind::Unknown | Kind::Unobservable => Seen::Unknown,
        }
    }
}

/// What follows a report, for its worker.
pub(crate) enum Sequel {
    Soon,
    /// Nothing, or nothing that is worth waiting for.
    Later,
    Ended(Box<Request>),
}

impl Tx<'_> {
    /// Takes evidence under any policy, and while frozen.
    pub(crate) fn report(
        &mut self,
        id: &RequestId,
        attempt: u32,
        evidence: &Evidence,
    ) -> Result<Sequel, Stop> {
        let (mut record, content) = (self.stored(id)?, self.content(id)?);
        let is_latest = record.effect.attempts.len() == attempt as usize;
        let index = (attempt as usize).saturating_sub(1);
        let known =
            record.effect.attempts.get_mut(index).ok_or_else(|| {
                Error::missing(&self.stream, &format!("attempt {attempt} of {id}"))
            })?;
        if evidence.source == Source::Worker && std::mem::replace(&mut known.answered, true) {
            return Ok(Sequel::Later);
        }
        let concluded = known.happened;
        let is_awaited = is_latest
            && matches!(
                record.effect.phase,
                Some(Phase::InFlight { .. } | Phase::Looking { .. } | Phase::Held)
            );
        if is_awaited {
            self.take(&mut record, content.as_ref(), evidence)?;
        } else if !self.take_late(&mut record, content.as_ref(), attempt, concluded, evidence)? {
            return Ok(Sequel::Later);
        }
        let has_more = match record.effect.phase {
            Some(Phase::Ready { .. }) => is_awaited,
            Some(Phase::Looking { due, .. }) => due <= self.now_ms(),
            _ => false,
        };
        Ok(match self.conclude(record, content)? {
            _ if has_more => Sequel::Soon,
            request if request.status.is_open() => Sequel::Later,
            request => Sequel::Ended(Box::new(request)),
        })
    }

    /// Evidence about the attempt that the request is waiting on.
    fn take(
        &mut self,
        record: &mut Record,
        content: Option<&Content>,
        evidence: &Evidence,
    ) -> Result<(), Stop> {
        let (now, detail) = (self.now_ms(), evidence.detail.as_str());
        let is_fruitless_look = evidence.source == Source::Look && evidence.happened().is_none();
        // Looking again and learning nothing is not news.
        if !(is_fruitless_look && record.status == Status::Unknown) {
            self.learn(record, content, record.effect.attempts.len() as u32, evidence, None)?;
        }
        if let Some(attempt) = record.effect.attempts.last_mut() {
            attempt.happened = evidence.happened();
        }
        let ending = match evidence.kind {
            Kind::Happened => Ending(Status::Done, "", detail),
            Kind::Errored => Ending(Status::Errored, "TOOL_ERROR", detail),
            Kind::Refused(reason) => Ending(Status::Failed, reason, detail),
            Kind::Void(_) => return self.try_again(record, detail),
            Kind::Unknown | Kind::Unobservable if is_fruitless_look => {
                self.doubt(record, evidence);
                return Ok(());
            }
            Kind::Unknown | Kind::Unobservable => {
                // A look may settle it at once, so it is not `unknown` before one has been tried.
                if let Some(Phase::InFlight { .. }) = record.effect.phase {
                    record.effect.phase = Some(Phase::Looking { since: now, due: now });
                    record.detail = Some(detail.into());
                }
                return Ok(());
            }
        };
        record.basis = Some(Basis::Observed);
        self.end(record, ending)
    }

    fn doubt(&mut self, record: &mut Record, look: &Evidence) {
        let now = self.now_ms();
        record.effect.phase = match (look.kind, record.effect.phase) {
            (Kind::Unknown, Some(Phase::Looking { since, .. })) => {
                Some(Phase::Looking { since, due: now + backoff(now - since) })
            }
            _ => Some(Phase::Held),
        };
        if record.status != Status::Unknown {
            let lost = record.detail.take().unwrap_or_else(|| "its worker fell silent".into());
            record.effect.doubts += 1;
            self.set_status(
                record,
                Ending(
                    Status::Unknown,
                    "OUTCOME_UNKNOWN",
                    &format!("{lost:.240}; {}", look.detail),
                ),
            );
        }
    }

    /// The last attempt is void. Another follows if the loop and the approvals still allow one.
    fn try_again(&mut self, record: &mut Record, detail: &str) -> Result<(), Stop> {
        let now = self.now_ms();
        record.note(self.now, "no_effect", None);
        let mut workflow = record.effect.workflow.take();
        let pause = retry_pause(
            record.effect.attempts.len(),
            workflow.as_ref().map_or(0, workflow::Workflow::attempts_left),
            record.statement.expires_at.unix_ms() - now,
        );
        record.effect.phase = Some(Phase::Ready { due: now + pause });
        let reason = if record.effect.cancelled {
            "CANCELLED"
        } else if let Some(Ending(_, reason, _)) = self.lapse_of(record)? {
            reason
        } else if !workflow.as_mut().is_some_and(|workflow| workflow.retry(record, now)) {
            "ATTEMPTS_SPENT"
        } else {
            record.effect.workflow = workflow;
            if record.status == Status::Unknown {
                self.set_status(record, Ending(Status::Approved, "", ""));
            }
            record.detail = Some(detail.into());
            return Ok(());
        };
        self.call_off(record, Ending(Status::Failed, reason, detail))
    }

    /// Evidence about an attempt that was already concluded. Gives whether the record has changed.
    fn take_late(
        &mut self,
        record: &mut Record,
        content: Option<&Content>,
        attempt: u32,
        concluded: Option<bool>,
        evidence: &Evidence,
    ) -> Result<bool, Stop> {
        let is_attested = record.basis == Some(Basis::Attested)
            && record.effect.attempts.len() == attempt as usize;
        let contradicts = match (evidence.source, concluded, evidence.happened()) {
            (Source::Worker, Some(false), Some(true)) => true,
            (Source::Worker, Some(true), Some(false)) => is_attested,
            // A late look may have seen what a later attempt or change wrote, unless there was none.
            (Source::Look, Some(false), Some(true)) => self.keeps_watch(record) && is_attested,
            _ => false,
        };
        if evidence.source == Source::Look && !contradicts {
            let (now, keeps) =
                (self.now_ms(), self.keeps_watch(record) && evidence.kind != Kind::Unobservable);
            let watch = record.effect.watch.take();
            record.effect.watch = watch
                .filter(|_| keeps)
                .map(|it| Watch { due: now + backoff(now - it.since), ..it });
            return Ok(watch.is_some());
        }
        record.note(self.now, "late_answer", None);
        let workflow = record.effect.workflow.take();
        self.learn(record, content, attempt, evidence, None)?;
        if !contradicts {
            record.effect.workflow = workflow;
            return Ok(true);
        }
        let (did, was) = if concluded == Some(true) {
            ("did not happen", "happened")
        } else {
            ("happened", "had not")
        };
        let detail = format!(
            "late evidence says that attempt {attempt} {did}, though it was concluded that it {was}; check the target, and resolve it"
        );
        (record.basis, record.effect.watch) = (None, None);
        record.effect.doubts += 1;
        self.enter_lane(record, Phase::Contradicted)?;
        self.set_status(record, Ending(Status::Unknown, "CONTRADICTED", &detail));
        Ok(true)
    }

    /// Keeps evidence: as an effect receipt in the chain, in the loop, and its result beside them.
    fn learn(
        &mut self,
        record: &mut Record,
        content: Option<&Content>,
        attempt: u32,
        evidence: &Evidence,
        by: Option<&Record>,
    ) -> Result<(), Stop> {
        let now = record
            .effect
            .workflow
            .as_ref()
            .map_or(self.now_ms(), |workflow| workflow.clamp(self.now_ms()));
        let receipt = workflow::receipt(record, attempt, evidence.seen(), by, now)?;
        if let Some(workflow) = &mut record.effect.workflow {
            workflow.observe(&receipt, now);
        }
        let result = evidence.result.as_ref().zip(content).map(|(result, content)| {
            self.put(result_key(record.id()), result);
            result_digest(&content.salt, result)
        });
        let (request, artifact) = (record.id().clone(), self.attach(record, receipt));
        self.events.push(Event::Learnt {
            request,
            attempt,
            observation: evidence.seen(),
            source: evidence.source,
            artifact,
            result,
        });
        Ok(())
    }

    /// Ends the unknown effect that `resolve` is about, on the word of its approvers.
    pub(super) fn attest(&mut self, resolve: &Record, happened: bool) -> Result<(), Stop> {
        let about = resolve
            .statement
            .about
            .as_ref()
            .ok_or_else(|| Error::missing(&self.stream, "a resolve's subject"))?;
        let mut record = self.stored(about)?;
        let kind = if happened { Kind::Happened } else { Kind::Refused("") };
        let evidence = Evidence::new(Source::People, kind, String::new(), None);
        let attempt = record.effect.attempts.len() as u32;
        self.learn(&mut record, None, attempt, &evidence, Some(resolve))?;
        // People who overrule a contradiction have seen the evidence already.
        let is_observable = matches!(record.effect.phase, Some(Phase::Looking { .. }));
        if let Some(attempt) = record.effect.attempts.last_mut() {
            attempt.happened = Some(happened);
        }
        record.basis = Some(Basis::Attested);
        let detail = format!("attested by {} in {}", resolve.approvers().join(", "), resolve.id());
        self.end(
            &mut record,
            Ending(if happened { Status::Done } else { Status::Failed }, "ATTESTED", &detail),
        )?;
        let now = self.now_ms();
        record.effect.watch = (is_observable && !happened).then(|| Watch {
            since: now,
            due: now + 1_000,
            version: self.policy_version(),
        });
        self.save(&mut record);
        Ok(())
    }
}

/// Pauses double from a tenth of a second, until they spread the attempts that are left over the
/// time that is left. So a target that comes back before the request expires still gets it.
fn retry_pause(attempts_made: usize, attempts_left: u32, ms_left: i64) -> i64 {
    let doubled = 50 << attempts_made.min(40);
    let spread = ms_left / (i64::from(attempts_left) + 1);
    spread.clamp(100, doubled.max(100))
}
