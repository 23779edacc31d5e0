//! Upstream tools, as the agent sees and calls them.

use std::time::Duration;

use pawl_control::Risk;
use pawl_gate::{Gate, Intent, Refusal};
use rmcp::model::{CallToolResult, Tool};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    access::Gateway,
    arguments::{Arguments, free_name},
    handler::Visit,
    reply::{Refused, Reply, add_if_it_fits, parameter, request_id_parameter},
};

/// How long a list of tools waits for an upstream that is starting.
pub(super) const LIST_PATIENCE: Duration = Duration::from_secs(8);
const MAX_DESCRIPTION: usize = 500;
const GATED_NOTE: &str = "Needs approval: follow up with get_request.";

/// What `rationale` and `request_id` are called beside the tool's own parameters.
fn own_names(schema: &Value) -> [String; 2] {
    ["rationale", "request_id"]
        .map(|name| free_name(name, |name| schema["properties"].get(name).is_some()))
}

impl Gateway {
    /// The listed tools that the upstream has. One that is broken or slow has none.
    pub(super) async fn offer(&self, gate: &Gate, patience: Duration) -> Vec<Tool> {
        let listed = match timeout(patience, self.upstream.tools(true))
            .await
            .unwrap_or_else(|_| Err("it is slow to start".into()))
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
        let mut tools = Vec::new();
        for (name, risk) in &self.tools {
            let definition = listed.iter().find(|tool| tool["name"] == **name);
            if risk.is_some() {
                // If this fails, it is declared again before any call is taken or sent.
                drop(
                    gate.declare_interface(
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

    fn unavailable(&self, cause: impl std::fmt::Display) -> Refused {
        // The cause may quote the upstream's error output, which is for the operator.
        tracing::warn!(upstream = self.name, cause = cause.to_string(), "an upstream failed");
        Refusal::new(
            "UPSTREAM_UNAVAILABLE",
            format!("the upstream {} did not answer; try again shortly", self.name),
        )
        .into()
    }
}

impl Visit<'_> {
    pub(super) async fn pass(&self, gateway: &Gateway, tool: &str, arguments: Arguments) -> Reply {
        let mut arguments = Value::Object(arguments.0);
        let assessment = gateway.assess(tool, &arguments, self.agent.name(), Risk::Low);
        if !assessment.allowed() {
            let mut denial = json!({ "status": "denied", "reason": "POLICY_DENIED", "policy_code": assessment.code() });
            add_if_it_fits(&mut denial, "reasons", Value::from_iter(assessment.reasons()));
            return Ok(CallToolResult::structured_error(denial));
        }
        let arguments = arguments.as_object_mut().map(std::mem::take).unwrap_or_default();
        let result = gateway
            .upstream
            .call(tool, arguments)
            .await
            .map_err(|cause| gateway.unavailable(cause))?;
        let theirs: CallToolResult =
            serde_json::from_value(result).map_err(|error| gateway.unavailable(error))?;
        Ok(relay(theirs))
    }

    pub(super) async fn gated(
        &self,
        gateway: &Gateway,
        tool: &str,
        mut arguments: Arguments,
    ) -> Reply {
        let listed =
            gateway.upstream.tools(false).await.map_err(|cause| gateway.unavailable(cause))?;
        let gone = || Refusal::new("UNKNOWN_TOOL", "the upstream no longer has this tool");
        let (schema, name) = (
            &listed.iter().find(|it| it["name"] == tool).ok_or_else(gone)?["inputSchema"],
            gateway.full_name(tool),
        );

        let [rationale, request_id] = own_names(schema);
        let (rationale, request_id) =
            (arguments.text(&rationale)?.unwrap_or_default(), arguments.text(&request_id)?);
        let arguments = Value::Object(arguments.0);
        validate(schema, &arguments)?;
        self.gate.declare_interface(&name, schema).await??;
        self.ask(Intent::call(name, arguments).because(rationale), request_id, gateway.wait).await
    }
}

/// The upstream's content, in the envelope of the protocol that the agent speaks.
fn relay(theirs: CallToolResult) -> CallToolResult {
    let mut ours = CallToolResult::success(theirs.content);
    (ours.structured_content, ours.is_error) = (theirs.structured_content, theirs.is_error);
    ours
}

/// A schema that refers to another document does not compile, so nothing is ever fetched.
fn validate(schema: &Value, arguments: &Value) -> Result<(), Refusal> {
    let validator = jsonschema::validator_for(schema).map_err(|_| {
        Refusal::new(
            "UPSTREAM_UNAVAILABLE",
            "the tool's input schema is not valid, so its arguments cannot be checked",
        )
    })?;
    validator.validate(arguments).map_err(|error| {
        let fault = format!("{} (at {:?})", error.masked(), error.instance_path().to_string());
        Refusal::new(
            "INVALID_ARGUMENTS",
            format!("the arguments do not fit the tool's schema: {fault:.400}"),
        )
    })
}
