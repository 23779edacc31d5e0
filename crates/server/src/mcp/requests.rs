//! An agent's own requests: how they are told, `get_request` and `withdraw_request`.

use std::time::Duration;

use pawl_gate::{Intent, Kind, Proposed, Repeat, Request, RequestId, Status};
use pawl_protocol::reason::Reason;
use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    arguments::Arguments,
    declared_calls::as_text,
    reply::{Refused, Reply, add_if_it_fits, parameter, tool},
    visit::Visit,
};

const MAX_WAIT_SECONDS: f64 = 60.0;
const MERGED: &str = "This made no new request: it was merged into your earlier one with the same input, named in \
                      merged_into, and the two have one effect. A second effect takes a new request_id, after that one has ended. Of that request:";
const REPEATS: &str =
    "The same call was sent recently, as the request named in repeats, so this one needs a person.";

pub(super) fn tools() -> [Tool; 2] {
    let id = parameter("string", "The id that the gate gave the request.");
    let mut wait = parameter(
        "integer",
        "Optional: wait up to this long for a decision and its outcome. Keep it below your own timeout.",
    );
    (wait["minimum"], wait["maximum"]) = (json!(0), json!(MAX_WAIT_SECONDS as u32));
    let get = "Gives the status of one of your requests, and a tool call's result once it has one. pending and approved mean that \
               nothing has happened yet; done that it has; unknown that it may have, so do not ask for it again.";
    let withdraw = "Takes one of your requests back. One that was already sent may still land.";
    [
        tool("get_request".into(), get.into(), json!({ "id": id, "wait_seconds": wait }), &["id"])
            .annotate(ToolAnnotations::new().read_only(true)),
        tool("withdraw_request".into(), withdraw.into(), json!({ "id": id }), &["id"]),
    ]
}

impl Visit<'_> {
    pub(super) async fn ask(
        &self,
        intent: Intent,
        request_id: Option<String>,
    ) -> Result<Proposed, Refused> {
        let intent = request_id.into_iter().fold(intent, Intent::request_id);
        let _turn = self.ticket.share.turn.lock().await;
        Ok(self.gate.propose_or_merge(self.agent, &intent).await??)
    }

    pub(super) async fn get_request(&self, mut arguments: Arguments) -> Reply {
        let (id, seconds) = (arguments.need_text("id")?, arguments.seconds("wait_seconds")?);
        arguments.finish()?;
        let patience = Duration::from_secs_f64(seconds.min(MAX_WAIT_SECONDS));
        let request = self.wait(self.own(&id).await?, patience, None).await?;
        let reply = self.tell(&request, false, request.status == Status::Errored).await?;
        if request.statement.kind == Kind::Call && !request.status.is_open() {
            self.hand_over(&request).await;
        }
        Ok(reply)
    }

    pub(super) async fn withdraw_request(&self, mut arguments: Arguments) -> Reply {
        let id = arguments.need_text("id")?;
        arguments.finish()?;
        let request = self.gate.withdraw(self.agent, &self.own(&id).await?.id).await??;
        self.tell(&request, false, false).await
    }

    async fn own(&self, id: &str) -> Result<Request, Refused> {
        let found = match id.parse::<RequestId>() {
            Ok(id) => self.gate.own_request(self.agent, &id).await?.ok(),
            Err(_) => None,
        };
        let message = "you have no request with that id; give the id from the gate's answer, not your own request_id";
        Ok(found.ok_or_else(|| Reason::NotFound.because(message))?)
    }

    /// Our account of the request comes first, and then whatever the upstream answered.
    pub(super) async fn tell(&self, request: &Request, is_merged: bool, is_error: bool) -> Reply {
        let url = self.links.request(self.gate.store(), &request.id).await;
        let summary = summary(request, is_merged, url);
        let mut reply = if is_error {
            CallToolResult::structured_error(summary)
        } else {
            CallToolResult::structured(summary)
        };
        if request.statement.kind == Kind::Call
            && request.attempts > 0
            && let Some(result) = self.result(&request.id).await?
        {
            let name = request.id.subject().name();
            match self
                .access
                .tools_of(&self.policy, self.agent.name())
                .any(|tool| tool.name == name)
            {
                true => reply.content.push(as_text(&result)),
                false => reply.content.extend(
                    Vec::<ContentBlock>::deserialize(&result["content"]).unwrap_or_default(),
                ),
            }
            if let Some(summary) = &mut reply.structured_content {
                summary["result"] = result;
            }
        }
        Ok(reply)
    }

    pub(super) async fn result(&self, id: &RequestId) -> Result<Option<Value>, Refused> {
        let bulk = {
            let _turn = self.ticket.share.turn.lock().await;
            self.gate.result_bulk(id).await??
        };
        self.ticket.make_room_for_answer(self.gate, bulk).await;
        Ok(self.gate.result(id).await??)
    }
}

/// When its effect was last sent, if it was.
pub(super) fn ran_at(request: &Request) -> Option<String> {
    request
        .timeline
        .iter()
        .rfind(|moment| moment.what == "claimed")
        .map(|moment| moment.at.to_string())
}

fn summary(request: &Request, is_merged: bool, url: Option<String>) -> Value {
    let Request { id, status, digest, statement, .. } = request;
    let next = match status {
        Status::Pending => {
            "Nothing has happened yet: it waits for a person. Do not ask again. Call get_request with this id, and wait_seconds."
        }
        Status::Approved => {
            "It is approved, and has no outcome yet. Call get_request with this id, and wait_seconds."
        }
        Status::Done => "It happened.",
        Status::Denied => "Policy forbids this, and nobody can approve it. Nothing happened.",
        Status::Rejected => "A person turned it down. Nothing happened.",
        Status::Errored => "The tool answered with an error.",
        Status::Unknown => {
            "It may have happened. The same request is blocked until a person has checked; do not try it another way."
        }
        _ if request.reason.as_deref() == Some(Reason::NoAccess.as_str()) => {
            "Nothing happened, and you may no longer ask for this."
        }
        _ => "Nothing happened. If it is still wanted, ask again, with a new request_id or none.",
    };
    let mut summary = json!({ "id": id, "status": status, "digest": digest, "risk": statement.risk, "next": next });
    if let Some(Repeat { request: earlier, .. }) = &request.repeats {
        summary["repeats"] = json!(earlier);
        summary["next"] = json!(format!("{REPEATS} {next}"));
    }
    if is_merged {
        summary["merged_into"] = json!(id);
        if let Some(at) = ran_at(request) {
            summary["ran_at"] = json!(at);
        }
        summary["next"] = json!(format!("{MERGED} {}", summary["next"].as_str().unwrap_or(next)));
    }
    if let Some(grant) = &request.grant {
        summary["grant"] = json!(grant);
    }
    if let Some(reason) = &request.reason {
        summary["reason"] = json!(reason);
    }
    if *status == Status::Pending {
        (summary["approvals"], summary["quorum"]) =
            (json!(request.approvals.len()), json!(statement.quorum));
        summary["expires_at"] = json!(statement.expires_at);
    }
    if let Some(url) = url {
        add_if_it_fits(&mut summary, "url", json!(url));
    }
    if let Some(detail) = &request.detail {
        add_if_it_fits(&mut summary, "detail", json!(detail));
    }
    if let Some(content) = &request.content {
        if *status == Status::Denied {
            summary["policy_code"] = json!(statement.code);
        }
        if matches!(status, Status::Denied | Status::Pending) {
            add_if_it_fits(&mut summary, "reasons", json!(content.reasons));
        }
        if !content.changes.is_empty() {
            add_if_it_fits(&mut summary, "changes", json!(content.changes));
        }
    }
    summary
}
