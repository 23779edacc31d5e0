//! A request for one page of records.

use std::ops::Range;

use crate::{Record, StoreError, limits};

/// One page of records, 1,000 at most unless [`limit`](Self::limit) says otherwise.
///
/// Each page is consistent in itself. A page shorter than its limit is the last.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    stream: Option<String>,
    prefix: String,
    after: Option<Cursor>,
    reverse: bool,
    limit: usize,
}

#[derive(Clone, Debug)]
struct Cursor {
    key: String,
    /// Set only in a listing, where several streams may share the key.
    stream: Option<String>,
}

impl Scan {
    /// Scans one stream's records, listed or not, in the byte order of their keys.
    pub fn stream(name: impl Into<String>) -> Self {
        Self { stream: Some(name.into()), ..Self::listed() }
    }

    /// Scans the records of all streams that were last written with
    /// [`put_listed`](crate::Write::put_listed), by key and then by stream.
    pub fn listed() -> Self {
        Self { stream: None, prefix: String::new(), after: None, reverse: false, limit: 1000 }
    }

    /// Keeps only the keys that start with `prefix`.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Resumes past `record`, in the direction of the scan. The record need not exist any more.
    pub fn after(self, record: &Record) -> Self {
        let stream = self.stream.is_none().then(|| record.stream.clone());
        Self { after: Some(Cursor { key: record.key.clone(), stream }), ..self }
    }

    /// Resumes past every record with this key, in the direction of the scan.
    pub fn after_key(self, key: impl Into<String>) -> Self {
        Self { after: Some(Cursor { key: key.into(), stream: None }), ..self }
    }

    /// Scans in descending order.
    pub fn reverse(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Returns at most `limit` records. More than [`MAX_PAGE`](limits::MAX_PAGE) is refused.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// For backends: the stream to scan, or `None` for the listed records of all.
    pub fn stream_name(&self) -> Option<&str> {
        self.stream.as_deref()
    }

    /// For backends: whether the page starts from the end of the [`range`](Self::range).
    pub fn is_reverse(&self) -> bool {
        self.reverse
    }

    /// For backends: the most records to return.
    pub fn page_size(&self) -> usize {
        self.limit
    }

    /// For backends: the prefix and the cursor as one range of `(key, stream)`, in byte order.
    ///
    /// Its start is never past its end. In a scan of one stream, only the keys matter.
    pub fn range(&self) -> Range<(String, String)> {
        let mut start = (self.prefix.clone(), String::new());
        let mut end = (limits::past_prefix(&self.prefix), String::new());
        match &self.after {
            None => {}
            Some(Cursor { key, stream }) if self.reverse => {
                end = end.min((key.clone(), stream.clone().unwrap_or_default()));
            }
            Some(Cursor { key, stream: Some(stream) }) => {
                start = start.max((key.clone(), limits::successor(stream)))
            }
            Some(Cursor { key, stream: None }) => {
                start = start.max((limits::successor(key), String::new()))
            }
        }
        start.min(end.clone())..end
    }

    /// For backends: refuses a scan that breaks a [limit](limits).
    pub fn check(&self) -> Result<(), StoreError> {
        if let Some(stream) = &self.stream {
            limits::name("stream name", stream)?;
        }
        if let Some(Cursor { key, stream }) = &self.after {
            limits::text("cursor", key)?;
            limits::text("cursor", stream.as_deref().unwrap_or_default())?;
        }
        limits::text("prefix", &self.prefix)?;
        limits::page(self.limit)
    }
}
