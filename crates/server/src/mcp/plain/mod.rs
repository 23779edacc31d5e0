//! For agents that speak no MCP. The `counter` answers the `forms`: to `routes` under `/agent/v1`, and
//! to the command in its own process. `openapi` describes those routes.

mod counter;
mod forms;
mod openapi;
mod routes;

pub(super) use counter::Taken;
pub use counter::{Counter, Fault};
pub use forms::{Call, Called, Change, Claim, Held, Passed, Renewal, Report, Told};
pub(super) use routes::routes;
