//! The live grants and the budgets, with what is left, and the form that begins a grant.

use std::time::Duration;

use maud::{Markup, html};
use pawl_control::Risk;
use pawl_gate::{Allowances, Grant, GrantScope, Kind, LiveGrant};
use pawl_protocol::{
    readable::{self, budget_left, grant_left},
    reason::Reason,
};
use pawl_receipts::Digest;
use serde::Deserialize;

use super::{
    layout::{Screen, inside},
    parts::{ballot, link, reason, text},
    rows::brief,
};
use crate::approvers::{Outcome, page::session::Viewer};

const MINUTES: [(u64, &str); 7] = [
    (5, "5 minutes"),
    (30, "Half an hour"),
    (60, "An hour"),
    (120, "2 hours"),
    (240, "4 hours"),
    (480, "8 hours"),
    (1_440, "A day"),
];

/// A grant's fields in a form. One that is empty keeps its default.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::approvers::page) struct Terms {
    subjects: String,
    when: String,
    risk: String,
    pub(super) folder: String,
    pub(super) minutes: String,
    pub(super) uses: String,
}

fn number(field: &str) -> Outcome<Option<u32>> {
    let given = Some(field.trim()).filter(|text| !text.is_empty());
    let number = given.map(str::parse).transpose();
    Ok(number.map_err(|_| Reason::InvalidInput.because("minutes and uses are whole numbers"))?)
}

impl Terms {
    pub(super) fn grant(&self, agent: &str) -> Outcome<Grant> {
        let subjects = self.subjects.split([' ', ',']).filter(|name| !name.is_empty());
        let mut grant = Grant::new(agent, subjects);
        if !self.when.trim().is_empty() {
            grant = grant.when(self.when.trim());
        }
        if !self.risk.is_empty() {
            let risk = serde_json::from_value(self.risk.as_str().into());
            grant = grant.risk(risk.map_err(|_| Reason::InvalidInput.because("that is no risk"))?);
        }
        self.bound(grant)
    }

    /// Gives `grant` their time and their number of uses.
    pub(super) fn bound(&self, grant: Grant) -> Outcome<Grant> {
        let lasting = number(&self.minutes)?.map(|minutes| Duration::from_mins(minutes.into()));
        let grant = lasting.into_iter().fold(grant, Grant::lasting);
        Ok(number(&self.uses)?.into_iter().fold(grant, Grant::uses))
    }
}

/// The lengths that a person can choose, up to `longest`.
pub(super) fn lengths(longest: Duration, chosen: &str) -> Markup {
    let longest = longest.as_secs() / 60;
    let chosen = chosen.parse().unwrap_or(longest.min(30));
    html! {
        label.field { span { "For" } select name="minutes" {
            @for (minutes, words) in MINUTES.into_iter().filter(|(minutes, _)| *minutes < longest) {
                option value=(minutes) selected[minutes == chosen] { (words) }
            }
            @match MINUTES.iter().find(|(minutes, _)| *minutes == longest) {
                Some((_, words)) => option value=(longest) selected[longest == chosen] { (words) },
                None if longest == 0 => option value="" { "As long as the policy allows" },
                None => option value=(longest) selected[longest == chosen] { (longest) " minutes" },
            }
        } }
    }
}

/// All that a grant allows.
pub(super) fn terms(scope: &GrantScope, risk: Risk, condition: Option<&str>) -> Markup {
    html! {
        dl.facts { @for (name, words) in readable::grant(scope, risk, condition) {
            div { dt { (name) } dd { @if name == "Condition" { code { (text(words)) } } @else { (text(words)) } } }
        } }
    }
}

fn card(grant: &LiveGrant, digest: Digest, now_ms: i64) -> Markup {
    let fields = html! { input type="hidden" name="request" value=(grant.id); };
    html! {
        section.card id=(grant.id) {
            h2 { "Grant for " (text(&grant.scope.agent)) }
            (terms(&grant.scope, grant.risk, grant.condition.as_deref()))
            p.faint { (text(grant_left(grant, now_ms))) ". " (link(&grant.id)) }
            (ballot(digest, fields, html! { button value="cancel" { "End the grant" } }))
        }
    }
}

fn form(longest: Duration, agents: &[String]) -> Markup {
    html! {
        section.card {
            h2 { "A new grant" }
            form.ballot method="post" action="/review" data-ceremony="review" {
                label.field { span { "Agent" } input name="about" list="agents" required autocapitalize="none"; }
                datalist #agents { @for name in agents { option value=(name); } }
                label.field { span { "Tools, upstreams or scenarios" } input name="subjects" required autocapitalize="none"; }
                label.field { span { "Only when (optional, in CEL)" } input name="when" autocapitalize="none" placeholder="under(args.path, '/srv/app')"; }
                (lengths(longest, ""))
                label.field { span { "Uses (optional)" } input name="uses" type="number" min="1"; }
                label.field { span { "Up to this risk" } select name="risk" {
                    option value="" { "The highest that the policy allows" }
                    @for risk in [Risk::Low, Risk::Medium, Risk::High, Risk::Critical] { option { (risk) } }
                } }
                (reason("Reason (optional)", "grants"))
                p.problem role="alert" {}
                div.buttons { button name="motion" value="grant" { "Review the grant" } }
            }
        }
    }
}

pub(in crate::approvers::page) async fn show(viewer: Viewer) -> Outcome<Screen> {
    let gate = viewer.desk.gate.brief();
    let Allowances { grants, budgets, now_ms } = gate.allowances().await??;
    let mut cards = Vec::new();
    for grant in &grants {
        cards.push(card(grant, gate.request(&grant.id).await??.digest, now_ms));
    }
    let mut waiting = gate.pending_motions().await?;
    waiting.retain(|it| it.statement.kind == Kind::Grant);
    let longest = gate.active_policy().await??.longest_grant(None);
    let agents = Vec::from_iter(gate.agents().await?);
    let content = html! {
        div.heading { div {
            h1 { "Grants" }
            p.faint { "A grant lets one agent go on with no further vote, within bounds that its signers saw." }
        } }
        div.columns {
            div #grants.stack data-live {
                (brief("These wait for more approvers:", &waiting))
                @for card in &cards { (card) }
                @if cards.is_empty() { div.card.empty { p.faint { "No grant is live." } } }
            }
            div.stack {
                @if !budgets.is_empty() {
                    section #budgets.card data-live {
                        h2 { "Budgets" }
                        @for state in &budgets { p {
                            strong { (text(&state.name)) }
                            @if let Some(holder) = &state.per { " for " code { (text(holder)) } }
                            ": " (budget_left(state, now_ms))
                        } }
                    }
                }
                @match longest {
                    Some(longest) => (form(longest, &agents)),
                    None => div.card { p.faint { "The policy allows no grants." } },
                }
            }
        }
    };
    inside(&viewer, "Grants", content).await
}
