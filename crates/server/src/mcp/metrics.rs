//! `/metrics`, in Prometheus's text format. A label holds a status, a reason's code or the name of an
//! upstream, and so nothing that an agent wrote, or that would need escaping.

use std::{fmt::Display, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use pawl_control::Digest;
use pawl_gate::{Counts, Gate, Latencies, Status};
use tokio::time::timeout;

use super::{access::Access, tokens::bearer};

/// Within Prometheus's own ten seconds, so that a store that hangs is reported as down.
const PATIENCE: Duration = Duration::from_secs(5);
const OPEN: [Status; 3] = [Status::Pending, Status::Approved, Status::Unknown];

pub(crate) fn routes(gate: &Gate, token: Digest) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state((gate.clone(), token))
}

async fn scrape(State((gate, token)): State<(Gate, Digest)>, headers: HeaderMap) -> Response {
    let is_monitor = bearer(&headers).is_some_and(|given| {
        Digest::of_bytes(given.as_bytes()) == token
            && Access::of(&gate.policy()).agent_with(given).is_none()
    });
    if !is_monitor {
        let why = "give the token of --metrics-token, which must be no agent's\n";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], why)
            .into_response();
    }
    let mut text = Exposition::default();
    let is_up = matches!(timeout(PATIENCE, of_the_store(&gate, &mut text)).await, Ok(Ok(())));
    text.family("store_up", "gauge", "Whether the store answered this scrape.");
    text.sample("store_up", "", u8::from(is_up));
    text.family(
        "upstream_up",
        "gauge",
        "Whether an upstream is connected, or needs no shared session.",
    );
    for gateway in &Access::of(&gate.policy()).gateways {
        let is_up = !gateway.upstream.common().is_sought();
        text.sample("upstream_up", &format!("upstream=\"{}\"", gateway.name), u8::from(is_up));
    }
    of_this_process(&gate.counts(), &mut text);
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.0).into_response()
}

async fn of_the_store(gate: &Gate, text: &mut Exposition) -> Result<(), pawl_gate::Error> {
    let (overview, backlog) = (gate.overview().await?, gate.backlog().await?);
    text.family("frozen", "gauge", "Whether dispatch is stopped.");
    text.sample("frozen", "", u8::from(overview.frozen));
    text.family("policy_active", "gauge", "Whether this process holds the active policy.");
    text.sample("policy_active", "", u8::from(overview.policy_is_active));
    let ages = |status| backlog.iter().filter(move |it| it.0 == status).map(|it| it.1);
    text.family("requests_open", "gauge", "Open requests.");
    for status in OPEN {
        text.sample("requests_open", &format!("status=\"{status}\""), ages(status).count());
    }
    text.family("request_oldest_seconds", "gauge", "The age of the oldest open request.");
    for status in OPEN {
        let oldest = ages(status).max().unwrap_or_default().as_secs_f64();
        text.sample("request_oldest_seconds", &format!("status=\"{status}\""), oldest);
    }
    Ok(())
}

fn of_this_process(counts: &Counts, text: &mut Exposition) {
    text.family("outcomes_total", "counter", "Requests that this process ended, or found unknown.");
    for status in Status::ALL.iter().filter(|status| !status.is_waiting()) {
        let count = counts.moves.get(status.as_str()).unwrap_or(&0);
        text.sample("outcomes_total", &format!("status=\"{status}\""), count);
    }
    text.family(
        "refusals_total",
        "counter",
        "Proposals, votes, claims and tokens that it refused.",
    );
    for (reason, count) in &counts.refusals {
        text.sample("refusals_total", &format!("reason=\"{reason}\""), count);
    }
    text.family("store_seconds", "histogram", "How long the store took over a step.");
    for (call, latencies) in [("read", &counts.reads), ("commit", &counts.commits)] {
        let call = format!("call=\"{call}\"");
        for (bound, count) in Latencies::BOUNDS.iter().zip(latencies.within) {
            text.sample("store_seconds_bucket", &format!("{call},le=\"{bound}\""), count);
        }
        text.sample("store_seconds_bucket", &format!("{call},le=\"+Inf\""), latencies.count);
        text.sample("store_seconds_sum", &call, latencies.total.as_secs_f64());
        text.sample("store_seconds_count", &call, latencies.count);
    }
}

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        self.0 += &format!("# HELP pawl_{name} {help}\n# TYPE pawl_{name} {kind}\n");
    }

    fn sample(&mut self, name: &str, labels: &str, value: impl Display) {
        self.0 += &match labels {
            "" => format!("pawl_{name} {value}\n"),
            labels => format!("pawl_{name}{{{labels}}} {value}\n"),
        };
    }
}
