//! An agent's request: a change to a scenario, or a call of a tool.

use std::collections::BTreeSet;

use pawl_control::{Assessment, FieldChange, Proposal, Scalar};
use pawl_receipts::Digest;
use serde_json::{Value, json};

use super::{
    Stop, Tx,
    arguments::canonical_arguments,
    lifecycle::{Ask, Ending},
    refuse,
};
use crate::{
    Agent, Answer, Content, Kind, Refusal, Request, RequestId, Status, Subject,
    effects::{
        journal::Event,
        model::{
            id::{check_name, not_found},
            order,
        },
        outline::{LARGE, Outline, shorten},
        records::{Binding, Feature, Quota, agent_stream, lane_key, open_prefix},
    },
    stored::{HEAD, encode},
};

const MAX_RATIONALE: usize = 2_000;

/// What an agent asks for.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Intent {
    subject: Subject,
    what: What,
    rationale: String,
    request_id: Option<String>,
    secrets: BTreeSet<String>,
    is_in_own_session: bool,
}

#[derive(Debug, Clone, PartialEq)]
enum What {
    Change(String, Scalar),
    Call(Value),
}

impl Intent {
    /// Set one field of a scenario. A change needs a [rationale](Self::because).
    pub fn change(
        scenario: impl Into<String>,
        field: impl Into<String>,
        value: impl Into<Scalar>,
    ) -> Self {
        Self::new(Subject::Scenario(scenario.into()), What::Change(field.into(), value.into()))
    }

    /// Call a tool. The arguments are an object of at most 1 MiB and 64 levels, with no number
    /// beyond ±(2^53 − 1), since a digest would round it.
    ///
    /// If your program turns on `serde_json`'s `preserve_order`, their keys are shown, signed and
    /// sent in the order given. Two calls that differ only in that order are the same call.
    pub fn call(tool: impl Into<String>, arguments: Value) -> Self {
        Self::new(Subject::Tool(tool.into()), What::Call(arguments))
    }

    fn new(subject: Subject, what: What) -> Self {
        Self {
            subject,
            what,
            rationale: String::new(),
            request_id: None,
            secrets: BTreeSet::new(),
            is_in_own_session: false,
        }
    }

    /// Says why, for the approver. It is never sent to the target.
    pub fn because(self, rationale: impl Into<String>) -> Self {
        Self { rationale: rationale.into(), ..self }
    }

    /// Gives the agent's own id, of up to 128 of `A-Za-z0-9._:-`. It is bound to everything else
    /// here for good: the same again gets the same request, and anything else is refused.
    pub fn request_id(self, id: impl Into<String>) -> Self {
        Self { request_id: Some(id.into()), ..self }
    }

    /// Says that the argument at this JSON pointer, such as `/password`, is a secret. Lists and
    /// [`on_attention`](crate::GateBuilder::on_attention) then get an [abridged](Request::abridged)
    /// request, in which it is masked. The request itself has it, since an approver must see it.
    pub fn secret(mut self, pointer: impl Into<String>) -> Self {
        self.secrets.insert(pointer.into());
        self
    }

    /// Says that the agent speaks to no other process, so that a call of its name which waits for
    /// another's session is somebody else's.
    #[doc(hidden)]
    pub fn in_own_session(self) -> Self {
        Self { is_in_own_session: true, ..self }
    }
}

/// An intent that is well formed, with the keys that follow from it.
pub(crate) struct Petition<'a> {
    agent: &'a Agent,
    intent: &'a Intent,
    pub(crate) agent_stream: String,
    /// The digest of what is asked, whatever the wording.
    thing: Digest,
    /// How many bytes a call's arguments take.
    size: usize,
    open_key: String,
    binding_key: Option<String>,
    /// At least this many of the agent's requests have ended, by a recent count.
    pub(crate) ended: u64,
}

impl<'a> Petition<'a> {
    pub(crate) fn new(agent: &'a Agent, intent: &'a Intent) -> Answer<Self> {
        let invalid = |message| Refusal::new("INVALID_INPUT", message);
        check_name(agent.name()).map_err(invalid)?;
        let is_token = |id: &str| {
            (1..=128).contains(&id.len())
                && id.bytes().all(|b| b.is_ascii_alphanumeric() || b"._:-".contains(&b))
        };
        if !intent.request_id.as_deref().is_none_or(is_token) {
            return Err(invalid("a request id has 1 to 128 of A-Za-z0-9._:-".into()));
        }
        if !intent.subject.is_well_named() {
            return Err(unknown(&intent.subject));
        }
        let (thing, size) = match &intent.what {
            What::Change(field, value) => (Digest::of_json(&json!([field, value])), 0),
            What::Call(arguments) => {
                check_rationale(&intent.rationale)?;
                let json = canonical_arguments(arguments)?;
                (Digest::of_bytes(&json), json.len())
            }
        };
        Ok(Self {
            agent,
            intent,
            agent_stream: agent_stream(agent.name()),
            thing,
            size,
            open_key: format!("{}{thing}", open_prefix(Some(agent.name()))),
            binding_key: intent.request_id.as_ref().map(|id| format!("id/{id}")),
            ended: 0,
        })
    }

    pub(crate) fn subject(&self) -> &'a Subject {
        &self.intent.subject
    }

    /// The records to read in the subject's stream, and in the agent's.
    pub(crate) fn keys(&self) -> (Vec<String>, Vec<String>) {
        let own = [self.open_key.clone()].into_iter().chain(self.call().map(lane_key));
        (own.collect(), [HEAD.into()].into_iter().chain(self.binding_key.clone()).collect())
    }

    fn call(&self) -> Option<Digest> {
        matches!(self.intent.what, What::Call(_)).then_some(self.thing)
    }

    fn payload(&self) -> Digest {
        Digest::of_json(&json!([self.intent.subject, self.thing, self.intent.rationale]))
    }
}

pub(crate) fn unknown(subject: &Subject) -> Refusal {
    let (reason, kind) = match subject {
        Subject::Tool(_) => ("UNKNOWN_TOOL", "tool"),
        _ => ("UNKNOWN_SCENARIO", "scenario"),
    };
    Refusal::new(
        reason,
        format!("the policy has no {kind} {:.140}", format!("{:?}", subject.name())),
    )
}

pub(super) fn check_rationale(rationale: &str) -> Answer<()> {
    match rationale.chars().nth(MAX_RATIONALE) {
        Some(_) => Err(Refusal::new("INPUT_TOO_LONG", "a rationale has at most 2,000 characters")),
        None => Ok(()),
    }
}

impl Tx<'_> {
    pub(crate) fn propose(&mut self, petition: &Petition<'_>) -> Result<Request, Stop> {
        if !self.policy()?.document().subjects.contains_key(self.subject) {
            return Err(unknown(self.subject).into());
        }
        if let Some(key) = &petition.binding_key
            && let Some(bound) = self.get_in::<Binding>(&petition.agent_stream, key)?
        {
            if bound.payload != petition.payload() {
                return refuse(
                    "IDEMPOTENCY_CONFLICT",
                    "that request id was used for another request; use a new one",
                );
            }
            return self.request(&bound.request);
        }
        let open = match self.get::<RequestId>(&petition.open_key)? {
            Some(id) => Some(self.request(&id)?),
            None => self.reopened(petition)?,
        };
        if let Some(open) = open.as_ref().filter(|it| it.status.is_waiting())
            && petition.intent.is_in_own_session
            && self.other_session_until(&open.statement)?.is_some()
        {
            return refuse(
                "BLOCKED",
                format!(
                    "the same call waits as {} for the session of another agent of this name, and would run there; wait until that ends",
                    open.id
                ),
            );
        }
        if let (Some(open), None) = (&open, &petition.binding_key) {
            return Ok(open.clone());
        }

        let mut quota: Quota = self.get_in(&petition.agent_stream, HEAD)?.unwrap_or_default();
        self.spend_allowance(&mut quota)?;
        let request = match open {
            Some(open) => open,
            None => {
                let request = self.assess(petition)?;
                if request.status.is_open() {
                    self.take_open_slot(&mut quota, petition.ended)?;
                }
                request
            }
        };
        let write = self.write_in(&petition.agent_stream).put(HEAD, encode(&quota));
        if let Some(key) = &petition.binding_key {
            write.put(
                key,
                encode(&Binding { payload: petition.payload(), request: request.id.clone() }),
            );
        }
        Ok(request)
    }

    /// The agent's own request for the same thing, if a late answer has reopened it. It gave its
    /// open key up when it ended, so only its lane leads to it.
    fn reopened(&self, petition: &Petition<'_>) -> Result<Option<Request>, Stop> {
        for id in &self.lane(petition.call())?.unfinished {
            if self.current(id)?.status != Status::Unknown {
                continue;
            }
            let request = self.request(id)?;
            let is_same = match &petition.intent.what {
                What::Call(_) => true,
                What::Change(field, value) => (request.content.iter().flat_map(|it| &it.changes))
                    .any(|change| change.field == **field && change.after == *value),
            };
            if is_same && request.is_from_agent(petition.agent.name()) {
                return Ok(Some(request));
            }
        }
        Ok(None)
    }

    fn assess(&mut self, petition: &Petition<'_>) -> Result<Request, Stop> {
        let Petition { agent, intent, .. } = petition;
        let setup = self.sight.setup;
        let id = setup.request_id(self.subject, self.now_ms(), self.head.last_id);
        let mut content = Content::new(setup.nonce(), &intent.rationale);
        let (call, lane) = (petition.call(), self.current_lane(petition.call())?);

        let (kind, assessment, change): (_, Assessment, _) = match &intent.what {
            What::Change(field, value) => {
                if intent.rationale.trim().is_empty() {
                    return refuse(
                        "INVALID_INPUT",
                        "a change needs a rationale for the person who decides",
                    );
                }
                let (answer, change) = self.run(
                    &id,
                    None,
                    Proposal::new("r", field, value.clone(), &intent.rationale),
                )?;
                let assessment = match answer {
                    Ok(admitted) => admitted.assessment,
                    Err(pawl_control::Refusal::PolicyDenied { assessment, .. }) => assessment,
                    Err(refusal) => return Err(Refusal::from(refusal).into()),
                };
                let before = self.desired().get(field).cloned();
                content
                    .changes
                    .extend(before.map(|before| FieldChange::new(&**field, before, value.clone())));
                (Kind::Change, assessment, change)
            }
            What::Call(arguments) => {
                let tool = self
                    .policy()?
                    .tool(self.subject.name())
                    .ok_or_else(|| unknown(self.subject))?;
                let assessment = tool.assess(agent.name(), arguments)?;
                if assessment.allowed() && !lane.unfinished.is_empty() {
                    return refuse(
                        "BLOCKED",
                        "the same call is in flight or its outcome is unknown, and it is never repeated on a guess; wait until that ends",
                    );
                }
                let assessment =
                    self.take_arguments(petition, arguments, assessment, &mut content)?;
                (Kind::Call, assessment, None)
            }
        };

        let ask = Ask {
            id,
            nonce: self.nonce(),
            created_ms: self.now_ms(),
            kind,
            about: None,
            requester: &agent.0,
            assessment: assessment.clone(),
            needs_person: self.recent_call(call)?.is_some(),
            baseline: self.policy_version(),
        };
        let draft = self.draw_up(ask, content)?;
        let (mut record, bulk) = self.admit(&draft, call);
        self.set_outline(record.id(), Outline::of(&draft.content, bulk, &intent.secrets));
        if !assessment.allowed() {
            self.set_status(&mut record, Ending(Status::Denied, "POLICY_DENIED", ""));
            return self.conclude(record, Some(draft.content));
        }
        self.list_as_open(&mut record, petition.open_key.clone());
        if record.statement.quorum == 0 {
            self.require_free_lane(call)?;
            self.carry(&mut record, &draft.content, change)?;
        } else {
            self.set_status(&mut record, Ending(Status::Pending, "", ""));
        }
        self.conclude(record, Some(draft.content))
    }

    /// Puts a call's arguments into its content. Of large ones that are denied, only the start is
    /// kept, and the assessment says so: they would fill the disk, and nobody will ever need them.
    fn take_arguments(
        &mut self,
        petition: &Petition<'_>,
        arguments: &Value,
        assessment: Assessment,
        content: &mut Content,
    ) -> Result<Assessment, Stop> {
        let Petition { size, .. } = *petition;
        if size > LARGE && !assessment.allowed() {
            content.set_arguments(shorten(arguments, &petition.intent.secrets));
            return Ok(assessment
                .with_reason(format!("Only the start of its {size} bytes of arguments is kept.")));
        }
        if size > LARGE {
            self.spend_volume(&petition.agent_stream, size)?;
        }
        content.set_arguments(arguments.clone());
        if assessment.allowed() && order::is_nested(content.order()) {
            self.mark(Feature::KeyOrder);
        }
        Ok(assessment)
    }

    /// A call that is asked for in one of this process's sessions belongs to that session.
    fn nonce(&self) -> String {
        let setup = self.sight.setup;
        match self.sight.policy.outlet(self.subject) {
            Some(outlet) if setup.has_session(outlet) => {
                format!("{}@{}", setup.nonce(), setup.process)
            }
            _ => setup.nonce(),
        }
    }

    pub(crate) fn withdraw(&mut self, agent: &Agent, id: &RequestId) -> Result<Request, Stop> {
        let mut record = self.current(id)?;
        if !record.statement.kind.is_by_agent() || record.statement.requester.name != agent.name() {
            return Err(not_found(&id.to_string()).into());
        }
        record.note(self.now, "withdrawn", Some(agent.name()));
        self.events.push(Event::Withdrawn { request: id.clone() });
        self.cancel(&mut record, "WITHDRAWN", "the agent withdrew it")?;
        self.save(&mut record);
        self.present(&record)
    }
}
