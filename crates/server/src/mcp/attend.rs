//! While an upstream works for an agent: what it says and asks goes on to that agent.

use std::pin::pin;

use pawl_targets::{Heard, Notice};
use rmcp::{ErrorData, model::ProtocolVersion};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    gateway::{Gateway, Relay},
    visit::Visit,
    voice::{Asked, notification, severity},
};

const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

impl Visit<'_> {
    /// Gives what `work` comes to. If the agent gives up first, that is dropped, and so cancelled.
    pub(super) async fn attend<T>(
        &self,
        gateway: &Gateway,
        mut heard: mpsc::Receiver<Heard>,
        work: impl Future<Output = T>,
    ) -> Result<T, ErrorData> {
        if !gateway.relayed.is_empty() || self.progress_token().is_some() {
            self.ticket.voice.expect_to_speak();
        }
        let (mut work, mut asked) = (pin!(work), Vec::new());
        let outcome = loop {
            tokio::select! {
                biased;
                () = self.given_up() => return Err(ErrorData::internal_error("it was cancelled", None)),
                outcome = &mut work => break outcome,
                Some(heard) = heard.recv() => self.pass_on(gateway, heard, &mut asked).await,
            }
        };
        while let Ok(heard) = heard.try_recv() {
            if matches!(heard, Heard::Notice(_)) {
                self.pass_on(gateway, heard, &mut asked).await;
            }
        }
        Ok(outcome)
    }

    async fn pass_on<'v>(&'v self, gateway: &Gateway, heard: Heard, asked: &mut Vec<Asked<'v>>) {
        match heard {
            Heard::Notice(Notice { method: Notice::PROGRESS, params, .. }) => {
                self.report_progress(params).await;
            }
            Heard::Notice(Notice { params, .. }) => self.log(gateway, params).await,
            Heard::Question(question) => {
                let is_relayed = |part: &Relay| part.question() == Some(question.method);
                // From 2026-07-28 on, a server sends no requests.
                if gateway.relayed.iter().any(is_relayed) && self.is_legacy() {
                    asked.retain(Asked::is_open);
                    asked.extend(
                        self.ticket.voice.ask(&self.ticket.share.questions, question).await,
                    );
                }
            }
        }
    }

    pub(super) fn progress_token(&self) -> Option<Value> {
        self.context.meta.get_progress_token().map(|token| json!(token))
    }

    /// `params` is an object.
    pub(super) async fn report_progress(&self, mut params: Value) {
        if let Some(token) = self.progress_token() {
            params["progressToken"] = token;
            self.ticket.voice.say(notification(Notice::PROGRESS, params)).await;
        }
    }

    pub(super) async fn log(&self, gateway: &Gateway, params: Value) {
        let is_wanted = match self.is_legacy() {
            true => self.ticket.share.wants_log(&params),
            false => (self.context.meta.get(LOG_LEVEL))
                .is_some_and(|least| severity(&params["level"]) >= severity(least)),
        };
        if is_wanted && gateway.relays(Relay::Logging) {
            self.ticket.voice.say(notification(Notice::LOG, params)).await;
        }
    }

    fn is_legacy(&self) -> bool {
        self.context.protocol_version().is_none_or(|it| it < ProtocolVersion::V_2026_07_28)
    }
}
