//! The frame around every screen.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};
use pawl_gate::{Freeze, Overview};
use serde::Deserialize;

use super::parts::{prose, text, time};
use crate::approvers::{Outcome, page::session::Viewer};

pub(crate) type Screen = Html<String>;

const PLACES: [(&str, &str); 4] =
    [("/", "Inbox"), ("/grants", "Grants"), ("/settings", "Settings"), ("/history", "History")];

/// With `live`, a screen leaves out what is large and does not change.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::approvers::page) struct Poll {
    pub(super) live: bool,
}

/// Who froze the gate, when and why.
pub(super) fn freeze(overview: &Overview) -> Markup {
    html! {
        @if let Some(Freeze { approver, at, reason, .. }) = &overview.freeze {
            p { "By " (text(approver)) ", at " (time(*at)) "." }
            @if let Some(words) = reason { (prose(words)) }
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src="/assets/icon.svg" alt="" width="24" height="24"; "Pawl" } }
}

fn document(title: &str, body: Markup) -> Screen {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Pawl" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/page.css";
                script type="module" src="/assets/page.js" {}
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

/// A screen for someone who is not logged in.
pub(super) fn outside(title: &str, content: Markup) -> Screen {
    document(title, html! { main.entry { (brand()) div.card { h1 { (title) } (content) } } })
}

pub(super) async fn inside(viewer: &Viewer, title: &str, content: Markup) -> Outcome<Screen> {
    Ok(framed(viewer, &viewer.desk.gate.overview().await?, title, content))
}

/// For a screen that shows the gate's state too, and must not differ from its frame.
pub(super) fn framed(viewer: &Viewer, overview: &Overview, title: &str, content: Markup) -> Screen {
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.top { div.wrap {
            (brand())
            nav aria-label="Main" {
                @for (path, name) in PLACES {
                    a href=(path) aria-current=[(name == title).then_some("page")] { (name) }
                }
            }
            form.who method="post" action="/logout" {
                span.name { (text(&viewer.approver.name)) }
                button.quiet { "Log out" }
            }
        } }
        main #main.wrap { (content) }
        // It floats, so that neither notice moves anything when it comes or goes.
        aside.floating aria-label="Notices" {
            p #connection role="status" {}
            div #frozen data-live role="status" {
                @if overview.frozen {
                    p { strong { "The gate is frozen." } " Nothing is sent until it is thawed." }
                    (freeze(overview))
                }
            }
        }
    };
    document(title, body)
}
