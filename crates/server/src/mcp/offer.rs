//! An upstream's tools, as the agent sees them.

use std::{collections::HashMap, time::Duration};

use pawl_gate::Gate;
use pawl_targets::{Session, Unanswered};
use rmcp::model::Tool;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    gateway::Gateway,
    reply::{parameter, request_id_parameter},
    schema::{Schemas, own_names},
};

const MAX_DESCRIPTION: usize = 500;
pub(super) const GATED_NOTE: &str = "Needs approval: follow up with get_request.";
const HELD_NOTE: &str = "Waits for approval.";

/// How long a list waits for an upstream. One that has kept a list waiting before gets little time.
pub(super) fn patience_with(session: &Session) -> Duration {
    Duration::from_secs(if session.is_sought() { 1 } else { 8 })
}

impl Gateway {
    /// The listed tools that the upstream has. One that is broken or slow has none, and agents are
    /// told when that changes.
    pub(super) async fn offer(
        &self,
        session: Session,
        gate: &Gate,
        schemas: &Schemas,
        patience: Duration,
    ) -> Vec<Tool> {
        let slow = || session.known_tools().ok_or(Unanswered::Lost("it is slow to start".into()));
        let listed = match timeout(patience, session.tools(true)).await.unwrap_or_else(|_| slow()) {
            Ok(listed) => listed,
            Err(cause) => {
                let cause = cause.to_string();
                tracing::warn!(upstream = self.name, cause, "its tools are left out");
                session.seek();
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
                let schema = definition.map_or(&Value::Null, |tool| &tool["inputSchema"]);
                // If this fails, a call is still sent to no other schema than it was checked against.
                drop(gate.notice_interface(&self.full_name(name), schema).await);
            }
            match definition.map(|it| self.describe(name, it, risk.is_some(), schemas)) {
                Some(Some(tool)) => tools.push(tool),
                Some(None) => tracing::warn!(
                    upstream = self.name,
                    tool = name,
                    "its input schema is not valid, so the tool is left out"
                ),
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
    fn describe(
        &self,
        name: &str,
        definition: &Value,
        is_gated: bool,
        schemas: &Schemas,
    ) -> Option<Tool> {
        let theirs = &definition["inputSchema"];
        let mut schema = match schemas.of(&self.full_name(name), theirs).as_offered() {
            Some(schema) => schema.clone(),
            None if is_gated || self.has_rules_for(name) => return None,
            None => theirs.clone(),
        };
        schema.as_object_mut()?.insert("type".into(), json!("object"));
        let mut description = definition["description"].as_str().unwrap_or_default().to_owned();
        if is_gated {
            add_own_parameters(&mut schema, theirs)?;
            let note = if self.is_transparent { HELD_NOTE } else { GATED_NOTE };
            // The upstream's words are never cut, so the note comes only if there is room.
            if description.chars().count() + note.len() < MAX_DESCRIPTION {
                description = format!("{note} {description}");
            }
        }
        let title = definition["title"].as_str().or(definition["annotations"]["title"].as_str());
        let name = self.offered_name(name);
        let tool = json!({ "name": name, "title": title, "description": description, "inputSchema": schema });
        serde_json::from_value(tool).ok()
    }
}

/// Adds `rationale` and `request_id` to what agents are given of the schema `theirs`.
pub(super) fn add_own_parameters(offered: &mut Value, theirs: &Value) -> Option<()> {
    let [rationale, request_id] = own_names(theirs);
    let properties =
        offered.as_object_mut()?.entry("properties").or_insert(json!({})).as_object_mut()?;
    let why = "Optional: why, for the person who decides. It is not sent to the tool.";
    properties.insert(rationale, parameter("string", why));
    properties.insert(request_id, request_id_parameter());
    Some(())
}
