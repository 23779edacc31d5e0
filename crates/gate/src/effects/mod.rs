//! Requests, approvals and dispatch.
//!
//! `model` and `policy` are the vocabulary. `tx` holds every rule, as pure transactions over the
//! `records` and the `journal`; `workflow` ties an effect to the reference loop. `gate` runs those
//! transactions on a store, and `dispatcher` and `worker` call the executors between them.

mod bulk;
mod dispatcher;
#[cfg(feature = "ssh")]
pub mod evidence;
mod executor;
mod gate;
mod journal;
mod model;
mod outline;
mod outliving;
mod policy;
mod records;
mod refusal;
#[cfg(feature = "ssh")]
pub mod ssh;
pub mod text;
mod tx;
mod worker;
mod workflow;

pub use bulk::{Bulk, Room, Rooms};
pub use dispatcher::Dispatcher;
pub use executor::{Claim, Effect, Executor, Finding, Observation, Target};
pub use gate::{
    Gate,
    activate::Activation,
    builder::GateBuilder,
    list::{Filter, Page},
    log::LogRow,
    overview::{Observed, Overview, ScenarioState},
};
pub use model::{
    id::{RequestId, Subject},
    request::{Basis, Moment, Repeat, Request, Status},
    statement::{Agent, Content, Draft, Kind, Motion, Requester, Statement},
    vote::{Act, Asserted, SignedVote, Verifier, Vote},
};
pub use policy::{
    Policy,
    builder::{PolicyBuilder, PolicyError},
    subjects::{CallQuestion, Scenario, Tool},
    terms::{Approval, Limits},
};
pub use refusal::{Answer, Refusal};
pub use tx::propose::Intent;
