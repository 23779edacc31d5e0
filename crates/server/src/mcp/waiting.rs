//! A call that waits for its request: what it is told meanwhile, and how it ends.

use std::{future::pending, pin::pin, time::Duration};

use pawl_gate::{Proposed, Request, Status};
use pawl_targets::Notice;
use serde_json::{Value, json};
use tokio::{
    sync::broadcast::{self, error::RecvError},
    time::{MissedTickBehavior, interval},
};

use super::{
    gateway::{Gateway, Relay},
    reply::{Refused, Reply},
    requests::ran_at,
    visit::Visit,
};

/// Under a standing approval or a grant the outcome is near, and some clients give up after five seconds.
const STANDING_WAIT: Duration = Duration::from_secs(3);
/// How often a call that waits reports progress.
const BEAT: Duration = Duration::from_secs(3);
/// How many of our own reports make one unit of progress.
const STEPS: f64 = 10_000.0;

/// The upstream that a call will run in, and what that says.
pub(super) type Watched<'a> = (&'a Gateway, broadcast::Receiver<Notice>);

/// MCP wants each report to be further on than the last. Ours move so little that the tool's own,
/// which follow them, stay as they are.
#[derive(Default)]
struct Progress(f64);

impl Progress {
    fn advance(&mut self, report: &mut Value) {
        let least = ((self.0 * STEPS).round() + 1.0) / STEPS;
        self.0 = report["progress"].as_f64().filter(|theirs| *theirs > self.0).unwrap_or(least);
        report["progress"] = json!(self.0);
    }
}

impl Visit<'_> {
    /// Answers a proposal of a change.
    pub(super) async fn answer(&self, Proposed { request, is_merged, .. }: Proposed) -> Reply {
        let patience = patience(&request, Duration::ZERO);
        let request = self.wait(request, patience, None).await?;
        self.tell(&request, is_merged, is_error(&request)).await
    }

    /// Answers a gated call when its request has ended, or the gateway's `wait` is over.
    pub(super) async fn answer_call(
        &self,
        gateway: &Gateway,
        Proposed { request, is_merged, .. }: Proposed,
        notices: broadcast::Receiver<Notice>,
    ) -> Reply {
        let (had_ended, patience) =
            (!request.status.is_waiting(), patience(&request, gateway.wait));
        let request = self.wait(request, patience, Some((gateway, notices))).await?;
        let has_result = matches!(request.status, Status::Done | Status::Errored);
        let result = match gateway.is_transparent && has_result {
            true => self.result(&request.id).await?,
            false => None,
        };
        let Some(mut result) = result.filter(|result| result["content"].is_array()) else {
            let reply = self.tell(&request, is_merged, is_error(&request)).await?;
            if !gateway.wait.is_zero() {
                self.hand_over(&request).await;
            }
            return Ok(reply);
        };
        let is_first = self.hand_over(&request).await;
        if (had_ended || (is_merged && !is_first))
            && let Some(content) = result["content"].as_array_mut()
        {
            let (id, at) = (&request.id, ran_at(&request));
            let text = format!(
                "This is the result of your earlier call with the same input, which ran at {} as request {id}. It was not run again.",
                at.unwrap_or_default()
            );
            content.push(json!({ "type": "text", "text": text }));
        }
        Ok(self.ticket.answer_verbatim(result))
    }

    /// Notes that the agent is being told of its call, unless it has gone. It gives whether that is
    /// the first time. If the store fails here, the same call is picked up once more, and is told so.
    pub(super) async fn hand_over(&self, request: &Request) -> bool {
        self.is_awaited()
            && matches!(self.gate.hand_over(self.agent, &request.id).await, Ok(Ok(true)))
    }

    /// The request once it has ended, or after `patience`. Only the waiting is ever given up.
    pub(super) async fn wait(
        &self,
        request: Request,
        patience: Duration,
        mut watched: Option<Watched<'_>>,
    ) -> Result<Request, Refused> {
        if patience.is_zero() || !request.status.is_waiting() {
            return Ok(request);
        }
        if watched.as_ref().is_some_and(|(gateway, _)| gateway.relays(Relay::Logging)) {
            self.ticket.voice.expect_to_speak();
        }
        let is_long = watched.is_some() && request.status == Status::Pending;
        let _waiting = is_long.then(|| self.ticket.share.waiting.clone());
        let id = request.id.clone();
        let mut settled = pin!(self.gate.wait(&id, patience));
        let (mut beat, mut progress) = (interval(BEAT), Progress::default());
        beat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // `settled` may hold a turn at the store, so it goes on while this reports.
        let mut reports = pin!(async {
            loop {
                tokio::select! {
                    biased;
                    (gateway, notice) = hear(&mut watched, &request) => match notice {
                        Notice { method: Notice::PROGRESS, mut params, .. } => {
                            progress.advance(&mut params);
                            self.report_progress(params).await;
                        }
                        Notice { params, .. } => self.log(gateway, params).await,
                    },
                    _ = beat.tick(), if self.progress_token().is_some() => {
                        let mut report = json!({ "message": self.waits_for(&request).await });
                        progress.advance(&mut report);
                        self.report_progress(report).await;
                    }
                }
            }
        });
        tokio::select! {
            biased;
            () = self.stopping.cancelled() => Ok(request.clone()),
            () = self.given_up() => Ok(request.clone()),
            () = &mut reports => Ok(request.clone()),
            settled = &mut settled => Ok(settled??),
        }
    }

    async fn waits_for(&self, asked: &Request) -> String {
        let now = self.gate.own_request(self.agent, &asked.id).await.ok().and_then(Result::ok);
        let Request { id, status, approvals, statement, attempts, content, .. } =
            now.as_ref().unwrap_or(asked);
        match status {
            Status::Pending => {
                let url = self.links.request(self.gate.store(), id).await;
                let at = url.map(|url| format!(" at {url}")).unwrap_or_default();
                let (have, need) = (approvals.len(), statement.quorum);
                let why =
                    content.iter().flat_map(|it| &it.reasons).map(|reason| format!(" {reason}"));
                format!(
                    "Waiting for a person to approve {id}{at}: {have} of {need} approvals.{}",
                    String::from_iter(why)
                )
            }
            _ if *attempts == 0 => format!("{id} is approved, and waits to be sent."),
            _ => format!("{id} is running."),
        }
    }
}

pub(super) fn patience(request: &Request, wait: Duration) -> Duration {
    match request.status == Status::Approved
        && (request.statement.quorum == 0 || request.grant.is_some())
    {
        true => wait.max(STANDING_WAIT),
        false => wait,
    }
}

pub(super) fn is_error(request: &Request) -> bool {
    !matches!(request.status, Status::Pending | Status::Approved | Status::Done)
}

/// The next thing that the upstream says while it runs this request's call.
async fn hear<'a>(watched: &mut Option<Watched<'a>>, request: &Request) -> (&'a Gateway, Notice) {
    while let Some((gateway, notices)) = watched {
        match notices.recv().await {
            Ok(notice) if notice.effect.as_ref() == Some(&request.id) => return (gateway, notice),
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => break,
        }
    }
    pending().await
}
