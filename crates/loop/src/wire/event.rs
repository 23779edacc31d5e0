//! The JSON of an event.

use pawl_contracts::wire::{Node, Object, Read};
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{KindReader, read_attempt};
use crate::{Event, EventKind};

const KINDS: &[(&str, KindReader<EventKind>)] = &[
    ("begin", |_| Some(EventKind::Begin)),
    ("decision", |object| object.required("decision").map(EventKind::Decision)),
    ("authorization", authorization),
    ("reservation", reservation),
    ("observation", |object| object.required("receipt").map(EventKind::Observation)),
    ("recover", |_| Some(EventKind::Recover)),
    ("retry", |object| {
        Some(EventKind::Retry { next_attempt_id: object.required("nextAttemptId")? })
    }),
    ("revoked", |_| Some(EventKind::Revoked)),
    ("cancel", |_| Some(EventKind::Cancel)),
];

fn authorization(object: &mut Object<'_>) -> Option<EventKind> {
    let (disposition, grant) =
        (object.required("disposition"), object.required("authorizationRef"));
    let (expires_at, resolver) = (object.optional("expiresAt"), object.optional("resolverRef"));
    Some(EventKind::Authorization {
        disposition: disposition?,
        authorization_ref: grant?,
        expires_at: expires_at?,
        resolver_ref: resolver?,
    })
}

fn reservation(object: &mut Object<'_>) -> Option<EventKind> {
    let (reserved, reference) = (object.required("reserved"), object.optional("reservationRef"));
    Some(EventKind::Reservation { reserved: reserved?, reservation_ref: reference? })
}

impl Read for Event {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut object = node.object()?;
        let read_kind = object.required_with("kind", |kind| kind.one_of(KINDS))?;
        let (attempt, now) = (read_attempt(&mut object), object.required("now"));
        let kind = read_kind(&mut object);
        object.close()?;
        Some(Self { attempt: attempt?, now: now?, kind: kind? })
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        members!(map { "binding": self.attempt.binding, "attemptId": self.attempt.id, "now": self.now });
        match &self.kind {
            EventKind::Begin => members!(map { "kind": "begin" }),
            EventKind::Decision(it) => members!(map { "kind": "decision", "decision": it }),
            EventKind::Authorization {
                disposition,
                authorization_ref,
                expires_at,
                resolver_ref,
            } => {
                members!(map {
                    "kind": "authorization",
                    "disposition": disposition,
                    "authorizationRef": authorization_ref,
                });
                if let Some(expires_at) = expires_at {
                    members!(map { "expiresAt": expires_at });
                }
                if let Some(resolver_ref) = resolver_ref {
                    members!(map { "resolverRef": resolver_ref });
                }
            }
            EventKind::Reservation { reserved, reservation_ref } => {
                members!(map { "kind": "reservation", "reserved": reserved });
                if let Some(reservation_ref) = reservation_ref {
                    members!(map { "reservationRef": reservation_ref });
                }
            }
            EventKind::Observation(it) => members!(map { "kind": "observation", "receipt": it }),
            EventKind::Recover => members!(map { "kind": "recover" }),
            EventKind::Retry { next_attempt_id } => {
                members!(map { "kind": "retry", "nextAttemptId": next_attempt_id });
            }
            EventKind::Revoked => members!(map { "kind": "revoked" }),
            EventKind::Cancel => members!(map { "kind": "cancel" }),
        }
        map.end()
    }
}
