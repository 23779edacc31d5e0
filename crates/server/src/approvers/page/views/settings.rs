//! Desired beside observed, the freeze switch, and the viewer's passkeys.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use maud::{Markup, html};
use pawl_control::Adapter;
use pawl_gate::{Gate, Overview};
use pawl_protocol::reason::Reason;
use pawl_receipts::Timestamp;

use super::{
    layout::{Screen, inside},
    parts::{ballot, link, motion, reason, sentence, text, time},
};
use crate::approvers::{Outcome, page::session::Viewer};

/// The freeze switch is on this screen, so no target may hold it up for long.
const PATIENCE: Duration = Duration::from_secs(3);

pub(in crate::approvers::page) async fn show(viewer: Viewer) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let (overview, policy) = (gate.overview().await?, gate.active_policy().await??);
    let deadline = tokio::time::Instant::now() + PATIENCE;
    let cards = Vec::from_iter(policy.scenarios().map(|adapter| scenario(gate, adapter, deadline)));
    let cards: Vec<Markup> = stream::iter(cards).buffered(16).try_collect().await?;
    let content = html! {
        div.heading { div {
            h1 { "Settings" }
            p.faint.line { "Gate " code { (format!("{:.8}", overview.gate)) } ", policy epoch " (overview.epoch) }
        } }
        div.columns.controls-first {
            div.stack {
                @for card in &cards { (card) }
                @if cards.is_empty() { div.card.empty { p.faint { "The policy has no scenarios." } } }
            }
            div.stack { (switch(&overview)) (passkeys(&viewer)) }
        }
    };
    inside(&viewer, "Settings", content).await
}

async fn scenario(
    gate: &Gate,
    adapter: &Adapter,
    deadline: tokio::time::Instant,
) -> Outcome<Markup> {
    let name = adapter.scenario();
    let state = gate.scenario(name).await??;
    let slow =
        || Ok(Err(Reason::TargetNotObserved.because("the target did not answer within 3 seconds")));
    let looked =
        tokio::time::timeout_at(deadline, gate.observe(name)).await.unwrap_or_else(|_| slow())?;
    let observed = looked.as_ref().ok().and_then(Option::as_ref);
    let is_settled = state.unfinished.is_empty();
    Ok(html! {
        section.card aria-labelledby={ "scenario-" (name) } {
            h2 id={ "scenario-" (name) } { (name) }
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
                            None => span.faint { "Not observed" },
                            Some(None) => span.pill.failed { "missing" },
                            Some(Some(held)) => {
                                code { (text(held)) }
                                @if held != desired && is_settled { " " span.pill.failed { "drift" } }
                            },
                        } }
                    }
                } }
            }
            @if let Err(refusal) = &looked { p.notice { (sentence(refusal.message())) } }
            @for id in &state.unfinished { p.notice { "The effect of " (link(id)) " is unfinished." } }
            @if is_settled && observed.is_some_and(|it| !it.drift.is_empty()) {
                p.notice { "The target was changed from outside. Nothing is written over that: mend the target, or adopt what it holds." }
                (motion(name, "Reason (optional)", false, html! { button name="motion" value="adopt" { "Adopt the observed values" } }))
            }
        }
    })
}

fn switch(overview: &Overview) -> Markup {
    html! {
        section.card aria-labelledby="dispatch" {
            h2 #dispatch { "Dispatch " @if overview.frozen { span.pill.failed { "frozen" } } @else { span.pill.done { "running" } } }
            @if overview.frozen {
                p { "Requests are still taken and decided, but nothing is sent. A thaw has high risk." }
                (motion("", "Reason (optional)", false, html! { button name="motion" value="thaw" { "Thaw the gate" } }))
            } @else {
                p { "Any one approver can stop all dispatch. Effects that were sent are still observed." }
                (ballot(overview.freeze_digest, reason("Reason (optional)", false), html! {
                    button.danger value="freeze" { "Freeze the gate" }
                }))
            }
        }
    }
}

fn passkeys(viewer: &Viewer) -> Markup {
    let when = |ms| html! { @if let Ok(at) = Timestamp::from_unix_ms(ms) { (time(at)) } };
    html! {
        section.card aria-labelledby="passkeys" {
            h2 #passkeys { "Your passkeys" }
            ul.passkeys { @for passkey in &viewer.account.passkeys {
                @let (digest, short) = (passkey.digest(), format!("{:.8}", passkey.digest()));
                li { form data-ceremony="remove" {
                    button.quiet value=(digest) aria-label={ "Remove passkey " (short) } { "Remove" }
                    code { (short) } @if digest == viewer.passkey { " " span.pill { "this login" } }
                    p.faint { "Enrolled " (when(passkey.enrolled_ms)) }
                    @if let Some(ms) = passkey.used_ms { p.faint { "Last used " (when(ms)) } }
                    p.problem role="alert" {}
                }
                }
            } }
            p.faint { "Add one with " code { "pawl enroll" } "." }
        }
    }
}
