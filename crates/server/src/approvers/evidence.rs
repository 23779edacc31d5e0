//! The chains and the export, under `/api/v1`.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, BufWriter, Write},
    sync::Arc,
    time::Duration,
};

use axum::{
    Extension, Json, Router,
    body::Body,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use pawl_gate::{LogRow, Subject, evidence::Export, ssh::PrivateKey};
use pawl_protocol::reason::Reason;
use pawl_receipts::Checkpoint;
use serde::Deserialize;
use tokio::{
    runtime::Handle,
    sync::mpsc::{self, error::TrySendError},
};

use super::{Desk, Outcome, api::Caller, extract::Asked, refuse};
use crate::connections::Streamed;

/// Each holds a thread for as long as its reader takes.
pub(super) const MAX_EXPORTS: usize = 4;
const ROWS: usize = 64;
const CHUNK: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct SigningKey(pub(crate) Arc<PrivateKey>);

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SigningKey")
    }
}

pub(super) fn routes() -> Router<Arc<Desk>> {
    Router::new()
        .route("/chains", get(chains))
        .route("/chains/rows", get(rows))
        .route("/export", get(export))
}

async fn chains(Caller(desk, _): Caller) -> Outcome<Json<BTreeMap<Subject, Checkpoint>>> {
    Ok(Json(desk.gate.chains().await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Place {
    subject: Subject,
    #[serde(default)]
    after: u64,
}

async fn rows(Caller(desk, _): Caller, Asked(place): Asked<Place>) -> Outcome<Json<Vec<LogRow>>> {
    Ok(Json(desk.gate.log(&place.subject, place.after, ROWS).await?))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Form {
    with_values: bool,
    as_array: bool,
}

async fn export(Caller(desk, _): Caller, Asked(form): Asked<Form>) -> Outcome<Response> {
    let Some(SigningKey(key)) = desk.signing_key.clone() else {
        return refuse(
            Reason::Unavailable,
            "this server cannot read a signing_key, so it signs no export",
        );
    };
    let Ok(turn) = desk.exports.clone().try_acquire_owned() else {
        return refuse(
            Reason::RateLimited,
            "four exports are under way; try again once one has ended",
        );
    };
    let ((chunks, mut received), runtime) = (mpsc::channel(4), Handle::current());
    tokio::task::spawn_blocking(move || {
        let export = Export::new(&key).with_values(form.with_values).as_array(form.as_array);
        let out = BufWriter::with_capacity(CHUNK, Chunks(chunks.clone()));
        if let Err(error) = runtime.block_on(export.write(&desk.gate, out)) {
            tracing::warn!(%error, "an export broke off");
            // The connection ends with no last chunk, so its reader knows.
            _ = chunks.blocking_send(Err(io::Error::other("the export broke off")));
        }
        drop(turn);
    });
    let body =
        Body::from_stream(futures_util::stream::poll_fn(move |task| received.poll_recv(task)));
    let kind = if form.as_array { "application/json" } else { "application/jsonl" };
    Ok(([(header::CONTENT_TYPE, kind)], Extension(Streamed), body).into_response())
}

/// Hands bytes to a response's body, as fast as its reader takes them.
struct Chunks(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // It is called within a future, where tokio allows no blocking send.
        let room = loop {
            match self.0.try_reserve() {
                Ok(room) => break room,
                Err(TrySendError::Full(())) => std::thread::sleep(Duration::from_millis(2)),
                Err(TrySendError::Closed(())) => return Err(io::ErrorKind::BrokenPipe.into()),
            }
        };
        room.send(Ok(bytes.into()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
