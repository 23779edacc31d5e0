//! What an approver signs. These forms are digested, so a change to one needs a new `version`.

use std::collections::BTreeSet;

use pawl_control::{FieldChange, Risk};
use pawl_receipts::{Digest, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{
    grant::{Grant, GrantScope},
    id::{RequestId, Subject},
    order,
    preview::Preview,
};
use crate::{json::digest_of, reason::Reason, refusal::Answer};

pub(crate) const STATEMENT_VERSION: u32 = 1;

/// Everything that an approval is bound to. Its digest is the request's `digest`.
///
/// It binds the [`Content`] by digest, so that values can be erased, or left out of an export,
/// while every signature still verifies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Statement {
    /// The form of the statement: 1.
    pub version: u32,
    /// The gate's random id.
    pub gate: String,
    /// The request.
    pub request: RequestId,
    /// Random, so that no signature fits another request, even on a restored store. A call that repeats
    /// a recent one goes on with `+` and that one's id, and one that belongs to a session with `@` and
    /// the random id of the process that has the session.
    pub nonce: String,
    /// What kind of request it is.
    pub kind: Kind,
    /// The request that a rollback or a resolve is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<RequestId>,
    /// Who asks.
    pub requester: Requester,
    /// The digest of the [`Content`].
    pub content: Digest,
    /// Where the effect would land, if anywhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// How much harm it could do.
    pub risk: Risk,
    /// The policy's code for its verdict.
    pub code: String,
    /// How many approvers it takes.
    pub quorum: u32,
    /// The only approvers who count for it, if rules or a grant's subjects narrow them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvers: Option<BTreeSet<String>>,
    /// What a grant reaches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Box<GrantScope>>,
    /// The digest of the subject's fields, rules, quorum and target.
    pub generation: Digest,
    /// How often that generation has changed, so that one that comes back revives nothing.
    pub era: u64,
    /// The state that it was assessed against: the scenario's policy version; for a resolve, how
    /// often its subject has become unknown; for a thaw, how often the freeze switch was thrown.
    pub baseline: u64,
    /// When it was made.
    pub created_at: Timestamp,
    /// It expires unless it is approved and claimed before this.
    pub expires_at: Timestamp,
    /// From then on its values and artifacts are left out of exports.
    pub retain_until: Timestamp,
}

impl Statement {
    /// The SHA-256 of the statement's RFC 8785 form.
    pub fn digest(&self) -> Digest {
        digest_of(self)
    }

    /// The agent that asks, unless an approver does.
    pub(crate) fn agent(&self) -> Option<&str> {
        self.kind.is_by_agent().then_some(&self.requester.name)
    }
}

/// The parts of a statement's `nonce`. The first release takes it for random, so it misreads none.
pub(crate) struct Nonce<'a> {
    pub(crate) random: &'a str,
    pub(crate) repeats: Option<&'a str>,
    /// The process that took a call.
    pub(crate) session: Option<&'a str>,
    /// The one session of that process on which the call may be sent.
    pub(crate) bound: Option<&'a str>,
}

impl<'a> Nonce<'a> {
    pub(crate) fn of(statement: &'a Statement) -> Self {
        let split = |text: &'a str, mark| {
            text.split_once(mark).map_or((text, None), |(start, end)| (start, Some(end)))
        };
        let (rest, bound) = split(&statement.nonce, '#');
        let (rest, session) = split(rest, '@');
        let (random, repeats) = split(rest, '+');
        Self { random, repeats, session, bound }
    }

    pub(crate) fn join(&self) -> String {
        let part =
            |mark, part: Option<&str>| part.map(|part| format!("{mark}{part}")).unwrap_or_default();
        let parts = [part('+', self.repeats), part('@', self.session), part('#', self.bound)];
        format!("{}{}", self.random, parts.concat())
    }
}

/// The number of the only session on which a call may be sent.
pub fn bound_of(statement: &Statement) -> Option<&str> {
    Nonce::of(statement).bound
}

/// The process in whose session a call was asked for.
pub fn session_of(statement: &Statement) -> Option<&str> {
    Nonce::of(statement).session
}

/// The kinds of request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// An agent asks to change a setting.
    Change,
    /// An agent asks to call a tool.
    Call,
    /// An approver asks to undo the latest change.
    Rollback,
    /// An approver attests what became of an unknown effect.
    Resolve,
    /// An approver asks to take the target's values as the desired ones.
    Adopt,
    /// An approver asks to end a freeze.
    Thaw,
    /// An approver asks to let an agent do some things for a while, with no further vote.
    Grant,
}

impl Kind {
    /// The kind's name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Change => "change",
            Self::Call => "call",
            Self::Rollback => "rollback",
            Self::Resolve => "resolve",
            Self::Adopt => "adopt",
            Self::Thaw => "thaw",
            Self::Grant => "grant",
        }
    }

    /// Whether an agent makes such a request, rather than an approver.
    pub fn is_by_agent(self) -> bool {
        matches!(self, Self::Change | Self::Call)
    }
}

/// Who made a request: an agent for a change or a call, and otherwise an approver.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Requester {
    /// The name.
    pub name: String,
    /// Whether anything vouches for the name.
    pub verified: bool,
}

/// An agent, as the surface that it came through knows it. A name has up to 128 letters, digits
/// and `._:@+-`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agent(pub(crate) Requester);

impl Agent {
    /// An agent that you have authenticated.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Requester { name: name.into(), verified: true })
    }

    /// An agent that only says so. Approvers are shown that.
    pub fn unverified(name: impl Into<String>) -> Self {
        Self(Requester { name: name.into(), verified: false })
    }

    /// The agent's name, which scopes its request ids and its limits.
    pub fn name(&self) -> &str {
        &self.0.name
    }
}

/// The part of a request that holds values. It is kept outside the receipt chain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
#[non_exhaustive]
pub struct Content {
    /// Random, so that the digest does not give away a guessable value. If the keys of a call's
    /// arguments are not sorted, `:` and their order follow, so that the digest binds that too.
    pub salt: String,
    /// What a change, a rollback or an adopt would move.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    /// A call's arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// What a call would act on, if its tool has a preview. Only a request that is not abridged has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Box<Preview>>,
    /// A grant's condition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// What a resolve attests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub happened: Option<bool>,
    /// The requester's own words. An agent's are untrusted.
    pub rationale: String,
    /// The policy's reasons for its verdict.
    pub reasons: Vec<String>,
}

impl Content {
    pub(crate) fn new(salt: String, rationale: &str) -> Self {
        let rationale = rationale.into();
        Self {
            salt,
            changes: Vec::new(),
            arguments: None,
            preview: None,
            condition: None,
            happened: None,
            rationale,
            reasons: Vec::new(),
        }
    }

    /// The SHA-256 of the content's RFC 8785 form.
    pub fn digest(&self) -> Digest {
        digest_of(self)
    }

    /// Makes it a call's content, and binds the order of the arguments' keys.
    pub(crate) fn set_arguments(&mut self, arguments: Value) {
        let order = order::of(&arguments);
        if !order.is_empty() {
            self.salt = format!("{}:{order}", self.salt);
        }
        self.arguments = Some(arguments);
    }

    pub(crate) fn order(&self) -> &str {
        self.salt.split_once(':').map_or("", |(_, order)| order)
    }

    /// False if the arguments have an order that this program cannot keep.
    pub(crate) fn is_in_order(&self) -> bool {
        self.order().is_empty()
            || self.arguments.as_ref().is_none_or(|arguments| order::of(arguments) == self.order())
    }
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, to)
    }
}

/// However the keys of its arguments travelled, they come out in the order that is signed.
impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut content = Self::deserialize(from)?;
        if let Some(mut arguments) = content.arguments.take() {
            order::apply(&mut arguments, content.order());
            content.arguments = Some(arguments);
        }
        Ok(content)
    }
}

/// What an approver may ask for. Its JSON is an object whose `kind` names the variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is described by the function that makes it")]
pub enum Motion {
    #[non_exhaustive]
    Rollback {
        request: RequestId,
    },
    #[non_exhaustive]
    Resolve {
        request: RequestId,
        happened: bool,
    },
    #[non_exhaustive]
    Adopt {
        scenario: String,
    },
    #[non_exhaustive]
    Thaw {},
    Grant(Grant),
}

impl Motion {
    /// Undo this change, which must be its scenario's latest.
    pub fn rollback(request: RequestId) -> Self {
        Self::Rollback { request }
    }

    /// End this unknown effect: attest that it happened, or did not.
    pub fn resolve(request: RequestId, happened: bool) -> Self {
        Self::Resolve { request, happened }
    }

    /// Take what this scenario's target holds as the desired values.
    pub fn adopt(scenario: impl Into<String>) -> Self {
        Self::Adopt { scenario: scenario.into() }
    }

    /// Let dispatch resume.
    pub fn thaw() -> Self {
        Self::Thaw {}
    }

    /// Make this grant.
    pub fn grant(grant: Grant) -> Self {
        Self::Grant(grant)
    }

    /// Whether `draft` words this motion, and so may be signed for it.
    pub fn is_worded_by(&self, draft: &Draft) -> bool {
        match (self, Self::of(draft)) {
            (Self::Grant(wish), Ok(Self::Grant(worded))) => worded.answers(wish),
            (_, worded) => worded.as_ref() == Ok(self),
        }
    }

    /// The motion that a draft words. Whoever gets a draft from elsewhere checks that it is theirs.
    pub fn of(Draft { statement, content }: &Draft) -> Answer<Self> {
        let motion = match (statement.kind, statement.about.clone(), content.happened) {
            (Kind::Rollback, Some(id), None) => Some(Self::rollback(id)),
            (Kind::Resolve, Some(id), Some(happened)) => Some(Self::resolve(id, happened)),
            (Kind::Adopt, None, None) => Some(Self::adopt(statement.request.subject().name())),
            (Kind::Thaw, None, None) => Some(Self::thaw()),
            (Kind::Grant, None, None) => statement.grant.as_ref().map(|scope| {
                Self::Grant(Grant {
                    agent: scope.agent.clone(),
                    subjects: scope.subjects.keys().map(Subject::to_string).collect(),
                    for_ms: Some(scope.until.unix_ms() - statement.created_at.unix_ms()),
                    when: content.condition.clone(),
                    uses: scope.uses,
                    risk: Some(statement.risk),
                })
            }),
            _ => None,
        };
        motion.filter(|motion| motion.subject() == *statement.request.subject()).ok_or_else(|| {
            Reason::InvalidInput
                .because("that is no draft of a rollback, resolve, adopt, thaw or grant")
        })
    }

    pub(crate) fn subject(&self) -> Subject {
        match self {
            Self::Rollback { request } | Self::Resolve { request, .. } => request.subject().clone(),
            Self::Adopt { scenario } => Subject::Scenario(scenario.clone()),
            Self::Thaw {} => Subject::Gate,
            Self::Grant(_) => Subject::Grants,
        }
    }
}

/// A motion as a statement, ready to be shown, signed and given to `Gate::submit`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Draft {
    /// What to sign.
    pub statement: Statement,
    /// What it binds.
    pub content: Content,
}

impl Draft {
    /// The statement's digest, unless the content is not the one that it binds. Whoever shows a
    /// request that came from elsewhere takes the digest from here, never from the sender.
    pub fn digest(&self) -> Option<Digest> {
        let is_whole = self.statement.version == STATEMENT_VERSION
            && self.content.digest() == self.statement.content;
        is_whole.then(|| self.statement.digest())
    }
}
