//! Accepting connections. Unlike `axum::serve`, this closes one that never finishes its headers,
//! which would otherwise hold a file descriptor that the dispatcher may need.

use std::time::Duration;

use axum::{Extension, Router, extract::ConnectInfo, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tower_layer::Layer;

/// It also ends an idle connection, so it is above the minute for which proxies keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);

/// Serves until `stopping`, and then until each connection has finished its request.
pub(crate) async fn serve(mut listener: TcpListener, routes: Router, stopping: CancellationToken) {
    let mut connections = JoinSet::new();
    // This `accept` waits out errors, such as having no descriptor left.
    while let Some((stream, peer)) =
        stopping.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        while connections.try_join_next().is_some() {}
        // Small replies must not wait for the client's delayed acknowledgement.
        drop(stream.set_nodelay(true));
        let service = TowerToHyperService::new(Extension(ConnectInfo(peer)).layer(routes.clone()));
        let stopping = stopping.clone();
        connections.spawn(async move {
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
            let mut connection =
                std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
            if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                drop(connection.await);
            }
        });
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}
