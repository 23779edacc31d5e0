//! A decision's ceremony. Its challenge begins with the digest of the vote, or of a list of votes, so
//! the passkey signs each operation, reason and digest that was on the screen.

use std::time::Duration;

use axum::Json;
use pawl_gate::{Act, Draft, Gate, Request, RequestId, SignedVote, Status, Vote};
use pawl_protocol::{model::Batch, reason::Reason};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::session::{Viewer, brought};
use crate::{
    approvers::{
        Outcome,
        extract::Body,
        identity::{challenge::Purpose, webauthn::Assertion},
        refuse,
    },
    links::request_path,
    refused::Refused,
};

/// Most effects end within this, and the next page then shows their outcome.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a target may take to show drift, before the passkey is asked all the same.
const LOOK: Duration = Duration::from_secs(10);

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

impl Decision {
    fn draft(&self) -> Outcome<Option<Draft>> {
        self.draft.as_deref().map(read_draft).transpose()
    }
}

fn read_draft(json: &str) -> Outcome<Draft> {
    Ok(serde_json::from_str(json)
        .map_err(|_| Reason::InvalidInput.because("the draft cannot be read"))?)
}

/// Refuses what the gate would refuse, or would fail to write. That spares the person a signature.
pub(super) async fn foresee(viewer: &Viewer, draft: &Draft, act: Act) -> Outcome<()> {
    let (gate, Draft { statement, content, .. }) = (&viewer.desk.gate, draft);
    let foreseen =
        gate.outlook(Some(&viewer.approver.name), statement, Some(content)).await??.foreseen;
    foreseen.allows(act)?;
    if act == Act::Approve
        && let Ok(drift) = timeout(LOOK, gate.drift_before(statement, content)).await
        && let Some(drift) = drift?
    {
        return Err(drift.into());
    }
    Ok(())
}

pub(super) async fn start(viewer: Viewer, Body(decision): Body<Decision>) -> Outcome<Json<Value>> {
    let draft = match &decision.request {
        Some(id) => viewer.desk.gate.request(id).await??.draft(),
        None => decision.draft()?,
    };
    if let Some(draft) = draft {
        foresee(&viewer, &draft, decision.vote.act).await?;
    }
    viewer.ask(Purpose::vote(&decision.vote))
}

pub(super) async fn finish(viewer: Viewer, Body(decision): Body<Decision>) -> Outcome<Json<Value>> {
    let (gate, draft) = (&viewer.desk.gate, decision.draft()?);
    let Decision { vote, request, assertion, .. } = decision;
    let assertion = brought(assertion)?;
    let signed =
        viewer.hear(&assertion, Purpose::vote(&vote), |_| Ok(())).await?.prove(vote, &assertion);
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
    linger(gate, &request, &signed, PATIENCE).await;
    Ok(Json(json!({ "location": request_path(&request.id) })))
}

/// The vote stands, whatever comes of the wait.
async fn linger(gate: &Gate, request: &Request, signed: &SignedVote, patience: Duration) {
    if request.status == Status::Approved && signed.vote.act == Act::Approve {
        drop(gate.brief().wait(&request.id, patience).await);
    }
}

/// The approval of a request, and of a grant for more like it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct More {
    request: RequestId,
    draft: String,
    /// The grant's, and then the request's.
    votes: [Vote; 2],
    #[serde(default)]
    assertion: Option<Assertion>,
}

impl More {
    /// The grant is cast first, so that it covers the agent's very next call. So this refuses an
    /// approval of the request that is bound to fail.
    async fn batch(&self, gate: &Gate) -> Outcome<Batch> {
        let request = gate.request(&self.request).await??;
        request.require_pending()?;
        request.require_digest(self.votes[1].digest)?;
        Ok(Batch::new(self.votes.to_vec())?)
    }
}

pub(super) async fn start_more(viewer: Viewer, Body(more): Body<More>) -> Outcome<Json<Value>> {
    let gate = &viewer.desk.gate;
    let (batch, request) = (more.batch(gate).await?, gate.request(&more.request).await??);
    for draft in request.draft().into_iter().chain([read_draft(&more.draft)?]) {
        foresee(&viewer, &draft, Act::Approve).await?;
    }
    viewer.ask(Purpose::signing(&batch.message()))
}

pub(super) async fn finish_more(viewer: Viewer, Body(more): Body<More>) -> Outcome<Json<Value>> {
    let (gate, draft) = (viewer.desk.gate.brief(), read_draft(&more.draft)?);
    let (batch, assertion) = (more.batch(&gate).await?, brought(more.assertion)?);
    let passkey = viewer.hear(&assertion, Purpose::signing(&batch.message()), |_| Ok(())).await?;
    let (signed, id) = (passkey.prove_together(batch, &assertion), more.request);
    detached(async move {
        gate.submit(&draft, &signed[0]).await??;
        let request = gate.decide(&id, &signed[1]).await?.map_err(|refusal| {
            let message = format!(
                "the grant was signed, but the request was not approved: {}",
                refusal.message()
            );
            Reason::of(&refusal).clone().because(message)
        })?;
        linger(&gate, &request, &signed[1], PATIENCE).await;
        Ok(Json(json!({ "location": request_path(&id) })))
    })
    .await?
}

/// In a task of its own, so that a browser that goes away leaves no signed vote uncast.
async fn detached<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Outcome<T> {
    Ok(tokio::spawn(work)
        .await
        .map_err(|_| Reason::Unavailable.because("the server is stopping"))?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Decisions {
    votes: Vec<(RequestId, Vote)>,
    #[serde(default)]
    assertion: Option<Assertion>,
}

impl Decisions {
    fn batch(&self) -> Outcome<Batch> {
        Ok(Batch::new(self.votes.iter().map(|(_, vote)| vote.clone()).collect())?)
    }
}

pub(super) async fn start_together(
    viewer: Viewer,
    Body(decisions): Body<Decisions>,
) -> Outcome<Json<Value>> {
    viewer.ask(Purpose::signing(&decisions.batch()?.message()))
}

/// Casts the votes in their order. It gives those that were refused, which hold no other up.
pub(super) async fn finish_together(
    viewer: Viewer,
    Body(decisions): Body<Decisions>,
) -> Outcome<Json<Value>> {
    let (gate, batch) = (viewer.desk.gate.brief(), decisions.batch()?);
    let assertion = brought(decisions.assertion)?;
    let passkey = viewer.hear(&assertion, Purpose::signing(&batch.message()), |_| Ok(())).await?;
    let votes = decisions.votes.into_iter().zip(passkey.prove_together(batch, &assertion));
    let cast = detached(async move {
        let (mut refused, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        for ((id, _), signed) in votes {
            match gate.decide(&id, &signed).await.map_err(Refused::from).and_then(|it| Ok(it?)) {
                Ok(request) => {
                    linger(
                        &gate,
                        &request,
                        &signed,
                        deadline.saturating_duration_since(Instant::now()),
                    )
                    .await;
                }
                Err(Refused(refusal)) => refused.push(json!([id, refusal])),
            }
        }
        refused
    });
    Ok(Json(json!({ "refused": cast.await? })))
}
