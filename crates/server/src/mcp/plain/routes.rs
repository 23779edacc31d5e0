//! The routes under `/agent/v1`. They share tokens, shares and rates with MCP.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{FromRequestParts, Path, Query, State},
    http::{header, request::Parts},
    response::{IntoResponse, Response},
    routing::get,
};
use pawl_gate::RequestId;
use pawl_protocol::{bulk::Bulk, reason::Reason};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::mpsc;

use super::{
    counter::{Counter, Fault},
    forms::{Call, Called, Change, Claim, Held, Renewal, Report, Told},
    openapi::Described,
};
use crate::{
    Access,
    mcp::{
        handler::Handler,
        http::receive,
        message::RESERVED_KEY,
        share::{Shares, lock},
        ticket::Ticket,
        tokens::identify,
        voice::Voice,
    },
    origins::Origins,
    refused::Refused,
};

const MAX_WAIT: Duration = Duration::from_secs(60);

type Outcome<T = Response> = Result<T, Refused>;

pub(super) struct Door {
    handler: Handler,
    shares: Arc<Shares>,
    origins: Origins,
}

pub(in crate::mcp) fn routes(handler: &Handler, shares: &Arc<Shares>, origins: &Origins) -> Router {
    let (routes, document) = Described::default()
        .post::<Call, Called, _>("/calls", "Ask for a call of a tool", call)
        .post::<Change, Told, _>("/changes", "Propose a change to a scenario", change)
        .get::<Patience, Told, _>(
            "/requests/{id}",
            "Read one of your requests, or wait for it",
            request,
        )
        .post::<Option<Claim>, Held, _>(
            "/requests/{id}/claim",
            "Claim an approved call that you run, once",
            claim,
        )
        .post::<Renewal, Told, _>(
            "/requests/{id}/renew",
            "Keep your claim for one more lease",
            renew,
        )
        .post::<Report, Told, _>("/requests/{id}/outcome", "Report what came of your claim", report)
        .post::<Report, Told, _>(
            "/outcomes",
            "The same, by a ticket of your own alone",
            report_by_ticket,
        )
        .post::<(), Told, _>("/requests/{id}/withdraw", "Take one of your requests back", withdraw)
        .finish();
    let door = Door { handler: handler.clone(), shares: shares.clone(), origins: origins.clone() };
    let lost = async || {
        Refused(Reason::NotFound.because("there is no such route; see /agent/v1/openapi.json"))
    };
    let routes = routes
        .route("/openapi.json", get(Json(document)))
        .fallback(lost)
        .method_not_allowed_fallback(lost);
    Router::new().nest("/agent/v1", routes.with_state(Arc::new(door)))
}

/// One message of an agent that has shown its token.
struct Caller {
    counter: Counter,
    door: Arc<Door>,
    id: Option<String>,
    ticket: Ticket,
}

impl FromRequestParts<Arc<Door>> for Caller {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, door: &Arc<Door>) -> Outcome<Self> {
        let (server, headers) = (&door.handler.server, &parts.headers);
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        if !host.is_some_and(|host| door.origins.admits(host)) {
            let why = "this server does not answer to that name; set public_url to it";
            return Err(Reason::WrongOrigin.because(why).into());
        }
        let (agent, policy) = identify(&server.gate, headers).await?;
        let ticket = door.shares.admit(agent.name(), Voice::new(mpsc::channel(1).0))?;
        door.handler.calls.spend(
            agent.name().into(),
            Access::of(&policy).calls_per_minute,
            "calls",
        )?;
        let counter = Counter::within(&server.gate, &agent, &server.links, ticket.share.clone());
        let id = Path::<String>::from_request_parts(parts, door).await.ok().map(|Path(id)| id);
        Ok(Self { counter, door: door.clone(), id, ticket })
    }
}

impl Caller {
    fn id(&self) -> Outcome<RequestId> {
        let id = self.id.as_ref().and_then(|id| id.parse().ok());
        Ok(id.ok_or_else(|| Reason::NotFound.because("you have no request with that id"))?)
    }

    /// The body, parsed once there is room for it. An empty one is `null`.
    async fn read<T: DeserializeOwned>(&self, body: Body) -> Outcome<T> {
        let share = &self.counter.share;
        let (bytes, long) =
            receive(body, share).await.map_err(|(_, why)| Reason::InputTooLong.because(why))?;
        self.ticket.hold(long);
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let bulk = Bulk::of(json);
        if bulk.has_reserved_key() {
            return Err(Reason::InvalidInput.because(RESERVED_KEY).into());
        } else if !bulk.is_shallow() || !bulk.fits() {
            let why = "a message has at most 127 levels, and 540,000 keys, values and brackets";
            return Err(Reason::InputTooLong.because(why).into());
        } else if !bulk.is_small() {
            let space = share.make_room(&self.door.handler.server.gate, bulk).await;
            *lock(&self.counter.space) = Some(space);
        }
        let form = serde_json::from_slice(if json.is_empty() { b"null" } else { json });
        Ok(form.map_err(|error| {
            Reason::InvalidInput
                .because(format!("the body cannot be read: {:.300}", error.to_string()))
        })?)
    }

    fn answer(&self, answer: Result<impl Serialize, Fault>) -> Outcome {
        let json = Bytes::from(serde_json::to_vec(&answer?).unwrap_or_default());
        let json =
            self.counter.share.counted(&json).map_err(|why| Reason::RateLimited.because(why))?;
        Ok((
            [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")],
            json,
        )
            .into_response())
    }
}

async fn call(caller: Caller, body: Body) -> Outcome {
    caller.answer(caller.counter.call(caller.read(body).await?).await)
}

async fn change(caller: Caller, body: Body) -> Outcome {
    caller.answer(caller.counter.change(caller.read(body).await?).await)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Patience {
    /// Wait this long, and at most a minute, for it to end or to be ready for your claim.
    #[serde(default)]
    wait_ms: u64,
}

async fn request(State(door): State<Arc<Door>>, caller: Caller, uri: axum::http::Uri) -> Outcome {
    let unreadable =
        |_| Reason::InvalidInput.because("the only parameter is wait_ms, a whole number");
    let Query(Patience { wait_ms }) = Query::try_from_uri(&uri).map_err(unreadable)?;
    let (id, patience) = (caller.id()?, Duration::from_millis(wait_ms).min(MAX_WAIT));
    let waited =
        door.handler.server.stopping.run_until_cancelled(caller.counter.request(&id, patience));
    caller.answer(match waited.await {
        Some(told) => told,
        None => caller.counter.request(&id, Duration::ZERO).await,
    })
}

async fn claim(caller: Caller, body: Body) -> Outcome {
    let claim: Option<Claim> = caller.read(body).await?;
    caller.answer(caller.counter.claim(&caller.id()?, claim.unwrap_or_default()).await)
}

async fn renew(caller: Caller, body: Body) -> Outcome {
    caller.answer(caller.counter.renew(&caller.id()?, caller.read(body).await?).await)
}

async fn report(caller: Caller, body: Body) -> Outcome {
    caller.answer(caller.counter.report(Some(caller.id()?), caller.read(body).await?).await)
}

async fn report_by_ticket(caller: Caller, body: Body) -> Outcome {
    caller.answer(caller.counter.report(None, caller.read(body).await?).await)
}

async fn withdraw(caller: Caller) -> Outcome {
    caller.answer(caller.counter.withdraw(&caller.id()?).await)
}
