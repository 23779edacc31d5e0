//! An agent's request before it is assessed: a change to a scenario, or a call of a tool.

use std::collections::BTreeSet;

use pawl_control::{Scalar, Values};
use pawl_receipts::Digest;
use serde_json::{Value, json};

use super::{
    arguments::canonical_arguments,
    id::{Subject, check_name, check_subject, is_made_of},
    statement::Agent,
};
use crate::{reason::Reason, refusal::Answer};

const MAX_RATIONALE: usize = 2_000;
/// What an agent's own request id is made of, in words.
pub const OWN_ID: &str = "1 to 128 of A-Za-z0-9._:-";

/// What an agent asks for.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Intent {
    pub(crate) subject: Subject,
    pub(crate) what: What,
    pub(crate) rationale: String,
    pub(crate) request_id: Option<String>,
    pub(crate) secrets: BTreeSet<String>,
    pub(crate) is_in_own_session: bool,
    pub(crate) interface: Option<Digest>,
    pub(crate) bound: Option<String>,
    pub(crate) is_held: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum What {
    Change(Values),
    Call(Value),
}

impl Intent {
    /// Set one field of a scenario. A change needs a [rationale](Self::because).
    pub fn change(
        scenario: impl Into<String>,
        field: impl Into<String>,
        value: impl Into<Scalar>,
    ) -> Self {
        Self::values(scenario, Values::default().with(field.into(), value))
    }

    /// Have a scenario's fields hold these values, such as [a struct's](Values::from_struct). Those
    /// that differ from the desired ones are the change. More than one may differ only if the
    /// fields move [together](pawl_control::AdapterBuilder::together).
    pub fn values(scenario: impl Into<String>, values: Values) -> Self {
        Self::new(Subject::Scenario(scenario.into()), What::Change(values))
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
            interface: None,
            bound: None,
            is_held: false,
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
    /// `GateBuilder::on_attention` then get an abridged request, in which it is masked. The request
    /// itself has it, since an approver must see it.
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

    /// Says which interface the arguments were checked against. The call is sent to no other.
    #[doc(hidden)]
    pub fn under_interface(self, interface: Digest) -> Self {
        Self { interface: Some(interface), ..self }
    }

    /// Binds the call to the session of this process that has this number. It is stale once that is gone.
    #[doc(hidden)]
    pub fn bound_to(self, session: u64) -> Self {
        Self { bound: Some(session.to_string()), ..self }
    }

    /// Says that the agent waits for the call's outcome. Until that is handed over, the same call
    /// picks this request up.
    #[doc(hidden)]
    pub fn held(self) -> Self {
        Self { is_held: true, ..self }
    }
}

/// An intent that is well formed, and whose it is.
#[derive(Debug)]
pub struct CheckedIntent<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) intent: &'a Intent,
    /// The digest of what is asked, whatever the wording.
    pub(crate) thing: Digest,
    /// How many bytes a call's arguments take.
    pub(crate) size: usize,
}

impl<'a> CheckedIntent<'a> {
    /// Makes every check that needs no store.
    pub fn new(agent: &'a Agent, intent: &'a Intent) -> Answer<Self> {
        check_name(agent.name()).map_err(|fault| Reason::InvalidInput.because(fault))?;
        if intent.request_id.as_ref().is_some_and(|id| !is_made_of(id, "._:-")) {
            return Err(Reason::InvalidInput.because(format!("a request id has {OWN_ID}")));
        }
        check_subject(&intent.subject)?;
        let (thing, size) = match &intent.what {
            What::Change(values) => match Vec::from_iter(values.iter())[..] {
                [only] => (Digest::of_json(&json!(only)), 0),
                _ => (Digest::of_json(&json!(values)), 0),
            },
            What::Call(arguments) => {
                check_rationale(&intent.rationale)?;
                let json = canonical_arguments(arguments)?;
                (Digest::of_bytes(&json), json.len())
            }
        };
        Ok(Self { agent, intent, thing, size })
    }

    /// The scenario or tool.
    pub fn subject(&self) -> &'a Subject {
        &self.intent.subject
    }

    /// The number of the only session on which the call may be sent.
    pub fn bound(&self) -> Option<u64> {
        self.intent.bound.as_ref()?.parse().ok()
    }

    /// What names a call's lane.
    pub(crate) fn call(&self) -> Option<Digest> {
        matches!(self.intent.what, What::Call(_)).then_some(self.thing)
    }

    /// What the agent's own request id is bound to.
    pub(crate) fn payload(&self) -> Digest {
        Digest::of_json(&json!([self.intent.subject, self.thing, self.intent.rationale]))
    }
}

pub(crate) fn check_rationale(rationale: &str) -> Answer<()> {
    match rationale.chars().nth(MAX_RATIONALE) {
        Some(_) => Err(Reason::InputTooLong.because("a rationale has at most 2,000 characters")),
        None => Ok(()),
    }
}
