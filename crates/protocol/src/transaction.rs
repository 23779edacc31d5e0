//! One step's reading and writing of one subject's stream. It knows no rule.
//!
//! When a step needs a record that was not read, it stops and says so, and is taken again on a
//! larger view. So every decision rests on a single view.

use std::{borrow::Cow, collections::BTreeMap};

use pawl_contracts::Artifact;
use pawl_receipts::{Checkpoint, Digest, Entry, Timestamp};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    context::Context,
    fault::{Fault, Halt},
    format::{
        Active, Feature, Head, Lane, Transition,
        journal::{self, Citation, Event, Input},
        keys::{self, ACTIVE, GATE, HEAD, POLICY},
    },
    json::canonical,
    model::{Content, Outline, Request, RequestId, Subject, id::not_found},
    policy::{Document, Policy},
    reason::Reason,
    refusal::Refusal,
    state::{Ending, Record},
    view::{View, load},
    writes::{Write, Writes},
};

/// Why a step ended early. Whatever it had written is dropped.
pub(crate) enum Stop {
    Halt(Halt),
    /// It met a request that has lapsed. That is stored first, in a commit of its own.
    Lapsed(RequestId, Box<Lapse>),
}

/// What time or other requests have done to a request since it was stored.
pub(crate) enum Lapse {
    /// It can no longer be sent.
    Over(Ending),
    /// It is pending, and this same call has been sent since its statement was made.
    Repeats(RequestId),
    /// Its worker is silent, and no other has come to look.
    Abandoned,
    /// It has ended, and this process can put its values back.
    Restorable,
    /// It was open in a backup that was put back.
    Forgotten,
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Halt(Halt::Refused(refusal))
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Halt(Halt::Failed(fault))
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Halt(halt) => halt,
            Stop::Lapsed(id, _) => Self::Failed(Fault::missing(
                &id.subject().to_string(),
                &format!("a way to end {id}"),
            )),
        }
    }
}

pub(crate) fn refuse<T>(reason: Reason, message: impl Into<String>) -> Result<T, Stop> {
    Err(reason.because(message).into())
}

/// What the host does once a step's writes are known to be applied.
#[derive(Debug)]
pub enum Command {
    /// Tell whoever waits for this request.
    Announce(Transition),
    /// Tell people that this request needs them.
    Notify(Box<Request>),
    /// Wake a dispatcher, for which something is due at once.
    Dispatch,
    /// Remember, outside the store, that the chain has come this far. Before the commit, check that
    /// the store still holds the last one that was remembered.
    Remember(Checkpoint),
}

pub(crate) struct Tx<'a> {
    pub(crate) context: Context<'a>,
    pub(crate) subject: &'a Subject,
    pub(crate) stream: String,
    pub(crate) now: Timestamp,
    pub(crate) active: Cow<'a, Active>,
    pub(crate) head: Head,
    pub(crate) writes: Writes,
    pub(crate) commands: Vec<Command>,
    /// These three make up the next row. The artifacts are in RFC 8785 form.
    pub(crate) events: Vec<Event>,
    pub(crate) transitions: Vec<Transition>,
    artifacts: Vec<Vec<u8>>,
    has_receipt: bool,
    /// Those that it wrote, or knows to be absent.
    pub(crate) outlines: BTreeMap<RequestId, Option<Outline>>,
}

impl<'a> Tx<'a> {
    pub(crate) fn begin(context: Context<'a>, subject: &'a Subject) -> Result<Self, Stop> {
        let stream = subject.to_string();
        let head = match get(context.view, &stream, HEAD)? {
            None if context.view.has_stream(&stream) => Err(Fault::missing(&stream, HEAD))?,
            head => head.unwrap_or_default(),
        };
        Ok(Self {
            context,
            subject,
            stream,
            now: timestamp(context.now_ms)?,
            active: Cow::Borrowed(context.active),
            head,
            writes: Writes::default(),
            commands: Vec::new(),
            events: Vec::new(),
            transitions: Vec::new(),
            artifacts: Vec::new(),
            has_receipt: false,
            outlines: BTreeMap::new(),
        })
    }

    /// Adds one receipt, named `operation`, for all that has happened since the last. Mere
    /// bookkeeping, such as a renewed lease, gets none.
    pub(crate) fn add_receipt(&mut self, operation: &'static str) {
        if self.events.is_empty() && self.transitions.is_empty() {
            return;
        }
        let is_memorable = self.events.iter().any(Event::is_memorable);
        let input = canonical(&Input {
            gate: self.active.gate.clone(),
            stream: self.stream.clone(),
            epoch: self.active.epoch,
            events: std::mem::take(&mut self.events),
        });
        let result = canonical(&self.transitions);
        let entry =
            Entry::new(operation, self.now, Digest::of_bytes(&input), Digest::of_bytes(&result));
        let receipt = self.head.chain.append(entry);
        let row = journal::row(&receipt, &input, &result, &std::mem::take(&mut self.artifacts));
        self.write(Write::Append { row });
        self.commands.extend(self.transitions.drain(..).map(Command::Announce));
        self.commands.extend(is_memorable.then_some(Command::Remember(self.head.chain)));
        self.has_receipt = true;
    }

    /// Adds the last receipt, and the head.
    pub(crate) fn seal(mut self, operation: &'static str) -> (Writes, Vec<Command>) {
        self.add_receipt(operation);
        if self.has_receipt {
            self.writes.put(&self.stream, HEAD, &self.head);
        }
        (self.writes, self.commands)
    }

    /// A record of this stream, as it was read: a step does not see its own writes.
    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Stop> {
        get(self.context.view, &self.stream, key)
    }

    /// The request as it was stored, even if it has lapsed since.
    pub(crate) fn stored(&self, id: &RequestId) -> Result<Record, Stop> {
        Ok(self.get(&keys::record(id))?.ok_or_else(|| not_found(id))?)
    }

    pub(crate) fn content(&self, id: &RequestId) -> Result<Option<Content>, Stop> {
        self.get(&keys::content(id))
    }

    /// A call's lane, or else the scenario's.
    pub(crate) fn lane(&self, call: Option<Digest>) -> Result<Lane, Stop> {
        match call {
            Some(call) => Ok(self.get(&keys::lane(call))?.unwrap_or_default()),
            None => Ok(self.head.lane.clone()),
        }
    }

    /// Stops unless all of these were read, so that they cost one more read and not one each.
    pub(crate) fn need(
        &self,
        records: impl IntoIterator<Item = (String, String)>,
    ) -> Result<(), Stop> {
        let is_unread = |(stream, key): &(String, String)| !self.context.view.was_read(stream, key);
        let unread = Vec::from_iter(records.into_iter().filter(is_unread));
        if unread.is_empty() { Ok(()) } else { Err(Stop::Halt(Halt::Need(unread))) }
    }

    pub(crate) fn write(&mut self, write: Write) {
        self.writes.push(&self.stream, write);
    }

    pub(crate) fn put(&mut self, key: impl Into<String>, value: &impl Serialize) {
        self.writes.put(&self.stream, key, value);
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.context.now_ms
    }

    pub(crate) fn lease_ms(&self) -> i64 {
        self.context.process.lease_ms(self.context.policy)
    }

    /// The policy, which may decide only if it is the active one.
    pub(crate) fn policy(&self) -> Result<&'a Policy, Stop> {
        self.active.admits(self.context.policy)?;
        Ok(self.context.policy)
    }

    /// The active policy's document, even if this process holds another. It is all that stopping takes.
    pub(crate) fn document(&self) -> Result<Cow<'a, Document>, Stop> {
        if let Ok(policy) = self.policy() {
            return Ok(Cow::Borrowed(&policy.document));
        }
        let stored = get(self.context.view, GATE, POLICY)?;
        Ok(Cow::Owned(stored.ok_or_else(|| Fault::missing(GATE, POLICY))?))
    }

    /// Marks the store, in the commit that first uses `feature`.
    pub(crate) fn mark(&mut self, feature: Feature) {
        if self.active.to_mut().features.insert(feature) {
            self.writes.put(GATE, ACTIVE, &self.active);
        }
    }

    /// Keeps `artifact` in the next row, for an event to cite.
    pub(crate) fn attach(&mut self, record: &Record, artifact: impl Into<Artifact>) -> Citation {
        let digest = Digest::of_bytes(self.artifacts.push_mut(canonical(&artifact.into())));
        Citation { digest, retain_until: record.statement.retain_until }
    }
}

/// A record of any stream.
pub(crate) fn get<T: DeserializeOwned>(
    view: &dyn View,
    stream: &str,
    key: &str,
) -> Result<Option<T>, Stop> {
    match load(view, stream, key)? {
        None if !view.was_read(stream, key) => {
            Err(Stop::Halt(Halt::Need(vec![(stream.into(), key.into())])))
        }
        found => Ok(found),
    }
}

pub(crate) fn timestamp(unix_ms: i64) -> Result<Timestamp, Fault> {
    Timestamp::from_unix_ms(unix_ms)
        .map_err(|_| Fault::Engine(pawl_control::Error::InvalidWallClock))
}
