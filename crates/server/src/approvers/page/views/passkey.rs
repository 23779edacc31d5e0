//! The viewer's passkeys, and one of them before it is named or removed.

use axum::extract::Path;
use maud::{Markup, html};
use pawl_gate::{Filter, Request};
use pawl_protocol::reason::Reason;
use pawl_receipts::Timestamp;

use super::{
    layout::{Screen, inside},
    parts::{text, time},
    rows::brief,
};
use crate::approvers::{Outcome, identity::account::Passkey, page::session::Viewer};

fn dates(passkey: &Passkey) -> Markup {
    let when = |ms| html! { @if let Ok(at) = Timestamp::from_unix_ms(ms) { (time(at)) } };
    html! {
        p.faint { "Enrolled " (when(passkey.enrolled_ms)) }
        @if let Some(ms) = passkey.used_ms { p.faint { "Last used " (when(ms)) } }
    }
}

pub(super) fn list(viewer: &Viewer) -> Markup {
    html! {
        section #keys.card data-live aria-labelledby="passkeys" {
            h2 #passkeys { "Your passkeys" }
            ul.passkeys { @for passkey in &viewer.account.passkeys {
                li {
                    a href={ "/passkeys/" (passkey.digest()) } { (text(passkey.name())) }
                    @if passkey.digest() == viewer.passkey { " " span.pill { "this login" } }
                    (dates(passkey))
                }
            } }
            p.faint { "Open one to name or remove it. Add one with " code { "pawl enroll" } "." }
        }
    }
}

/// The requests that have not been sent, and hold an approval of this passkey's.
async fn approvals(viewer: &Viewer, passkey: &Passkey) -> Outcome<Vec<Request>> {
    let gate = viewer.desk.gate.brief();
    let mut filter = Filter::new().open().approver(&viewer.approver.name).limit(200);
    let mut given = Vec::new();
    loop {
        let page = gate.list(&filter).await?;
        for request in page.requests.into_iter().filter(|it| it.status.is_waiting() && !it.is_out())
        {
            if gate.approvals(&request.id).await??.iter().any(|it| passkey.certificate.has_cast(it))
            {
                given.push(request);
            }
        }
        let Some(next) = page.next else { return Ok(given) };
        filter = filter.after(next);
    }
}

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Path(digest): Path<String>,
) -> Outcome<Screen> {
    let passkeys = &viewer.account.passkeys;
    let passkey = passkeys.iter().find(|passkey| passkey.digest().to_string() == digest);
    let passkey = passkey.ok_or_else(|| Reason::NotFound.because("you have no such passkey"))?;
    let given = approvals(&viewer, passkey).await?;
    let content = html! {
        div.heading data-watch="/history/open" { div { h1 { (text(passkey.name())) } (dates(passkey)) } }
        div.stack.narrow {
            form #naming.card data-ceremony="name" {
                label.field { span { "Its name" } input name="name" maxlength="60" required; }
                p.problem role="alert" {}
                div.buttons { button value=(digest) { "Rename" } }
            }
            section #removal.card {
                h2 { "Remove this passkey?" }
                p { "It can never log in or decide again, and the logins that it began end." }
                @if passkeys.len() == 1 {
                    p.notice { strong { "It is your last one." } " To come back you will need your SSH key, and " code { "pawl enroll" } "." }
                } @else if passkey.digest() == viewer.passkey {
                    p.notice { "You logged in with it, so you will have to log in again." }
                }
                form.ballot data-ceremony="remove" {
                    p.problem role="alert" {}
                    div.buttons { button.danger value=(digest) { "Remove it" } a.button href="/settings" { "Keep it" } }
                }
            }
            section #removed.card hidden {
                p role="status" { strong { "The passkey is removed." } }
                a.button href="/settings" { "Back to the settings" }
            }
            (brief("Its approvals of these still count. Revoke any that were not yours:", &given))
        }
    };
    inside(&viewer, "A passkey", content).await
}
