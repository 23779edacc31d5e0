//! The vocabulary: what agents ask, what approvers see and sign, and what executors are given.

pub(crate) mod amount;
pub(crate) mod arguments;
pub(crate) mod batch;
pub(crate) mod effect;
pub(crate) mod grant;
pub(crate) mod id;
pub(crate) mod intent;
pub mod likeness;
pub(crate) mod order;
pub(crate) mod outline;
pub(crate) mod preview;
pub(crate) mod request;
pub(crate) mod statement;
pub(crate) mod vote;

pub use amount::Amount;
pub use batch::Batch;
pub use effect::{Effect, Finding, Observation, Outcome, drift};
pub use grant::{Grant, GrantScope};
pub use id::{RequestId, Subject, check_name, check_subject};
pub use intent::{CheckedIntent, Intent, OWN_ID};
pub use outline::{Detail, Outline};
pub use preview::{Preview, PreviewAnswer, PreviewCall};
pub use request::{Basis, Moment, Repeat, Request, Status};
pub use statement::{
    Agent, Content, Draft, Kind, Motion, Requester, Statement, bound_of, session_of,
};
pub use vote::{Act, Asserted, SignedVote, Verifier, Vote};
