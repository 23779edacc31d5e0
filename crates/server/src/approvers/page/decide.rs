//! A decision's ceremony. Its challenge begins with the digest of the vote, so the passkey signs
//! the operation, the reason, and the digest that was on the screen.

use std::time::Duration;

use axum::Json;
use pawl_gate::{Act, Draft, RequestId, Status, Vote};
use pawl_protocol::reason::Reason;
use serde::Deserialize;
use serde_json::{Value, json};

use super::session::Viewer;
use crate::{
    approvers::{
        Outcome,
        extract::Body,
        identity::{challenge::Purpose, webauthn::Assertion},
        refuse,
    },
    links::request_path,
};

/// Most effects end within this, and the next page then shows their outcome.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    vote: Vote,
    /// A freeze has neither a request nor a draft.
    #[serde(default)]
    request: Option<RequestId>,
    /// A page of the first release sends this, which the digest now binds.
    #[serde(default, rename = "repeats")]
    _repeats: Option<RequestId>,
    /// As JSON text, which no script has had the chance to round.
    #[serde(default)]
    draft: Option<String>,
    #[serde(default)]
    assertion: Option<Assertion>,
}

pub(super) async fn start(viewer: Viewer, Body(decision): Body<Decision>) -> Outcome<Json<Value>> {
    // The gate would refuse it anyway. This spares the person a touch.
    if let (Some(id), Act::Approve | Act::Reject) = (&decision.request, decision.vote.act) {
        viewer.desk.gate.request(id).await??.require_pending()?;
    }
    viewer.desk.ask(Purpose::vote(&decision.vote), Some(&viewer.account), viewer.now_ms)
}

pub(super) async fn finish(viewer: Viewer, Body(decision): Body<Decision>) -> Outcome<Json<Value>> {
    let (Viewer { desk, approver, .. }, Decision { vote, request, draft, assertion, .. }) =
        (&viewer, decision);
    let Some(assertion) = assertion else {
        return refuse(Reason::BadProof, "each decision needs a ceremony with your passkey");
    };
    let draft = draft.as_deref().map(serde_json::from_str::<Draft>).transpose();
    let draft = draft.map_err(|_| Reason::InvalidInput.because("the draft cannot be read"))?;
    let (gate, purpose) = (&desk.gate, Purpose::vote(&vote));
    let passkey =
        approver.amend(gate, |account, now| desk.hear(account, &assertion, purpose, now)).await?;
    let signed = passkey.prove(vote, &assertion);
    let request = match (request, draft) {
        (Some(id), None) => gate.decide(&id, &signed).await??,
        (None, Some(draft)) => gate.submit(&draft, &signed).await??,
        (None, None) => {
            gate.freeze(&signed).await??;
            return Ok(Json(json!({ "location": "/settings" })));
        }
        (Some(_), Some(_)) => {
            return refuse(Reason::InvalidInput, "give a request or a draft, not both");
        }
    };
    if request.status == Status::Approved && signed.vote.act == Act::Approve {
        // The vote stands, whatever comes of the wait.
        drop(gate.wait(&request.id, PATIENCE).await);
    }
    Ok(Json(json!({ "location": request_path(&request.id) })))
}
