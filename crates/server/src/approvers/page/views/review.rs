//! An approver's own request, drawn up for them to read and sign. Nothing is stored until they do.

use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use pawl_gate::{Motion, text::visible_json};
use pawl_protocol::reason::Reason;
use serde::Deserialize;
use serde_json::json;

use super::{
    layout::inside,
    parts::{ballot, title},
    statement::statement,
};
use crate::{
    approvers::{Outcome, extract::Fields, page::session::Viewer, refuse},
    links::request_path,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::approvers::page) struct Wish {
    motion: String,
    about: String,
    reason: String,
}

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Fields(wish): Fields<Wish>,
) -> Outcome<Response> {
    let motion = match wish.motion.as_str() {
        "rollback" => Motion::rollback(wish.about.parse()?),
        "happened" => Motion::resolve(wish.about.parse()?, true),
        "did-not-happen" => Motion::resolve(wish.about.parse()?, false),
        "adopt" => Motion::adopt(wish.about),
        "thaw" => Motion::thaw(),
        _ => return refuse(Reason::InvalidInput, "that is no rollback, resolve, adopt or thaw"),
    };
    // A form sends each line break as two characters, though its limit counts one.
    let (gate, reason) = (&viewer.desk.gate, wish.reason.trim().replace("\r\n", "\n"));
    let draft = gate.draft(&viewer.approver.name, &motion, &reason).await??;
    if gate.request(&draft.statement.request).await?.is_ok() {
        // Somebody has asked for the same already, and it waits for its quorum.
        return Ok(Redirect::to(&request_path(&draft.statement.request)).into_response());
    }
    let (title, policy) = (title(&draft.statement), gate.active_policy().await??);
    let fields = html! {
        input type="hidden" name="draft" value=(visible_json(&json!(draft).to_string()));
        input type="hidden" name="reason" value=(reason);
    };
    let back = draft.statement.about.as_ref().map_or_else(|| "/settings".into(), request_path);
    let content = html! {
        div.heading { div { h1 { (title) } p.faint.line { "Nothing has been asked yet." } } }
        div.columns {
            div.stack { (statement(&draft.statement, Some(&draft.content), &policy)) }
            div.stack { section #decision.card aria-labelledby="decide" {
                h2 #decide { "Your decision" }
                p { @match draft.statement.quorum {
                    1 => "Your signature is all that it takes.",
                    quorum => { "Yours is the first of the " (quorum) " approvals that it takes." },
                } }
                (ballot(draft.statement.digest(), fields, html! {
                    button.primary value="approve" { "Sign and submit" }
                    a.button href=(back) { "Go back" }
                }))
            } }
        }
    };
    Ok(inside(&viewer, &title, content).await?.into_response())
}
