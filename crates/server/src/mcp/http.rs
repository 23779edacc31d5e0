//! Streamable HTTP at `/mcp`. A session is only a name that tells an agent's clients apart, so any
//! server on the store can take any request.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    body::{Body, Bytes, HttpBody, to_bytes},
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use pawl_gate::{Agent, Policy};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::Value;
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    time::timeout,
};

use super::{
    feed::Feed,
    handler::Handler,
    message::{Gist, INVALID_REQUEST, MAX_MESSAGE, TOO_LONG, error_for, lift},
    plain,
    share::{SHORT, Share, Shares},
    streaming::{self, Accepts},
    ticket::Ticket,
    tokens::{authenticate, while_valid},
    voice::{Voice, unique_name},
};
use crate::{Server, connections, origins::Origins};

const SESSION: &str = "mcp-session-id";
/// rmcp takes no answers from a client, but it is what checks a request's headers.
const NOTHING: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
/// How long an agent may take to send a body.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn routes(server: &Server, origins: &Origins) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_allowed_hosts(origins.hosts().map(|host| host.trim_matches(['[', ']'])))
        .with_allowed_origins(origins.with_ports())
        .enforce_origin_validation();
    let handler = Handler::new(server, None);
    handler.keep_upstreams();
    let shares = Arc::new(Shares::new(connections::capacity()));
    let plain = plain::routes(&handler, &shares, origins);
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Router::new()
        .route_service("/mcp", service)
        .route_layer(from_fn_with_state((server.clone(), shares), within_share))
        .route_layer(from_fn_with_state(server.gate.clone(), authenticate))
        .merge(plain)
        .layer(from_fn_with_state(server.gate.clone(), while_valid))
}

/// Reads the message, and hands the answer over, within the agent's share.
async fn within_share(
    State((server, shares)): State<(Server, Arc<Shares>)>,
    Extension((agent, policy)): Extension<(Agent, Policy)>,
    request: Request,
    next: Next,
) -> Result<Response, Response> {
    let (lines, said) = mpsc::channel(16);
    let ticket = shares.admit(agent.name(), Voice::new(lines));
    let ticket = Arc::new(ticket.map_err(|refusal| busy(b"", refusal.message()))?);
    let (mut head, body) = request.into_parts();
    let (share, accepts) = (&ticket.share, Accepts::take(&mut head.headers));
    let session = head.headers.get(SESSION).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let name = {
        let session = session.to_owned();
        move |id: &Value| format!("{id} {session}")
    };
    let is_for_feed = head.method == Method::GET && accepts.names_events;
    head.extensions.insert(ticket.clone());
    let pass = |message: Bytes| next.run(Request::from_parts(head, message.into()));
    let message = read(body, &ticket).await?;

    match Gist::of(&message) {
        Gist::Request(id) => {
            share.note_request(name(&id), &ticket);
            let answer = finish(pass(message), ticket.clone());
            Ok(streaming::answer(answer, said, accepts, &ticket.voice).await)
        }
        Gist::Initialize => {
            let mut answer = pass(message).await;
            let session = unique_name().and_then(|name| HeaderValue::try_from(name).ok());
            if let Some(session) = session.filter(|_| answer.status().is_success()) {
                answer.headers_mut().insert(SESSION, session);
            }
            Ok(answer)
        }
        Gist::Cancellation(id) => {
            let answer = pass(message).await;
            if answer.status().is_success() {
                share.cancel(&name(&id));
            }
            Ok(answer)
        }
        Gist::Answer(id, theirs) => {
            let answer = pass(NOTHING.into()).await;
            if answer.status().is_success() {
                share.questions.answer(&id, theirs);
            }
            Ok(answer)
        }
        Gist::Other => {
            let answer = finish(pass(message), ticket.clone()).await;
            // rmcp says so only of a request whose host and origin it has checked.
            if !(is_for_feed && answer.status() == StatusCode::METHOD_NOT_ALLOWED) {
                return Ok(answer);
            }
            let whose = (agent.name(), policy);
            let feed = Feed::new((&server.gate, &server.stopping), whose, share.clone(), false);
            Ok(streaming::feed(feed, ticket))
        }
    }
}

/// A body, and the part of the agent's share that a long one takes.
pub(super) async fn receive(
    body: Body,
    share: &Share,
) -> Result<(Bytes, Option<OwnedSemaphorePermit>), (StatusCode, &'static str)> {
    let length = body.size_hint().upper().unwrap_or(u64::MAX).min(MAX_MESSAGE as u64);
    let permit = match length > SHORT as u64 {
        true => share.long.clone().acquire_many_owned(length as u32).await.ok(),
        false => None,
    };
    let message = timeout(PATIENCE, to_bytes(body, MAX_MESSAGE))
        .await
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the message took more than 30 s to arrive"))?
        .map_err(|_| (StatusCode::PAYLOAD_TOO_LARGE, TOO_LONG))?;
    Ok((message, permit))
}

/// The message, less any large arguments, which the ticket keeps.
async fn read(body: Body, ticket: &Ticket) -> Result<Bytes, Response> {
    let (message, permit) = receive(body, &ticket.share)
        .await
        .map_err(|(status, why)| refusal(status, &error_for(b"", INVALID_REQUEST, why)))?;
    match lift(&message).map_err(|error| refusal(StatusCode::BAD_REQUEST, &error))? {
        None => Ok(message),
        Some((rest, arguments)) => {
            ticket.keep(arguments, permit);
            Ok(rest.into())
        }
    }
}

/// rmcp's answer, with any result put in that was kept from it. A long one counts against the agent's
/// share until the agent has read it.
async fn finish(answer: impl Future<Output = Response>, ticket: Arc<Ticket>) -> Response {
    let mut answer = answer.await;
    if answer.body().size_hint().exact().is_none() {
        answer.extensions_mut().insert(connections::Streamed);
        return answer;
    }
    let (mut head, body) = answer.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    let mut json = to_bytes(body, usize::MAX).await.unwrap_or_default();
    if ticket.has_verbatim()
        && let Ok(mut message) = serde_json::from_slice::<Value>(&json)
        && let Some(result) = message.get_mut("result")
    {
        *result = ticket.fill(result);
        json = serde_json::to_vec(&message).unwrap_or_default().into();
    }
    let json = match ticket.share.counted(&json) {
        Ok(counted) => counted,
        Err(why) => return busy(&json, why),
    };
    Response::from_parts(head, json.into())
}

fn busy(message: &[u8], why: &str) -> Response {
    let refusal = refusal(StatusCode::TOO_MANY_REQUESTS, &error_for(message, INVALID_REQUEST, why));
    ([(header::RETRY_AFTER, "1")], refusal).into_response()
}

fn refusal(status: StatusCode, error: &Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], error.to_string()).into_response()
}
