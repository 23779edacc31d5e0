//! The screens that need no login.

use std::sync::Arc;

use axum::extract::State;
use maud::{Markup, html};
use pawl_gate::Refusal;
use pawl_protocol::reason::Reason;

use super::{
    layout::{Screen, outside},
    parts,
};
use crate::approvers::Desk;

fn ceremony(desk: &Desk, kind: &str, button: &str) -> Markup {
    html! {
        form.ballot data-ceremony=(kind) data-origin=(desk.origins.page()) {
            @if kind == "enroll" {
                label.field { span { "A name for it, such as its device (optional)" } input name="name" maxlength="60"; }
            }
            div.buttons { button.primary { (button) } }
            p.problem role="alert" {}
        }
        noscript { p { "Passkeys need JavaScript." } }
    }
}

fn log_in(desk: &Desk) -> Screen {
    let content = html! {
        p { "See what agents ask for, and decide." }
        (ceremony(desk, "login", "Log in with a passkey"))
        p.faint { "No passkey yet? Run " code { "pawl enroll" } " with your SSH key, and open the link that it gives." }
    };
    outside("Log in", content)
}

pub(in crate::approvers::page) async fn login(State(desk): State<Arc<Desk>>) -> Screen {
    log_in(&desk)
}

pub(in crate::approvers::page) async fn enroll(State(desk): State<Arc<Desk>>) -> Screen {
    let content = html! {
        div #enrolling {
            p #offer { "This link works once. The passkey that you make with it will decide as " strong #approver { "you" } "." }
            (ceremony(&desk, "enroll", "Create a passkey"))
            p #otherwise hidden { "If you have a passkey already, " a href="/login" { "log in" } "." }
        }
        div #enrolled hidden {
            p { "Your passkey is enrolled." }
            (ceremony(&desk, "login", "Log in with a passkey"))
        }
    };
    outside("Enrol a passkey", content)
}

/// A refusal, for a browser. Whoever must log in does so in place, and so keeps their address.
pub(in crate::approvers) fn problem(desk: &Desk, refusal: &Refusal) -> Screen {
    let title = match Reason::of(refusal) {
        Reason::Unauthenticated => return log_in(desk),
        Reason::NotFound => "Not found",
        Reason::Unavailable | Reason::PolicyNotActive => "The gate is not ready",
        _ => "Nothing was done",
    };
    let content = html! {
        p #refusal { (parts::refusal(refusal)) }
        p { code.faint { (refusal.reason()) } }
        p { a href="/" { "Go to the inbox" } }
    };
    outside(title, content)
}
