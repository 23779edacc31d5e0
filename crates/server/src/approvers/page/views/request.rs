//! One request, and what its viewer can do about it.

use axum::{extract::Path, response::Html};
use maud::{Markup, html};
use pawl_gate::Request;
use pawl_protocol::readable::{Sheet, moment, progress, title};

use super::{
    decision::{Standing, by_request},
    layout::{Poll, Screen, inside},
    parts::{link, prose, refusal, status, text, time},
    sheet::entries,
    statement::statement,
};
use crate::approvers::{Outcome, extract::Asked, page::session::Viewer};

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Path(id): Path<String>,
    Asked(poll): Asked<Poll>,
) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let request = gate.request(&id.parse()?).await??;
    let decision = Standing::of(&viewer, &request).await?.card(&viewer).await?;
    let (mut asked, mut result) = (html! {}, None);
    if !poll.live {
        asked = statement(gate, &request.statement, request.content.as_ref()).await?;
        result = gate.result(&request.id).await??;
    }
    let title = title(&request.statement);
    // What it asks and what it got can be megabytes, so they are drawn again only when this changes.
    let version = format!("{}-{}-{}", request.digest, request.status, request.content.is_some());
    let content = html! {
        div.heading data-version=(version) { div {
            h1 { (title) }
            p #progress.line data-live role="status" { (status(request.status)) " " span.faint { (progress(&request, viewer.now_ms)) } }
        } }
        div.columns {
            div.stack {
                (asked)
                @if let Some(result) = &result {
                    section #result.card.untrusted { h2 { "What the target answered" } (entries("Result", &Sheet::of_result(result))) }
                }
            }
            div.stack { (decision) (timeline(&request)) }
        }
    };
    inside(&viewer, &title, content).await
}

/// Why the target would not take the request now, if it would not.
pub(in crate::approvers::page) async fn target(
    viewer: Viewer,
    Path(id): Path<String>,
) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let request = gate.request(&id.parse()?).await??;
    let drift = match &request.content {
        Some(content) => gate.drift_before(&request.statement, content).await?,
        None => None,
    };
    Ok(Html(
        html! { main { @if let Some(drift) = &drift { p.notice { (refusal(drift)) } } } }
            .into_string(),
    ))
}

fn timeline(request: &Request) -> Markup {
    html! {
        section #timeline.card data-live aria-labelledby="steps" {
            h2 #steps { "Timeline" }
            ol.timeline {
                @for step in &request.timeline {
                    @let (what, joint) = moment(step);
                    li {
                        span {
                            strong.sentence { (text(what)) }
                            @if let Some(by) = &step.by {
                                " " (joint) " " @match by_request(step) { Some(id) => (link(&id)), None => (text(by)) }
                            }
                        }
                        span.faint { (time(step.at)) }
                        @if let Some(words) = &step.reason { (prose(words)) }
                    }
                }
            }
            p { code.faint { (request.id) } }
        }
    }
}
