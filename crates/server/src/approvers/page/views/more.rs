//! A request beside the grant for more like it, and one ceremony for both.

use axum::extract::Path;
use maud::{Markup, html};
use pawl_gate::{Act, Answer, Draft, Grant, Motion, Request, text::visible_json};
use pawl_protocol::{model::likeness::folders, readable::title};
use serde_json::json;

use super::{
    decision::{REASON, Standing},
    grants::{Terms, lengths, terms},
    layout::{Screen, inside},
    parts::{reason, topic},
    statement::statement,
};
use crate::{
    approvers::{Outcome, extract::Asked, page::session::Viewer},
    links::request_path,
};

async fn draft(viewer: &Viewer, grant: Grant) -> Outcome<Answer<Draft>> {
    Ok(viewer.desk.gate.draft(&viewer.approver.name, &Motion::grant(grant), "").await?)
}

/// Whether the policy allows a grant for more like `request`.
pub(super) async fn is_possible(viewer: &Viewer, request: &Request) -> Outcome<bool> {
    let Ok(grant) = Grant::like(request, None) else { return Ok(false) };
    Ok(draft(viewer, grant).await?.is_ok())
}

/// Each choice draws the screen again.
async fn reach(viewer: &Viewer, request: &Request, chosen: &Terms) -> Outcome<Markup> {
    let policy = viewer.desk.gate.active_policy().await??;
    let (folders, longest) = (folders(request), policy.longest_grant(Some(request.id.subject())));
    Ok(html! {
        form #reach.ballot method="get" {
            @if folders.len() > 1 {
                label.field { span { "Folder" } select name="folder" {
                    @for folder in folders {
                        option value=(folder) selected[folder == chosen.folder] { (pawl_gate::text::visible(&folder)) }
                    }
                } }
            }
            (lengths(longest.unwrap_or_default(), &chosen.minutes))
            label.field { span { "Further uses" } select name="uses" {
                option value="" { "Any number" }
                @for uses in ["1", "5", "10", "50", "100"] { option selected[uses == chosen.uses] { (uses) } }
            } }
        }
    })
}

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Path(id): Path<String>,
    Asked(chosen): Asked<Terms>,
) -> Outcome<Screen> {
    let gate = &viewer.desk.gate;
    let request = gate.request(&id.parse()?).await??;
    request.require_pending()?;
    let folder = Some(chosen.folder.as_str()).filter(|folder| !folder.is_empty());
    let draft = draft(&viewer, chosen.bound(Grant::like(&request, folder)?)?).await??;
    let (grant, standing) = (&draft.statement, Standing::of(&viewer, &request).await?);
    let title = title(&request.statement);
    let content = html! {
        // Drawn again, the grant would be another, so the screen follows the freeze by another address.
        div.heading data-watch="/history/open" { div { h1 { (title) } p.faint.line { "Approve it, and allow more like it." } } }
        div.columns {
            div.stack { (statement(gate, &request.statement, request.content.as_ref()).await?) }
            div.stack { section #decision.card aria-labelledby="decide" {
                h2 #decide { "And more like it" }
                div.standing { (standing.notices()) }
                (reach(&viewer, &request, &chosen).await?)
                @if let Some(scope) = &grant.grant { (terms(scope, grant.risk, draft.content.condition.as_deref())) }
                @if grant.quorum > 1 { p { "The grant takes " (grant.quorum) " approvals, of which yours is one." } }
                form.ballot data-ceremony="more" {
                    input type="hidden" name="request" value=(request.id);
                    input type="hidden" name="draft" value=(visible_json(&json!(draft).to_string()));
                    input type="hidden" name="digest" value=(grant.digest());
                    input type="hidden" name="digest" value=(request.digest);
                    (reason(REASON, &topic(&request.statement)))
                    p.problem role="alert" {}
                    div.buttons {
                        @if standing.allows(Act::Approve) { button.primary value="approve" { "Approve and grant" } }
                        a.button href=(request_path(&request.id)) { "Go back" }
                    }
                }
            } }
        }
    };
    inside(&viewer, &title, content).await
}
