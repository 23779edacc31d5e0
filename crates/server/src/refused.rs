//! Why a caller gets no answer, in words that are fit for them.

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
