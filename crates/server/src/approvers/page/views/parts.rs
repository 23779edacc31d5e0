//! Small things that several screens show.

use std::{borrow::Cow, fmt::Display};

use maud::{Markup, html};
use pawl_control::Risk;
use pawl_gate::{Kind, Request, RequestId, Statement, Status, text::visible};
use pawl_receipts::{Digest, Timestamp};

use crate::links::request_path;

/// Others' text. What would hide or reorder shows as an escape, which is marked so that it cannot be
/// imitated, and the whole is isolated so that right-to-left letters move nothing around it.
pub(super) fn text(text: impl Display) -> Markup {
    let text = text.to_string();
    let hides = |c: char| {
        !matches!(c, ' '..='~') && matches!(visible(c.encode_utf8(&mut [0; 4])), Cow::Owned(_))
    };
    let mut rest = text.as_str();
    let runs = std::iter::from_fn(|| {
        let (plain, tail) = rest.split_at(rest.find(hides).unwrap_or(rest.len()));
        let hidden;
        (hidden, rest) = tail.split_at(tail.find(|c| !hides(c)).unwrap_or(tail.len()));
        (!plain.is_empty() || !hidden.is_empty()).then_some((plain, hidden))
    });
    html! {
        bdi dir="ltr" {
            @for (plain, hidden) in runs {
                (plain)
                @if !hidden.is_empty() { mark title="Hidden characters" { (visible(hidden)) } }
            }
        }
    }
}

/// The gate's messages begin in lower case and have no full stop, to suit a terminal.
pub(super) fn sentence(message: &str) -> Markup {
    html! { span.sentence { (text(message)) "." } }
}

pub(super) fn status(status: Status) -> Markup {
    html! { span class={ "pill " (status) } { (status) } }
}

pub(super) fn risk(risk: Risk) -> Markup {
    html! { span class={ "risk " (risk) } { (risk) " risk" } }
}

pub(super) fn link(id: &RequestId) -> Markup {
    html! { a href=(request_path(id)) { code { (id) } } }
}

pub(super) fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at) { (format!("{at:.19}").replace('T', " ")) " UTC" } }
}

/// Rounded down, so that a deadline is never nearer than it says.
pub(super) fn span(ms: i64) -> String {
    match ms.max(0) / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub(super) fn title(statement: &Statement) -> String {
    let name = statement.request.subject().name();
    match statement.kind {
        Kind::Change => format!("Change {name}"),
        Kind::Call => format!("Call {name}"),
        Kind::Rollback => format!("Roll back {name}"),
        Kind::Resolve => format!("Resolve an effect of {name}"),
        Kind::Adopt => format!("Adopt what the target of {name} holds"),
        Kind::Thaw => "Thaw the gate".into(),
        kind => format!("{} {name}", kind.as_str()),
    }
}

/// A request in a list. Its height never depends on what it holds.
pub(super) fn row(request: &Request, now_ms: i64) -> Markup {
    let Request { id, statement, .. } = request;
    let gist = pawl_protocol::show::gist(statement, request.content.as_ref());
    let more = if gist.chars().nth(160).is_some() { "…" } else { "" };
    html! {
        li id=(id) { a.row href=(request_path(id)) {
            span.what { strong { (title(statement)) } code { (text(format!("{gist:.160}{more}"))) } }
            span.about {
                (risk(statement.risk))
                span.by { (text(&statement.requester.name)) " · " (span(now_ms - statement.created_at.unix_ms())) " ago" }
            }
            span.state {
                (status(request.status))
                @if request.status == Status::Pending {
                    span { (request.approvals.len()) " of " (statement.quorum) " · " (span(statement.expires_at.unix_ms() - now_ms)) " left" }
                }
            }
        } }
    }
}

/// What the script signs: each of `buttons` has an act as its value.
pub(super) fn ballot(digest: Digest, fields: Markup, buttons: Markup) -> Markup {
    html! {
        form.ballot data-ceremony="decide" {
            input type="hidden" name="digest" value=(digest);
            (fields)
            div.buttons { (buttons) }
            p.problem role="alert" {}
        }
    }
}

/// A form that leads to the review of an approver's own request.
pub(super) fn motion(about: &str, label: &str, is_required: bool, buttons: Markup) -> Markup {
    html! {
        form.ballot method="post" action="/review" {
            input type="hidden" name="about" value=(about);
            (reason(label, is_required))
            div.buttons { (buttons) }
        }
    }
}

pub(super) fn reason(label: &str, is_required: bool) -> Markup {
    html! { label.field { span { (label) } textarea name="reason" rows="2" maxlength="500" required[is_required] {} } }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_shows_whole_as_text_with_nothing_hidden(words in "([<>&\"'a \\\\\u{202e}\u{200b}\n]|.){0,40}") {
            let page = text(&words).into_string();
            let ours = ["<bdi dir=\"ltr\">", "</bdi>", "<mark title=\"Hidden characters\">", "</mark>"];
            let shown = ours.iter().fold(page, |page, tag| page.replace(tag, ""));
            prop_assert!(!shown.contains(['<', '>', '"']));
            let read = shown.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&");
            prop_assert_eq!(read, visible(&words));
        }
    }
}
