//! The JSON of a command, which a host stores beside its state.

use pawl_contracts::{
    Id,
    wire::{Node, Object, Read},
};
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{KindReader, read_attempt, read_evidence};
use crate::{Command, DISPATCH_CHECKS};

/// A reader for one variant. It asks for every member before it gives up on any.
macro_rules! variant {
    ($variant:ident { $($field:ident: $key:literal),+ } $(, $check:expr)*) => {
        |object| {
            let attempt = read_attempt(object);
            $(let $field = object.required($key);)+
            $($check(object);)*
            Some(Command::$variant { attempt: attempt?, $($field: $field?),+ })
        }
    };
}

const KINDS: &[(&str, KindReader<Command>)] = &[
    ("request-decision", request_decision),
    ("request-authorization", variant!(RequestAuthorization { decision_ref: "decisionRef" })),
    (
        "reserve-effect",
        variant!(ReserveEffect {
            decision_ref: "decisionRef",
            authorization_ref: "authorizationRef"
        }),
    ),
    (
        "mediated-dispatch",
        variant!(
            MediatedDispatch {
                decision_ref: "decisionRef",
                authorization_ref: "authorizationRef",
                reservation_ref: "reservationRef"
            },
            always("recheckAtUse"),
            every_check
        ),
    ),
    (
        "reconcile-effect",
        variant!(ReconcileEffect { reservation_ref: "reservationRef" }, always("observationOnly")),
    ),
    (
        "record-outcome",
        variant!(RecordOutcome { receipt_ref: "receiptRef", observation: "observation" }),
    ),
    (
        "hold",
        variant!(Hold {
            disposition: "disposition",
            resolver_ref: "resolverRef",
            reason: "reason"
        }),
    ),
];

fn request_decision(object: &mut Object<'_>) -> Option<Command> {
    let (attempt, scope) = (read_attempt(object), object.required("scope"));
    let (doctrine_ref, option_id) = (object.required("doctrineRef"), object.required("optionId"));
    let required_evidence = read_evidence(object);
    Some(Command::RequestDecision {
        attempt: attempt?,
        scope: scope?,
        doctrine_ref: doctrine_ref?,
        option_id: option_id?,
        required_evidence: required_evidence?,
    })
}

/// Requires a member that can only be `true`.
fn always(key: &str) -> impl Fn(&mut Object<'_>) -> Option<()> {
    move |object| {
        object.required_with(key, |node| {
            bool::read(node)?.then_some(()).or_else(|| node.expected("true"))
        })
    }
}

fn every_check(object: &mut Object<'_>) -> Option<()> {
    object.required_with("checks", |node| {
        let checks = node.list::<Id>(DISPATCH_CHECKS.len()..=DISPATCH_CHECKS.len())?;
        let same = checks.iter().map(Id::as_str).eq(DISPATCH_CHECKS);
        same.then_some(()).or_else(|| node.expected(format_args!("{DISPATCH_CHECKS:?}")))
    })
}

impl Read for Command {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut object = node.object()?;
        let command = object.required_with("kind", |kind| kind.one_of(KINDS))?(&mut object);
        object.close()?;
        command
    }
}

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        members!(map { "binding": self.attempt().binding, "attemptId": self.attempt().id });
        match self {
            Self::RequestDecision { scope, doctrine_ref, option_id, required_evidence, .. } => {
                members!(map {
                    "kind": "request-decision",
                    "scope": scope,
                    "doctrineRef": doctrine_ref,
                    "optionId": option_id,
                    "requiredEvidence": required_evidence,
                });
            }
            Self::RequestAuthorization { decision_ref, .. } => {
                members!(map { "kind": "request-authorization", "decisionRef": decision_ref });
            }
            Self::ReserveEffect { decision_ref, authorization_ref, .. } => members!(map {
                "kind": "reserve-effect",
                "decisionRef": decision_ref,
                "authorizationRef": authorization_ref,
            }),
            Self::MediatedDispatch { decision_ref, authorization_ref, reservation_ref, .. } => {
                members!(map {
                    "kind": "mediated-dispatch",
                    "decisionRef": decision_ref,
                    "authorizationRef": authorization_ref,
                    "reservationRef": reservation_ref,
                    "recheckAtUse": true,
                    "checks": DISPATCH_CHECKS,
                });
            }
            Self::ReconcileEffect { reservation_ref, .. } => members!(map {
                "kind": "reconcile-effect",
                "reservationRef": reservation_ref,
                "observationOnly": true,
            }),
            Self::RecordOutcome { receipt_ref, observation, .. } => members!(map {
                "kind": "record-outcome",
                "receiptRef": receipt_ref,
                "observation": observation,
            }),
            Self::Hold { disposition, resolver_ref, reason, .. } => members!(map {
                "kind": "hold",
                "disposition": disposition,
                "resolverRef": resolver_ref,
                "reason": reason,
            }),
        }
        map.end()
    }
}
