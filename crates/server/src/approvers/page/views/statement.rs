//! All that an approval is bound to.

use maud::{Markup, html};
use pawl_gate::{Content, Gate, Kind, Policy, Statement};
use pawl_protocol::readable::{approvers, title};

use super::{
    grants::terms,
    parts::{link, prose, risk, status, text, time},
    sheet::values,
};
use crate::approvers::Outcome;

fn what(statement: &Statement, content: Option<&Content>, policy: &Policy) -> Markup {
    if let Some(scope) = &statement.grant {
        return terms(scope, statement.risk, content.and_then(|it| it.condition.as_deref()));
    }
    let Some(content) = content else { return html! { p.faint { "Its values were erased." } } };
    html! {
        (values(content, policy.scenario(statement.request.subject().name())))
        @match (&statement.about, content.happened) {
            (Some(about), Some(happened)) => p.lead {
                "Attests that the effect of " (link(about)) " "
                strong { (if happened { "happened" } else { "did not happen" }) } "."
                @if !happened { " If that is wrong, asking for it again could repeat it." }
            },
            (Some(about), None) => p { "Undoes " (link(about)) "." },
            _ if statement.kind == Kind::Thaw => p.lead { "Lets dispatch resume." },
            _ => {}
        }
    }
}

/// The statement, its rationale, and for a resolve the effect that it is about.
pub(super) async fn statement(
    gate: &Gate,
    statement: &Statement,
    content: Option<&Content>,
) -> Outcome<Markup> {
    let policy = gate.active_policy().await??;
    let (who, is_agent) = (&statement.requester, statement.kind.is_by_agent());
    let effect = match statement.about.as_ref().filter(|_| statement.kind == Kind::Resolve) {
        Some(about) => Some(gate.request(about).await??),
        None => None,
    };
    Ok(html! {
        section.card {
            h2 { "What is asked" }
            (what(statement, content, &policy))
            dl.facts {
                @if statement.kind != Kind::Grant {
                    div { dt { "Target" } dd { @match &statement.target { Some(target) => (text(target)), None => "None" } } }
                    div { dt { "Risk" } dd { (risk(statement.risk)) } }
                    div { dt { "Policy" } dd {
                        @for reason in content.iter().flat_map(|it| &it.reasons) { p { (text(reason)) } }
                        code.faint { (text(&statement.code)) }
                    } }
                }
                @if let Some(names) = approvers(statement) { div { dt { "Approvers" } dd { (text(names)) } } }
                div { dt { "Asked by" } dd {
                    (text(&who.name))
                    span.faint { (match (is_agent, who.verified) {
                        (true, true) => ", an agent",
                        (true, false) => ", an agent whose name is unverified",
                        (false, _) => ", an approver",
                    }) }
                } }
                div { dt { (if statement.kind == Kind::Grant { "Sign by" } else { "Expires" }) } dd { (time(statement.expires_at)) } }
                div { dt { "Digest" } dd { code.digest { (statement.digest()) } } }
            }
        }
        @if let Some(words) = content.map(|it| &it.rationale).filter(|words| !words.is_empty()) {
            section.card.untrusted {
                h2 { (if is_agent { "The agent’s rationale" } else { "The approver’s reason" }) }
                p.faint { (if is_agent { "Untrusted: these are its own words, and nobody has checked them." } else { "These are their own words." }) }
                (prose(words))
            }
        }
        @if let Some(effect) = &effect {
            section.card.effect {
                h2 { "The effect that it is about" }
                p { (title(&effect.statement)) ", " (link(&effect.id)) " " (status(effect.status)) }
                (what(&effect.statement, effect.content.as_ref(), &policy))
                @if let Some(detail) = &effect.detail { p.faint { "What the gate knows of it:" } (prose(detail)) }
            }
        }
    })
}
