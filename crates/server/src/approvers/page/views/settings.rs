//! Desired beside observed, the freeze switch, and the viewer's passkeys.

use axum::{extract::Path, response::Html};
use maud::{Markup, html};
use pawl_control::Adapter;
use pawl_gate::{Kind, Observed, Overview, Request, ScenarioState, Subject};
use pawl_protocol::reason::Reason;
use pawl_receipts::Digest;

use super::{
    layout::{Screen, framed, freeze},
    parts::{ballot, link, motion, reason, refusal, text, under_way},
    passkey::list,
    rows::brief,
};
use crate::approvers::{Outcome, page::session::Viewer};

/// No target is looked at here, so none holds the freeze switch up.
pub(in crate::approvers::page) async fn show(viewer: Viewer) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let (overview, policy) = (gate.overview().await?, gate.active_policy().await??);
    let motions = gate.pending_motions().await?;
    let mut cards = Vec::new();
    for adapter in policy.scenarios() {
        let name = adapter.scenario();
        let state = gate.scenario(name).await??;
        let adopts = Vec::from_iter(adopts(&motions, name).map(|it| (&it.id, &it.approvals)));
        // The target is looked at afresh whenever anything else on its card changes.
        let version = Digest::of_bytes(format!("{state:?}{adopts:?}").as_bytes());
        cards.push(html! {
            section.card data-later={ "/settings/" (name) "?version=" (format!("{version:.16}")) } {
                (scenario(adapter, &state, None, "Looking…"))
            }
        });
    }
    let held = if overview.frozen { gate.held().await? } else { Vec::new() };
    let content = html! {
        div.heading { div {
            h1 { "Settings" }
            p #epoch.faint.line data-live { "Gate " code { (format!("{:.8}", overview.gate)) } ", policy epoch " (overview.epoch) }
        } }
        div.columns.controls-first {
            div #scenarios.stack data-live {
                @for card in &cards { (card) }
                @if cards.is_empty() { div.card.empty { p.faint { "The policy has no scenarios." } } }
            }
            div.stack { (switch(&overview, &motions, &held)) (list(&viewer)) }
        }
    };
    Ok(framed(&viewer, &overview, "Settings", content))
}

fn adopts<'a>(motions: &'a [Request], scenario: &'a str) -> impl Iterator<Item = &'a Request> {
    motions
        .iter()
        .filter(move |it| it.statement.kind == Kind::Adopt && it.id.subject().name() == scenario)
}

/// One scenario's card, once its target has answered.
pub(in crate::approvers::page) async fn observed(
    viewer: Viewer,
    Path(name): Path<String>,
) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let policy = gate.active_policy().await??;
    let adapter = policy
        .scenario(&name)
        .ok_or_else(|| Reason::NotFound.because("there is no such scenario"))?;
    let looked = gate.observe(&name).await?;
    let (state, motions) = (gate.scenario(&name).await??, gate.pending_motions().await?);
    let observed = looked.as_ref().ok().and_then(Option::as_ref);
    let has_drifted =
        state.unfinished.is_empty() && observed.is_some_and(|it| !it.drift.is_empty());
    let may_adopt = policy.may_approve(&viewer.approver.name, &Subject::Scenario(name.clone()));
    let card = html! { main {
        (scenario(adapter, &state, observed, "Not observed"))
        @if let Err(why) = &looked { p.notice { (refusal(why)) } }
        @if has_drifted {
            p.notice { "The target was changed from outside. Nothing is written over that: mend the target, or adopt what it holds." }
        }
        @for adopt in adopts(&motions, &name) { (under_way(adopt)) }
        @if has_drifted && adopts(&motions, &name).next().is_none() {
            @if may_adopt {
                (motion(&name, "Reason (optional)", html! { button name="motion" value="adopt" { "Adopt the observed values" } }))
            } @else {
                p.faint { "You do not decide for " (name) ", so another approver must adopt it." }
            }
        }
    } };
    Ok(Html(card.into_string()))
}

fn scenario(
    adapter: &Adapter,
    state: &ScenarioState,
    observed: Option<&Observed>,
    otherwise: &str,
) -> Markup {
    html! {
        h2 { (adapter.scenario()) }
        table {
            thead { tr { th scope="col" { "Field" } th scope="col" { "Desired" } th scope="col" { "Observed" } } }
            tbody { @for (field, desired) in state.desired.iter() {
                tr {
                    th scope="row" {
                        code { (text(field)) }
                        @if let Some(label) = adapter.field(field).map(|it| it.label()).filter(|label| *label != field) {
                            span.faint { (text(label)) }
                        }
                    }
                    td { code { (text(desired)) } }
                    td { @match observed.map(|it| it.values.get(field)) {
                        None => span.faint { (otherwise) },
                        Some(None) => span.pill.failed { "missing" },
                        Some(Some(held)) => {
                            code { (text(held)) }
                            @if held != desired && state.unfinished.is_empty() { " " span.pill.failed { "drift" } }
                        },
                    } }
                }
            } }
        }
        @for id in &state.unfinished { p.notice { "The effect of " (link(id)) " is unfinished." } }
    }
}

fn switch(overview: &Overview, motions: &[Request], held: &[Request]) -> Markup {
    let thaw = motions.iter().find(|motion| motion.statement.kind == Kind::Thaw);
    html! {
        section #switch.card data-live aria-labelledby="dispatch" {
            h2 #dispatch { "Dispatch " @if overview.frozen { span.pill.failed { "frozen" } } @else { span.pill.done { "running" } } }
            @if overview.frozen {
                div { (freeze(overview)) }
                p { "Requests are still taken and decided, but nothing is sent. A thaw has high risk." }
                (brief("A thaw would send these:", held))
                @match thaw {
                    Some(thaw) => (under_way(thaw)),
                    None => (motion("gate", "Reason (optional)", html! { button name="motion" value="thaw" { "Thaw the gate" } })),
                }
            } @else {
                p { "Any one approver can stop all dispatch. Effects that were sent are still observed." }
                (ballot(overview.freeze_digest, reason("Reason, which approvers read (optional)", "freeze"), html! {
                    button.danger value="freeze" { "Freeze the gate" }
                }))
            }
        }
    }
}
