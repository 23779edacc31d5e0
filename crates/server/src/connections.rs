//! Accepting connections. Unlike `axum::serve`, this keeps only so many, and closes those that wait
//! for their client: each holds a file descriptor that an effect or an approver may need.

use std::{
    collections::HashMap,
    pin::{Pin, pin},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{Router, extract::ConnectInfo, http::Request, serve::Listener};
use hyper::{
    body::{Body, Bytes, Frame, Incoming, SizeHint},
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rustix::process::{Resource, getrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{self, JoinSet},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

/// How long a connection may wait for its client: to begin a request, finish it, or read the
/// answer. It is above the minute for which proxies keep an idle one.
const PATIENCE: Duration = Duration::from_secs(75);
const MAX_CONNECTIONS: u64 = 1_024;
/// The most that a request's headers may take, and so that each connection buffers.
const MAX_HEADERS: usize = 64 << 10;

/// How many connections are kept: at most half of the descriptors that the process may open.
pub(crate) fn capacity() -> usize {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (descriptors / 2).clamp(8, MAX_CONNECTIONS) as usize
}

/// Marks a response whose body comes in its own time. Its connection waits for the client only while
/// there is something to read.
#[derive(Clone, Copy)]
pub(crate) struct Streamed;

/// What is known of one connection.
struct Watch {
    /// Since when it has waited for its client. `None` while a whole request is being answered.
    waiting_since: Mutex<Option<Instant>>,
    evicted: CancellationToken,
}

impl Watch {
    fn waiting_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.waiting_since.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Completes once the client has kept it waiting for too long.
    async fn abandoned(&self) {
        loop {
            let waited = self.waiting_since().map_or(Duration::ZERO, |since| since.elapsed());
            if waited >= PATIENCE {
                return;
            }
            sleep(PATIENCE - waited).await;
        }
    }
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    watches: HashMap<task::Id, Arc<Watch>>,
}

impl Connections {
    fn forget(&mut self, ended: Result<(task::Id, ()), task::JoinError>) {
        self.watches.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    /// Returns once fewer than `capacity` are open. The one that has waited longest makes way.
    async fn make_way(&mut self, capacity: usize) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        while self.tasks.len() >= capacity {
            let waiting = self.watches.values().filter_map(|it| Some(((*it.waiting_since())?, it)));
            if let Some((_, longest)) = waiting.min_by_key(|(since, _)| *since) {
                longest.evicted.cancel();
            }
            // If all are being answered, one soon ends or waits again.
            let next = timeout(Duration::from_millis(20), self.tasks.join_next_with_id());
            if let Ok(Some(ended)) = next.await {
                self.forget(ended);
            }
        }
    }
}

/// Serves until `stopping`, and then until each connection has finished its request.
pub(crate) async fn serve(mut listener: TcpListener, routes: Router, stopping: CancellationToken) {
    let capacity = capacity();
    let mut open = Connections::default();
    // This `accept` waits out errors, such as having no descriptor left.
    while let Some((stream, peer)) =
        stopping.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        open.make_way(capacity).await;
        let waiting_since = Mutex::new(Some(Instant::now()));
        let watch = Arc::new(Watch { waiting_since, evicted: CancellationToken::new() });
        let connection =
            attend(stream, ConnectInfo(peer), routes.clone(), watch.clone(), stopping.clone());
        open.watches.insert(open.tasks.spawn(connection).id(), watch);
    }
    drop(listener);
    while open.tasks.join_next().await.is_some() {}
}

async fn attend(
    stream: TcpStream,
    peer: ConnectInfo<std::net::SocketAddr>,
    routes: Router,
    watch: Arc<Watch>,
    stopping: CancellationToken,
) {
    // Small replies must not wait for the client's delayed acknowledgement.
    drop(stream.set_nodelay(true));
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|mut request: Request<Incoming>| {
        let watch = watch.clone();
        *watch.waiting_since() = (!request.body().is_end_stream()).then(Instant::now);
        request.extensions_mut().insert(peer);
        let answer = routes.call(request.map(|body| Watched { body, watch: watch.clone() }));
        async move {
            let answer = answer.await;
            *watch.waiting_since() = Some(Instant::now());
            answer.map(|answer| match answer.extensions().get::<Streamed>() {
                Some(_) => answer.map(|body| axum::body::Body::new(Streaming { body, watch })),
                None => answer,
            })
        }
    });
    let mut builder = http1::Builder::new();
    builder.header_read_timeout(None).max_buf_size(MAX_HEADERS);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = connection.as_mut() => {}
        () = watch.evicted.cancelled() => {}
        () = watch.abandoned() => {}
        () = stopping.cancelled() => {
            connection.as_mut().graceful_shutdown();
            drop(connection.await);
        }
    }
}

/// A request's body, which notes when the client has sent all of it.
struct Watched {
    body: Incoming,
    watch: Arc<Watch>,
}

impl Body for Watched {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if frame.is_none() || self.body.is_end_stream() {
            *self.watch.waiting_since() = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// The body of a [`Streamed`] response. hyper asks for more of it only while the client keeps up.
struct Streaming {
    body: axum::body::Body,
    watch: Arc<Watch>,
}

impl Body for Streaming {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        *self.watch.waiting_since() = frame.is_ready().then(Instant::now);
        frame
    }
}
