//! All that an approval is bound to, and nothing of it cut.

use maud::{Markup, html};
use pawl_gate::{Content, Policy, Statement};
use serde_json::Value;

use super::parts::{link, risk, text, time};

/// Indenting can make JSON sixty times as long, so past this size it is not.
const MAX_INDENTED: usize = 32 << 10;

/// JSON in full, with line breaks only where it is indented.
pub(super) fn json(label: &str, value: &Value) -> Markup {
    let compact = value.to_string();
    let pretty = if compact.len() > MAX_INDENTED { compact } else { format!("{value:#}") };
    html! { pre role="group" aria-label=(label) { @for line in pretty.split('\n') { (text(line)) "\n" } } }
}

fn what(statement: &Statement, content: &Content, policy: &Policy) -> Markup {
    let adapter = policy.scenario(statement.request.subject().name());
    html! {
        @for change in &content.changes {
            div.change {
                h3 {
                    code { (text(&change.field)) }
                    @if let Some(field) = adapter.and_then(|it| it.field(&change.field)).filter(|it| it.label() != it.name()) {
                        " " span.faint { (text(field.label())) }
                    }
                }
                dl {
                    div.before { dt { "Before" } dd { (text(&change.before)) } }
                    div.after { dt { "After" } dd { (text(&change.after)) } }
                }
            }
        }
        @if let Some(arguments) = &content.arguments {
            h3 { "Arguments, in full" }
            (json("Arguments", arguments))
        }
        @match (&statement.about, content.happened) {
            (Some(about), Some(happened)) => p.lead {
                "Attests that the effect of " (link(about)) " "
                strong { (if happened { "happened" } else { "did not happen" }) } "."
                @if !happened { " If that is wrong, asking for it again could repeat it." }
            },
            (Some(about), None) => p { "Undoes " (link(about)) "." },
            _ if content.changes.is_empty() && content.arguments.is_none() => p.lead { "Lets dispatch resume." },
            _ => {}
        }
    }
}

pub(super) fn statement(
    statement: &Statement,
    content: Option<&Content>,
    policy: &Policy,
) -> Markup {
    let (who, is_agent) = (&statement.requester, statement.kind.is_by_agent());
    html! {
        section.card aria-labelledby="asked" {
            h2 #asked { "What is asked" }
            @match content {
                Some(content) => (what(statement, content, policy)),
                None => p.faint { "Its values were erased." },
            }
            dl.facts {
                div { dt { "Target" } dd { @match &statement.target { Some(target) => (text(target)), None => "None" } } }
                div { dt { "Risk" } dd { (risk(statement.risk)) } }
                div { dt { "Policy" } dd {
                    @for reason in content.iter().flat_map(|it| &it.reasons) { p { (text(reason)) } }
                    code.faint { (text(&statement.code)) }
                } }
                div { dt { "Asked by" } dd {
                    (text(&who.name))
                    span.faint { (match (is_agent, who.verified) {
                        (true, true) => ", an agent",
                        (true, false) => ", an agent whose name is unverified",
                        (false, _) => ", an approver",
                    }) }
                } }
                div { dt { "Expires" } dd { (time(statement.expires_at)) } }
                div { dt { "Digest" } dd { code.digest { (statement.digest()) } } }
            }
        }
        @if let Some(words) = content.map(|it| &it.rationale).filter(|words| !words.is_empty()) {
            section.card.untrusted aria-labelledby="rationale" {
                h2 #rationale { (if is_agent { "The agent’s rationale" } else { "The approver’s reason" }) }
                p.faint { (if is_agent { "Untrusted: these are its own words, and nobody has checked them." } else { "These are their own words." }) }
                blockquote { (text(words)) }
            }
        }
    }
}
