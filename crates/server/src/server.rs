//! A long-lived process around a gate: it serves, dispatches meanwhile, and stops cleanly.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{Router, extract::State, http::StatusCode, routing::get};
use pawl_gate::Gate;
use tokio::{net::TcpListener, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::Links;

/// How long connections get to finish once the server is stopping.
const DRAIN: Duration = Duration::from_secs(5);

/// Serves one gate.
///
/// On shutdown it takes no more calls and claims nothing more, ends calls that only wait, and returns
/// once the effects under way have their outcomes stored.
#[derive(Debug, Clone)]
#[must_use]
pub struct Server {
    pub(crate) gate: Gate,
    #[cfg_attr(not(any(feature = "mcp", feature = "page")), expect(dead_code))]
    pub(crate) links: Links,
    pub(crate) stopping: CancellationToken,
    /// Whether the upstreams of its first policy are still starting.
    pub(crate) is_starting: Arc<AtomicBool>,
    #[cfg(feature = "mcp")]
    pub(crate) metrics_token: Option<pawl_control::Digest>,
    #[cfg(feature = "page")]
    pub(crate) signing_key: Option<crate::approvers::SigningKey>,
}

impl Server {
    /// A server that answers over HTTP only to the names of loopback, and to the address it listens on.
    pub fn new(gate: Gate) -> Self {
        let (stopping, is_starting) = Default::default();
        Self {
            gate,
            links: Links::new(None),
            stopping,
            is_starting,
            #[cfg(feature = "mcp")]
            metrics_token: None,
            #[cfg(feature = "page")]
            signing_key: None,
        }
    }

    /// Serves `/metrics`, in Prometheus's format, to whoever has this bearer token and is no agent.
    #[cfg(feature = "mcp")]
    pub fn metrics(self, token: &str) -> Self {
        Self { metrics_token: Some(pawl_control::Digest::of_bytes(token.as_bytes())), ..self }
    }

    /// The gate's key. With it, approvers can take an export from another machine.
    #[cfg(feature = "page")]
    pub fn signing_key(self, key: pawl_gate::ssh::PrivateKey) -> Self {
        Self { signing_key: Some(crate::approvers::SigningKey(Arc::new(key))), ..self }
    }

    /// The origin under which others reach it, such as `https://pawl.example.com` behind a TLS proxy.
    /// It answers to that too, and the page and its passkeys live there instead of on `localhost`.
    pub fn public_origin(self, origin: &str) -> Self {
        Self { links: Links::new(Some(origin)), ..self }
    }

    /// Serves `/healthz` and `/readyz`; with the `mcp` feature, streamable HTTP at `/mcp` and plain
    /// HTTP at `/agent/v1`; and with
    /// `page`, the approvers' page and routes. It speaks plain HTTP, so put a TLS proxy in front of
    /// any address but loopback.
    pub async fn http(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .with_state(self.clone());
        #[cfg(any(feature = "mcp", feature = "page"))]
        let origins = crate::origins::Origins::new(listener.local_addr()?, self.links.public());
        #[cfg(feature = "mcp")]
        let routes = routes.merge(crate::mcp::http::routes(&self, &origins));
        #[cfg(feature = "mcp")]
        let routes = match self.metrics_token {
            Some(token) => routes.merge(crate::mcp::metrics::routes(&self.gate, token)),
            None => routes,
        };
        #[cfg(feature = "page")]
        let routes = routes
            .merge(crate::approvers::routes(&self.gate, origins, self.signing_key.clone()).await?);
        self.run(crate::connections::serve(listener, routes, self.stopping.clone()), shutdown)
            .await;
        Ok(())
    }

    /// Dispatches beside `serve`, until it ends or is told to.
    pub(crate) async fn run<T>(
        &self,
        serve: impl Future<Output = T>,
        shutdown: impl Future<Output = ()>,
    ) -> Option<T> {
        let serve = async {
            let (mut serve, _stop) = (std::pin::pin!(serve), self.stopping.drop_guard_ref());
            tokio::select! {
                served = &mut serve => return Some(served),
                () = shutdown => self.stopping.cancel(),
            }
            timeout(DRAIN, serve).await.ok()
        };
        let (served, ()) =
            tokio::join!(serve, self.gate.dispatcher().run(self.stopping.cancelled()));
        #[cfg(feature = "mcp")]
        crate::mcp::upkeep::end_upstreams(&self.gate).await;
        served
    }
}

/// Ready means that the store answers, that this process holds the active policy, that it can
/// dispatch, and that its upstreams have had their time to start. One that is down is no reason to
/// turn approvers away. Anyone may ask, so causes that can name paths and hosts are left to the log.
async fn ready(
    State(Server { gate, is_starting, .. }): State<Server>,
) -> (StatusCode, &'static str) {
    let why = match timeout(DRAIN, gate.active_policy()).await {
        Ok(Ok(Ok(_))) if gate.trouble().is_some() => {
            "nothing can be dispatched; the log says why\n"
        }
        Ok(Ok(Ok(_))) if is_starting.load(Relaxed) => "an upstream is still starting\n",
        #[cfg(feature = "mcp")]
        Ok(Ok(Ok(_))) if crate::mcp::upkeep::lacks_an_upstream(&gate) => {
            return (StatusCode::OK, "ready, but an upstream is down; the log says which\n");
        }
        Ok(Ok(Ok(_))) => return (StatusCode::OK, "ready\n"),
        Ok(Ok(Err(_))) => "this process's policy is not the active one\n",
        Ok(Err(_)) => "the store cannot be read; the log says why\n",
        Err(_) => "the store does not answer\n",
    };
    (StatusCode::SERVICE_UNAVAILABLE, why)
}
