#![doc = include_str!("../README.md")]

mod canonical;
mod digest;
mod receipt;
#[cfg(feature = "ssh")]
pub mod ssh;
mod timestamp;
mod verify;

pub use canonical::{Atom, NotJson, canonical_json};
pub use digest::{Digest, InvalidDigest};
pub use receipt::{Chain, Checkpoint, Entry, Receipt};
pub use timestamp::{InvalidTimestamp, Timestamp};
pub use verify::{Broken, Fault, Verifier};
