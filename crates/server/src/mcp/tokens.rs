//! Agents' bearer tokens. They are those of the active policy, so one that is taken out of it stops working.

use std::time::Duration;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use pawl_gate::{Agent, Gate, Policy};
use pawl_protocol::reason::Reason;

use super::access::Access;
use crate::{connections::Streamed, refused::Refused};

/// How soon an answer that is under way notices that its token has gone.
const PACE: Duration = Duration::from_millis(500);

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

pub(super) async fn identify(gate: &Gate, headers: &HeaderMap) -> Result<(Agent, Policy), Refused> {
    let stranger = || {
        let refusal = Reason::Unauthenticated.because("give an agent's bearer token");
        gate.count_refusal(&refusal);
        refusal
    };
    let token = bearer(headers).ok_or_else(stranger)?;
    let Ok(Ok(policy)) = gate.active_policy().await else {
        return Err(Reason::Unavailable.because("the gate is not ready; see /readyz").into());
    };
    let agent = Access::of(&policy).agent_with(token).map(Agent::new).ok_or_else(stranger)?;
    Ok((agent, policy))
}

pub(super) async fn authenticate(
    State(gate): State<Gate>,
    mut request: Request,
    next: Next,
) -> Response {
    match identify(&gate, request.headers()).await {
        Ok(known) => {
            request.extensions_mut().insert(known);
            next.run(request).await
        }
        Err(Refused(why)) if *Reason::of(&why) == Reason::Unauthenticated => {
            let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
            (StatusCode::UNAUTHORIZED, challenge, format!("{}\n", why.message())).into_response()
        }
        Err(Refused(why)) => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("{}\n", why.message())).into_response()
        }
    }
}

/// Ends a call that waits, or a stream, once its token has gone, as if the agent had hung up.
pub(super) async fn while_valid(
    State(gate): State<Gate>,
    request: Request,
    next: Next,
) -> Response {
    let Some(token) = bearer(request.headers()).map(str::to_owned) else {
        return next.run(request).await;
    };
    let mut removed = Box::pin(removal(gate, token));
    tokio::select! {
        answer = next.run(request) => match answer.extensions().get::<Streamed>() {
            Some(_) => answer.map(|body| Body::from_stream(body.into_data_stream().take_until(removed))),
            None => answer,
        },
        () = &mut removed => {
            Refused(Reason::Unauthenticated.because("that token was removed")).into_response()
        }
    }
}

async fn removal(gate: Gate, token: String) {
    loop {
        tokio::time::sleep(PACE).await;
        if let Ok(Ok(policy)) = gate.active_policy().await
            && Access::of(&policy).agent_with(&token).is_none()
        {
            return;
        }
    }
}
