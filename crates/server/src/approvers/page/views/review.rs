//! An approver's own request, drawn up for them to read and sign. Nothing is stored until they do.

use axum::{
    Json,
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use pawl_gate::{Act, Draft, Motion, text::visible_json};
use pawl_protocol::{readable::title, reason::Reason};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    decision::surroundings,
    grants::Terms,
    layout::inside,
    parts::{ballot, topic, under_way},
    statement::statement,
};
use crate::{
    approvers::{
        Outcome,
        extract::{Body, Fields},
        page::{decide::foresee, session::Viewer},
        refuse,
    },
    links::request_path,
};

#[derive(Deserialize)]
pub(in crate::approvers::page) struct Wish {
    motion: String,
    /// A request, a scenario, or the agent of a grant.
    about: String,
    reason: String,
    #[serde(flatten)]
    terms: Terms,
}

impl Wish {
    /// A form sends each line break as two characters, though its limit counts one.
    fn reason(&self) -> String {
        self.reason.trim().replace("\r\n", "\n")
    }

    async fn draft(&self, viewer: &Viewer) -> Outcome<Draft> {
        let motion = match self.motion.as_str() {
            "rollback" => Motion::rollback(self.about.parse()?),
            "happened" => Motion::resolve(self.about.parse()?, true),
            "did-not-happen" => Motion::resolve(self.about.parse()?, false),
            "adopt" => Motion::adopt(&self.about),
            "thaw" => Motion::thaw(),
            "grant" => Motion::grant(self.terms.grant(self.about.trim())?),
            _ => {
                return refuse(
                    Reason::InvalidInput,
                    "that is no rollback, resolve, adopt, thaw or grant",
                );
            }
        };
        Ok(viewer.desk.gate.draft(&viewer.approver.name, &motion, &self.reason()).await??)
    }
}

/// The script asks this first, so that a refusal shows beside the form.
pub(in crate::approvers::page) async fn start(
    viewer: Viewer,
    Body(wish): Body<Wish>,
) -> Outcome<Json<Value>> {
    let draft = wish.draft(&viewer).await?;
    if viewer.desk.gate.request(&draft.statement.request).await?.is_err() {
        foresee(&viewer, &draft, Act::Approve).await?;
    }
    Ok(Json(json!({})))
}

pub(in crate::approvers::page) async fn show(
    viewer: Viewer,
    Fields(wish): Fields<Wish>,
) -> Outcome<Response> {
    let (gate, draft) = (&viewer.desk.gate, wish.draft(&viewer).await?);
    let Draft { statement: asked, content, .. } = &draft;
    if gate.request(&asked.request).await?.is_ok() {
        // Somebody has asked for the same already, and it waits for its quorum.
        return Ok(Redirect::to(&request_path(&asked.request)).into_response());
    }
    let outlook = gate.outlook(Some(&viewer.approver.name), asked, Some(content)).await??;
    outlook.foreseen.allows(Act::Approve)?;
    let fields = html! {
        input type="hidden" name="draft" value=(visible_json(&json!(draft).to_string()));
        input type="hidden" name="reason" value=(wish.reason()) data-note=(topic(asked));
    };
    let origin = if asked.grant.is_some() { "/grants" } else { "/settings" };
    let (title, back) =
        (title(asked), asked.about.as_ref().map_or_else(|| origin.into(), request_path));
    let content = html! {
        // Its own address takes only a post, so it follows the freeze by another.
        div.heading data-watch="/history/open" { div { h1 { (title) } p.faint.line { "Nothing has been asked yet." } } }
        div.columns {
            div.stack { (statement(gate, asked, Some(content)).await?) }
            div.stack { section #decision.card aria-labelledby="decide" {
                h2 #decide { "Your decision" }
                @for other in &outlook.motions { (under_way(other)) }
                (surroundings(&outlook))
                p { @match asked.quorum {
                    1 => "Your signature is all that it takes.",
                    quorum => { "Yours is the first of the " (quorum) " approvals that it takes." },
                } }
                (ballot(asked.digest(), fields, html! {
                    button.primary value="approve" { "Sign and submit" }
                    a.button href=(back) { "Go back" }
                }))
            } }
        }
    };
    Ok(inside(&viewer, &title, content).await?.into_response())
}
