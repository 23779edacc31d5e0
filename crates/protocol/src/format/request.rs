//! A request's flat, stored form. Nothing else knows it: a [`Record`] is converted here, both ways.

use std::borrow::Cow;

use pawl_receipts::Digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::records::is_zero;
use crate::{
    model::{Basis, Moment, Statement, Status},
    reason::Reason,
    state::{
        Attempt, Caller, Cover, Ending, Endorsement, History, Looks, Peers, Record, Spent, State,
        Watch,
    },
    workflow::Workflow,
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Flat<'a> {
    statement: Cow<'a, Statement>,
    digest: Digest,
    status: Status,
    reason: Option<Reason>,
    detail: Option<Cow<'a, str>>,
    basis: Option<Basis>,
    approvals: Cow<'a, [Endorsement]>,
    revoked: Cow<'a, [String]>,
    open_key: Option<Cow<'a, str>>,
    call: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    peers: Option<Cow<'a, Peers>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cover: Option<Cow<'a, Cover>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spent: Option<Cow<'a, Spent>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    caller: Option<Caller>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    repeatable: bool,
    #[serde(default, skip_serializing_if = "is_zero")]
    restores: u64,
    effect: Progress<'a>,
    timeline: Cow<'a, [Moment]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Progress<'a> {
    phase: Option<Phase>,
    workflow: Option<Workflow>,
    attempts: Cow<'a, [Attempt]>,
    machine: Option<Cow<'a, str>>,
    cancelled: bool,
    restored: bool,
    doubts: u64,
    watch: Option<Watch>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Phase {
    Ready { due: i64 },
    InFlight { until: i64 },
    Looking { since: i64, due: i64 },
    Held,
    Contradicted,
    Forgotten,
    Restoring,
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self { state, history, .. } = self;
        let looking = |&Looks { since, due }| Phase::Looking { since, due };
        let (phase, workflow) = match state {
            State::Pending | State::Ended(_) => (None, None),
            &State::Ready { ref workflow, due, .. } => (Some(Phase::Ready { due }), Some(workflow)),
            &State::InFlight { ref workflow, until } => {
                (Some(Phase::InFlight { until }), Some(workflow))
            }
            State::Recovering { workflow, looks, .. } => (Some(looking(looks)), Some(workflow)),
            State::Unknown { workflow, looks, .. } => {
                (Some(looks.as_ref().map_or(Phase::Held, looking)), Some(workflow))
            }
            State::Contradicted { .. } => (Some(Phase::Contradicted), None),
            State::Forgotten => (Some(Phase::Forgotten), None),
            State::Restoring(_) => (Some(Phase::Restoring), None),
        };
        let flat = Flat {
            statement: Cow::Borrowed(&self.statement),
            digest: self.digest,
            status: state.status(),
            reason: state.reason(),
            detail: state.detail().map(Cow::Borrowed),
            basis: state.basis(),
            approvals: Cow::Borrowed(&self.approvals),
            revoked: Cow::Borrowed(&self.revoked),
            open_key: self.open_key.as_deref().map(Cow::Borrowed),
            call: self.call,
            cover: self.cover.as_ref().map(Cow::Borrowed),
            spent: self.spent.as_ref().map(Cow::Borrowed),
            caller: self.caller,
            repeatable: self.is_repeatable,
            restores: self.restores,
            peers: self.peers.as_ref().map(Cow::Borrowed),
            effect: Progress {
                phase,
                workflow: workflow.cloned(),
                attempts: Cow::Borrowed(&history.attempts),
                machine: history.machine.as_deref().map(Cow::Borrowed),
                cancelled: history.cancelled,
                restored: history.restored,
                doubts: history.doubts,
                watch: state.ending().and_then(|ending| ending.watch),
            },
            timeline: Cow::Borrowed(&self.timeline),
        };
        flat.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut flat = Flat::deserialize(from)?;
        let state = flat.take_state();
        let Progress { attempts, machine, cancelled, restored, doubts, .. } = flat.effect;
        Ok(Self {
            statement: flat.statement.into_owned(),
            digest: flat.digest,
            state: state.ok_or_else(|| D::Error::custom("its status does not fit its phase"))?,
            approvals: flat.approvals.into_owned(),
            revoked: flat.revoked.into_owned(),
            open_key: flat.open_key.map(Cow::into_owned),
            call: flat.call,
            cover: flat.cover.map(Cow::into_owned),
            spent: flat.spent.map(Cow::into_owned),
            caller: flat.caller,
            is_repeatable: flat.repeatable,
            restores: flat.restores,
            peers: flat.peers.map(Cow::into_owned),
            history: History {
                attempts: attempts.into_owned(),
                machine: machine.map(Cow::into_owned),
                cancelled,
                restored,
                doubts,
            },
            timeline: flat.timeline.into_owned(),
        })
    }
}

impl Flat<'_> {
    fn take_state(&mut self) -> Option<State> {
        let Self { status, basis, .. } = *self;
        let Progress { phase, watch, .. } = self.effect;
        let detail = self.detail.take().map(Cow::into_owned);
        let workflow = self.effect.workflow.take();
        if !status.is_open() {
            let reason = self.reason.take();
            let ending = Ending { status, reason, detail, basis, watch, cause: None };
            return match phase {
                None => Some(State::Ended(ending)),
                Some(Phase::Restoring) => Some(State::Restoring(ending)),
                Some(_) => None,
            };
        }
        let Some(phase) = phase else {
            return (status == Status::Pending).then_some(State::Pending);
        };
        Some(match (status, phase) {
            (Status::Approved, Phase::Ready { due }) => {
                State::Ready { workflow: workflow?, due, put_off: detail }
            }
            (Status::Approved, Phase::InFlight { until }) => {
                State::InFlight { workflow: workflow?, until }
            }
            (Status::Approved, Phase::Looking { since, due }) => {
                State::Recovering { workflow: workflow?, looks: Looks { since, due }, lost: detail }
            }
            (Status::Unknown, Phase::Looking { since, due }) => {
                let looks = Some(Looks { since, due });
                State::Unknown { workflow: workflow?, looks, detail: detail? }
            }
            (Status::Unknown, Phase::Held) => {
                State::Unknown { workflow: workflow?, looks: None, detail: detail? }
            }
            (Status::Unknown, Phase::Contradicted) => State::Contradicted { detail: detail? },
            (Status::Unknown, Phase::Forgotten) => State::Forgotten,
            _ => return None,
        })
    }
}
