//! Upstream tools, as the agent sees and calls them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use pawl_control::{Digest, Risk};
use pawl_gate::{Gate, Intent};
use pawl_protocol::reason::Reason;
use pawl_targets::Unanswered;
use rmcp::model::{CallToolResult, Tool};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    access::Gateway,
    arguments::Arguments,
    handler::Visit,
    reply::{Refused, Reply, add_if_it_fits, parameter, request_id_parameter},
    schema::{Schema, own_names},
};

/// How long a list of tools waits for an upstream that is starting.
pub(super) const LIST_PATIENCE: Duration = Duration::from_secs(8);
const MAX_DESCRIPTION: usize = 500;
const GATED_NOTE: &str = "Needs approval: follow up with get_request.";

impl Gateway {
    /// The listed tools that the upstream has. One that is broken or slow has none.
    pub(super) async fn offer(&self, gate: &Gate, patience: Duration) -> Vec<Tool> {
        let listed = match timeout(patience, self.upstream.tools(true))
            .await
            .unwrap_or_else(|_| Err(Unanswered::Lost("it is slow to start".into())))
        {
            Ok(listed) => listed,
            Err(cause) => {
                tracing::warn!(
                    upstream = self.name,
                    cause = cause.to_string(),
                    "its tools are left out"
                );
                return Vec::new();
            }
        };
        // Reversed, so that the first of two with one name counts.
        let named = listed.iter().rev().filter_map(|tool| Some((tool["name"].as_str()?, tool)));
        let listed = HashMap::<_, _>::from_iter(named);
        let mut tools = Vec::new();
        for (name, risk) in &self.tools {
            let definition = listed.get(name.as_str()).copied();
            if risk.is_some() {
                // If this fails, a call is still sent to no other schema than it was checked against.
                drop(
                    gate.notice_interface(
                        &self.full_name(name),
                        definition.map_or(&Value::Null, |tool| &tool["inputSchema"]),
                    )
                    .await,
                );
            }
            match definition {
                Some(definition) => tools.extend(self.describe(name, definition, risk.is_some())),
                None => tracing::warn!(
                    upstream = self.name,
                    tool = name,
                    "the upstream has no such tool"
                ),
            }
        }
        tools
    }

    /// Its hints are dropped, since they are not trusted; so is its output schema, which a refusal
    /// or a request would not fit.
    fn describe(&self, name: &str, definition: &Value, is_gated: bool) -> Option<Tool> {
        let (mut schema, mut description) = (
            definition["inputSchema"].clone(),
            definition["description"].as_str().unwrap_or_default().to_owned(),
        );
        schema.as_object_mut()?.insert("type".into(), json!("object"));
        if is_gated {
            let [rationale, request_id] = own_names(&schema);
            let properties =
                schema.as_object_mut()?.entry("properties").or_insert(json!({})).as_object_mut()?;
            properties.insert(
                rationale,
                parameter(
                    "string",
                    "Optional: why, for the person who decides. It is not sent to the tool.",
                ),
            );
            properties.insert(request_id, request_id_parameter());
            // The upstream's words are never cut, so the note comes only if there is room.
            if description.chars().count() + GATED_NOTE.len() < MAX_DESCRIPTION {
                description = format!("{GATED_NOTE} {description}");
            }
        }
        serde_json::from_value(json!({ "name": self.full_name(name), "description": description, "inputSchema": schema })).ok()
    }

    fn unavailable(&self, cause: Unanswered) -> Refused {
        tracing::warn!(upstream = self.name, cause = cause.to_string(), "an upstream failed");
        let why = match &cause {
            Unanswered::Unstarted(_) => {
                "it cannot be started or reached, and the gate's log says why"
            }
            Unanswered::Lost(why) => why,
        };
        let message =
            format!("the upstream {} gave no result: {why:.300}; try again shortly", self.name);
        Reason::UpstreamUnavailable.because(message).into()
    }
}

impl Visit<'_> {
    pub(super) async fn pass(&self, gateway: &Gateway, tool: &str, arguments: Arguments) -> Reply {
        let Arguments { members, space } = arguments;
        let mut arguments = Value::Object(members);
        if gateway.has_rules_for(tool) {
            // A tool may read "true" as true, where a rule does not. So rules see only what fits.
            let schema = self.schema(gateway, tool, false).await?;
            let _turn = self.ticket.share.turn.lock().await;
            schema.check(&arguments)?;
            let assessment = gateway.assess(tool, &arguments, self.agent.name(), Risk::Low);
            if !assessment.allowed() {
                let mut denial = json!({ "status": "denied", "reason": Reason::PolicyDenied, "policy_code": assessment.code() });
                add_if_it_fits(&mut denial, "reasons", Value::from_iter(assessment.reasons()));
                return Ok(CallToolResult::structured_error(denial));
            }
        }
        let arguments = arguments.as_object_mut().map(std::mem::take).unwrap_or_default();
        let result = gateway.upstream.call(tool, arguments, space).await;
        let (result, room) = result.map_err(|cause| gateway.unavailable(cause))?;
        self.ticket.hold_for_answer(room);
        relay(result)
            .map_err(|_| gateway.unavailable(Unanswered::Lost("its answer cannot be read".into())))
    }

    pub(super) async fn gated(
        &self,
        gateway: &Gateway,
        tool: &str,
        mut arguments: Arguments,
    ) -> Reply {
        let (schema, interface) = self.current_schema(gateway, tool).await?;
        let [rationale, request_id] = own_names(&schema.json);
        let rationale = arguments.text(&rationale)?.unwrap_or_default();
        let request_id = arguments.text(&request_id)?;
        let Arguments { members, space } = arguments;
        let arguments = Value::Object(members);
        let secrets = {
            let _turn = self.ticket.share.turn.lock().await;
            schema.check(&arguments)?;
            schema.secrets(&arguments)
        };
        let intent = Intent::call(gateway.full_name(tool), arguments).under_interface(interface);
        let intent = secrets.into_iter().fold(intent, Intent::secret);
        let intent = if self.is_local { intent.in_own_session() } else { intent };
        let proposed = self.ask(intent.because(rationale), request_id).await?;
        drop(space);
        self.answer(proposed, gateway.wait).await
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
        let listed =
            gateway.upstream.tools(afresh).await.map_err(|cause| gateway.unavailable(cause))?;
        let gone = || Reason::UnknownTool.because("the upstream no longer has this tool");
        let definition = listed.iter().find(|it| it["name"] == tool).ok_or_else(gone)?;
        Ok(self.schemas.of(&gateway.full_name(tool), &definition["inputSchema"]))
    }
}

/// The upstream's content, in the envelope of the protocol that the agent speaks.
fn relay(mut theirs: Value) -> serde_json::Result<CallToolResult> {
    let mut ours = CallToolResult::success(serde_json::from_value(theirs["content"].take())?);
    ours.structured_content = theirs.get_mut("structuredContent").map(Value::take);
    ours.is_error = theirs["isError"].as_bool();
    Ok(ours)
}
