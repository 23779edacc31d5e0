//! Every decision of the gate, as a [`Step`]. There is a file for each family.

mod activate;
mod call;
pub mod caller;
mod carry;
mod claim;
mod clock;
mod granting;
mod held;
mod interface;
mod motion;
mod outlook;
mod plan;
mod propose;
mod read;
mod report;
mod restored;
mod spending;
mod vote;

pub use activate::{Activation, Candidate, activate};
pub use call::{Previewed, passes};
pub use claim::{Inspect, Inspection, Next, Worker, approve_and_claim, is_live, next, renew};
pub use clock::{SLACK_MS, rewind};
pub use granting::{LiveGrant, grants};
pub use held::hand_over;
pub use interface::{declare_interface, is_declared};
pub use motion::{draft, submit};
pub use outlook::{Foreseen, foresee};
pub use plan::{Decision, Step};
pub use propose::{Proposed, Proposing, Taken, propose, withdraw};
pub use read::{
    ScenarioState, approvals, erase, own_request, request, result, result_bulk, scenario,
};
pub use report::{Evidence, Sequel, report};
pub use restored::restored;
pub use spending::{BudgetState, budgets};
pub use vote::{Voted, freeze, vote};

pub use crate::{session::Route, transaction::Command, turn::Queue};
