//! Requests, as a person at a terminal reads them.

mod allowances;
mod margin;

pub use allowances::{budgets, grant, grants};
use margin::{entries, flowing, label, labelled, passage, prose};
use pawl_control::Risk;
use pawl_gate::{Act, Basis, Content, Freeze, Kind, Moment, Outlook, Request, Statement, Status};
use pawl_protocol::{
    readable::{self, Gists, Sheet, Shown},
    reason::Reason,
};

use crate::out::{Line, Tone};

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

/// One line of a list, for each of these.
pub fn rows(requests: &[Request]) -> impl Iterator<Item = Line> {
    let gists = Gists::among(requests);
    requests.iter().map(move |request| {
        let Statement { created_at, requester, .. } = &request.statement;
        let repeat = request.repeats.as_ref().map(|_| "the same call has just run".into());
        let stale = request.ended_by().filter(|_| request.status == Status::Stale);
        let remarks =
            [repeat, stale.map(|id| format!("because of {id}")), readable::deciders(request)];
        let line = Line::new(format!("{}  ", request.id))
            .then(status(request.status, 11))
            .then(risk(request.statement.risk, 10))
            .tone(Tone::Faint, format!("{created_at:.16}Z  {}  ", requester.name));
        // Ours come first, so that the gist cannot pass for them.
        let line = remarks
            .into_iter()
            .flatten()
            .fold(line, |line, remark| line.tone(Tone::Wary, format!("({remark})  ")));
        line.text(gists.of(request))
    })
}

/// All that an approval would be bound to. Only unchanged lines are folded, unless it `unfolds`.
pub fn statement(statement: &Statement, content: Option<&Content>, unfolds: bool) -> Vec<Line> {
    let name = statement.request.subject().name();
    let what = match (statement.kind, &statement.about, content.and_then(|it| it.happened)) {
        (Kind::Rollback, Some(about), _) => format!("roll back {about}"),
        (Kind::Resolve, Some(about), Some(true)) => format!("attest that {about} happened"),
        (Kind::Resolve, Some(about), Some(false)) => format!("attest that {about} did not happen"),
        (Kind::Adopt, ..) => format!("adopt what the target of {name} holds"),
        (Kind::Thaw, ..) => "let dispatch resume".into(),
        (Kind::Grant, ..) => "make a grant".into(),
        (kind, ..) => format!("{} {name}", kind.as_str()),
    };
    let mut lines = vec![label("Asks to").tone(Tone::Strong, what)];
    lines.extend(content.into_iter().flat_map(|content| values(content, unfolds)));
    if statement.kind == Kind::Grant {
        lines.extend(grant(statement, content));
    } else {
        lines.push(label("Target").text(statement.target.as_deref().unwrap_or("none")));
        lines.push(label("Risk").then(risk(statement.risk, 0)));
        let reasons = content.iter().flat_map(|content| &content.reasons);
        lines.extend(labelled("Policy", reasons.map(Line::new)));
    }
    lines.extend(readable::approvers(statement).map(|names| label("Approvers").text(names)));
    let (who, role) =
        (&statement.requester, if statement.kind.is_by_agent() { "agent" } else { "approver" });
    let doubt = if who.verified { "" } else { ", unverified" };
    lines.push(label("Proposer").text(format!("{} ({role}{doubt})", who.name)));
    match content.map(|content| &content.rationale) {
        Some(words) if !words.is_empty() => {
            let whose = format!("the {role}'s own words, which nobody has checked:");
            lines.push(label("Rationale").tone(Tone::Faint, whose));
            lines.extend(prose("", words));
        }
        Some(_) => {}
        None => lines.push(label("Values").text("erased")),
    }
    lines
}

fn values(content: &Content, unfolds: bool) -> Vec<Line> {
    let Sheet { changes, arguments, preview } = Sheet::of(content);
    let mut lines = entries("Field", &changes, unfolds);
    lines.extend(entries("Arguments", &arguments, unfolds));
    if content.arguments.is_some() && arguments.is_empty() {
        lines.push(label("Arguments").text("none"));
    }
    if let Some(Shown { call, answer, is_error, warning }) = preview {
        let mut shown = flowing(0, "", &call);
        if let Some(answer) = answer {
            let (tone, what) =
                if is_error { (Tone::Bad, "an error") } else { (Tone::Faint, "this") };
            shown.push(Line::toned(tone, format!("answered with {what} ({}):", answer.note)));
            shown.extend(passage(0, &answer, unfolds));
        }
        shown.extend(warning.map(|warning| Line::toned(Tone::Bad, warning)));
        lines.extend(labelled("Preview", shown));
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
    } else if request.basis == Some(Basis::Reported) {
        line = line.tone(Tone::Faint, " (as its agent reports)");
    }
    let mut lines = vec![line];
    lines.extend(request.detail.iter().flat_map(|detail| prose("Because", detail)));
    if let Some(cause) = request.ended_by().filter(|_| request.status == Status::Stale) {
        lines.push(label("Cause").text(cause));
    }
    let is_rolled_back = request.timeline.iter().any(|moment| moment.what == "rolled_back");
    let needs_words = matches!(request.statement.kind, Kind::Resolve | Kind::Grant)
        && request.status == Status::Done;
    if is_rolled_back
        || needs_words
        || request.awaits_claim()
        || (request.status == Status::Approved && request.is_out())
    {
        lines.push(label("").tone(Tone::Wary, readable::standing(request)));
    }
    lines
}

pub fn request(request: &Request) -> Vec<Line> {
    in_full(request, false)
}

pub fn in_full(request: &Request, unfolds: bool) -> Vec<Line> {
    let mut lines = headline(request);
    lines.extend(statement(&request.statement, request.content.as_ref(), unfolds));
    if request.abridged {
        let more = format!("only in part: pawl show {} has all of it", request.id);
        lines.push(label("Shown").tone(Tone::Wary, more));
    }
    if let Some(repeat) = &request.repeats {
        lines.push(label("Repeats").tone(
            Tone::Bad,
            format!("the same call was sent recently: {}, ended {}", repeat.request, repeat.at),
        ));
    }
    if request.status != Status::Denied {
        lines.push(label("Approvals").text(tally(request)));
    }
    lines.extend(request.timeline.iter().flat_map(remark));
    if request.status.is_waiting() && !request.is_out() {
        lines.push(label("Expires").text(request.statement.expires_at));
    }
    lines.push(label("Digest").text(request.digest));
    lines
}

/// What an approver said with their vote. A revocation is news even with no word.
fn remark(moment: &Moment) -> Vec<Line> {
    let is_news = |(act, _): &(Act, &str)| moment.reason.is_some() || *act == Act::Revoke;
    let Some((_, approver)) = moment.vote().filter(is_news) else { return Vec::new() };
    let (what, _) = readable::moment(moment);
    let mut lines = vec![label("Remark").tone(Tone::Wary, format!("{what} by {approver}"))];
    lines.extend(moment.reason.iter().flat_map(|reason| prose("", reason)));
    lines
}

/// The other requests that a decision bears on.
pub fn outlook(outlook: &Outlook) -> Vec<Line> {
    let lists = [
        (&outlook.motions, "about the same request, these wait for approvers:"),
        (&outlook.rivals, "once it is approved, these go stale:"),
        (&outlook.displaced, "these went stale because of it:"),
        (&outlook.held, "these are approved, and would be sent:"),
    ];
    let mut lines = Vec::new();
    for (requests, heading) in lists.into_iter().filter(|(requests, _)| !requests.is_empty()) {
        lines.push(Line::toned(Tone::Wary, "note: ").text(heading));
        let tallied = rows(requests).zip(requests).map(|(row, request)| match request.status {
            Status::Pending => Line::new(format!("  {}  ", tally(request))).then(row),
            _ => Line::new("  ").then(row),
        });
        lines.extend(tallied);
    }
    lines
}

/// The effect that a resolve is about.
pub fn effect_in_doubt(effect: &Request) -> Vec<Line> {
    let heading = Line::toned(Tone::Wary, "It is about this effect:");
    [heading].into_iter().chain(request(effect)).collect()
}

pub fn frozen(freeze: Option<&Freeze>) -> Vec<Line> {
    let mut lines =
        vec![Line::toned(Tone::Bad, "The gate is frozen: nothing is sent until pawl thaw.")];
    if let Some(Freeze { approver, at, reason, .. }) = freeze {
        lines.push(label("Frozen by").text(format!("{approver}, at {at}")));
        lines.extend(reason.iter().flat_map(|reason| prose("Because", reason)));
    }
    lines
}

fn tally(request: &Request) -> String {
    if let Some(grant) = &request.grant {
        return format!("none needed: covered by {grant}");
    }
    match (request.approvals.len(), request.statement.quorum) {
        (_, 0) => "none needed: a standing approval".into(),
        (0, quorum) => format!("0 of {quorum}"),
        (count, quorum) => format!("{count} of {quorum} ({})", request.approvals.join(", ")),
    }
}

pub fn timeline(request: &Request) -> impl Iterator<Item = Line> {
    request.timeline.iter().enumerate().map(|(index, moment)| {
        let (what, joint) = readable::moment(moment);
        let by = moment.by.as_ref().map(|by| format!(" {joint} {by}")).unwrap_or_default();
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
        (Status::Approved, _) if request.run_by_caller => return None,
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
    entries("Result", &Sheet::of_result(result), true)
}
