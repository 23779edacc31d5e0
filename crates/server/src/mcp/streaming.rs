//! Answers over HTTP that take time. One is plain JSON unless there is something to say before it,
//! and a connection that would fall silent is kept alive.

use std::{convert::Infallible, pin::Pin, sync::Arc, time::Duration};

use axum::{
    Extension,
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, stream};
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    feed::Feed,
    ticket::Ticket,
    voice::{Line, Voice},
};
use crate::connections::Streamed;

/// The longest silence. Proxies commonly close a connection after a minute of it.
const BEAT: Duration = Duration::from_secs(15);
const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";
const COMMENT: &str = ":\n\n";

/// What a client says that it can read.
#[derive(Clone, Copy)]
pub(super) struct Accepts {
    /// A wildcard is no proof of that.
    pub(super) names_events: bool,
}

impl Accepts {
    /// Reads `Accept`, and leaves there what rmcp insists on, if the client can read JSON.
    pub(super) fn take(headers: &mut HeaderMap) -> Self {
        let values = headers.get_all(header::ACCEPT).iter().filter_map(|it| it.to_str().ok());
        let ranges = Vec::from_iter(values.flat_map(|it| it.split(',')).map(|range| {
            let mut parts = range.split(';').map(str::trim);
            let name = parts.next().unwrap_or_default().to_ascii_lowercase();
            (name, parts.all(|it| it.strip_prefix("q=").is_none_or(|q| q.parse() != Ok(0.0))))
        }));
        let has = |wanted: &str| ranges.iter().any(|(name, is_on)| *is_on && name == wanted);
        let json = ranges.is_empty() || [JSON, "application/*", "*/*"].into_iter().any(has);
        let accepts = Self { names_events: has(EVENTS) };
        if json {
            let both = HeaderValue::from_static("application/json, text/event-stream");
            headers.insert(header::ACCEPT, both);
        }
        accepts
    }
}

/// The response that ends in `answer`, after whatever is `said` meanwhile.
pub(super) async fn answer(
    answer: impl Future<Output = Response> + Send + 'static,
    mut said: mpsc::Receiver<Option<Line>>,
    accepts: Accepts,
    voice: &Voice,
) -> Response {
    let mut answer = Box::pin(answer);
    if !accepts.names_events {
        said.close();
    }
    let first = tokio::select! {
        biased;
        Some(Some((line, _))) = said.recv() => Some(line),
        response = &mut answer => match said.try_recv() {
            Ok(Some((line, _))) => return events(Some(line), said, Box::pin(async { response })),
            _ => return response,
        },
        () = sleep(BEAT) => None,
    };
    let answer = detach(answer);
    match first.is_some() || (accepts.names_events && voice.may_speak()) {
        true => events(first, said, answer),
        false => padded(answer),
    }
}

type Awaited = Pin<Box<dyn Future<Output = Response> + Send>>;

/// hyper polls a body only while its client reads. The answer must not wait for that, since it holds
/// room that others need until it is text. Dropping what this gives drops the answer.
fn detach(answer: Awaited) -> Awaited {
    let mut task = JoinSet::new();
    task.spawn(answer);
    Box::pin(async move { task.join_next().await.and_then(Result::ok).unwrap_or_default() })
}

fn events(first: Option<String>, said: mpsc::Receiver<Option<Line>>, answer: Awaited) -> Response {
    let rest = stream::unfold(Some((said, answer)), |state| async move {
        let (mut said, mut answer) = state?;
        let piece = tokio::select! {
            biased;
            Some(Some((line, _))) = said.recv() => event(&line),
            response = &mut answer => {
                let mut pieces = Vec::new();
                while let Ok(Some((line, _))) = said.try_recv() {
                    pieces.push(event(&line));
                }
                pieces.extend(["event: message\ndata: ".into(), whole(response).await, "\n\n".into()]);
                return Some((pieces, None));
            }
            () = sleep(BEAT) => COMMENT.into(),
        };
        Some((vec![piece], Some((said, answer))))
    });
    let first = first.map_or(COMMENT.into(), |line| event(&line));
    streamed(EVENTS, stream::iter([first]).chain(rest.flat_map(stream::iter)))
}

/// JSON may begin with white space, so a client that expects JSON need notice nothing.
fn padded(answer: Awaited) -> Response {
    let rest = stream::unfold(Some(answer), |answer| async move {
        let mut answer = answer?;
        Some(match timeout(BEAT, &mut answer).await {
            Ok(response) => (whole(response).await, None),
            Err(_) => (" ".into(), Some(answer)),
        })
    });
    streamed(JSON, stream::iter([" ".into()]).chain(rest))
}

/// The response to a `GET`. It counts as one of the agent's calls for as long as it lasts.
pub(super) fn feed(feed: Feed, ticket: Arc<Ticket>) -> Response {
    let notifications = stream::unfold((feed, ticket), |(mut feed, ticket)| async move {
        Some((event(&format!("{}\n", feed.next().await?)), (feed, ticket)))
    });
    let with_beats = stream::unfold(Box::pin(notifications), |mut notifications| async move {
        let piece = timeout(BEAT, notifications.next()).await.unwrap_or(Some(COMMENT.into()))?;
        Some((piece, notifications))
    });
    streamed(EVENTS, stream::iter([COMMENT.into()]).chain(with_beats))
}

/// `line` ends in its line break.
fn event(line: &str) -> Bytes {
    format!("event: message\ndata: {line}\n").into()
}

async fn whole(response: Response) -> Bytes {
    to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default()
}

fn streamed(kind: &'static str, pieces: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let headers =
        [("content-type", kind), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    let body = Body::from_stream(pieces.map(Ok::<_, Infallible>));
    (headers, Extension(Streamed), body).into_response()
}
