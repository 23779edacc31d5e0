//! What waits for one approver: unknown effects, and then requests by risk and age.

use std::cmp::Reverse;

use maud::html;
use pawl_gate::{Filter, Status};

use super::{
    layout::{Screen, inside},
    parts::row,
};
use crate::approvers::{Outcome, page::session::Viewer};

/// In each group. The most urgent are the ones shown.
const MAX_ROWS: usize = 200;
const GROUPS: [(&str, &str); 3] = [
    ("unknown", "Outcome unknown: check the target, and resolve"),
    ("mine", "Waiting for you"),
    ("others", "Waiting for others, or under way"),
];

pub(in crate::approvers::page) async fn show(viewer: Viewer) -> Outcome<Screen> {
    let (gate, me) = (&viewer.desk.gate, &viewer.approver.name);
    let (policy, mut filter) = (gate.active_policy().await??, Filter::new().open());
    let mut groups = GROUPS.map(|_| Vec::new());
    loop {
        let page = gate.brief().list(&filter).await?;
        for request in &page.requests {
            let group = match request.status {
                Status::Unknown => 0,
                _ if request.awaits(me, &policy) => 1,
                _ => 2,
            };
            let urgency = (Reverse(request.statement.risk), request.id.clone());
            groups[group].push((urgency, row(request, viewer.now_ms)));
        }
        let Some(next) = page.next else { break };
        filter = filter.after(next);
    }
    groups.iter_mut().for_each(|rows| rows.sort_by(|a, b| a.0.cmp(&b.0)));
    let [unknown, mine, _] = groups.each_ref().map(Vec::len);
    let summary = match (mine, unknown) {
        (0, 0) => "Nothing waits for you.".into(),
        (_, 0) => format!("{mine} to decide."),
        _ => format!("{mine} to decide, and {unknown} to resolve."),
    };
    let content = html! {
        div.heading {
            div { h1 { "Inbox" } p #summary.faint.line data-live=(summary) role="status" { (summary) } }
            button #tidy.unneeded type="button" { "Sort the list" }
        }
        div #inbox {
            @for ((id, name), rows) in GROUPS.iter().zip(&groups).filter(|(_, rows)| !rows.is_empty()) {
                section.group aria-labelledby=(id) {
                    h2 id=(id) { (name) }
                    ul.rows { @for (_, row) in rows.iter().take(MAX_ROWS) { (row) } }
                    @if rows.len() > MAX_ROWS {
                        p.faint { "These are the " (MAX_ROWS) " most urgent. The " a href="/history" { "history" } " has them all." }
                    }
                }
            }
            @if groups.iter().all(Vec::is_empty) {
                div.card.empty { p { strong { "All clear" } } p.faint { "New requests appear here as agents make them." } }
            }
        }
    };
    inside(&viewer, "Inbox", content).await
}
