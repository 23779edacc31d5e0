#![doc = include_str!("../README.md")]

mod commit;
mod error;
pub mod limits;
#[cfg(feature = "memory")]
mod memory;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod poll;
#[cfg(feature = "postgres")]
mod postgres;
mod read;
mod rows;
mod scan;
mod settle;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
#[cfg(feature = "testkit")]
pub mod testkit;

/// For implementing [`Store`].
pub use async_trait::async_trait;
pub use commit::{Change, Commit, Write};
pub use error::{CommitError, ErrorKind, StoreError};
#[cfg(feature = "memory")]
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use read::{Read, View};
pub use rows::{Due, LogEntry, Record, StreamInfo};
pub use scan::Scan;
pub use settle::settle;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use store::Store;

/// The system's time, in milliseconds since the Unix epoch.
#[cfg(any(feature = "memory", feature = "sqlite"))]
fn system_time() -> i64 {
    let millis = |span: std::time::Duration| i64::try_from(span.as_millis()).unwrap_or(i64::MAX);
    std::time::UNIX_EPOCH.elapsed().map_or_else(|before| -millis(before.duration()), millis)
}
