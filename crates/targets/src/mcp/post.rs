//! Streamable HTTP, with each reply screened before it is parsed. The rest is rmcp's own.

use std::{collections::HashMap, sync::Arc};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use reqwest::{
    Client, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, RequestId, ServerJsonRpcMessage},
    transport::{
        common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE},
        streamable_http_client::{
            HttpStatusError, SseError, StreamableHttpClient, StreamableHttpError,
            StreamableHttpPostResponse,
        },
    },
};
use sse_stream::{Sse, SseStream};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    parcel::Label,
    porch::Porch,
    screen::{self, MAX_MESSAGE},
};

type Error = StreamableHttpError<reqwest::Error>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// Past this many bytes, a reply waits for its turn before more of it is read.
const LONG_REPLY: usize = 256 << 10;
/// Replies come on connections of their own, so without turns all could be in memory at once.
static LONG_REPLIES: Semaphore = Semaphore::const_new(2);
/// Effects take turns among themselves, so that no slow read leaves one's outcome unknown.
static LONG_OUTCOMES: Semaphore = Semaphore::const_new(2);

#[derive(Clone)]
pub(super) struct Poster(pub(super) Client, pub(super) Porch);

impl StreamableHttpClient for Poster {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let Some((id, label)) = request_in(&message) else {
            return self.0.post_message(uri, message, session, token, headers).await;
        };
        let mut request = (self.0.post(&*uri))
            .header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"))
            .header(CONTENT_TYPE, JSON_MIME_TYPE)
            .headers(headers.into_iter().collect())
            .body(label.body(&message)?);
        let turns = if label.is_effect { &LONG_OUTCOMES } else { &LONG_REPLIES };

        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let response = request.send().await?;
        let status = response.status();
        let media_type = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let media_type =
            media_type.and_then(|it| it.split(';').next()).map(|it| it.trim().to_ascii_lowercase());
        let opened = response.headers().get(HEADER_SESSION_ID).and_then(|it| it.to_str().ok());
        let opened = opened.filter(|_| session.is_none()).map(String::from);
        let failure = || Error::HttpStatus(HttpStatusError::new(status.as_u16(), None));
        let reply =
            Reply { response, id, porch: self.1.clone(), taken: 0, held: 0, turns, turn: None };
        match (status, media_type.as_deref()) {
            (StatusCode::ACCEPTED | StatusCode::NO_CONTENT, _) => {
                Ok(StreamableHttpPostResponse::Accepted)
            }
            (StatusCode::NOT_FOUND, _) if session.is_some() => Err(Error::SessionExpired),
            (
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS,
                _,
            ) => Err(failure()),
            // Whatever the body says, a proxy may be reporting that it gave up on a call that ran.
            _ if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
                Err(failure())
            }
            (_, Some(JSON_MIME_TYPE)) => match reply.message().await {
                Err(Error::SessionExpired) if session.is_some() => Err(Error::SessionExpired),
                Ok(error @ ServerJsonRpcMessage::Error(_)) => {
                    Ok(StreamableHttpPostResponse::Json(error, None))
                }
                _ if !status.is_success() => Err(failure()),
                message => Ok(StreamableHttpPostResponse::Json(message?, opened)),
            },
            _ if !status.is_success() => Err(failure()),
            (_, Some(EVENT_STREAM_MIME_TYPE)) => {
                Ok(StreamableHttpPostResponse::Sse(reply.events(), opened))
            }
            _ => Err(Error::UnexpectedContentType(media_type)),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let events = self.0.get_stream_with_max_sse_event_size(
            uri,
            session,
            last_event,
            token,
            headers,
            MAX_MESSAGE,
        );
        Ok(screened(events.await?, self.1.clone(), None))
    }
}

fn request_in(message: &ClientJsonRpcMessage) -> Option<(RequestId, Label)> {
    let ClientJsonRpcMessage::Request(message) = message else { return None };
    let label = match &message.request {
        ClientRequest::DiscoverRequest(_) => return None,
        ClientRequest::CallToolRequest(call) => call.extensions.get::<Label>().cloned(),
        _ => None,
    };
    Some((message.id.clone(), label.unwrap_or_default()))
}

/// MCP has 404 for a session that the server does not know, but many give 400 and say so.
fn denies_the_session(body: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&body[..body.len().min(256)]).to_lowercase();
    ["no valid session", "invalid session id", "not initialized"]
        .iter()
        .any(|it| start.contains(it))
}

/// `stream` is the request that the events answer, if they answer one.
fn screened(events: Events, porch: Porch, stream: Option<RequestId>) -> Events {
    let screen = move |mut event: Sse| {
        let (porch, stream) = (porch.clone(), stream.clone());
        async move {
            if let Some(data) = &event.data
                && let Some(stand_in) = porch.admit(data.as_bytes(), stream.as_ref()).await
            {
                event.data = Some(stand_in);
            }
            Ok(event)
        }
    };
    events.and_then(screen).boxed()
}

/// The body of the answer to one request.
struct Reply {
    response: Response,
    id: RequestId,
    porch: Porch,
    taken: usize,
    /// Of those bytes, the ones that are not handed on yet.
    held: usize,
    turns: &'static Semaphore,
    turn: Option<SemaphorePermit<'static>>,
}

impl Reply {
    async fn chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
        if self.held <= LONG_REPLY {
            self.turn = None;
        } else if self.turn.is_none() {
            self.turn = self.turns.acquire().await.ok();
        }
        let chunk = self.response.chunk().await?;
        let length = chunk.as_ref().map_or(0, |chunk| chunk.len());
        self.taken += length;
        self.held += length;
        match self.taken > MAX_MESSAGE {
            true => Err(Error::ResponseBodyTooLarge { max_size: MAX_MESSAGE }),
            false => Ok(chunk.map(Vec::from)),
        }
    }

    async fn message(mut self) -> Result<ServerJsonRpcMessage, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend(chunk);
        }
        if self.response.status() == StatusCode::BAD_REQUEST && denies_the_session(&body) {
            return Err(Error::SessionExpired);
        }
        let stand_in = self.porch.admit(&body, Some(&self.id)).await;
        Ok(serde_json::from_slice(stand_in.as_ref().map_or(&body, |it| it.as_bytes()))?)
    }

    fn events(self) -> Events {
        let (id, porch) = (self.id.clone(), self.porch.clone());
        let answered = Some(id.clone());
        let chunks = stream::try_unfold(self, async |mut reply| {
            let Some(chunk) = reply.chunk().await? else { return Ok::<_, Error>(None) };
            if chunk.ends_with(b"\n\n") || chunk.ends_with(b"\n\r\n") {
                reply.held = 0;
            }
            Ok(Some((std::io::Cursor::new(chunk), reply)))
        });
        let events = SseStream::from_bytes_stream(chunks).map(move |event| match event {
            Err(SseError::Body(error))
                if matches!(error.downcast_ref(), Some(Error::ResponseBodyTooLarge { .. })) =>
            {
                Ok(Sse::default().data(screen::error_for(&id, None)))
            }
            event => event,
        });
        screened(events.boxed(), porch, answered)
    }
}
