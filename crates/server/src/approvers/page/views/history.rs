//! Past requests, a page at a time, and the state of the receipt chains.

use maud::{Markup, html};
use pawl_gate::{Answer, Filter, Gate, Status, Subject, text::visible};
use pawl_protocol::reason::Reason;
use pawl_receipts::Checkpoint;
use serde::Deserialize;

use super::{
    layout::{Screen, inside},
    parts::{row, sentence},
};
use crate::approvers::{Outcome, extract::Asked, page::session::Viewer};

/// How many of each chain's last receipts are checked, so that the screen's cost does not grow.
const TAIL: usize = 20;

/// A form sends a field that was left blank as empty text, which picks nothing out.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::approvers::page) struct Search {
    status: String,
    subject: String,
    agent: String,
    after: String,
}

impl Search {
    fn filter(&self) -> Answer<Filter> {
        let given = |field: &str| Some(field.trim().to_owned()).filter(|it| !it.is_empty());
        let status =
            given(&self.status).map(|name| serde_json::from_value(name.into())).transpose();
        let status = status.map_err(|_| Reason::InvalidInput.because("there is no such status"))?;
        let filter = status.into_iter().fold(Filter::new().limit(25), Filter::status);
        let filter = given(&self.agent).into_iter().fold(filter, Filter::agent);
        let filter = given(&self.subject)
            .map(|it| it.parse())
            .transpose()?
            .into_iter()
            .fold(filter, Filter::subject);
        Ok(given(&self.after)
            .map(|it| it.parse())
            .transpose()?
            .into_iter()
            .fold(filter, Filter::after))
    }
}

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Asked(search): Asked<Search>,
) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let filter = search.filter()?;
    let (mut page, chains) = (gate.brief().list(&filter).await?, gate.chains().await?);
    // A narrow filter can leave a stretch of history with nothing to show.
    for _ in 0..10 {
        let Some(next) = page.next.take_if(|_| page.requests.is_empty()) else { break };
        page = gate.brief().list(&filter.clone().after(next)).await?;
    }
    let mut states = Vec::new();
    for (subject, end) in chains
        .iter()
        .filter(|(it, _)| search.subject.is_empty() || it.to_string() == search.subject)
    {
        states.push(chain(gate, subject, *end).await?);
    }
    let turn = |after: Option<String>, label: &str| {
        html! {
            form action="/history" {
                @for (name, value) in [("status", &search.status), ("subject", &search.subject), ("agent", &search.agent)] {
                    input type="hidden" name=(name) value=(value);
                }
                button name=[after.as_ref().map(|_| "after")] value=[&after] { (label) }
            }
        }
    };
    let content = html! {
        div.heading { div { h1 { "History" } p.faint.line { "Every request, newest first." } } }
        form.filters action="/history" role="search" {
            (choice("Status", "status", &search.status, Status::ALL.iter().map(Status::to_string)))
            (choice("Subject", "subject", &search.subject, chains.keys().map(Subject::to_string)))
            label.field { span { "Agent" } input name="agent" value=(visible(&search.agent)) maxlength="128" autocapitalize="none"; }
            button { "Filter" }
        }
        @if page.requests.is_empty() {
            div.card.empty { p.faint { (if page.next.is_some() { "None in this stretch. Older ones may match." } else { "There are no such requests." }) } }
        } @else {
            ul.rows { @for request in &page.requests { (row(request, viewer.now_ms)) } }
        }
        div.buttons.pages {
            @if !search.after.is_empty() { (turn(None, "Newest")) }
            @if let Some(next) = &page.next { (turn(Some(next.to_string()), "Older")) }
        }
        section.card aria-labelledby="chains" {
            h2 #chains { "Receipt chains" }
            table {
                thead { tr { @for name in ["Chain", "Receipts", "State"] { th scope="col" { (name) } } } }
                tbody { @for state in states { (state) } }
            }
            p.faint { "The last " (TAIL) " receipts of each chain were checked just now. " code { "pawl verify" } " checks them all, and every signature." }
        }
    };
    inside(&viewer, "History", content).await
}

fn choice(label: &str, name: &str, chosen: &str, options: impl Iterator<Item = String>) -> Markup {
    html! {
        div.field {
            label for=(name) { (label) }
            select id=(name) name=(name) {
                option value="" { "Any" }
                @for option in options { option selected[option == chosen] { (option) } }
            }
        }
    }
}

async fn chain(gate: &Gate, subject: &Subject, end: Checkpoint) -> Outcome<Markup> {
    let fault = match gate.check_tail(subject, end, TAIL).await {
        Err(error @ pawl_gate::Error::Unreadable { .. }) => Some(error.to_string()),
        checked => checked?.err().map(|broken| broken.to_string()),
    };
    Ok(html! {
        tr {
            th scope="row" { code { (subject) } }
            td { (end.count()) span.faint { "ends at " code { (format!("{:.12}", end.tip())) } } }
            td { @match fault {
                None => span.pill.done { "intact" },
                Some(fault) => { span.pill.failed { "broken" } " " (sentence(&fault)) },
            } }
        }
    })
}
