//! Past requests, a page at a time, and the state of the receipt chains.

use maud::{Markup, html};
use pawl_gate::{Answer, Filter, Gate, Request, RequestId, Status, Subject, text::visible};
use pawl_protocol::reason::Reason;
use pawl_receipts::{Checkpoint, Timestamp};
use serde::Deserialize;

use super::{
    layout::{Screen, inside},
    parts::sentence,
    rows::{rows, state},
    together::{parse_ids, spell_ids},
};
use crate::approvers::{Outcome, extract::Asked, page::session::Viewer};

const ROWS: usize = 25;
/// How many pages of the gate's are read for one screen and its count.
const MAX_PAGES: usize = 10;
/// How many of each chain's last receipts are checked, so that the screen's cost does not grow.
const TAIL: usize = 20;

/// A form sends a field that was left blank as empty text, which picks nothing out.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::approvers::page) struct Search {
    status: String,
    subject: String,
    agent: String,
    approver: String,
    from: String,
    to: String,
    text: String,
    after: String,
}

impl Search {
    fn fields(&self) -> [(&str, &str); 7] {
        let Self { status, subject, agent, approver, from, to, text, .. } = self;
        [
            ("status", status),
            ("subject", subject),
            ("agent", agent),
            ("approver", approver),
            ("from", from),
            ("to", to),
            ("text", text),
        ]
        .map(|(name, value)| (name, value.as_str()))
    }

    fn filter(&self) -> Answer<Filter> {
        let invalid = |what: &str| Reason::InvalidInput.because(format!("there is no such {what}"));
        let day = |date: &str, later_ms: i64| {
            let start = format!("{date}T00:00:00.000Z").parse::<Timestamp>().ok();
            start
                .and_then(|it| Timestamp::from_unix_ms(it.unix_ms() + later_ms).ok())
                .ok_or_else(|| invalid("date"))
        };
        let mut filter = Filter::new().limit(200);
        for (name, value) in self.fields().into_iter().chain([("after", &*self.after)]) {
            filter = match (name, value.trim()) {
                (_, "") => filter,
                ("status", name) => filter
                    .status(serde_json::from_value(name.into()).map_err(|_| invalid("status"))?),
                ("subject", subject) => filter.subject(subject.parse()?),
                ("agent", name) => filter.agent(name),
                ("approver", name) => filter.approver(name),
                ("from", date) => filter.since(day(date, 0)?),
                ("to", date) => filter.until(day(date, 86_400_000)?),
                ("text", text) => filter.text(text),
                (_, id) => filter.after(id.parse()?),
            };
        }
        Ok(filter)
    }
}

/// The first rows that match, and how many match in the stretch of history that was read.
struct Found {
    requests: Vec<Request>,
    count: usize,
    /// Where that stretch ends, unless history does.
    end: Option<RequestId>,
}

async fn find(gate: &Gate, mut filter: Filter) -> Outcome<Found> {
    let mut found = Found { requests: Vec::new(), count: 0, end: None };
    for _ in 0..MAX_PAGES {
        let page = gate.brief().list(&filter).await?;
        found.count += page.requests.len();
        found.requests.extend(page.requests.into_iter().take(ROWS - found.requests.len()));
        found.end = page.next;
        let Some(next) = found.end.clone().filter(|_| found.count < 1_000) else { break };
        filter = filter.after(next);
    }
    Ok(found)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::approvers::page) struct Watched {
    ids: String,
}

/// All that can change on the screen: the states of its open rows, and the frame.
pub(in crate::approvers::page) async fn open(
    viewer: Viewer,
    Asked(watched): Asked<Watched>,
) -> Outcome<Screen> {
    let mut states = Vec::new();
    for id in parse_ids(&watched.ids)? {
        states.push(state(&viewer.desk.gate.brief().request(&id).await??, viewer.now_ms));
    }
    inside(&viewer, "History", html! { @for state in states { (state) } }).await
}

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Asked(search): Asked<Search>,
) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let Found { requests, count, end } = find(gate, search.filter()?).await?;
    let (chains, agents, approvers) =
        (gate.chains().await?, gate.agents().await?, gate.approvers().await?);
    let mut states = Vec::new();
    for (subject, end) in chains
        .iter()
        .filter(|(it, _)| search.subject.is_empty() || it.to_string() == search.subject)
    {
        states.push(chain(gate, subject, *end).await?);
    }
    let older = requests.last().filter(|_| count > ROWS).map(|last| &last.id).or(end.as_ref());
    let turn = |after: Option<String>, label: &str| {
        html! {
            form action="/history" {
                @for (name, value) in search.fields() { input type="hidden" name=(name) value=(value); }
                button name=[after.as_ref().map(|_| "after")] value=[&after] { (label) }
            }
        }
    };
    let typed = |label: &str, name: &str, kind: &str, value: &str| {
        html! { label.field { span { (label) } input type=(kind) name=(name) value=(visible(value)) maxlength="200" autocapitalize="none"; } }
    };
    let open = spell_ids(requests.iter().filter(|it| it.status.is_open()).map(|it| &it.id));
    let content = html! {
        div.heading data-watch={ "/history/open?ids=" (open) } { div {
            h1 { "History" }
            p #count.faint.line {
                @if end.is_some() { "At least " } (count) @if !search.after.is_empty() { " older" }
                (if count == 1 { " request" } else { " requests" }) ", newest first."
            }
        } }
        form.filters action="/history" role="search" {
            (choice("Status", "status", &search.status, Status::ALL.iter().map(Status::to_string)))
            (choice("Subject", "subject", &search.subject, chains.keys().map(Subject::to_string)))
            (choice("Agent", "agent", &search.agent, agents.into_iter()))
            (choice("Approver", "approver", &search.approver, approvers.into_keys()))
            (typed("From (UTC)", "from", "date", &search.from))
            (typed("To (UTC)", "to", "date", &search.to))
            (typed("Text", "text", "search", &search.text))
            button { "Filter" }
        }
        @if requests.is_empty() {
            div.card.empty { p.faint { (if end.is_some() { "None in this stretch. Older ones may match." } else { "There are no such requests." }) } }
        } @else {
            (rows(&requests, viewer.now_ms))
        }
        div.buttons.pages {
            @if !search.after.is_empty() { (turn(None, "Newest")) }
            @if let Some(older) = older { (turn(Some(older.to_string()), "Older")) }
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
    let mut options = Vec::from_iter(options);
    // A link may name someone who has left the policy.
    if !chosen.is_empty() && !options.iter().any(|option| option == chosen) {
        options.push(visible(chosen).into());
    }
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
