//! Requests, approvals and dispatch. Every rule is a step of `pawl-protocol`; here they meet the world.
//!
//! `gate` is the public face. `driver` takes a step on the store until it commits, and `dispatcher`
//! and `worker` call the executors between steps.

mod activate;
mod builder;
mod chains;
mod dispatcher;
mod driver;
#[cfg(feature = "ssh")]
pub mod evidence;
mod executor;
mod gate;
mod list;
mod locks;
mod memo;
mod outliving;
mod overview;
mod policy;
mod presence;
mod reading;
mod reload;
mod rooms;
mod setup;
mod subjects;
#[cfg(feature = "testkit")]
pub mod testkit;
mod worker;

pub use builder::GateBuilder;
pub use chains::LogRow;
pub use dispatcher::Dispatcher;
pub use executor::{Claim, Executor, Target};
pub use gate::Gate;
pub use list::{Filter, Page};
pub use overview::{Observed, Overview};
#[cfg(feature = "ssh")]
pub use pawl_protocol::ssh;
pub use pawl_protocol::{
    model::{
        Act, Agent, Asserted, Basis, Content, Draft, Effect, Finding, Intent, Kind, Moment, Motion,
        Observation, Repeat, Request, RequestId, Requester, SignedVote, Statement, Status, Subject,
        Verifier, Vote,
    },
    policy::{Approval, CallQuestion, Limits, PolicyError},
    refusal::{Answer, Refusal},
    step::{Activation, Proposed, ScenarioState},
    text,
};
pub use policy::{Policy, PolicyBuilder};
pub use rooms::{Room, Rooms};
pub use subjects::{Scenario, Tool};
