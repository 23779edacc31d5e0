//! Streamable HTTP at `/mcp`. It keeps no sessions, so any server on the store can take any request.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use pawl_gate::{Agent, Gate};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};

use super::{access::Access, handler::Handler, stdio::MAX_MESSAGE};
use crate::{Server, origins::Origins};

pub(crate) fn routes(server: &Server, origins: &Origins) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE)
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
