//! Requests, as a person at a terminal reads them.

use pawl_control::Risk;
use pawl_gate::{Basis, Content, Kind, Request, Statement, Status};
use pawl_protocol::reason::Reason;

use crate::out::{Line, Tone};

/// Text that others wrote is cut into pieces that fit a narrow terminal, each behind a margin, so
/// that a line that wraps can never pass for one of ours.
const WIDTH: usize = 64;

pub fn status(status: Status, width: usize) -> Line {
    let tone = match status {
        Status::Done => Tone::Good,
        Status::Pending | Status::Approved => Tone::Wary,
        Status::Denied | Status::Failed | Status::Errored | Status::Unknown => Tone::Bad,
        _ => Tone::Faint,
    };
    Line::toned(tone, format!("{status:width$}"))
}

fn risk(risk: Risk, width: usize) -> Line {
    let tone = match risk {
        Risk::Low | Risk::Medium => Tone::Plain,
        Risk::High => Tone::Wary,
        Risk::Critical => Tone::Bad,
    };
    Line::toned(tone, format!("{risk:width$}"))
}

pub fn label(name: &str) -> Line {
    Line::toned(Tone::Faint, format!("  {name:<11}"))
}

fn quoted(name: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Line> {
    let mut lines = Vec::new();
    for text in texts {
        let text = Vec::from_iter(pawl_gate::text::visible(text.as_ref()).chars());
        let mut rest = &text[..];
        while !rest.is_empty() {
            // A character outside ASCII may be two columns wide.
            let mut columns = 0;
            let fits = rest
                .iter()
                .take_while(|c| {
                    columns += if c.is_ascii() { 1 } else { 2 };
                    columns <= WIDTH
                })
                .count();
            let word_end = rest[..fits]
                .iter()
                .rposition(|c| *c == ' ')
                .filter(|at| fits < rest.len() && *at > fits / 2);
            let piece;
            (piece, rest) = rest.split_at(word_end.map_or(fits, |at| at + 1));
            lines.push(
                label(if lines.is_empty() { name } else { "" })
                    .tone(Tone::Faint, "│ ")
                    .text(String::from_iter(piece)),
            );
        }
    }
    lines
}

/// One line of a list.
pub fn row(request: &Request) -> Line {
    let gist = pawl_protocol::show::gist(&request.statement, request.content.as_ref());
    let more = if gist.chars().nth(60).is_some() { "…" } else { "" };
    Line::new(format!("{}  ", request.id))
        .then(status(request.status, 11))
        .then(risk(request.statement.risk, 10))
        .tone(
            Tone::Faint,
            format!(
                "{:.16}Z  {}  ",
                request.statement.created_at, request.statement.requester.name
            ),
        )
        .text(format!("{gist:.60}{more}"))
}

/// All that an approval would be bound to, and nothing of it cut.
pub fn statement(statement: &Statement, content: Option<&Content>) -> Vec<Line> {
    let mut lines = Vec::new();
    let what = match (statement.kind, &statement.about) {
        (Kind::Change | Kind::Call, _) => {
            format!("{} {}", statement.kind.as_str(), statement.request.subject().name())
        }
        (Kind::Rollback, Some(about)) => format!("roll back {about}"),
        (Kind::Adopt, _) => {
            format!("adopt what the target of {} holds", statement.request.subject().name())
        }
        _ => pawl_protocol::show::gist(statement, content),
    };
    lines.push(label("Asks to").tone(Tone::Strong, what));
    for change in content.iter().flat_map(|content| &content.changes) {
        let (before, after) = (change.before.to_string(), change.after.to_string());
        let field = label("Field").tone(Tone::Strong, &change.field);
        if pawl_gate::text::visible(&format!("{}{before}{after}", change.field)).len() < WIDTH - 8 {
            lines.push(field.text(format!(": {before} → ")).tone(Tone::Strong, after));
        } else {
            lines.extend(
                [field]
                    .into_iter()
                    .chain(quoted("Before", [before]))
                    .chain(quoted("After", [after])),
            );
        }
    }
    if let Some(arguments) = content.and_then(|content| content.arguments.as_ref()) {
        lines.extend(quoted("Arguments", format!("{arguments:#}").lines()));
    }
    lines.push(label("Target").text(statement.target.as_deref().unwrap_or("none")));
    lines.push(label("Risk").then(risk(statement.risk, 0)));
    for (index, reason) in content.iter().flat_map(|content| &content.reasons).enumerate() {
        lines.push(label(if index == 0 { "Policy" } else { "" }).text(reason));
    }
    let (who, role) =
        (&statement.requester, if statement.kind.is_by_agent() { "agent" } else { "approver" });
    lines.push(label("Proposer").text(format!(
        "{} ({role}{})",
        who.name,
        if who.verified { "" } else { ", unverified" }
    )));
    match content.map(|content| &content.rationale) {
        Some(words) if !words.is_empty() => {
            lines.push(
                label("Rationale").tone(
                    Tone::Faint,
                    format!("the {role}'s own words, which nobody has checked:"),
                ),
            );
            lines.extend(quoted("", [words]));
        }
        Some(_) => {}
        None => lines.push(label("Values").text("erased")),
    }
    lines
}

/// The id and the status, and why.
pub fn headline(request: &Request) -> Vec<Line> {
    let mut line =
        Line::toned(Tone::Strong, &request.id).text(" is ").then(status(request.status, 0));
    let reason = if request.status == Status::Denied {
        Some(&request.statement.code)
    } else {
        request.reason.as_ref()
    };
    if let Some(reason) = reason {
        line = line.tone(Tone::Faint, format!(" [{reason}]"));
    } else if request.basis == Some(Basis::Observed) {
        line = line.tone(Tone::Faint, " (observed)");
    }
    [line].into_iter().chain(quoted("Because", &request.detail)).collect()
}

pub fn request(request: &Request) -> Vec<Line> {
    let mut lines = headline(request);
    lines.extend(statement(&request.statement, request.content.as_ref()));
    if let Some(repeat) = &request.repeats {
        lines.push(label("Repeats").tone(
            Tone::Bad,
            format!("the same call was sent recently: {}, ended {}", repeat.request, repeat.at),
        ));
    }
    if request.status != Status::Denied {
        lines.push(label("Approvals").text(tally(request)));
    }
    if request.status == Status::Pending {
        lines.push(label("Expires").text(request.statement.expires_at));
    }
    lines.push(label("Digest").text(request.digest));
    lines
}

fn tally(request: &Request) -> String {
    match (request.approvals.len(), request.statement.quorum) {
        (_, 0) => "none needed: a standing approval".into(),
        (0, quorum) => format!("0 of {quorum}"),
        (count, quorum) => format!("{count} of {quorum} ({})", request.approvals.join(", ")),
    }
}

pub fn timeline(request: &Request) -> impl Iterator<Item = Line> {
    request.timeline.iter().enumerate().map(|(index, moment)| {
        let by = moment.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        let what = match moment.what.as_str() {
            "restated" => "approvals voided, as the same call was made".into(),
            what => what.replace('_', " "),
        };
        label(if index == 0 { "Timeline" } else { "" })
            .tone(Tone::Faint, moment.at)
            .text(format!("  {what}{by}"))
    })
}

/// What to do next about a request that has not simply ended.
pub fn advice(request: &Request) -> Option<Line> {
    let id = &request.id;
    let next = match (request.status, request.reason.as_deref().map(Reason::from)) {
        (Status::Pending, _) => format!("pawl approve {id}   (approvals: {})", tally(request)),
        (Status::Approved, _) => "pawl run, unless pawl serve or pawl mcp is running".into(),
        (Status::Unknown, _) => {
            format!("check the target, then pawl resolve {id} happened|did-not-happen --why TEXT")
        }
        (Status::Failed, Some(Reason::Drift)) => {
            format!("pawl status, and perhaps pawl adopt {}", id.subject().name())
        }
        _ => return None,
    };
    Some(Line::toned(Tone::Faint, "next: ").text(next))
}

/// What the target answered.
pub fn result(result: &serde_json::Value) -> Vec<Line> {
    quoted("Result", format!("{result:#}").lines())
}
