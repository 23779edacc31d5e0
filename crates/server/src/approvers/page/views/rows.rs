//! Requests in a list.

use maud::{Markup, html};
use pawl_gate::{Request, Status};
use pawl_protocol::readable::{Gists, deciders, span, title};

use super::parts::{link, minute, risk, status, text};
use crate::links::request_path;

/// A row's height never depends on what it holds.
pub(super) fn rows(requests: &[Request], now_ms: i64) -> Markup {
    let gists = Gists::among(requests);
    html! {
        ul.rows { @for request @ Request { id, statement, .. } in requests {
            @let age_ms = now_ms - statement.created_at.unix_ms();
            li id=(id) { a.row href=(request_path(id)) {
                span.what {
                    span { strong { (title(statement)) } @if request.repeats.is_some() { " " span.pill.failed { "has just run" } } }
                    code { (text(gists.of(request))) }
                }
                span.about {
                    span { (risk(statement.risk)) span.faint { " · " (text(&statement.requester.name)) } }
                    span.by { @if request.status.is_open() { (span(age_ms)) " ago" } @else { (minute(statement.created_at)) } }
                }
                (state(request, now_ms))
            } }
        } }
    }
}

pub(super) fn state(request: &Request, now_ms: i64) -> Markup {
    let Request { id, statement, .. } = request;
    let left = || span(statement.expires_at.unix_ms() - now_ms);
    let remark = match (request.status, request.ended_by()) {
        (Status::Pending, _) => {
            format!("{} of {} · {} left", request.approvals.len(), statement.quorum, left())
        }
        (Status::Approved, _) if !request.is_out() => format!("not sent · {} left", left()),
        (Status::Stale, Some(cause)) => format!("because of {cause}"),
        _ if statement.quorum == 0 && request.was_approved() => "standing approval".into(),
        _ => deciders(request).unwrap_or_default(),
    };
    html! { span.state id={ "state-" (id) } data-live { (status(request.status)) span.by { (text(remark)) } } }
}

/// A few requests under a heading, or nothing.
pub(super) fn brief(heading: &str, requests: &[Request]) -> Markup {
    const SHOWN: usize = 10;
    let gists = Gists::among(requests);
    let line = |request: &Request| html! { li { (link(&request.id)) " " code { (text(gists.of(request))) } } };
    html! {
        @if !requests.is_empty() {
            div.notice.listing {
                p { strong { (heading) } }
                ul { @for request in requests.iter().take(SHOWN) { (line(request)) } }
                @if requests.len() > SHOWN {
                    details {
                        summary { (requests.len() - SHOWN) " more" }
                        ul { @for request in &requests[SHOWN..] { (line(request)) } }
                    }
                }
            }
        }
    }
}
