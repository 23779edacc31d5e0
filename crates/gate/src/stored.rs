//! How the engine's state lies in a stream, and how a commit is seen through.

use pawl_control::{
    Change,
    engine::{Delta, Plan, Records, Request},
    op::Operation,
};
use pawl_store::{Commit, CommitError, Read, Store, View, Write};
use serde::{Serialize, de::DeserializeOwned};

use crate::error::Error;

/// The key of the one record that every operation on a stream reads.
pub(crate) const HEAD: &str = "head";
pub(crate) const CHANGES: &str = "change/";
/// How many rows a scan takes at a time.
pub(crate) const PAGE: usize = 500;

pub(crate) fn change_key(id: &str) -> String {
    [CHANGES, id].concat()
}

fn request_key(id: &str) -> String {
    ["request/", id].concat()
}

#[expect(
    clippy::expect_used,
    reason = "stored types have only string keys, and a vector takes any write"
)]
pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    serde_json::to_writer(&mut bytes, value).expect("a stored type has a JSON form");
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(
    stream: &str,
    key: &str,
    bytes: &[u8],
) -> Result<T, Error> {
    let unreadable = |cause| Error::Unreadable { stream: stream.into(), key: key.into(), cause };
    // Checked whole, it need not be checked string by string.
    let text = str::from_utf8(bytes).map_err(|error| unreadable(error.to_string()))?;
    serde_json::from_str(text).map_err(|error| unreadable(error.to_string()))
}

pub(crate) fn load<T: DeserializeOwned>(
    view: &View,
    stream: &str,
    key: &str,
) -> Result<Option<T>, Error> {
    view.record(stream, key).map(|bytes| decode(stream, key, bytes)).transpose()
}

/// Whether the commit was applied. If not, it met a conflict: read and decide again.
pub(crate) async fn try_commit(store: &dyn Store, commit: &Commit) -> Result<bool, Error> {
    is_applied(pawl_store::settle(store, commit).await)
}

pub(crate) fn is_applied(settled: Result<(), CommitError>) -> Result<bool, Error> {
    match settled {
        Ok(()) => Ok(true),
        Err(CommitError::Conflict) => Ok(false),
        Err(CommitError::NotWritten(cause)) => Err(Error::Store(cause)),
        Err(CommitError::Unknown(cause)) => Err(Error::Unsettled(cause)),
    }
}

/// The keys of the records that one plan needs.
pub(crate) struct Wanted {
    request: Option<String>,
    change: Option<String>,
}

impl Wanted {
    pub(crate) fn by(plan: &Plan<'_, impl Operation>) -> Self {
        Self {
            request: plan.request_key().map(request_key),
            change: plan.change_key().map(change_key),
        }
    }

    pub(crate) fn add_to(&self, read: Read, stream: &str) -> Read {
        self.request.iter().chain(&self.change).fold(read, |read, key| read.record(stream, key))
    }

    pub(crate) fn find(&self, view: &View, stream: &str) -> Result<Found, Error> {
        Ok(Found {
            request: self.request.as_ref().map_or(Ok(None), |key| load(view, stream, key))?,
            change: self.change.as_ref().map_or(Ok(None), |key| load(view, stream, key))?,
        })
    }
}

/// Those records, where they exist.
pub(crate) struct Found {
    request: Option<Request>,
    change: Option<Change>,
}

impl Records for Found {
    fn request(&self, id: &str) -> Option<&Request> {
        self.request.as_ref().filter(|request| request.id() == id)
    }

    fn change(&self, id: &str) -> Option<&Change> {
        self.change.as_ref().filter(|change| change.id() == id)
    }
}

/// Puts the delta's records. Its head goes wherever the caller keeps that.
pub(crate) fn put_records(write: &mut Write, delta: &Delta) {
    if let Some(request) = &delta.request {
        write.put(request_key(request.id()), encode(request));
    }
    if let Some(change) = &delta.change {
        write.put(change_key(change.id()), encode(change));
    }
}
