//! The engine as a pure function. **Private to this crate and `pawl-gate`**: anything here may change.
//!
//! An operation needs only the [`Head`] and at most two records, found by key. It gives an answer
//! and a [`Delta`]. A host [plans](Engine::plan) the operation, loads what the [`Plan`] names, runs
//! it, and stores the delta with the receipt, provided that nothing else was stored meanwhile.

mod authority;
pub(crate) mod command;
mod propose;
pub(crate) mod state;
mod turn;
mod upkeep;

use std::{borrow::Cow, sync::OnceLock};

use command::Command;
use pawl_receipts::{Digest, Entry};
use state::StoredArm;
pub use state::{Delta, Head, Records, Request};
use turn::{Stop, Turn};

use crate::{
    Adapter, Answer, Change, Error, Host, Refusal, Snapshot, Text, json, op::Operation,
    outcome::Armed, text::is_token,
};

/// An adapter and a host: everything that an operation depends on, but the state.
#[derive(Debug, Clone)]
pub struct Engine {
    adapter: Adapter,
    host: Host,
    session_limits: bool,
}

impl Engine {
    /// An engine with no lifetime limit on requests or changes.
    pub fn new(adapter: Adapter, host: Host) -> Self {
        Self { adapter, host, session_limits: false }
    }

    /// Whether to enforce the adapter's `requests` and `items` limits, which end a state for good.
    #[must_use]
    pub fn with_session_limits(self, session_limits: bool) -> Self {
        Self { session_limits, ..self }
    }

    pub(crate) fn with_adapter(self, adapter: Adapter) -> Self {
        Self { adapter, ..self }
    }

    /// The adapter.
    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    /// Readies `operation` to be run, once or, after a conflict, again.
    pub fn plan<O: Operation>(&self, operation: O) -> Plan<'_, O> {
        Plan { engine: self, operation, new_id: OnceLock::new() }
    }

    /// The state at `head`. `changes` may come in any order, and may have been read after the head:
    /// whatever happened to them since is left out.
    pub fn snapshot(
        &self,
        head: Head,
        changes: impl IntoIterator<Item = Change>,
    ) -> Result<Snapshot, Error> {
        let armed = self.live_arm(&head)?.cloned();
        Ok(Snapshot::new(head, armed, changes))
    }

    /// An arm made under another clock is over, as far as this one can tell.
    fn own_arm<'h>(&self, head: &'h Head) -> Option<&'h StoredArm> {
        head.arm.as_ref().filter(|arm| arm.origin == self.host.origin())
    }

    fn live_arm<'h>(&self, head: &'h Head) -> Result<Option<&'h Armed>, Error> {
        match self.own_arm(head) {
            Some(arm) if self.host.monotonic_ms()? < arm.deadline => Ok(Some(&arm.armed)),
            _ => Ok(None),
        }
    }
}

/// An operation, with the keys of the records that it needs.
#[derive(Debug)]
pub struct Plan<'e, O> {
    engine: &'e Engine,
    operation: O,
    new_id: OnceLock<Text>,
}

/// No stored key is longer, whatever the adapter's limits.
const MAX_KEY: usize = 512;

impl<O: Operation> Plan<'_, O> {
    /// The id of the request to load. It is a token of at most 512 bytes: no other can exist.
    pub fn request_key(&self) -> Option<&str> {
        match self.operation.command() {
            Command::Propose(proposal) => {
                Some(proposal.request_id).filter(|id| is_token(id, MAX_KEY))
            }
            _ => None,
        }
    }

    /// The id of the change to load, likewise a token. For a proposal this draws the new id.
    pub fn change_key(&self) -> Option<&str> {
        match self.operation.command() {
            Command::Propose(_) => Some(self.new_id().as_str()),
            command => command.change_id(),
        }
        .filter(|id| is_token(id, MAX_KEY))
    }

    fn new_id(&self) -> &Text {
        let Engine { adapter, host, .. } = self.engine;
        self.new_id.get_or_init(|| [adapter.id_prefix(), &host.new_id()].concat().into())
    }

    /// Runs the operation on a state. Nothing is changed until the host stores the delta.
    pub fn run(
        &self,
        head: &Head,
        records: &dyn Records,
    ) -> Result<(Answer<O::Output>, Delta), Error> {
        let (engine, command) = (self.engine, self.operation.command());
        if head.fingerprint != engine.adapter.fingerprint() && !matches!(command, Command::Rebase) {
            return Err(Error::AdapterChanged);
        }
        let new_id = &|| self.new_id().clone();
        let mut turn = Turn {
            engine,
            records,
            new_id,
            head: Cow::Borrowed(head),
            request: None,
            change: None,
        };
        turn.drop_expired_arm()?;
        let result = match self.operation.is_for(&engine.adapter) {
            true => command.perform(&mut turn),
            false => Err(Refusal::InvalidInput.into()),
        };
        let answer = match result.map(O::Output::try_from) {
            Ok(Ok(output)) => Ok(output),
            Ok(Err(_)) => unreachable!("each operation's output is the outcome of its command"),
            Err(Stop::Refused(refusal)) => Err(refusal),
            Err(Stop::Failed(error)) => return Err(error),
        };
        Ok((answer, turn.into_delta(head)))
    }

    /// What the receipt for `answer` says. Store it in the same commit as the delta.
    pub fn entry(&self, answer: &Answer<O::Output>) -> Result<Entry, Error> {
        let command = self.operation.command();
        let input = match self.operation.source() {
            Some(source) => Digest::of_json(source),
            None => Digest::of_json(&command.input(&self.engine.adapter)),
        };
        let result = json::answer_digest(answer);
        let entry = Entry::new(command.tool(), self.engine.host.timestamp()?, input, result);
        Ok(match answer {
            Ok(_) => entry,
            Err(refusal) => entry.refused(refusal.code()),
        })
    }
}
