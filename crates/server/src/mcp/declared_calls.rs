//! Over MCP, the tools that the gate runs as a command or a URL.

use pawl_gate::Proposed;
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde_json::{Value, json};

use super::{
    arguments::Arguments,
    declared::DeclaredTool,
    offer::{GATED_NOTE, add_own_parameters},
    plain::{Call, Counter, Passed, Taken},
    reply::Reply,
    schema::own_names,
    visit::Visit,
    waiting::{is_error, patience},
};

impl DeclaredTool {
    pub(super) fn describe(&self) -> Option<Tool> {
        let mut schema = self.compiled().as_offered()?.clone();
        schema.as_object_mut()?.insert("type".into(), json!("object"));
        add_own_parameters(&mut schema, &self.compiled().json)?;
        let description = format!("{GATED_NOTE} {}", self.description);
        serde_json::from_value(
            json!({ "name": self.name, "description": description, "inputSchema": schema }),
        )
        .ok()
    }
}

/// A command's or a service's result, for a model to read.
pub(super) fn as_text(result: &Value) -> ContentBlock {
    ContentBlock::text(result.as_str().map_or_else(|| result.to_string(), Into::into))
}

impl Visit<'_> {
    pub(super) fn declared_tools(&self) -> impl Iterator<Item = &DeclaredTool> {
        self.access.tools_of(&self.policy, self.agent.name()).filter(|tool| !tool.is_run_by_caller)
    }

    pub(super) async fn call_declared(&self, tool: &DeclaredTool, mut given: Arguments) -> Reply {
        let [rationale, request_id] = own_names(&tool.compiled().json);
        let (rationale, request_id) = (given.text(&rationale)?, given.text(&request_id)?);
        let call = Call {
            tool: tool.name.clone(),
            arguments: given.members,
            rationale,
            request_id,
            run_by_caller: None,
        };
        let counter = Counter::within(self.gate, self.agent, self.links, self.ticket.share.clone());
        let is_held = !tool.wait.is_zero();
        let Proposed { request, is_merged, .. } =
            match counter.take(call, is_held, given.space).await? {
                Taken::Proposed(proposed) => *proposed,
                Taken::Passed(Passed::Passed { result, .. }) => {
                    return Ok(CallToolResult::success(result.iter().map(as_text).collect()));
                }
            };
        let patience = patience(&request, tool.wait);
        let request = self.wait(request, patience, None).await?;
        let reply = self.tell(&request, is_merged, is_error(&request)).await?;
        if is_held {
            self.hand_over(&request).await;
        }
        Ok(reply)
    }
}
