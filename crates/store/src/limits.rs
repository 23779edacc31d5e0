//! The limits that every backend enforces, and the checks that a backend calls to do so.
//!
//! [`Read`](crate::Read), [`Commit`](crate::Commit) and [`Scan`](crate::Scan) have a `check` of
//! their own. Whatever breaks a limit is refused as [`Invalid`](crate::ErrorKind::Invalid).

use std::{ops::Range, time::Duration};

use crate::StoreError;

/// The most bytes in a stream name, key or queue name. None may be empty or hold a NUL.
pub const MAX_NAME_BYTES: usize = 1024;
/// The most bytes in a record's value or a log entry.
pub const MAX_VALUE_BYTES: usize = 16 << 20;
/// The most rows in a page or a lease, and the most queues that a lease names.
pub const MAX_PAGE: usize = 10_000;
/// The most streams plus records in a read, and the most streams plus changes in a commit.
pub const MAX_ITEMS: usize = 100_000;

/// Checks the arguments of [`Store::log`](crate::Store::log).
pub fn check_log(stream: &str, limit: usize) -> Result<(), StoreError> {
    name("stream name", stream)?;
    page(limit)
}

/// Checks the arguments of [`Store::streams`](crate::Store::streams), and gives the range of names
/// to list, in byte order. Its start is never past its end.
pub fn check_streams(
    prefix: &str,
    after: Option<&str>,
    limit: usize,
) -> Result<Range<String>, StoreError> {
    text("prefix", prefix)?;
    text("cursor", after.unwrap_or_default())?;
    page(limit)?;
    let end = past_prefix(prefix);
    let start = after.map(successor).unwrap_or_default().max(prefix.to_owned());
    Ok(start.min(end.clone())..end)
}

/// Checks the arguments of [`Store::lease`](crate::Store::lease), and gives the duration in
/// milliseconds, rounded up and capped at `i64::MAX`.
pub fn check_lease(queues: &[String], limit: usize, duration: Duration) -> Result<i64, StoreError> {
    at_most("queues in a lease", queues.len(), MAX_PAGE, "lease from fewer at a time")?;
    queues.iter().try_for_each(|queue| name("queue name", queue))?;
    page(limit)?;
    Ok(i64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX))
}

pub(crate) fn name(what: &str, name: &str) -> Result<(), StoreError> {
    if name.is_empty() {
        return Err(StoreError::invalid(format!(
            "a {what} is empty; give it at least one character"
        )));
    }
    text(what, name)
}

/// As [`name`], for a prefix or cursor, which may be empty.
pub(crate) fn text(what: &str, text: &str) -> Result<(), StoreError> {
    at_most(format_args!("bytes in a {what}"), text.len(), MAX_NAME_BYTES, "shorten it")?;
    if text.contains('\0') {
        return Err(StoreError::invalid(format!(
            "the {what} {text:?} holds a NUL; remove or escape it"
        )));
    }
    Ok(())
}

pub(crate) fn value(bytes: &[u8]) -> Result<(), StoreError> {
    at_most("bytes in a value", bytes.len(), MAX_VALUE_BYTES, "split it")
}

pub(crate) fn page(limit: usize) -> Result<(), StoreError> {
    at_most("rows in a page", limit, MAX_PAGE, "ask for several smaller pages")
}

pub(crate) fn items(what: &str, count: usize) -> Result<(), StoreError> {
    at_most(what, count, MAX_ITEMS, "split the work")
}

fn at_most(
    what: impl std::fmt::Display,
    count: usize,
    most: usize,
    advice: &str,
) -> Result<(), StoreError> {
    if count > most {
        return Err(StoreError::invalid(format!(
            "{count} {what} is over the limit of {most}; {advice}"
        )));
    }
    Ok(())
}

/// The least name that sorts after `name`, given that none holds a NUL.
pub(crate) fn successor(name: &str) -> String {
    format!("{name}\u{1}")
}

/// A bound above every name that starts with `prefix`, and below every later one. The greatest
/// character, repeated past the longest name, outranks any ending.
pub(crate) fn past_prefix(prefix: &str) -> String {
    prefix.to_owned() + &"\u{10FFFF}".repeat(MAX_NAME_BYTES / char::MAX.len_utf8() + 1)
}
