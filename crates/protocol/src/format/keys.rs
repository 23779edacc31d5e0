//! The names of streams, records and outbox queues.
#![expect(missing_docs, reason = "the table of the parent module describes them")]

use pawl_receipts::Digest;

use crate::model::{RequestId, Subject};

pub const GATE: &str = "gate";
pub const HEAD: &str = "head";
pub const ACTIVE: &str = "active";
pub const POLICY: &str = "policy";
pub const ACCESS: &str = "access";
pub(crate) const DISMISSED: &str = "dismissed";
pub(crate) const DETOURS: &str = "detours";
pub const FREEZE: &str = "freeze";
pub(crate) const MOVED: &str = "moved";
pub(crate) const TURNS: &str = "turns";
pub const GRANTED: &str = "granted/";
pub(crate) const USES: &str = "uses";
pub(crate) const RECENT: &str = "recent";
pub const TENURES: &str = "tenures";
pub const TUNING: &str = "tuning";
pub const VOLUME: &str = "volume";
pub const PROCESSES: &str = "processes";
pub const ALIVE: &str = "alive";
pub const AGENTS: &str = "agent/";
pub const REQUESTS: &str = "request/";
pub const OPEN: &str = "open/";
/// The outbox queue of work that needs no executor.
pub const TIMERS: &str = "timers";
/// What follows a request's suffix in the key of its entry in an [`own_queue`].
pub(crate) const OWN: &str = "/own";

pub fn record(id: &RequestId) -> String {
    id.after(&[REQUESTS])
}

pub fn content(id: &RequestId) -> String {
    record(id) + "/content"
}

pub fn outline(id: &RequestId) -> String {
    record(id) + "/outline"
}

/// The control engine's own record of the change.
pub(crate) fn change(id: &RequestId) -> String {
    record(id) + "/change"
}

/// The digest of the interface under which a call was asked for.
pub(crate) fn interface(id: &RequestId) -> String {
    record(id) + "/interface"
}

pub fn result(id: &RequestId) -> String {
    record(id) + "/result"
}

pub(crate) fn lane(call: Digest) -> String {
    format!("lane/{call}")
}

/// The request whose outcome `agent` waited for with this call, and has not been given.
pub(crate) fn held(agent: &str, call: Digest) -> String {
    format!("held/{agent}/{call}")
}

/// Approvers' requests go under a name that no agent can have.
pub fn open_prefix(agent: Option<&str>) -> String {
    format!("{OPEN}{}/", agent.unwrap_or("!"))
}

pub fn agent_stream(agent: &str) -> String {
    format!("{AGENTS}{agent}")
}

/// In the gate's stream, so that every commit relies on it.
pub(crate) fn granted(agent: &str) -> String {
    format!("{GRANTED}{agent}")
}

/// In an agent's stream.
pub(crate) fn ticket(digest: Digest) -> String {
    format!("ticket/{digest}")
}

pub(crate) fn budget_stream(budget: &str) -> String {
    format!("budget/{budget}")
}

pub(crate) fn spending(holder: Digest) -> String {
    format!("spent/{holder}")
}

pub(crate) fn upstream_stream(upstream: &str) -> String {
    format!("upstream/{upstream}")
}

/// Where an agent's own request id is bound.
pub fn binding(own_id: &str) -> String {
    format!("id/{own_id}")
}

pub(crate) fn merged(own_id: &str) -> String {
    format!("merged/{own_id}")
}

/// The outbox queue of a subject's effects that wait to be sent. A worker leases only from the
/// queues that it can serve.
pub fn send_queue(subject: &Subject, machine: Option<&str>) -> String {
    format!("send:{subject}@{}", machine.unwrap_or_default())
}

/// The same, of those that wait to be looked for.
pub fn look_queue(subject: &Subject, machine: Option<&str>) -> String {
    format!("look:{subject}@{}", machine.unwrap_or_default())
}

/// The queue in which a call that belongs to a process's session waits for that process, beside its
/// entry in the common one.
pub fn own_queue(subject: &Subject, process: &str) -> String {
    format!("own:{subject}@{process}")
}

/// The request that an outbox entry is for.
pub fn request_of(stream: &str, key: &str) -> Option<RequestId> {
    RequestId::from_parts(stream.parse().ok()?, key.trim_end_matches(OWN))
}
