//! Calls of an upstream's tools: passed on at once, or made into requests.

use std::sync::Arc;

use pawl_control::Digest;
use pawl_gate::{Intent, Subject};
use pawl_protocol::reason::Reason;
use pawl_targets::{Caller, Unanswered};
use rmcp::{
    ErrorData,
    model::{CallToolResult, ContentBlock},
};
use serde_json::{Value, json};
use tokio::sync::SemaphorePermit;

use super::{
    arguments::Arguments,
    gateway::Gateway,
    reply::{Refused, Reply, add_if_it_fits},
    schema::{Schema, has_spelt_values, own_names},
    visit::Visit,
};

/// A call of a gated tool, once it has been read by its schema.
struct Call {
    arguments: Value,
    rationale: String,
    request_id: Option<String>,
    interface: Digest,
    secrets: Vec<String>,
    /// A rule lets it through with no request.
    passes: bool,
}

impl Gateway {
    pub(super) fn unavailable(&self, cause: &Unanswered) -> Refused {
        tracing::warn!(upstream = self.name, cause = cause.to_string(), "an upstream failed");
        let why = match cause {
            Unanswered::Unstarted(_) => {
                "it cannot be started or reached, and the gate's log says why".into()
            }
            cause => cause.to_string(),
        };
        let message =
            format!("the upstream {} gave no result: {why:.300}; try again shortly", self.name);
        Reason::UpstreamUnavailable.because(message).into()
    }

    /// The upstream's own error, or else ours.
    pub(super) fn protocol_error(&self, cause: &Unanswered) -> ErrorData {
        let theirs = match cause {
            Unanswered::Refused(error) => serde_json::from_value(error.clone()).ok(),
            _ => None,
        };
        theirs.unwrap_or_else(|| self.unavailable(cause).into())
    }
}

impl Visit<'_> {
    /// A protocol error stays one only where the gateway is transparent.
    pub(super) async fn pass(
        &self,
        gateway: &Gateway,
        tool: &str,
        Arguments { members, space }: Arguments,
    ) -> Result<Reply, ErrorData> {
        let mut arguments = Value::Object(members);
        if let Some(denial) = self.screen(gateway, tool, &mut arguments).await.transpose() {
            return Ok(denial);
        }
        self.send_on(gateway, tool, arguments, space).await
    }

    async fn send_on(
        &self,
        gateway: &Gateway,
        tool: &str,
        mut arguments: Value,
        space: impl Send + Sync + 'static,
    ) -> Result<Reply, ErrorData> {
        let arguments = arguments.as_object_mut().map(std::mem::take).unwrap_or_default();
        let (session, (caller, heard)) = (self.session(gateway), Caller::new(self.agent.name()));
        match self.attend(gateway, heard, session.call(tool, arguments, space, caller)).await? {
            Ok((result, room)) => {
                self.ticket.hold_for_answer(room);
                Ok(Ok(self.ticket.answer_verbatim(result)))
            }
            Err(error @ Unanswered::Refused(_)) => match gateway.is_transparent {
                true => Err(gateway.protocol_error(&error)),
                false => Ok(Ok(CallToolResult::error(vec![ContentBlock::text(error.to_string())]))),
            },
            Err(cause) => Ok(Err(gateway.unavailable(&cause))),
        }
    }

    /// Reads a passed call's arguments by their schema, and gives the denial if a rule denies them.
    async fn screen(
        &self,
        gateway: &Gateway,
        tool: &str,
        arguments: &mut Value,
    ) -> Result<Option<CallToolResult>, Refused> {
        if !gateway.has_rules_for(tool) {
            if has_spelt_values(arguments)
                && let Ok(schema) = self.schema(gateway, tool, false).await
            {
                let _turn = self.ticket.share.turn.lock().await;
                // With no rule to mislead, it is for the tool to say what fits.
                drop(schema.read(arguments));
            }
            return Ok(None);
        }
        // A tool may read 1 as true, where a rule does not. So rules see only what fits.
        let schema = self.schema(gateway, tool, false).await?;
        let _turn = self.ticket.share.turn.lock().await;
        schema.read(arguments)?;
        let is_timed = gateway.rules.as_ref().is_some_and(|rules| rules.is_timed());
        let now_ms = if is_timed { self.gate.store().now().await? } else { 0 };
        let assessment = gateway.assess(tool, arguments, self.agent.name(), now_ms);
        if assessment.allowed() {
            return Ok(None);
        }
        let mut denial = json!({ "status": "denied", "reason": Reason::PolicyDenied, "policy_code": assessment.code() });
        add_if_it_fits(&mut denial, "reasons", Value::from_iter(assessment.reasons()));
        Ok(Some(CallToolResult::structured_error(denial)))
    }

    /// With a `place` among the passed calls, a rule may pass it.
    pub(super) async fn gated(
        &self,
        gateway: &Gateway,
        tool: &str,
        mut arguments: Arguments,
        place: Option<SemaphorePermit<'_>>,
    ) -> Result<Reply, ErrorData> {
        let call = match self.read_call(gateway, tool, &mut arguments, place.is_some()).await {
            Ok(call) => call,
            Err(refused) => return Ok(Err(refused)),
        };
        if call.passes {
            return self.send_on(gateway, tool, call.arguments, arguments.space).await;
        }
        drop(place);
        Ok(self.request(gateway, tool, call, arguments.space).await)
    }

    async fn read_call(
        &self,
        gateway: &Gateway,
        tool: &str,
        given: &mut Arguments,
        may_pass: bool,
    ) -> Result<Call, Refused> {
        let (schema, interface) = self.current_schema(gateway, tool).await?;
        let [rationale, request_id] = own_names(&schema.json);
        let rationale = given.text(&rationale)?.unwrap_or_default();
        let request_id = given.text(&request_id)?;
        let mut arguments = Value::Object(std::mem::take(&mut given.members));
        let _turn = self.ticket.share.turn.lock().await;
        schema.read(&mut arguments)?;
        let secrets = Vec::from_iter(schema.secrets(&arguments));
        let subject = Subject::Tool(gateway.full_name(tool));
        let passes = may_pass && self.gate.passes(self.agent, &subject, &arguments).await??;
        Ok(Call { arguments, rationale, request_id, interface, secrets, passes })
    }

    async fn request(&self, gateway: &Gateway, tool: &str, call: Call, space: impl Send) -> Reply {
        let Call { arguments, rationale, request_id, interface, secrets, .. } = call;
        let mut intent =
            Intent::call(gateway.full_name(tool), arguments).under_interface(interface);
        intent = secrets.into_iter().fold(intent, Intent::secret);
        if self.is_local {
            intent = intent.in_own_session();
        }
        if !gateway.wait.is_zero() {
            intent = intent.held();
        }
        let session = self.session(gateway);
        if gateway.upstream.is_stateful() {
            let number = session.number().await.map_err(|cause| gateway.unavailable(&cause))?;
            intent = intent.bound_to(number);
        }
        // Under a standing approval or a grant, the call may run before the proposal is answered.
        let notices = session.notices();
        let proposed = self.ask(intent.because(rationale), request_id).await?;
        drop(space);
        self.answer_call(gateway, proposed, notices).await
    }

    /// The tool's schema and its digest. If the gate knows another, ours may be outdated, and is read again.
    async fn current_schema(
        &self,
        gateway: &Gateway,
        tool: &str,
    ) -> Result<(Arc<Schema>, Digest), Refused> {
        let name = gateway.full_name(tool);
        let cached = self.schema(gateway, tool, false).await?;
        let digest = Digest::of_json(&cached.json);
        if self.gate.is_declared(&name, digest).await?? {
            return Ok((cached, digest));
        }
        let fresh = self.schema(gateway, tool, true).await?;
        self.gate.notice_interface(&name, &fresh.json).await??;
        let digest = Digest::of_json(&fresh.json);
        Ok((fresh, digest))
    }

    async fn schema(
        &self,
        gateway: &Gateway,
        tool: &str,
        afresh: bool,
    ) -> Result<Arc<Schema>, Refused> {
        let listed = self
            .session(gateway)
            .tools(afresh)
            .await
            .map_err(|cause| gateway.unavailable(&cause))?;
        let gone = || Reason::UnknownTool.because("the upstream no longer has this tool");
        let definition = listed.iter().find(|it| it["name"] == tool).ok_or_else(gone)?;
        Ok(self.schemas.of(&gateway.full_name(tool), &definition["inputSchema"]))
    }
}
