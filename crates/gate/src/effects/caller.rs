//! Calls that agents run themselves.

use std::time::Duration;

use pawl_protocol::{
    model::{Agent, Effect, Outcome, Request, RequestId},
    refusal::Answer,
    step::caller::{self as step, Report, Taken},
};
use serde_json::Value;

use super::{driver::or_refuse, gate::Gate};
use crate::error::Error;

/// How an agent claims. By default it gets a random ticket, and must renew within each lease.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Claiming {
    ticket: Option<String>,
    is_unrenewed: bool,
}

impl Claiming {
    /// Nobody will renew the claim, so it lasts the tool's timeout.
    pub fn unrenewed(self) -> Self {
        Self { is_unrenewed: true, ..self }
    }

    /// The agent's own ticket, by which alone it can [find](Gate::claimed_under) the request again.
    pub fn ticket(self, ticket: impl Into<String>) -> Self {
        Self { ticket: Some(ticket.into()), ..self }
    }
}

/// The right to run one call, once.
#[derive(Debug)]
#[non_exhaustive]
pub struct Claimed {
    /// What to renew and report with.
    pub ticket: String,
    /// The arguments that were approved, and the id to give the target as an idempotency key.
    pub effect: Effect,
    /// If the agent is silent for this long, the request is `unknown`.
    pub lease: Duration,
}

/// For agents that [run a tool themselves](crate::Tool::run_by_caller).
impl Gate {
    /// Gives an approved call to its agent, after all the checks that a dispatcher would make. Of any
    /// number of claims one succeeds. After an error nothing may be run: the claim may be lost.
    pub async fn claim(
        &self,
        agent: &Agent,
        id: &RequestId,
        how: &Claiming,
    ) -> Result<Answer<Claimed>, Error> {
        let ticket = how.ticket.clone().unwrap_or_else(|| self.driver.setup().nonce());
        let (is_indexed, renews, mut room) = (how.ticket.is_some(), !how.is_unrenewed, None);
        loop {
            let claiming = step::Claiming {
                agent,
                ticket: &ticket,
                is_indexed,
                renews,
                has_room: room.is_some(),
            };
            match or_refuse!(self.driver.take(|| step::claim(id, claiming)).await?) {
                Taken::Claimed(effect, ms) => {
                    return Ok(Ok(Claimed {
                        ticket,
                        effect,
                        lease: Duration::from_millis(ms.unsigned_abs()),
                    }));
                }
                Taken::MakeRoom(bulk) => room = Some(self.make_room(bulk).await),
                Taken::Ended => {}
            }
        }
    }

    /// The request that `agent` last claimed under a [ticket of its own](Claiming::ticket).
    pub async fn claimed_under(
        &self,
        agent: &Agent,
        ticket: &str,
    ) -> Result<Answer<Option<RequestId>>, Error> {
        self.driver.take(|| step::claimed_under(agent, ticket)).await
    }

    /// Keeps a claim for one more lease. One that has run out stays so, and its request `unknown`.
    pub async fn renew(
        &self,
        agent: &Agent,
        id: &RequestId,
        ticket: &str,
    ) -> Result<Answer<Request>, Error> {
        or_refuse!(self.driver.take(|| step::renew(agent, id, ticket)).await?);
        self.own_request(agent, id).await
    }

    /// Takes the agent's word for what came of its claim, however late, and only the first time. That
    /// never leads to another attempt.
    pub async fn report(
        &self,
        agent: &Agent,
        id: &RequestId,
        ticket: &str,
        outcome: Outcome,
        result: Option<Value>,
    ) -> Result<Answer<Request>, Error> {
        let report = Report::new(outcome, result);
        or_refuse!(self.driver.take(|| step::report(agent, id, ticket, &report)).await?);
        self.own_request(agent, id).await
    }
}
