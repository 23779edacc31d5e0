//! The original's flat JSON, to and from the typed forms.

/// Writes `"key": value` pairs to a map.
macro_rules! members {
    ($map:ident { $($key:literal: $value:expr),+ $(,)? }) => {{
        $($map.serialize_entry($key, &$value)?;)+
    }};
}

mod command;
mod event;
mod state;

use pawl_contracts::{
    Id, Reference,
    wire::{self, Node, Object, Read},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::SerializeMap};
pub(crate) use state::Stored;

use crate::{Attempt, Command, Event, Phase, Reason, Start};

/// As in a work definition.
const MAX_EVIDENCE: usize = 128;

macro_rules! deserialize_by_reading {
    ($($name:ty),+) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                wire::deserialize(from)
            }
        }
    )+};
}

deserialize_by_reading!(Command, Event, Phase, Reason, Start);

fn read_attempt(object: &mut Object<'_>) -> Option<Attempt> {
    let (binding, id) = (object.required("binding"), object.required("attemptId"));
    Some(Attempt::new(binding?, id?))
}

fn read_evidence(object: &mut Object<'_>) -> Option<Vec<Reference>> {
    object.required_with("requiredEvidence", |node| node.list(0..=MAX_EVIDENCE))
}

/// Reads the members that belong to one `kind` of an object.
type KindReader<T> = fn(&mut Object<'_>) -> Option<T>;

impl Read for Phase {
    fn read(node: Node<'_>) -> Option<Self> {
        node.one_of(&Self::ALL.map(|phase| (phase.as_str(), phase)))
    }
}

impl Serialize for Phase {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}

impl Read for Reason {
    fn read(node: Node<'_>) -> Option<Self> {
        Id::read(node).map(Self::spelled)
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}

impl Read for Start {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut object = node.object()?;
        let (work, profile) = (object.required("work"), object.required("profile"));
        let binding = object.required("binding");
        let (stage_id, option_id) = (object.required("stageId"), object.required("optionId"));
        let (attempt_id, now) = (object.required("attemptId"), object.required("now"));
        object.close()?;
        Some(Self {
            work: work?,
            profile: profile?,
            binding: binding?,
            stage_id: stage_id?,
            option_id: option_id?,
            attempt_id: attempt_id?,
            now: now?,
        })
    }
}

impl Serialize for Start {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        members!(map {
            "work": self.work,
            "profile": self.profile,
            "binding": self.binding,
            "stageId": self.stage_id,
            "optionId": self.option_id,
            "attemptId": self.attempt_id,
            "now": self.now,
        });
        map.end()
    }
}
