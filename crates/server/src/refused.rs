//! Why a caller gets no answer, in words that are fit for them.

use axum::{
    Extension, Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use pawl_gate::{Error, Refusal};
use pawl_protocol::reason::Reason;
use pawl_store::StoreError;

#[derive(Debug)]
pub(crate) struct Refused(pub(crate) Refusal);

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

/// The cause is for the operator's log: it can name paths and hosts.
impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        tracing::error!(%error, "a call failed");
        Self(
            Reason::Unavailable.because("the gate's store failed; repeating the same call is safe"),
        )
    }
}

impl From<StoreError> for Refused {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

fn status_of(refusal: &Refusal) -> StatusCode {
    match Reason::of(refusal) {
        Reason::InvalidInput | Reason::InvalidArguments => StatusCode::BAD_REQUEST,
        Reason::Unauthenticated => StatusCode::UNAUTHORIZED,
        Reason::WrongOrigin
        | Reason::CrossSite
        | Reason::NotAnApprover
        | Reason::NotAllowed
        | Reason::NoAccess
        | Reason::BadTicket
        | Reason::BadProof => StatusCode::FORBIDDEN,
        Reason::NotFound | Reason::UnknownTool => StatusCode::NOT_FOUND,
        Reason::InputTooLong => StatusCode::PAYLOAD_TOO_LARGE,
        Reason::RateLimited | Reason::TooManyOpen => StatusCode::TOO_MANY_REQUESTS,
        Reason::Unavailable | Reason::UpstreamUnavailable | Reason::PolicyNotActive => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        _ => StatusCode::CONFLICT,
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let wait = self.0.retry_after_ms().map(|ms| [(header::RETRY_AFTER, ms.div_ceil(1000))]);
        (status_of(&self.0), wait, Extension(self.0.clone()), Json(self.0)).into_response()
    }
}
