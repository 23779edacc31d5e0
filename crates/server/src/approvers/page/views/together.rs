//! Several requests, each in full, and one ceremony for all the answers.

use std::collections::BTreeMap;

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use pawl_gate::{Act, Filter, RequestId};
use pawl_protocol::{
    readable::{progress, title},
    reason::Reason,
};
use serde::Deserialize;

use super::{
    decision::{REASON, Standing},
    layout::inside,
    parts::{link, reason, status},
    statement::statement,
};
use crate::approvers::{Outcome, extract::Asked, page::session::Viewer, refuse};

/// On one screen. Their ids are in its address, which proxies keep under 8 kB.
const MOST: usize = 40;
/// Past this many bytes of markup, the rest are left for the next screen.
const ROOM: usize = 8 << 20;

/// The screen keeps to the requests that its address names, so none comes or goes while it is read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::approvers::page) struct Chosen {
    ids: String,
    live: bool,
}

pub(super) fn parse_ids(list: &str) -> Outcome<Vec<RequestId>> {
    let mut ids = Vec::new();
    for id in list.split_terminator(',') {
        let id = id.parse()?;
        if ids.len() == MOST || ids.contains(&id) {
            return refuse(Reason::InvalidInput, "a screen has at most 40 requests, each once");
        }
        ids.push(id);
    }
    Ok(ids)
}

pub(super) fn spell_ids<'a>(ids: impl Iterator<Item = &'a RequestId>) -> String {
    Vec::from_iter(ids.map(ToString::to_string)).join(",")
}

/// The oldest that wait for the viewer, in the order in which they were asked for.
async fn waiting(viewer: &Viewer) -> Outcome<Vec<RequestId>> {
    let (mut filter, mut ids) =
        (Filter::new().awaiting(&viewer.approver.name).limit(200), Vec::new());
    loop {
        let page = viewer.desk.gate.brief().list(&filter).await?;
        ids.extend(page.requests.into_iter().map(|request| request.id));
        let Some(next) = page.next else { return Ok(ids.into_iter().rev().take(MOST).collect()) };
        filter = filter.after(next);
    }
}

fn address(ids: &[RequestId]) -> Response {
    match ids {
        [] => Redirect::to("/"),
        _ => Redirect::to(&format!("/together?ids={}", spell_ids(ids.iter()))),
    }
    .into_response()
}

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Asked(chosen): Asked<Chosen>,
) -> Outcome<Response> {
    let (gate, ids) = (&viewer.desk.gate, parse_ids(&chosen.ids)?);
    if ids.is_empty() {
        return Ok(address(&waiting(&viewer).await?));
    }
    let (mut items, mut bytes, mut version, mut open) = (Vec::new(), 0, String::new(), 0);
    let mut statuses = BTreeMap::<_, usize>::new();
    for (index, id) in ids.iter().enumerate() {
        if bytes > ROOM && !chosen.live {
            return Ok(address(&ids[..index]));
        }
        let request = gate.request(id).await??;
        let standing = Standing::of(&viewer, &request).await?;
        let asked = match chosen.live {
            true => html! {},
            false => statement(gate, &request.statement, request.content.as_ref()).await?,
        };
        *statuses.entry(request.status.as_str()).or_default() += 1;
        bytes += asked.0.len();
        version += &format!("{:.16}", request.digest);
        open += usize::from(standing.allows(Act::Approve) || standing.allows(Act::Reject));
        items.push(html! {
            article.item {
                h2 { span.faint { (index + 1) " of " (ids.len()) " · " } (title(&request.statement)) }
                div.columns { div.stack { (asked) } (choice(&standing, viewer.now_ms)) }
            }
        });
    }
    let content = html! {
        div.heading data-version=(version) { div {
            h1 { "Decide together" }
            p.faint { "Read each, and answer. One use of your passkey signs all the answers, and they count in this order." }
        } }
        @for item in items { (item) }
        section #signing.card data-live {
            h2 { "Your decisions" }
            p #tally { (Vec::from_iter(statuses.iter().map(|(status, count)| format!("{count} {status}"))).join(", ")) "." }
            p #cast role="status" data-own {}
            @if open > 0 {
                form #together.ballot data-ceremony="together" {
                    (reason(REASON, "together"))
                    p.problem role="alert" {}
                    div.buttons {
                        button.primary { "Sign the answers" }
                        button #all type="button" { "Answer yes to the rest" }
                    }
                }
            }
            a.button href="/together" { "Go on to what else waits" }
        }
    };
    Ok(inside(&viewer, "Decide together", content).await?.into_response())
}

/// A new digest makes a new fieldset, so that no answer carries over to it.
fn choice(standing: &Standing<'_>, now_ms: i64) -> Markup {
    let (request, [yes, no]) = (standing.request, standing.answers());
    let answers = [(Act::Approve, yes), (Act::Reject, no)];
    let answers = Vec::from_iter(answers.into_iter().filter(|(act, _)| standing.allows(*act)));
    html! {
        div.card.choice id={ "choice-" (request.id) } data-live {
            p { (status(request.status)) " " span.faint { (progress(request, now_ms)) } }
            div.standing { (standing.notices()) }
            (standing.target())
            @if !answers.is_empty() {
                fieldset id={ "answer-" (request.digest) "-" (answers.len()) } data-request=(request.id) data-digest=(request.digest) {
                    legend { "Your answer" }
                    @for (act, label) in answers {
                        label { input type="radio" name=(request.id) value=(act.as_str()); (label) }
                    }
                    label { input type="radio" name=(request.id) value="" checked; "Later" }
                }
            }
            p.problem id={ "refused-" (request.id) } role="alert" {}
            p { (link(&request.id)) }
        }
    }
}
