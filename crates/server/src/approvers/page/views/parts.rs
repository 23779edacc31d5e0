//! Small things that several screens show.

use std::fmt::Display;

use maud::{Markup, html};
use pawl_control::Risk;
use pawl_gate::{Refusal, Request, RequestId, Statement, Status};
use pawl_protocol::{
    readable::{Piece, Reading, pieces},
    reason::Reason,
};
use pawl_receipts::{Digest, Timestamp};

use crate::links::request_path;

fn marked(line: &str, reading: Reading) -> Markup {
    html! {
        @for piece in pieces(line, reading) {
            @match piece {
                Piece::Plain(plain) => (plain),
                Piece::Escaped(tabs) if tabs.split("\\t").all(str::is_empty) => mark.tab title="Tabs" { (tabs) },
                Piece::Escaped(hidden) => mark title="Hidden characters" { (hidden) },
            }
        }
    }
}

/// Others' text. What would hide or reorder shows as an escape, which is marked so that it cannot be
/// imitated, and the whole is isolated so that right-to-left letters move nothing around it.
pub(super) fn text(text: impl Display) -> Markup {
    html! { bdi dir="ltr" { (marked(&text.to_string(), Reading::Exact)) } }
}

/// Somebody's own words, with their lines, each in its own direction.
pub(super) fn prose(words: &str) -> Markup {
    html! { blockquote { @for line in words.lines() { p dir="auto" { (marked(line, Reading::Prose)) } } } }
}

/// The gate's messages begin in lower case and have no full stop, to suit a terminal.
pub(super) fn sentence(message: &str) -> Markup {
    html! { span.sentence { (text(message)) "." } }
}

/// A refusal's words, and a link to its cause.
pub(super) fn refusal(refusal: &Refusal) -> Markup {
    html! {
        (sentence(refusal.message()))
        @if let Some(cause) = refusal.cause().and_then(|id| id.parse().ok()) { " " (link(&cause)) }
        @if *Reason::of(refusal) == Reason::Drift { " " a href="/settings" { "See the target" } }
    }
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

/// For rows, which have no room for seconds.
pub(super) fn minute(at: Timestamp) -> Markup {
    html! { time datetime=(at) title="UTC" { (format!("{at:.16}").replace('T', " ")) } }
}

pub(super) fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at) { (format!("{at:.19}").replace('T', " ")) " UTC" } }
}

/// Stands where a motion would begin, while that motion waits.
pub(super) fn under_way(motion: &Request) -> Markup {
    let what = match motion.content.as_ref().and_then(|content| content.happened) {
        Some(true) => "attest that it happened".into(),
        Some(false) => "attest that it did not happen".into(),
        None => motion.statement.kind.as_str().replace("rollback", "roll it back"),
    };
    html! {
        p.notice {
            (text(&motion.statement.requester.name)) " has asked to " (what) ": "
            strong { (motion.approvals.len()) " of " (motion.statement.quorum) } ". "
            a href=(request_path(&motion.id)) { "See that request" }
        }
    }
}

/// What the script signs: each of `buttons` has an act as its value.
pub(super) fn ballot(digest: Digest, fields: Markup, buttons: Markup) -> Markup {
    html! {
        form.ballot data-ceremony="decide" {
            input type="hidden" name="digest" value=(digest);
            (fields)
            p.problem role="alert" {}
            div.buttons { (buttons) }
        }
    }
}

/// A form that leads to the review of an approver's own request.
pub(super) fn motion(about: &str, label: &str, buttons: Markup) -> Markup {
    html! {
        form.ballot method="post" action="/review" data-ceremony="review" {
            input type="hidden" name="about" value=(about);
            (reason(label, about))
            p.problem role="alert" {}
            div.buttons { (buttons) }
        }
    }
}

/// The script keeps what is typed under `topic`, until it is signed.
pub(super) fn reason(label: &str, topic: &str) -> Markup {
    html! { label.field { span { (label) } textarea name="reason" rows="2" maxlength="500" data-note=(topic) {} } }
}

/// A motion shares its topic with the form that began it, so that a reason follows whoever joins it.
pub(super) fn topic(statement: &Statement) -> String {
    match &statement.about {
        Some(about) => about.to_string(),
        None if statement.kind.is_by_agent() => statement.request.to_string(),
        None => statement.request.subject().name().into(),
    }
}

#[cfg(test)]
mod tests {
    use pawl_gate::text::visible;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_shows_whole_as_text_with_nothing_hidden(words in "([<>&\"'a \\\\\u{202e}\u{200b}\n\t]|.){0,40}") {
            let page = text(&words).into_string();
            let marks = ["<mark title=\"Hidden characters\">", "<mark class=\"tab\" title=\"Tabs\">", "</mark>"];
            let ours = marks.into_iter().chain(["<bdi dir=\"ltr\">", "</bdi>"]);
            let shown = ours.fold(page, |page, tag| page.replace(tag, ""));
            prop_assert!(!shown.contains(['<', '>', '"']));
            let read = shown.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&");
            prop_assert_eq!(read, visible(&words));
        }
    }
}
