//! Requests, approvals and dispatch. Every rule is a step of `pawl-protocol`; here they meet the world.
//!
//! `gate` is the public face. `driver` takes a step on the store until it commits, if it can
//! by `sharing` a commit with others, and `dispatcher` and `worker` call the executors between steps.

mod activate;
mod allowances;
mod builder;
mod caller;
mod chains;
mod dispatcher;
mod driver;
mod erasure;
#[cfg(feature = "ssh")]
pub mod evidence;
mod executor;
mod filter;
mod gate;
mod groups;
mod layers;
mod list;
mod locks;
mod memory;
mod meter;
mod outliving;
mod outlook;
mod overview;
mod policy;
mod presence;
mod reading;
mod rehearse;
mod reload;
mod restore;
mod rooms;
mod setup;
mod sharing;
mod subjects;
mod surfaces;
#[cfg(feature = "testkit")]
pub mod testkit;
mod worker;

#[doc(hidden)]
pub use allowances::Allowances;
pub use builder::GateBuilder;
pub use caller::{Claimed, Claiming};
pub use chains::LogRow;
pub use dispatcher::Dispatcher;
#[doc(hidden)]
pub use erasure::{Erasable, Leftover, Selection};
pub use executor::{Claim, Executor, Target};
pub use filter::Filter;
pub use gate::Gate;
pub use list::Page;
#[doc(hidden)]
pub use meter::{Counts, Latencies};
#[doc(hidden)]
pub use outlook::Outlook;
pub use overview::{Observed, Overview};
#[cfg(feature = "ssh")]
pub use pawl_protocol::ssh;
pub use pawl_protocol::{
    format::Freeze,
    model::{
        Act, Agent, Amount, Asserted, Basis, Content, Draft, Effect, Finding, Grant, GrantScope,
        Intent, Kind, Moment, Motion, Observation, Outcome, Preview, Repeat, Request, RequestId,
        Requester, SignedVote, Statement, Status, Subject, Verifier, Vote,
    },
    policy::{Approval, Budget, CallQuestion, Limits, PolicyError},
    refusal::{Answer, Refusal},
    step::{Activation, BudgetState, LiveGrant, Proposed, ScenarioState},
    text,
};
pub use policy::{Policy, PolicyBuilder};
pub use rooms::{Room, Rooms};
pub use subjects::{Scenario, Tool};
