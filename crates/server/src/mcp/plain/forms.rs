//! What agents send and get. The OpenAPI document is made from these, comments included.

use pawl_gate::{Outcome, Request, RequestId, Status};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A call of a tool under `[tools]`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// They must fit its schema.
    pub arguments: Map<String, Value>,
    /// Why, for the person who decides.
    pub rationale: Option<String>,
    /// Your own id for it. The same id with the same input never makes a second request.
    pub request_id: Option<String>,
    /// Whether you expect to run it yourself. If the policy says otherwise, nothing is done.
    pub run_by_caller: Option<bool>,
}

/// A change to a scenario.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// The scenario's name.
    pub scenario: String,
    /// The new value of one field, or of several that move together.
    pub values: Map<String, Value>,
    /// Why, for the person who decides.
    pub rationale: String,
    /// Your own id for it. The same id with the same input never makes a second request.
    pub request_id: Option<String>,
}

/// How you claim a call that you run yourself.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// With false, the claim lasts the tool's timeout, and not the policy's lease.
    pub renew: Option<bool>,
    /// A ticket of your own, by which alone you can report later.
    pub ticket: Option<String>,
}

/// The right to run one call, once.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Held {
    /// What you renew and report with.
    pub ticket: String,
    /// Run exactly these.
    #[schemars(with = "Map<String, Value>")]
    pub arguments: Value,
    /// The request's id, which serves as an idempotency key.
    pub effect_id: String,
    /// If you are silent for this long, the request is unknown.
    pub lease_ms: u64,
}

/// Word that you are still at it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Renewal {
    /// The claim's ticket.
    pub ticket: String,
}

/// What came of a call that you claimed. Only the first report counts.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// The claim's ticket.
    pub ticket: String,
    /// It happened; it ran and ended with an error; it did not happen; or you do not know.
    #[schemars(schema_with = "outcomes")]
    pub status: Outcome,
    /// What it gave, of up to 1 MiB.
    pub result: Option<Value>,
}

fn outcomes(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": [Outcome::Done, Outcome::Errored, Outcome::Failed, Outcome::Unknown] })
}

/// One of your requests. It may have further members.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Request")]
pub struct Told {
    /// The request itself.
    #[serde(flatten)]
    #[schemars(with = "Members")]
    pub request: Request,
    /// Its page, for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Its id, if you had it open already, so that asking again made no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub merged_into: Option<RequestId>,
    /// What the tool gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
}

/// The members of a [`Request`] that an agent needs.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it is only described")]
struct Members {
    id: String,
    #[schemars(schema_with = "statuses")]
    status: Status,
    /// What an approver signs.
    digest: String,
    /// A code for why it has that status.
    reason: Option<String>,
    /// The same in words, which may be an approver's.
    detail: Option<String>,
    /// How its outcome is known: observed, attested or reported.
    basis: Option<String>,
    /// Its risk, its quorum, when it expires, and the code of a denial.
    statement: Map<String, Value>,
    /// Its values, and as reasons what the rules say. Large arguments are only outlined.
    content: Option<Map<String, Value>>,
    approvals: Vec<String>,
    /// The grant that covered it.
    grant: Option<String>,
    /// Whether you must claim it and run it, once it is approved.
    run_by_caller: Option<bool>,
    /// How often it was claimed.
    attempts: u32,
}

fn statuses(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": Status::ALL })
}

/// A rule let the call through with no request. If you run the tool, do so now.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Passed {
    /// It passed.
    Passed {
        /// Whether it is for you to run.
        run_by_caller: bool,
        /// What the tool gave, if the gate ran it.
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<Value>,
    },
}

/// What a call has come to.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Called {
    /// No request was needed.
    Passed(Passed),
    /// Its request, which may be denied.
    Asked(Box<Told>),
}

/// Why nothing was done.
#[derive(JsonSchema)]
#[schemars(rename = "Refusal")]
#[expect(dead_code, reason = "it is only described")]
pub(super) struct Refused {
    /// A code, such as ALREADY_CLAIMED.
    reason: String,
    /// What to do about it.
    message: String,
}
