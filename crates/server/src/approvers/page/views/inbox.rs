//! What waits for one approver: unknown effects, and then requests by risk and age.

use std::cmp::Reverse;

use axum::response::Redirect;
use maud::html;
use pawl_gate::{Filter, Request, RequestId, Status};
use serde::Deserialize;

use super::{
    layout::{Screen, inside},
    rows::rows,
};
use crate::{
    approvers::{Outcome, extract::Asked, page::session::Viewer},
    links::request_path,
};

/// In each group. The most urgent are the ones shown.
const MAX_ROWS: usize = 200;
/// A request that went stale stays in view for this long, if it is among this many of the newest.
const STALE_MS: i64 = 60 * 60_000;
const STALE_REACH: usize = 300;
/// Each group's id, its heading, and its heading once all of its rows have moved on.
const GROUPS: [(&str, &str, &str); 4] = [
    ("unknown", "Outcome unknown: check the target, and resolve", "No longer unknown"),
    ("mine", "Waiting for you", "No longer waiting for you"),
    ("others", "Waiting for others, or under way", "No longer waiting"),
    ("stale", "Went stale in the last hour", "Went stale earlier"),
];

/// The most urgent requests of a group, and how many it has.
#[derive(Default)]
struct Group {
    requests: Vec<Request>,
    count: usize,
}

/// The unknown effects, what waits for the viewer, and what else is open.
async fn open(viewer: &Viewer) -> Outcome<[Group; 3]> {
    let (gate, me) = (&viewer.desk.gate, &viewer.approver.name);
    let (policy, mut filter) = (gate.active_policy().await??, Filter::new().open().limit(200));
    let mut groups = <[Group; 3]>::default();
    loop {
        let page = gate.brief().list(&filter).await?;
        for request in page.requests {
            let group = &mut groups[match request.status {
                Status::Unknown => 0,
                _ if request.awaits(me, &policy) => 1,
                _ => 2,
            }];
            group.count += 1;
            group.requests.push(request);
        }
        for Group { requests, .. } in &mut groups {
            requests.sort_by_key(|it| (Reverse(it.statement.risk), it.id.clone()));
            requests.truncate(MAX_ROWS);
        }
        let Some(next) = page.next else { return Ok(groups) };
        filter = filter.after(next);
    }
}

async fn stale(viewer: &Viewer) -> Outcome<Group> {
    let filter = Filter::new().status(Status::Stale).limit(20).reach(STALE_REACH);
    let mut requests = viewer.desk.gate.brief().list(&filter).await?.requests;
    requests.retain(|it| {
        it.timeline.last().is_some_and(|last| viewer.now_ms - last.at.unix_ms() < STALE_MS)
    });
    Ok(Group { count: requests.len(), requests })
}

pub(in crate::approvers::page) async fn show(viewer: Viewer) -> Outcome<Screen> {
    let [unknown, mine, others] = open(&viewer).await?;
    let summary = match (mine.count, unknown.count) {
        (0, 0) => "Nothing waits for you.".into(),
        (mine, 0) => format!("{mine} to decide."),
        (mine, unknown) => format!("{mine} to decide, and {unknown} to resolve."),
    };
    let has_several = mine.count > 1;
    let groups = [unknown, mine, others, stale(&viewer).await?];
    let content = html! {
        div.heading {
            div { h1 { "Inbox" } p #summary.faint.line data-live role="status" { (summary) } }
            div.buttons {
                button #tidy.unneeded type="button" { "Sort the list" }
                a #several.button.unneeded[!has_several] data-live href="/together" { "Decide together" }
            }
        }
        div #inbox {
            @for ((id, name, past), group) in GROUPS.iter().zip(&groups).filter(|(_, group)| group.count > 0) {
                section.group id={ "group-" (id) } aria-labelledby=(id) {
                    h2 id=(id) data-present=(name) data-past=(past) { (name) }
                    (rows(&group.requests, viewer.now_ms))
                    @if group.count > MAX_ROWS {
                        p.faint { "These are the " (MAX_ROWS) " most urgent. The " a href="/history" { "history" } " has them all." }
                    }
                }
            }
            @if groups.iter().all(|group| group.count == 0) {
                div.card.empty { p { strong { "All clear" } } p.faint { "New requests appear here as agents make them." } }
            }
        }
    };
    inside(&viewer, "Inbox", content).await
}

#[derive(Deserialize)]
pub(in crate::approvers::page) struct Leaving {
    after: Option<RequestId>,
}

/// Leads to the most urgent other request that waits for the viewer.
pub(in crate::approvers::page) async fn next(
    viewer: Viewer,
    Asked(leaving): Asked<Leaving>,
) -> Outcome<Redirect> {
    let [_, mine, _] = open(&viewer).await?;
    let next = mine.requests.iter().find(|request| Some(&request.id) != leaving.after.as_ref());
    Ok(Redirect::to(&next.map_or_else(|| "/".into(), |request| request_path(&request.id))))
}
