//! What lets a call through with no vote of its own, and what is left of that.

use pawl_protocol::{
    format::keys::GRANTED,
    model::{Agent, Observation, Subject},
    refusal::Answer,
    step::{self, BudgetState, LiveGrant},
};
use pawl_store::Scan;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{driver::or_refuse, gate::Gate, policy::Policy};
use crate::error::Error;

/// Agents at a time. Each may have 200 grants.
const PAGE: usize = 50;

/// The live grants and the budgets, for a person to read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Allowances {
    /// The store's time.
    pub now_ms: i64,
    pub grants: Vec<LiveGrant>,
    pub budgets: Vec<BudgetState>,
}

impl Gate {
    #[doc(hidden)]
    pub async fn allowances(&self) -> Result<Answer<Allowances>, Error> {
        let (grants, budgets) =
            (or_refuse!(self.grants().await?), or_refuse!(self.budgets().await?));
        Ok(Ok(Allowances { now_ms: self.store().now().await?, grants, budgets }))
    }

    /// The grants that could cover a request now, by agent and age. An approver's
    /// [`Cancel`](crate::Act::Cancel) ends one.
    pub async fn grants(&self) -> Result<Answer<Vec<LiveGrant>>, Error> {
        let (mut grants, mut scan) = (Vec::new(), Scan::listed().prefix(GRANTED).limit(PAGE));
        loop {
            let page = self.store().records(&scan).await?;
            for record in &page {
                grants.extend(or_refuse!(
                    self.driver.take(|| step::grants(&record.key[GRANTED.len()..])).await?
                ));
            }
            let Some(last) = page.get(PAGE - 1) else { return Ok(Ok(grants)) };
            scan = scan.after(last);
        }
    }

    /// What is left of each budget, for each of the last fifty holders whose spending still counts.
    pub async fn budgets(&self) -> Result<Answer<Vec<BudgetState>>, Error> {
        self.driver.take(step::budgets).await
    }

    /// Whether a rule lets this call of a gated tool through with no request.
    #[doc(hidden)]
    pub async fn passes(
        &self,
        agent: &Agent,
        tool: &Subject,
        arguments: &Value,
    ) -> Result<Answer<bool>, Error> {
        self.driver.take(|| step::passes(agent, tool, arguments)).await
    }

    /// Makes a call that [passes](Self::passes) under `policy`. It gives nothing if the agent runs the tool.
    #[doc(hidden)]
    pub async fn pass(
        &self,
        policy: &Policy,
        tool: &Subject,
        arguments: &str,
    ) -> Option<Observation> {
        let outlet = policy.outlet(tool)?;
        if let Err(cause) = self.driver.setup().ready(outlet) {
            return Some(Observation::NotSubmitted(cause));
        }
        let answer = outlet.guarded(outlet.executor.pass(tool.name(), arguments)).await;
        Some(answer.unwrap_or_else(Observation::Unknown))
    }
}
