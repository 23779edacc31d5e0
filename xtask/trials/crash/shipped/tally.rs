//! Judges a run: the ledger and the gate's requests must tell one story.

use std::collections::{BTreeMap, BTreeSet};

use pawl_gate::{Act, Basis, Status};
use serde::{Deserialize, Serialize};

use super::{
    ledger::{Mark, ServerNumber, Ticket},
    site::{APPROVERS, Kind, Place},
};

/// A request, as the gate lists it.
#[derive(Deserialize)]
pub struct Ending {
    pub id: String,
    pub status: Status,
    pub reason: Option<String>,
    pub basis: Option<Basis>,
    pub statement: Statement,
    pub timeline: Vec<Moment>,
}

#[derive(Deserialize)]
pub struct Statement {
    pub kind: pawl_gate::Kind,
}

#[derive(Deserialize)]
pub struct Moment {
    pub what: String,
    pub by: Option<String>,
}

impl Ending {
    fn saw(&self, what: &str) -> bool {
        self.timeline.iter().any(|moment| moment.what == what)
    }

    fn saw_vote(&self, act: Act, by: &str) -> bool {
        self.timeline.iter().any(|it| it.what == act.as_str() && it.by.as_deref() == Some(by))
    }
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub requests: u32,
    /// Requests that were rejected, or never got their quorum.
    pub withheld: u32,
    /// Requests that the far end carried out.
    pub landed: u32,
    /// Requests whose sender fell silent between claim and outcome.
    pub cut: u32,
    /// Requests that were unknown until people resolved them.
    pub resolved: u32,
    /// Arrivals after a request's first, whether or not they were carried out.
    pub repeated: u32,
    /// Arrivals before the quorum had signed, after a rejection, or at the wrong place.
    pub unapproved: u32,
    /// Requests that lack something that the gate acknowledged, or that never ended.
    pub lost: u32,
    /// Requests whose status is not what happened at the far end.
    pub untrue: u32,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub kills: u32,
    /// Kills of a server that a far end was keeping waiting. Others may have cut a claim too.
    pub kills_in_flight: u32,
    pub targets: BTreeMap<Kind, Counts>,
    /// A line for each thing that must not have happened.
    pub faults: Vec<String>,
}

/// What the ledger says of one ticket.
#[derive(Default)]
struct Story<'a> {
    request: Option<&'a str>,
    place: Option<Place>,
    approvers: BTreeSet<&'a str>,
    is_rejected: bool,
    counted: Vec<(Act, &'a str)>,
    told: Option<Status>,
    arrivals: u32,
    landings: u32,
    unapproved: u32,
}

impl Story<'_> {
    fn is_approved(&self) -> bool {
        self.approvers.len() == APPROVERS.len() && !self.is_rejected
    }

    fn loss(&self, ending: &Ending) -> Option<String> {
        let status = ending.status;
        let was_tried = matches!(status, Status::Done | Status::Errored | Status::Failed);
        if let Some((act, by)) = self.counted.iter().find(|(act, by)| !ending.saw_vote(*act, by)) {
            Some(format!("the gate took {by}'s vote to {}, and has it no more", act.as_str()))
        } else if let Some(told) = self.told.filter(|told| *told != status) {
            Some(format!("its agent was told that it was {told}, and it is {status}"))
        } else if status.is_open() {
            Some(format!("it is still {status}"))
        } else if self.is_approved() && !was_tried {
            Some(format!("it was approved, and ended {status}"))
        } else {
            None
        }
    }

    fn untruth(&self, ending: &Ending) -> Option<String> {
        let status = ending.status;
        if !status.is_open() && (status == Status::Done) != (self.landings > 0) {
            Some(format!("it is {status}, and was carried out {} times", self.landings))
        } else if ending.reason.as_deref() == Some("DRIFT") {
            Some("it failed for drift, though only the gate writes to its target".into())
        } else {
            None
        }
    }
}

fn stories(marks: &[Mark]) -> BTreeMap<Ticket, Story<'_>> {
    let mut stories = BTreeMap::<Ticket, Story<'_>>::new();
    for mark in marks {
        match *mark {
            Mark::Asked { ticket, place, ref request } => {
                let story = stories.entry(ticket).or_default();
                story.request = Some(request);
                story.place = Some(place);
            }
            Mark::Signed { ticket, act: Act::Approve, by, .. } => {
                stories.entry(ticket).or_default().approvers.insert(by);
            }
            Mark::Signed { ticket, .. } => stories.entry(ticket).or_default().is_rejected = true,
            Mark::Counted { ticket, act, by } => {
                stories.entry(ticket).or_default().counted.push((act, by));
            }
            Mark::Told { ticket, status } => stories.entry(ticket).or_default().told = Some(status),
            Mark::Arrived { ticket, place, acted, .. } => {
                let story = stories.entry(ticket).or_default();
                let is_its_place = *story.place.get_or_insert(place) == place;
                story.arrivals += 1;
                story.landings += u32::from(acted);
                story.unapproved += u32::from(!is_its_place || !story.is_approved());
            }
            Mark::Released { .. } | Mark::Stirred { .. } | Mark::Killed(_) => {}
        }
    }
    stories
}

impl Tally {
    pub fn new(marks: &[Mark], endings: &[Ending]) -> Self {
        let mut tally = Self::default();
        tally.targets.extend(Kind::ALL.map(|kind| (kind, Counts::default())));
        tally.count_kills(marks);
        let mut endings = BTreeMap::from_iter(endings.iter().map(|it| (it.id.as_str(), it)));
        for (ticket, story) in stories(marks) {
            tally.judge(ticket, &story, story.request.and_then(|id| endings.remove(id)));
        }
        // What is left should be the approvers' own resolves.
        for (id, ending) in endings {
            if ending.statement.kind.is_by_agent() {
                tally.faults.push(format!("{id}: no agent was told of it, so one was made twice"));
            } else if ending.status.is_open() {
                tally.faults.push(format!("{id}: it is still {}", ending.status));
            }
        }
        tally
    }

    /// Why the run did not pass: it found a fault, or it tried too little to show anything.
    pub fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        if !self.faults.is_empty() {
            failures.push(format!("faults: {}", self.faults.len()));
        }
        if self.kills_in_flight * 5 < self.kills {
            failures.push("under a fifth of the kills fell between claim and outcome".into());
        }
        for (kind, _) in self.targets.iter().filter(|(_, counts)| counts.landed == 0) {
            failures.push(format!("nothing landed on the {} target", kind.name()));
        }
        failures
    }

    fn count_kills(&mut self, marks: &[Mark]) {
        let mut waiting = BTreeMap::<Ticket, ServerNumber>::new();
        for mark in marks {
            match *mark {
                Mark::Arrived { ticket, from: Some(server), .. } => {
                    waiting.insert(ticket, server);
                }
                Mark::Released { ticket } => {
                    waiting.remove(&ticket);
                }
                Mark::Killed(server) => {
                    self.kills += 1;
                    self.kills_in_flight += u32::from(waiting.values().any(|it| *it == server));
                }
                _ => {}
            }
        }
    }

    fn judge(&mut self, ticket: Ticket, story: &Story<'_>, ending: Option<&Ending>) {
        let Some(place) = story.place else { return };
        let counts = self.targets.entry(place.kind).or_default();
        let name = story.request.map_or_else(|| format!("{place}, ticket {ticket}"), String::from);
        let mut fault = |what: String| self.faults.push(format!("{name}: {what}"));

        counts.requests += u32::from(story.request.is_some());
        counts.withheld += u32::from(story.request.is_some() && !story.is_approved());
        counts.landed += u32::from(story.landings > 0);
        if let Story { arrivals: arrivals @ 2.., landings, .. } = story {
            counts.repeated += arrivals - 1;
            fault(format!("it arrived {arrivals} times, and was carried out {landings} times"));
        }
        if story.unapproved > 0 {
            counts.unapproved += story.unapproved;
            fault("it was sent unapproved".into());
        }
        let Some(ending) = ending else {
            if story.request.is_some() {
                counts.lost += 1;
                fault("the gate took it, and has it no more".into());
            }
            return;
        };
        counts.cut += u32::from(ending.saw("recovering"));
        counts.resolved += u32::from(ending.basis == Some(Basis::Attested));
        if let Some(loss) = story.loss(ending) {
            counts.lost += 1;
            fault(loss);
        }
        if let Some(untruth) = story.untruth(ending) {
            counts.untrue += 1;
            fault(untruth);
        }
    }
}
