//! axum's extractors, with a refusal like any other for what they cannot read.

use std::time::Duration;

use axum::{
    Form, Json,
    extract::{FromRequest, Query, Request},
    http::StatusCode,
};
use pawl_protocol::reason::Reason;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::refused::Refused;

const PATIENCE: Duration = Duration::from_secs(30);

fn unreadable(status: StatusCode, why: &str) -> Refused {
    Refused(match status {
        StatusCode::PAYLOAD_TOO_LARGE => Reason::InputTooLong.because("a body has at most 256 kB"),
        _ => Reason::InvalidInput.because(format!("{why:.300}")),
    })
}

macro_rules! extractor {
    ($(#[$doc:meta] $name:ident: $inner:ident;)*) => {$(
        #[$doc]
        pub(super) struct $name<T>(pub(super) T);

        impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for $name<T> {
            type Rejection = Refused;

            async fn from_request(request: Request, state: &S) -> Result<Self, Refused> {
                match timeout(PATIENCE, $inner::<T>::from_request(request, state)).await {
                    Ok(Ok($inner(value))) => Ok(Self(value)),
                    Ok(Err(why)) => Err(unreadable(why.status(), &why.body_text())),
                    Err(_) => Err(unreadable(StatusCode::REQUEST_TIMEOUT, "the body took too long")),
                }
            }
        }
    )*};
}

extractor! {
    /// A JSON body.
    Body: Json;
    /// A form's body.
    Fields: Form;
    /// A query string.
    Asked: Query;
}
