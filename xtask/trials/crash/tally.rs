//! Judges a run: the marks, the target's writes and the stored requests must tell one story.

use std::collections::{BTreeMap, BTreeSet};

use pawl_gate::{Basis, Request, Status};
use serde::Serialize;

use super::{
    allowances::{ROUND, Spending},
    marks::{Mark, Phase, Span},
    people::APPROVERS,
    target::{Kind, Write},
};

/// How the store says that a request ended.
pub struct Ending {
    pub status: Status,
    pub reason: Option<String>,
    pub attested: bool,
    /// The grant that covered it.
    pub grant: Option<String>,
    /// The round against whose budget it counts.
    pub round: Option<u64>,
    /// What happened to it, and by whom.
    pub timeline: Vec<(String, Option<String>)>,
}

impl Ending {
    pub fn of(request: Request) -> Self {
        Self {
            status: request.status,
            reason: request.reason,
            attested: request.basis == Some(Basis::Attested),
            grant: request.grant.map(|id| id.to_string()),
            round: request.content.and_then(|content| content.arguments?[ROUND].as_u64()),
            timeline: request.timeline.into_iter().map(|moment| (moment.what, moment.by)).collect(),
        }
    }

    fn saw(&self, what: &str) -> bool {
        self.timeline.iter().any(|(seen, _)| seen == what)
    }
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub requests: u32,
    /// Lines on the target.
    pub writes: u32,
    /// Requests that got their quorum, but for those that a cancellation then stopped.
    pub effects: u32,
    /// Effects that ended `done` with no person.
    pub done: u32,
    /// Effects that are `unknown`, or were until people resolved them.
    pub held: u32,
    /// Effects that the gate saw not to have happened, and gave up on.
    pub failed: u32,
    /// The gate's reasons for those.
    pub failed_for: BTreeMap<String, u32>,
    /// Effects that lost a claim to recovery.
    pub recovered: u32,
    /// Writes after a request's first.
    pub duplicated: u32,
    /// Writes that were sent before the quorum had approved their value, or in spite of a refusal.
    pub unapproved: u32,
    /// Requests acknowledged but missing, done without a write, written but failed, or never ended.
    pub lost: u32,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub kills: u32,
    /// Each kill counts once.
    pub phases: BTreeMap<Phase, u32>,
    /// Each kill counts for everything that its worker was doing.
    pub cut: BTreeMap<Phase, u32>,
    pub freezes: u32,
    pub freezes_between_claim_and_outcome: u32,
    #[serde(flatten)]
    pub all: Counts,
    #[serde(flatten)]
    pub spending: Spending,
    pub executors: BTreeMap<Kind, Counts>,
    /// What is wrong, for each request that is duplicated, unapproved or lost.
    pub faults: Vec<String>,
}

/// All that is known of one request.
#[derive(Default)]
struct Story<'a> {
    /// Who had set out to approve which value by the time that it was first sent.
    approvals: BTreeSet<(&'a str, u64)>,
    is_sent: bool,
    acknowledged: Vec<(&'a str, &'a str, Status)>,
    writes: Vec<u64>,
    ending: Option<&'a Ending>,
}

impl Tally {
    pub fn new(marks: &[Mark], writes: &[Write], endings: &BTreeMap<String, Ending>) -> Self {
        let mut tally = Self { spending: Spending::of(endings.values()), ..Self::default() };
        tally.count_signals(marks);
        tally.executors.extend(Kind::ALL.map(|kind| (kind, Counts::default())));
        for (id, story) in stories(marks, writes, endings) {
            story.count(&mut tally.all);
            story.count(tally.executors.entry(Kind::of(id)).or_default());
            let faults = [
                (story.writes.len() > 1).then_some("duplicated"),
                (story.unapproved() > 0).then_some("unapproved"),
                story.loss(),
            ];
            tally.faults.extend(faults.into_iter().flatten().map(|fault| format!("{id}: {fault}")));
        }
        tally
    }

    fn count_signals(&mut self, marks: &[Mark]) {
        let (mut open, mut ready) = (Vec::<&Span>::new(), BTreeSet::new());
        let phases_of = |open: &[&Span], worker: u32| {
            BTreeSet::from_iter(open.iter().filter(|it| it.worker == worker).map(|it| it.phase))
        };
        for mark in marks {
            match mark {
                Mark::Began(span) => {
                    // Recovery may store an outcome while the first worker is still sending.
                    if span.phase == Phase::Recovering {
                        open.retain(|it| {
                            it.phase != Phase::ClaimToOutcome || it.request != span.request
                        });
                    }
                    open.push(span);
                }
                Mark::Ended(span) => {
                    if let Some(index) = open.iter().position(|it| *it == span) {
                        open.swap_remove(index);
                    }
                }
                Mark::Ready(worker) => drop(ready.insert(worker)),
                Mark::Frozen(worker) => {
                    self.freezes += 1;
                    self.freezes_between_claim_and_outcome +=
                        u32::from(phases_of(&open, *worker).contains(&Phase::ClaimToOutcome));
                }
                Mark::Killed(worker) => {
                    let cut = phases_of(&open, *worker);
                    let rest = if ready.contains(worker) { Phase::Other } else { Phase::Starting };
                    self.kills += 1;
                    *self.phases.entry(cut.first().copied().unwrap_or(rest)).or_default() += 1;
                    cut.into_iter().for_each(|phase| *self.cut.entry(phase).or_default() += 1);
                    open.retain(|it| it.worker != *worker);
                }
                Mark::Approving { .. } | Mark::Acknowledged { .. } => {}
            }
        }
    }

    /// Why the run fails, if it does.
    pub fn failures(&self) -> Vec<&'static str> {
        let in_flight = self.phases.get(&Phase::ClaimToOutcome).copied().unwrap_or(0);
        let fenced_are_done = |it: &Counts| u64::from(it.done) * 100 >= u64::from(it.effects) * 99;
        let Spending { grants_used_up, budgets_used_up, overspent } = self.spending;
        let demands = [
            (overspent == 0, "a grant or a budget was overspent"),
            (
                self.kills < 200 || grants_used_up.min(budgets_used_up) > 0,
                "no grant or no budget was used up",
            ),
            (self.all.duplicated == 0, "an effect landed twice"),
            (self.all.unapproved == 0, "a write was not approved"),
            (self.all.lost == 0, "a request was lost"),
            (
                in_flight >= self.kills.div_ceil(5),
                "under a fifth of the kills fell between claim and outcome",
            ),
            (self.executors.values().all(|it| it.effects > 0), "an executor had no effects"),
            (
                self.executors.get(&Kind::Fenced).is_some_and(fenced_are_done),
                "under 99% of the fenced effects ended done with no person",
            ),
        ];
        demands.into_iter().filter(|(is_met, _)| !is_met).map(|(_, failure)| failure).collect()
    }
}

fn stories<'a>(
    marks: &'a [Mark],
    writes: &'a [Write],
    endings: &'a BTreeMap<String, Ending>,
) -> BTreeMap<&'a str, Story<'a>> {
    let mut stories = BTreeMap::<&str, Story>::new();
    for mark in marks {
        match mark {
            Mark::Approving { request, by, value } => {
                let story = stories.entry(request).or_default();
                story.approvals.extend((!story.is_sent).then_some((by.as_str(), *value)));
            }
            Mark::Began(Span { phase: Phase::ClaimToOutcome, request: Some(request), .. }) => {
                stories.entry(request).or_default().is_sent = true;
            }
            Mark::Acknowledged { request, what, by, status } => {
                stories.entry(request).or_default().acknowledged.push((what, by, *status));
            }
            _ => {}
        }
    }
    for Write { request, value } in writes {
        stories.entry(request).or_default().writes.push(*value);
    }
    for (request, ending) in endings {
        stories.entry(request).or_default().ending = Some(ending);
    }
    stories
}

impl Story<'_> {
    fn count(&self, counts: &mut Counts) {
        counts.requests += 1;
        counts.writes += self.writes.len() as u32;
        counts.duplicated += self.writes.len().saturating_sub(1) as u32;
        counts.unapproved += self.unapproved();
        counts.lost += u32::from(self.loss().is_some());

        let Some(ending @ &Ending { status, attested, .. }) = self.ending else { return };
        let is_stopped = ending.saw("cancel")
            && !attested
            && matches!(status, Status::Cancelled | Status::Failed);
        if (ending.saw("approved") || self.is_sent) && !is_stopped {
            counts.effects += 1;
            counts.done += u32::from(status == Status::Done && !attested);
            if status == Status::Failed && !attested {
                counts.failed += 1;
                *counts.failed_for.entry(ending.reason.clone().unwrap_or_default()).or_default() +=
                    1;
            }
            counts.held += u32::from(status == Status::Unknown || attested);
            counts.recovered += u32::from(ending.saw("recovering"));
        }
    }

    fn unapproved(&self) -> u32 {
        let is_allowed = self.ending.is_some_and(|ending| {
            use Status::{Approved, Done, Errored, Failed, Unknown};
            matches!(ending.status, Approved | Done | Errored | Failed | Unknown)
        });
        let is_covered = self.ending.is_some_and(|ending| ending.grant.is_some());
        let has_quorum =
            |value| is_covered || APPROVERS.iter().all(|by| self.approvals.contains(&(by, value)));
        self.writes.iter().filter(|value| !(is_allowed && has_quorum(**value))).count() as u32
    }

    fn loss(&self) -> Option<&'static str> {
        let Some(ending) = self.ending else { return Some("missing from the store") };
        let is_kept = |&(what, by, status): &(&str, &str, Status)| {
            (status.is_open() || status == ending.status)
                && ending.timeline.iter().any(|it| it.0 == what && it.1.as_deref() == Some(by))
        };
        match (ending.status, self.writes.len()) {
            _ if !self.acknowledged.iter().all(is_kept) => Some("an acknowledged step is missing"),
            (Status::Approved, _) => Some("never ended"),
            (Status::Done, 0) => Some("done without a write"),
            (Status::Failed | Status::Errored, 1..) => Some("written but failed"),
            _ => None,
        }
    }
}
