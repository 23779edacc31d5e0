//! Which requests a listing gives.

use pawl_protocol::{
    model::{Content, Request, RequestId, Status, Subject},
    state::Record,
};
use pawl_receipts::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::policy::Policy;

/// What an open request can turn out to be, once it is read.
const LAPSED: [Status; 4] = [Status::Stale, Status::Expired, Status::Cancelled, Status::Failed];

/// Which requests to list. By default the newest 50 of all. Its serde form is flat, and so suits a
/// query string.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Filter {
    open: bool,
    status: Option<Status>,
    awaiting: Option<String>,
    pub(super) agent: Option<String>,
    subject: Option<Subject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approver: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) text: Option<String>,
    pub(super) after: Option<RequestId>,
    pub(super) limit: Option<usize>,
    #[serde(skip)]
    pub(super) reach: Option<usize>,
}

impl Filter {
    /// All requests.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only those that are pending, approved or unknown.
    pub fn open(self) -> Self {
        Self { open: true, ..self }
    }

    /// Only those with this status.
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only those that [await](Request::awaits) this approver.
    pub fn awaiting(self, approver: impl Into<String>) -> Self {
        Self { awaiting: Some(approver.into()), ..self }
    }

    /// Only those of the agent with this name.
    pub fn agent(self, name: impl Into<String>) -> Self {
        Self { agent: Some(name.into()), ..self }
    }

    /// Only those about this subject.
    pub fn subject(self, subject: Subject) -> Self {
        Self { subject: Some(subject), ..self }
    }

    /// Only those that this approver has approved, rejected, revoked or cancelled.
    pub fn approver(self, name: impl Into<String>) -> Self {
        Self { approver: Some(name.into()), ..self }
    }

    /// Only those that were made at this time or later.
    pub fn since(self, time: Timestamp) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Only those that were made before this time.
    pub fn until(self, time: Timestamp) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Only those that hold this text, in any case: in their id, a name, a value or a reason. Secret
    /// arguments and previews are not searched.
    pub fn text(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// Looks through at most this many past requests for a page.
    #[doc(hidden)]
    pub fn reach(self, requests: usize) -> Self {
        Self { reach: Some(requests), ..self }
    }

    /// The page that follows one whose [`next`](crate::Page::next) this was.
    pub fn after(self, next: RequestId) -> Self {
        Self { after: Some(next), ..self }
    }

    /// How many to give at most, from 1 to 200.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub(super) fn wants_only_open(&self) -> bool {
        self.open || self.awaiting.is_some() || self.status.is_some_and(Status::is_open)
    }

    /// The id below which history is read.
    pub(super) fn start(&self) -> Option<RequestId> {
        let until = self.until.map(|time| RequestId::new(Subject::Gate, time.unix_ms(), 0, 0));
        self.after.iter().cloned().chain(until).min()
    }

    pub(super) fn is_too_old(&self, id: &RequestId) -> bool {
        self.since.is_some_and(|since| id.unix_ms() < since.unix_ms())
    }

    pub(super) fn admits_id(&self, id: &RequestId) -> bool {
        self.subject.as_ref().is_none_or(|subject| subject == id.subject())
            && !self.is_too_old(id)
            && self.until.is_none_or(|until| id.unix_ms() < until.unix_ms())
    }

    pub(super) fn admits(&self, request: &Request, policy: &Policy) -> bool {
        let mut voters = request.timeline.iter().filter_map(|moment| Some(moment.vote()?.1));
        self.admits_status(request.status)
            && self.awaiting.as_ref().is_none_or(|name| request.awaits(name, policy))
            && self.approver.as_ref().is_none_or(|name| voters.any(|voter| voter == name))
            && self.text.as_ref().is_none_or(|text| mentions(request, &text.to_lowercase()))
    }

    fn admits_status(&self, status: Status) -> bool {
        (status.is_open() || !self.open) && self.status.is_none_or(|wanted| wanted == status)
    }

    /// An open request may have lapsed since it was stored, so it is a candidate for those statuses too.
    pub(super) fn may_admit(&self, record: &Record) -> bool {
        let status = record.status();
        self.admits_id(record.id())
            && self.agent.as_deref().is_none_or(|agent| record.agent() == Some(agent))
            && self.approver.as_ref().is_none_or(|name| record.has_vote_of(name))
            && (self.admits_status(status)
                || (status.is_open() && LAPSED.iter().any(|it| self.admits_status(*it))))
    }
}

/// `wanted` is in lower case.
fn mentions(request: &Request, wanted: &str) -> bool {
    let has = |text: &str| text.to_lowercase().contains(wanted);
    let in_content = |Content { changes, arguments, rationale, reasons, .. }: &Content| {
        has(rationale)
            || reasons.iter().any(|reason| has(reason))
            || changes.iter().any(|it| {
                has(&it.field)
                    || [&it.before, &it.after].into_iter().any(|value| has(&value.to_string()))
            })
            || arguments.as_ref().is_some_and(|arguments| holds(arguments, &has))
    };
    let mut remarks = request.timeline.iter().filter_map(|moment| moment.reason.as_deref());
    has(&request.id.to_string())
        || has(&request.statement.requester.name)
        || [&request.reason, &request.detail].into_iter().flatten().any(|text| has(text))
        || remarks.any(has)
        || request.content.as_ref().is_some_and(in_content)
}

fn holds(value: &Value, has: &impl Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => has(text),
        Value::Array(items) => items.iter().any(|item| holds(item, has)),
        Value::Object(members) => members.iter().any(|(key, it)| has(key) || holds(it, has)),
        scalar => has(&scalar.to_string()),
    }
}
