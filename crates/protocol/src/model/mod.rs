//! The vocabulary: what agents ask, what approvers see and sign, and what executors are given.

pub(crate) mod arguments;
pub(crate) mod effect;
pub(crate) mod id;
pub(crate) mod intent;
pub(crate) mod order;
pub(crate) mod outline;
pub(crate) mod request;
pub(crate) mod statement;
pub(crate) mod vote;

pub use effect::{Effect, Finding, Observation};
pub use id::{RequestId, Subject, check_name, check_subject};
pub use intent::{CheckedIntent, Intent, OWN_ID};
pub use outline::{Detail, Outline};
pub use request::{Basis, Moment, Repeat, Request, Status};
pub use statement::{Agent, Content, Draft, Kind, Motion, Requester, Statement, session_of};
pub use vote::{Act, Asserted, SignedVote, Verifier, Vote};
