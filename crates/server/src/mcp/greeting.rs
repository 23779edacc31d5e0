//! What an agent is told first: what it may ask for, and how to use the gate and each upstream.

use std::time::Duration;

use futures_util::future::join_all;
use rmcp::model::{Implementation, ServerConfig, Tool};
use serde_json::json;
use tokio::time::timeout;

use super::{
    gateway::{Gateway, Relay},
    share::lock,
    visit::Visit,
};

const INSTRUCTIONS: &str = "Changes and calls made through these tools are assessed by policy, and most wait for a person. \
    A status of pending is not an error: nothing has happened yet, so call get_request rather than asking again.";
/// How long a greeting waits for an upstream that is starting. Some clients give up after five seconds.
const PATIENCE: Duration = Duration::from_secs(3);

/// The greeting of a gate that relays these parts.
pub(super) fn greeting(relays: impl Fn(Relay) -> bool) -> ServerConfig {
    let mut capabilities = json!({ "tools": { "listChanged": true } });
    for (part, name, capability) in [
        (Relay::Resources, "resources", json!({ "listChanged": true, "subscribe": true })),
        (Relay::Prompts, "prompts", json!({ "listChanged": true })),
        (Relay::Completions, "completions", json!({})),
        (Relay::Logging, "logging", json!({})),
    ] {
        if relays(part) {
            capabilities[name] = capability;
        }
    }
    ServerConfig::new(serde_json::from_value(capabilities).unwrap_or_default())
        .with_server_info(Implementation::new("pawl", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
}

impl Visit<'_> {
    pub(super) async fn greeting(&self) -> ServerConfig {
        let theirs = Vec::from_iter(self.gateways().map(|gateway| self.introduce(gateway)));
        let theirs = join_all(theirs).await.into_iter().flatten();
        let all = Vec::from_iter([INSTRUCTIONS.to_owned()].into_iter().chain(theirs));
        greeting(|part| self.gateways().any(|gateway| gateway.relays(part)))
            .with_instructions(all.join("\n\n"))
    }

    async fn introduce(&self, gateway: &Gateway) -> Option<String> {
        let said = match self.session(gateway).is_sought() {
            true => None,
            false => self.instructions(gateway).await,
        };
        let mut unintroduced = lock(&self.ticket.share.unintroduced);
        match said {
            Some(_) => unintroduced.remove(&gateway.name),
            None => unintroduced.insert(gateway.name.clone()),
        };
        said?
    }

    /// A greeting cannot be amended, so instructions that missed it come with the upstream's first tool.
    pub(super) async fn introduce_late(&self, gateway: &Gateway, tool: &mut Tool) {
        let is_due = lock(&self.ticket.share.unintroduced).contains(&gateway.name);
        if is_due && let Some(Some(instructions)) = self.instructions(gateway).await {
            let description = tool.description.take().unwrap_or_default();
            tool.description = Some(format!("{description}\n\n{instructions}").into());
        }
    }

    /// `None` if the upstream is not up, and `Some(None)` if it has none.
    async fn instructions(&self, gateway: &Gateway) -> Option<Option<String>> {
        let said = timeout(PATIENCE, self.session(gateway).instructions()).await.ok()?.ok()?;
        let Gateway { name, prefix, .. } = gateway;
        let names = match prefix.is_empty() {
            true => String::new(),
            false => format!(", whose tools begin with {prefix} here,"),
        };
        Some(said.map(|said| format!("The server {name}{names} says:\n{said}")))
    }
}
