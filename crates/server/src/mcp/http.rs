//! Streamable HTTP at `/mcp`. It keeps no sessions, so any server on the store can take any request.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    body::{Body, Bytes, HttpBody, to_bytes},
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use pawl_gate::{Agent, Gate, Policy};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};

use serde_json::Value;
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use super::{
    access::Access,
    handler::Handler,
    message::{INVALID_REQUEST, MAX_MESSAGE, TOO_LONG, error_for, lift},
    share::{SHORT, Share, Shares, Ticket},
};
use crate::{Server, connections, origins::Origins};

/// How long an agent may take to send a body.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn routes(server: &Server, origins: &Origins) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_allowed_hosts(origins.hosts().map(|host| host.trim_matches(['[', ']'])))
        .with_allowed_origins(origins.with_ports())
        .enforce_origin_validation();

    tokio::spawn(
        server.stopping.clone().run_until_cancelled_owned(Handler::warm_up(server.gate.clone())),
    );
    let handler = Handler::new(server, None);
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Router::new()
        .route_service("/mcp", service)
        .route_layer(from_fn_with_state(
            Arc::new(Shares::new(connections::capacity())),
            within_share,
        ))
        .route_layer(from_fn_with_state(server.gate.clone(), authenticate))
}

/// Tokens are those of the active policy, so one that was taken out of it stops working at once.
async fn authenticate(State(gate): State<Gate>, mut request: Request, next: Next) -> Response {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let refuse = || {
        (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, "Bearer")],
            "give an agent's bearer token\n",
        )
            .into_response()
    };
    let Some((_, token)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        return refuse();
    };
    let Ok(Ok(policy)) = gate.active_policy().await else {
        return (StatusCode::SERVICE_UNAVAILABLE, "the gate is not ready; see /readyz\n")
            .into_response();
    };
    let Some(agent) = Access::of(&policy).agent_with(token.trim()).map(Agent::new) else {
        return refuse();
    };
    request.extensions_mut().insert((agent, policy));
    next.run(request).await
}

/// Reads the message, and hands the answer over, within the agent's share.
async fn within_share(
    State(shares): State<Arc<Shares>>,
    Extension((agent, _)): Extension<(Agent, Policy)>,
    request: Request,
    next: Next,
) -> Result<Response, Response> {
    let ticket = shares.admit(agent.name()).map_err(|refusal| busy(b"", refusal.message()))?;
    let (mut head, body) = request.into_parts();
    let message = read(body, &ticket).await?;
    let ticket = Arc::new(ticket);
    head.extensions.insert(ticket.clone());
    let answer = next.run(Request::from_parts(head, message.into())).await;
    hand_over(answer, &ticket.share).await
}

/// The message, less any large arguments, which the ticket keeps.
async fn read(body: Body, ticket: &Ticket) -> Result<Bytes, Response> {
    let length = body.size_hint().upper().unwrap_or(u64::MAX).min(MAX_MESSAGE as u64);
    let permit = match length > SHORT as u64 {
        true => ticket.share.long.clone().acquire_many_owned(length as u32).await.ok(),
        false => None,
    };
    let refuse = |status, why| refusal(status, &error_for(b"", INVALID_REQUEST, why));
    let message = timeout(PATIENCE, to_bytes(body, MAX_MESSAGE))
        .await
        .map_err(|_| {
            refuse(StatusCode::REQUEST_TIMEOUT, "the message took more than 30 s to arrive")
        })?
        .map_err(|_| refuse(StatusCode::PAYLOAD_TOO_LARGE, TOO_LONG))?;
    match lift(&message).map_err(|error| refusal(StatusCode::BAD_REQUEST, &error))? {
        None => Ok(message),
        Some((rest, arguments)) => {
            ticket.keep(arguments, permit);
            Ok(rest.into())
        }
    }
}

/// A long answer counts against the agent's share until the agent has read it.
async fn hand_over(answer: Response, share: &Share) -> Result<Response, Response> {
    struct Unread(Bytes, #[expect(dead_code, reason = "it is only held")] OwnedSemaphorePermit);

    impl AsRef<[u8]> for Unread {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    if answer.body().size_hint().exact().is_none_or(|length| length <= SHORT as u64) {
        return Ok(answer);
    }
    let (head, body) = answer.into_parts();
    let json = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let permit = share.leave_unread(json.len()).map_err(|why| busy(&json, why))?;
    Ok(Response::from_parts(head, Bytes::from_owner(Unread(json, permit)).into()))
}

fn busy(message: &[u8], why: &str) -> Response {
    let refusal = refusal(StatusCode::TOO_MANY_REQUESTS, &error_for(message, INVALID_REQUEST, why));
    ([(header::RETRY_AFTER, "1")], refusal).into_response()
}

fn refusal(status: StatusCode, error: &Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], error.to_string()).into_response()
}
