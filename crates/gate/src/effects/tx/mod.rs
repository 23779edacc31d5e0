//! The gate's rules: pure functions from one consistent view of the store to one commit.
//!
//! A transaction does no I/O, but for asking an executor whether it is `ready`. When it needs a record that was not read, it stops and says so, and
//! the driver reads again and starts it over. So every decision rests on a single view, and its
//! commit names the revisions of that view.

mod activate;
mod arguments;
pub(crate) mod claim;
pub(crate) mod clock;
mod lifecycle;
pub(crate) mod motion;
pub(crate) mod propose;
mod quota;
pub(crate) mod report;
mod show;
mod values;
mod vote;

use std::{borrow::Cow, collections::BTreeMap};

use pawl_contracts::Artifact;
use pawl_receipts::{Digest, Entry, Timestamp};
use pawl_store::{Commit, Read, View, Write};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    gate::Setup,
    journal::{self, Citation, Event, Input, Transition},
    outline::{Detail, Outline},
    policy::document::{Document, Terms},
    records::{ACTIVE, Active, Feature, GATE, Head, POLICY, Record},
};
use crate::{
    Answer, Error, Policy, Refusal, Request, RequestId, Subject,
    stored::{HEAD, canonical, encode, load},
};

/// Why a transaction ended early. Whatever it had written is dropped.
pub(crate) enum Stop {
    /// It needs this record of this stream.
    Need(String, String),
    /// It met a request whose time or baseline is gone. That is stored first, in a commit of its own.
    Lapsed(RequestId),
    Refused(Refusal),
    Failed(Error),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) fn refuse<T>(reason: &str, message: impl Into<String>) -> Result<T, Stop> {
    Err(Refusal::new(reason, message).into())
}

/// What one read gave, and what the process brings to it.
pub(crate) struct Sight<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) policy: &'a Policy,
    pub(crate) read: &'a Read,
    pub(crate) view: &'a View,
    pub(crate) active: Active,
    /// How much of a request the caller gets.
    pub(crate) detail: Detail,
}

impl Sight<'_> {
    fn lease_ms(&self) -> i64 {
        self.setup.lease_ms(self.policy)
    }
}

impl Active {
    pub(crate) fn of(view: &View) -> Result<Self, Error> {
        load(view, GATE, ACTIVE)?.ok_or_else(|| Error::missing(GATE, ACTIVE))
    }

    /// Refuses unless `policy` is the active one.
    pub(crate) fn admits(&self, policy: &Policy) -> Answer<()> {
        if self.policy == policy.digest() {
            return Ok(());
        }
        let message = format!(
            "this process's policy is not the active one (epoch {}), so it decides and sends nothing; \
             apply this policy if it is the new one, or else use the active one",
            self.epoch
        );
        Err(Refusal::new("POLICY_NOT_ACTIVE", message))
    }
}

/// One transaction on one subject's stream.
pub(crate) struct Tx<'a> {
    sight: &'a Sight<'a>,
    subject: &'a Subject,
    stream: String,
    now: Timestamp,
    active: Active,
    head: Head,
    commit: Commit,
    events: Vec<Event>,
    transitions: Vec<Transition>,
    /// In RFC 8785 form.
    artifacts: Vec<Vec<u8>>,
    has_receipt: bool,
    /// Those that it wrote, or knows to be absent.
    outlines: BTreeMap<RequestId, Option<Outline>>,
    aftermath: Aftermath,
}

/// What to do once the commit is known to be applied.
#[derive(Default)]
pub(crate) struct Aftermath {
    /// Requests that have come to need a person.
    pub(crate) attention: Vec<Request>,
    /// Whether a dispatcher has something to do at once.
    pub(crate) work_is_due: bool,
    pub(crate) transitions: Vec<Transition>,
}

impl<'a> Tx<'a> {
    /// Starts a transaction whose writes go into `commit`.
    pub(crate) fn begin(
        sight: &'a Sight<'a>,
        subject: &'a Subject,
        commit: Commit,
    ) -> Result<Self, Error> {
        let stream = subject.to_string();
        let head = match load(sight.view, &stream, HEAD)? {
            None if sight.view.revision(&stream) > 0 => return Err(Error::missing(&stream, HEAD)),
            head => head.unwrap_or_default(),
        };
        Ok(Self {
            sight,
            subject,
            stream,
            now: timestamp(sight.view.now())?,
            active: sight.active.clone(),
            head,
            commit,
            events: Vec::new(),
            transitions: Vec::new(),
            artifacts: Vec::new(),
            has_receipt: false,
            outlines: BTreeMap::new(),
            aftermath: Aftermath::default(),
        })
    }

    /// Adds one receipt, named `operation`, for all that has happened since the last. Mere
    /// bookkeeping, such as a renewed lease, gets none.
    fn sign_off(&mut self, operation: &'static str) {
        if self.events.is_empty() && self.transitions.is_empty() {
            return;
        }
        let input = Input {
            gate: self.active.gate.clone(),
            stream: self.stream.clone(),
            epoch: self.active.epoch,
            events: std::mem::take(&mut self.events),
        };
        let (input, result) = (canonical(&input), canonical(&self.transitions));
        let entry =
            Entry::new(operation, self.now, Digest::of_bytes(&input), Digest::of_bytes(&result));
        let row = journal::row(
            &self.head.chain.append(entry),
            &input,
            &result,
            &std::mem::take(&mut self.artifacts),
        );
        self.write().append(row);
        self.aftermath.transitions.append(&mut self.transitions);
        self.has_receipt = true;
    }

    /// Adds the last receipt, and the head.
    pub(crate) fn seal(mut self, operation: &'static str) -> (Commit, Aftermath) {
        self.sign_off(operation);
        if self.has_receipt {
            let head = encode(&self.head);
            self.write().put(HEAD, head);
        }
        self.commit.rely(GATE, self.sight.view.revision(GATE));
        (self.commit, self.aftermath)
    }

    fn get_in<T: DeserializeOwned>(&self, stream: &str, key: &str) -> Result<Option<T>, Stop> {
        let Sight { read, view, .. } = self.sight;
        let was_read = || {
            read.streams().any(|(name, mut keys)| name == stream && keys.any(|read| read == key))
        };
        match load(view, stream, key)? {
            None if !was_read() => Err(Stop::Need(stream.into(), key.into())),
            found => Ok(found),
        }
    }

    /// A record of this stream, as it was read: a transaction does not see its own writes.
    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Stop> {
        self.get_in(&self.stream, key)
    }

    fn write_in(&mut self, stream: &str) -> &mut Write {
        self.commit.write(stream, self.sight.view.revision(stream))
    }

    fn write(&mut self) -> &mut Write {
        self.commit.write(&self.stream, self.sight.view.revision(&self.stream))
    }

    fn put(&mut self, key: impl Into<String>, value: &impl Serialize) {
        self.write().put(key, encode(value));
    }

    fn now_ms(&self) -> i64 {
        self.now.unix_ms()
    }

    /// The policy, which may decide only if it is the active one.
    fn policy(&self) -> Result<&'a Policy, Stop> {
        self.active.admits(self.sight.policy)?;
        Ok(self.sight.policy)
    }

    /// The active policy's document, even if this process holds another. It is all that stopping takes.
    fn document(&self) -> Result<Cow<'a, Document>, Stop> {
        match self.policy() {
            Ok(policy) => Ok(Cow::Borrowed(policy.document())),
            Err(_) => Ok(Cow::Owned(
                self.get_in(GATE, POLICY)?.ok_or_else(|| Error::missing(GATE, POLICY))?,
            )),
        }
    }

    /// Marks the store, in the commit that first uses `feature`.
    fn mark(&mut self, feature: Feature) {
        if self.active.features.insert(feature) {
            let active = encode(&self.active);
            self.write_in(GATE).put(ACTIVE, active);
        }
    }

    fn terms(&self) -> Result<&'a Terms, Stop> {
        Ok(self
            .policy()?
            .document()
            .terms(self.subject)
            .ok_or_else(|| Error::missing(GATE, "terms"))?)
    }

    /// Keeps `artifact` in this step's row, for an event to cite.
    fn attach(&mut self, record: &Record, artifact: impl Into<Artifact>) -> Citation {
        let digest = Digest::of_bytes(self.artifacts.push_mut(canonical(&artifact.into())));
        Citation { digest, retain_until: record.statement.retain_until }
    }
}

pub(crate) fn timestamp(unix_ms: i64) -> Result<Timestamp, Error> {
    Timestamp::from_unix_ms(unix_ms).map_err(|_| pawl_control::Error::InvalidWallClock.into())
}
