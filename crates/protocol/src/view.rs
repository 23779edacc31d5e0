//! What a step sees of the store.

use std::fmt;

use serde::de::DeserializeOwned;

use crate::fault::Fault;

/// Some of the store's records, as they were at one instant.
pub trait View: fmt::Debug {
    /// The record's value, if it was read and exists.
    fn record(&self, stream: &str, key: &str) -> Option<&[u8]>;

    /// Whether the record was read, so that its absence means something.
    fn was_read(&self, stream: &str, key: &str) -> bool;

    /// Whether anything was ever written to a stream that was read.
    fn has_stream(&self, stream: &str) -> bool;
}

/// A record, which counts as absent if it was not read.
pub(crate) fn load<T: DeserializeOwned>(
    view: &dyn View,
    stream: &str,
    key: &str,
) -> Result<Option<T>, Fault> {
    let unreadable = |error: serde_json::Error| Fault::Unreadable {
        stream: stream.into(),
        key: key.into(),
        cause: error.to_string(),
    };
    view.record(stream, key).map(serde_json::from_slice).transpose().map_err(unreadable)
}
