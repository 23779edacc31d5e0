//! An approver's own request: a rollback, a resolve, an adopt or a thaw.

use pawl_control::{Assessment, Change, FieldChange, Risk, Values};
use pawl_receipts::Digest;
use serde_json::json;

use super::{
    Stop, Tx,
    lifecycle::{Ask, Ending},
    propose::{check_rationale, unknown},
    refuse,
};
use crate::{
    Act, Answer, Content, Draft, Kind, Motion, Refusal, Request, RequestId, Requester, SignedVote,
    Status, Subject,
    effects::records::{Record, change_key, open_prefix, record_key},
};

/// How far ahead of the store's clock a draft may be dated, in case that clock was set back.
const CLOCK_SLACK_MS: i64 = 5_000;

impl Motion {
    pub(crate) fn subject(&self) -> Answer<Subject> {
        let subject = match self {
            Self::Rollback { request } | Self::Resolve { request, .. } => request.subject().clone(),
            Self::Adopt { scenario } => Subject::Scenario(scenario.clone()),
            Self::Thaw {} => Subject::Gate,
        };
        if subject.is_well_named() { Ok(subject) } else { Err(unknown(&subject)) }
    }

    /// The motion that a draft words. Whoever gets a draft from elsewhere checks that it is theirs.
    pub fn of(Draft { statement, content }: &Draft) -> Answer<Self> {
        let motion = match (statement.kind, statement.about.clone(), content.happened) {
            (Kind::Rollback, Some(id), None) => Some(Self::rollback(id)),
            (Kind::Resolve, Some(id), Some(happened)) => Some(Self::resolve(id, happened)),
            (Kind::Adopt, None, None) => Some(Self::adopt(statement.request.subject().name())),
            (Kind::Thaw, None, None) => Some(Self::thaw()),
            _ => None,
        };
        motion
            .filter(|motion| motion.subject().as_ref() == Ok(statement.request.subject()))
            .ok_or_else(|| {
                Refusal::new(
                    "INVALID_INPUT",
                    "that is no draft of a rollback, resolve, adopt or thaw",
                )
            })
    }
}

/// What makes one draft of a motion differ from another.
struct Particulars<'a> {
    id: RequestId,
    nonce: String,
    salt: String,
    created_ms: i64,
    approver: &'a str,
    rationale: &'a str,
}

impl Tx<'_> {
    /// Draws a motion up. If the same one is pending, that is the draft, so that a second approver
    /// adds to its quorum.
    pub(crate) fn draft(
        &self,
        motion: &Motion,
        approver: &str,
        rationale: &str,
        observed: Option<&Values>,
    ) -> Result<Draft, Stop> {
        let setup = self.sight.setup;
        let id = setup.request_id(self.subject, self.now_ms(), 0);
        let particulars = Particulars {
            id,
            nonce: setup.nonce(),
            salt: setup.nonce(),
            created_ms: self.now_ms(),
            approver,
            rationale,
        };
        let draft = self.word(motion, particulars, observed)?;
        let pending =
            self.get::<RequestId>(&open_key(&draft))?.map(|id| self.request(&id)).transpose()?;
        Ok(pending
            .filter(|it| it.status == Status::Pending)
            .and_then(|it| it.draft())
            .unwrap_or(draft))
    }

    pub(crate) fn submit(
        &mut self,
        draft: &Draft,
        signed: &SignedVote,
        observed: Option<&Values>,
    ) -> Result<Request, Stop> {
        let Draft { statement, content } = draft;
        if signed.vote.act != Act::Approve {
            return refuse("INVALID_INPUT", "a draft is submitted with an approval");
        }
        if self.get::<Record>(&record_key(&statement.request))?.is_some() {
            return self.decide(&statement.request, signed);
        }
        // The draft came from outside: it counts only if the gate would word it just so now.
        let created_ms = statement.created_at.unix_ms();
        let particulars = Particulars {
            id: statement.request.clone(),
            nonce: statement.nonce.clone(),
            salt: content.salt.clone(),
            created_ms,
            approver: &signed.approver,
            rationale: &content.rationale,
        };
        let is_plausible = statement.request.unix_ms() == created_ms
            && created_ms <= self.now_ms() + CLOCK_SLACK_MS
            && [&statement.nonce, &content.salt]
                .iter()
                .all(|it| it.len() == 32 && it.bytes().all(|b| b.is_ascii_hexdigit()));
        if !is_plausible || self.word(&Motion::of(draft)?, particulars, observed)? != *draft {
            return refuse(
                "STALE",
                "things have changed since this was drawn up; look again, and sign afresh",
            );
        }
        if self.now >= statement.expires_at {
            return refuse(
                "EXPIRED",
                "this was drawn up too long ago; look again, and sign afresh",
            );
        }
        let (mut record, _) = self.admit(draft, None);
        let key = open_key(draft);
        if self.get::<RequestId>(&key)?.is_none() {
            self.list_as_open(&mut record, key);
        }
        self.set_status(&mut record, Ending(Status::Pending, "", ""));
        self.cast(record, Some(content.clone()), signed)
    }

    fn word(
        &self,
        motion: &Motion,
        particulars: Particulars<'_>,
        observed: Option<&Values>,
    ) -> Result<Draft, Stop> {
        let Particulars { id, nonce, salt, created_ms, approver, rationale } = particulars;
        check_rationale(rationale)?;
        if !self.policy()?.document().approvers.contains_key(approver) {
            return refuse("NOT_AN_APPROVER", "the active policy has no approver of that name");
        }
        let mut content = Content::new(salt, rationale);
        let (kind, about, risk, reason) = match motion {
            Motion::Rollback { request: of } => {
                let change = self.current(of)?;
                content.changes = self.undoing(&change)?;
                (
                    Kind::Rollback,
                    Some(of.clone()),
                    change.statement.risk,
                    "A rollback has the risk of its change.",
                )
            }
            Motion::Resolve { request: of, happened } => {
                let effect = self.current(of)?;
                if effect.status != Status::Unknown {
                    return refuse(
                        "NOT_UNKNOWN",
                        format!(
                            "{of} is {}; only an unknown outcome can be resolved",
                            effect.status
                        ),
                    );
                }
                if rationale.trim().is_empty() {
                    return refuse("INVALID_INPUT", "a resolve must say how you know");
                }
                content.happened = Some(*happened);
                (
                    Kind::Resolve,
                    Some(of.clone()),
                    effect.statement.risk,
                    "A resolve has the risk of its effect.",
                )
            }
            Motion::Adopt { .. } => {
                content.changes = self.adopting(observed)?;
                (Kind::Adopt, None, Risk::High, "No rule assesses what the target already holds.")
            }
            Motion::Thaw {} if self.active.frozen => {
                (Kind::Thaw, None, Risk::High, "Every approved effect would be sent.")
            }
            Motion::Thaw {} => return refuse("NOT_FROZEN", "the gate is not frozen"),
        };
        let ask = Ask {
            id,
            nonce,
            created_ms,
            kind,
            baseline: self.baseline(kind, about.as_ref())?.unwrap_or_default(),
            about,
            requester: &Requester { name: approver.into(), verified: true },
            assessment: Assessment::allow(risk, reason),
            needs_person: true,
        };
        self.draw_up(ask, content)
    }

    fn undoing(&self, record: &Record) -> Result<Vec<FieldChange>, Stop> {
        let id = record.id();
        let moves_values =
            !matches!(record.statement.kind, Kind::Call | Kind::Resolve | Kind::Thaw);
        if !moves_values || record.status != Status::Done {
            return refuse(
                "NOT_REVERSIBLE",
                format!(
                    "{id} is a {} that is {}; only a change that is done rolls back",
                    record.statement.kind.as_str(),
                    record.status
                ),
            );
        }
        self.require_free_lane(None)?;
        let undo = Vec::from_iter(
            self.content(id)?.iter().flat_map(|it| &it.changes).map(FieldChange::reversed),
        );
        let is_latest = |change: &Change| {
            change.status() == pawl_control::Status::Applied
                && change.applied_version() == Some(self.policy_version())
        };
        if self.get(&change_key(id))?.as_ref().is_some_and(is_latest) && self.engine(id).is_some() {
            return Ok(undo);
        }
        let old = Vec::from_iter(undo.iter().map(|it| {
            format!("; to go back, propose {} {} {}", self.subject.name(), it.field, it.after)
        }));
        refuse(
            "NOT_LATEST",
            format!(
                "only a scenario's latest change rolls back, once, and {id} is not that{}",
                old.concat()
            ),
        )
    }

    fn adopting(&self, observed: Option<&Values>) -> Result<Vec<FieldChange>, Stop> {
        let adapter = self.policy()?.adapter(self.subject).ok_or_else(|| unknown(self.subject))?;
        let Some(observed) = observed else {
            return refuse(
                "UNOBSERVABLE",
                "this scenario has no target that can be observed, so there is nothing to adopt",
            );
        };
        self.require_free_lane(None)?;
        let drift = drift(&self.desired(), observed);
        for FieldChange { field, after, .. } in &drift {
            if let Some(Err(misfit)) = adapter.field(field).map(|field| field.check(after)) {
                return refuse(
                    misfit.code(),
                    format!(
                        "the target holds {field} = {:.80}, but {misfit}; mend the target, or widen the field",
                        after
                    ),
                );
            }
        }
        if drift.is_empty() {
            return refuse(
                "NO_EFFECT",
                "the target holds no value that differs from the desired one",
            );
        }
        Ok(drift)
    }
}

/// The fields for which `observed` has another value than `desired`.
pub(crate) fn drift(desired: &Values, observed: &Values) -> Vec<FieldChange> {
    let differs = |(field, wanted): (&str, &pawl_control::Scalar)| {
        observed
            .get(field)
            .filter(|held| *held != wanted)
            .map(|held| FieldChange::new(field, wanted.clone(), held.clone()))
    };
    desired.iter().filter_map(differs).collect()
}

fn open_key(Draft { statement, content }: &Draft) -> String {
    let thing = json!([statement.kind, statement.about, content.happened, content.changes]);
    format!("{}{}", open_prefix(None), Digest::of_json(&thing))
}
