//! One request, and what its viewer can do about it.

use axum::extract::Path;
use maud::{Markup, html};
use pawl_gate::{Basis, Motion, Policy, Request, Status};
use pawl_protocol::show::is_put_off;
use serde::Deserialize;

use super::{
    layout::{Screen, inside},
    parts::{ballot, link, motion, reason, span, status, text, time, title},
    statement::{json, statement},
};
use crate::approvers::{Outcome, extract::Asked, page::session::Viewer};

/// With `live`, the statement is left out: it never changes, and can be a megabyte.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::approvers::page) struct Poll {
    live: bool,
}

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Path(id): Path<String>,
    Asked(poll): Asked<Poll>,
) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let (request, policy) = (gate.request(&id.parse()?).await??, gate.active_policy().await??);
    let result = gate.result(&request.id).await??;
    // The gate alone knows what can be rolled back. A draft stores nothing.
    let rollback = Motion::rollback(request.id.clone());
    let rolls_back = request.status == Status::Done
        && gate.draft(&viewer.approver.name, &rollback, "").await?.is_ok();
    let (version, title) = (request.timeline.len(), title(&request.statement));
    let progress = progress(&request, viewer.now_ms);
    let content = html! {
        div.heading { div {
            h1 { (title) }
            p #progress.line data-live=(progress) role="status" { (status(request.status)) " " span.faint { (progress) } }
        } }
        div.columns {
            div.stack {
                @if !poll.live {
                    (repeat(&request))
                    (statement(&request.statement, request.content.as_ref(), &policy))
                }
                div #result data-live=(version) {
                    @if let Some(result) = &result {
                        section.card.untrusted aria-labelledby="answer" { h2 #answer { "What the target answered" } (json("Result", result)) }
                    }
                }
            }
            div.stack {
                (decision(&request, &viewer.approver.name, &policy, rolls_back))
                section #timeline.card data-live=(version) aria-labelledby="steps" {
                    h2 #steps { "Timeline" }
                    ol.timeline {
                        @for moment in &request.timeline {
                            li {
                                span {
                                    strong.sentence { (text(step(&moment.what))) }
                                    @if let Some(by) = &moment.by { " by " (text(by)) }
                                }
                                span.faint { (time(moment.at)) }
                            }
                        }
                    }
                    p { code.faint { (request.id) } }
                }
            }
        }
    };
    inside(&viewer, &title, content).await
}

fn repeat(request: &Request) -> Markup {
    html! {
        @if let Some(repeat) = &request.repeats {
            p.notice { strong { "The same call ran recently." } " " (link(&repeat.request)) " ended at " (time(repeat.at)) "." }
        }
    }
}

fn step(what: &str) -> String {
    match what {
        "restated" => "approvals voided, as the same call was made".into(),
        "approve" => "approval".into(),
        "reject" => "rejection".into(),
        "revoke" => "revocation".into(),
        "cancel" => "cancellation".into(),
        _ => what.replace('_', " "),
    }
}

fn progress(request: &Request, now_ms: i64) -> String {
    let tally = match (request.approvals.len(), request.statement.quorum) {
        _ if request.status == Status::Denied => return "by policy".into(),
        (_, 0) => "under a standing approval".into(),
        (count, 1) => format!("{count} of 1 approval"),
        (count, quorum) => format!("{count} of {quorum} approvals"),
    };
    match request.status {
        Status::Pending => {
            format!("{tally} · {} left", span(request.statement.expires_at.unix_ms() - now_ms))
        }
        _ => tally,
    }
}

fn meaning(request: &Request) -> &'static str {
    match (request.status, request.basis) {
        (Status::Pending, _) => "It waits for other approvers.",
        (Status::Approved, _) if request.attempts == 0 => {
            "It is approved, and has not been sent yet."
        }
        (Status::Approved, _) => "It has been sent, and has no outcome yet.",
        (Status::Done, Some(Basis::Attested)) => "It happened, as approvers attest.",
        (Status::Done, Some(Basis::Observed)) => "It happened, and the gate observed that.",
        (Status::Done, _) => "It is done.",
        (Status::Unknown, _) => {
            "It may have happened, so it is not sent again. Check the target, and say what you found."
        }
        (Status::Errored, _) => "The tool answered with an error.",
        (Status::Failed, _) => "It did not happen.",
        (Status::Denied, _) => "Policy forbids it, and nobody can approve it.",
        (Status::Rejected, _) => "It was rejected, and never sent.",
        (Status::Expired, _) => "It expired, and was never sent.",
        (Status::Stale, _) => "It went stale, and was never sent.",
        _ => "It was cancelled, and never sent.",
    }
}

fn decision(request: &Request, me: &str, policy: &Policy, rolls_back: bool) -> Markup {
    // What is signed is computed from what is shown, not taken from the store.
    let digest = request.draft().and_then(|draft| draft.digest());
    let (awaits_me, has_approved) =
        (request.awaits(me, policy), request.approvals.iter().any(|it| it == me));
    let is_altered = request.content.is_some() && digest != Some(request.digest);
    let (id, repeats) = (request.id.to_string(), request.repeats.as_ref().map(|it| &it.request));
    let version = format!(
        "{:?}",
        (request.status, awaits_me, rolls_back, request.attempts, is_put_off(request), repeats)
    );
    let fields = |label| {
        html! {
            input type="hidden" name="request" value=(id);
            (reason(label, false))
        }
    };
    html! {
        section #decision.card data-live=(version) aria-labelledby="decide" {
            h2 #decide { (if awaits_me { "Your decision" } else { "Where it stands" }) }
            div.standing {
                @if is_altered {
                    p.notice { "Its stored values are not the ones that its statement binds. Do not act on it; run " code { "pawl verify" } "." }
                } @else if !awaits_me {
                    p { (meaning(request)) " " }
                } @else if repeats.is_some() {
                    p { strong { "Approving it would repeat a call that has run." } }
                }
                @if let Some(detail) = &request.detail { blockquote { (text(detail)) } }
            }
            @if !request.approvals.is_empty() && !awaits_me {
                p.faint { "Approved by " (text(request.approvals.join(", "))) "." }
            }
            @match request.status {
                _ if is_altered => {},
                Status::Pending if awaits_me => {
                    (ballot(request.digest, fields("Reason, which the agent sees (optional)"), html! {
                        button.primary value="approve" { "Approve" }
                        button value="reject" { "Reject" }
                    }))
                    p.faint { "Your passkey signs your decision and this request’s digest: " code { (format!("{:.12}…", request.digest)) } }
                },
                Status::Pending | Status::Approved => (ballot(request.digest, fields("Reason (optional)"), html! {
                    @if has_approved { button value="revoke" { "Revoke my approval" } }
                    button value="cancel" { "Cancel the request" }
                })),
                Status::Unknown => (motion(&id, "How you know", true, html! {
                    button name="motion" value="happened" { "It happened" }
                    button name="motion" value="did-not-happen" { "It did not happen" }
                })),
                _ if rolls_back => (motion(&id, "Reason (optional)", false, html! {
                    button name="motion" value="rollback" { "Roll back" }
                })),
                _ => {},
            }
        }
    }
}
