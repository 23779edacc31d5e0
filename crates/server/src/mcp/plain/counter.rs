//! One agent's dealings with the gate, within its share. Nothing here decides anything.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use pawl_control::{Scalar, Values};
use pawl_gate::{
    Agent, Claiming, Error, Gate, Intent, Observation, Proposed, Refusal, Request, RequestId,
    Subject,
};
use pawl_protocol::reason::Reason;
use serde_json::Value;

use super::forms::{Call, Called, Change, Claim, Held, Passed, Renewal, Report, Told};
use crate::{
    Access, Links,
    mcp::{
        access::may_use,
        share::{Share, Space, lock},
    },
    refused::Refused,
};

/// Why an agent gets no answer.
#[derive(Debug)]
pub enum Fault {
    /// The gate refused.
    Refused(Refusal),
    /// Its store failed.
    Failed(Error),
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Fault> for Refused {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(refusal) => refusal.into(),
            Fault::Failed(error) => error.into(),
        }
    }
}

type Result<T> = std::result::Result<T, Fault>;

pub(in crate::mcp) enum Taken {
    Passed(Passed),
    Proposed(Box<Proposed>),
}

/// Answers one agent.
pub struct Counter {
    gate: Gate,
    agent: Agent,
    links: Links,
    pub(super) share: Arc<Share>,
    /// The room of the message that it is answering, and then that of the answer.
    pub(super) space: Mutex<Option<Space>>,
}

impl std::fmt::Debug for Counter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Counter").field("agent", &self.agent).finish_non_exhaustive()
    }
}

impl Counter {
    /// For an agent that has this process to itself.
    pub fn new(gate: &Gate, agent: &Agent, links: &Links) -> Self {
        Self::within(gate, agent, links, Arc::new(Share::new(1)))
    }

    pub(in crate::mcp) fn within(
        gate: &Gate,
        agent: &Agent,
        links: &Links,
        share: Arc<Share>,
    ) -> Self {
        Self {
            gate: gate.clone(),
            agent: agent.clone(),
            links: links.clone(),
            share,
            space: Mutex::default(),
        }
    }

    /// Checks a call, and passes or proposes it. `space` is the room of its arguments.
    pub(in crate::mcp) async fn take(
        &self,
        call: Call,
        is_held: bool,
        space: Option<Space>,
    ) -> Result<Taken> {
        let (
            Self { gate, agent, .. },
            Call { tool, arguments, rationale, request_id, run_by_caller },
        ) = (self, call);
        let policy = gate.active_policy().await??;
        let access = Access::of(&policy);
        let declared = access.tools_of(&policy, agent.name()).find(|it| it.name == tool);
        let declared = declared.ok_or_else(|| {
            let name = format!("{tool:?}");
            Reason::UnknownTool.because(format!(
                "the policy gives {} no tool {name:.140} under [tools]",
                agent.name()
            ))
        })?;
        if run_by_caller.is_some_and(|expected| expected != declared.is_run_by_caller) {
            let who = if declared.is_run_by_caller { "the agent" } else { "the gate" };
            return Err(Reason::NotClaimable
                .because(format!("the policy has {who} run {tool}; tell the user"))
                .into());
        }
        let (subject, mut arguments) = (Subject::Tool(tool.clone()), Value::Object(arguments));
        let turn = self.share.turn.lock().await;
        // An agent that runs the call may run what it sent, so that must be what is assessed.
        match declared.is_run_by_caller {
            true => declared.compiled().check(&arguments)?,
            false => declared.compiled().read(&mut arguments)?,
        }
        if policy.may_pass(&subject) && gate.passes(agent, &subject, &arguments).await?? {
            let json = arguments.to_string();
            drop((turn, arguments, space));
            let _place = self.share.passed.acquire().await;
            return passed(&tool, gate.pass(&policy, &subject, &json).await);
        }
        let secrets = declared.compiled().secrets(&arguments);
        let intent = Intent::call(tool, arguments).because(rationale.unwrap_or_default());
        let intent = secrets.into_iter().fold(intent, Intent::secret);
        let intent = request_id.into_iter().fold(intent, Intent::request_id);
        let intent = if is_held { intent.held() } else { intent };
        Ok(Taken::Proposed(Box::new(gate.propose_or_merge(agent, &intent).await??)))
    }

    /// Asks for a call.
    pub async fn call(&self, call: Call) -> Result<Called> {
        let space = lock(&self.space).take();
        Ok(match self.take(call, false, space).await? {
            Taken::Passed(passed) => Called::Passed(passed),
            Taken::Proposed(proposed) => Called::Asked(Box::new(self.tell_of(*proposed).await?)),
        })
    }

    pub(super) async fn change(
        &self,
        Change { scenario, values, rationale, request_id }: Change,
    ) -> Result<Told> {
        let policy = self.gate.active_policy().await??;
        let adapter =
            policy.scenario(&scenario).filter(|_| may_use(&policy, self.agent.name(), &scenario));
        let adapter =
            adapter.ok_or_else(|| Reason::NotFound.because("you have no such scenario"))?;
        let mut wanted = Values::default();
        for (name, value) in values {
            let field = adapter.field(&name).ok_or_else(|| {
                Reason::InvalidInput
                    .because(format!("{scenario} has no field {:.80}", format!("{name:?}")))
            })?;
            let value =
                value.as_str().map(|text| field.read(text)).or_else(|| Scalar::from_json(&value));
            let wrong = || {
                Refusal::new(
                    "INVALID_VALUE_TYPE",
                    format!("the value has the wrong type for {name}"),
                )
            };
            wanted = wanted.with(field.name(), value.ok_or_else(wrong)?);
        }
        let intent = Intent::values(scenario, wanted).because(rationale);
        let intent = request_id.into_iter().fold(intent, Intent::request_id);
        let proposed = {
            let _turn = self.share.turn.lock().await;
            self.gate.propose_or_merge(&self.agent, &intent).await??
        };
        self.tell_of(proposed).await
    }

    /// The request, once it has ended or can be claimed, or else after `patience`.
    pub async fn request(&self, id: &RequestId, patience: Duration) -> Result<Told> {
        let mut request = self.gate.own_request(&self.agent, id).await??;
        if !patience.is_zero() && request.status.is_waiting() {
            self.gate.wait(id, patience).await??;
            request = self.gate.own_request(&self.agent, id).await??;
        }
        self.tell(request).await
    }

    /// Claims a call that the agent runs.
    pub async fn claim(&self, id: &RequestId, Claim { renew, ticket }: Claim) -> Result<Held> {
        let how = ticket.into_iter().fold(Claiming::default(), Claiming::ticket);
        let how = if renew == Some(false) { how.unrenewed() } else { how };
        *lock(&self.space) = None;
        let _own_room = self.share.own_room().await;
        let claimed = self.gate.claim(&self.agent, id, &how).await??;
        Ok(Held {
            ticket: claimed.ticket,
            arguments: claimed.effect.arguments,
            effect_id: id.to_string(),
            lease_ms: claimed.lease.as_millis() as u64,
        })
    }

    pub(super) async fn renew(&self, id: &RequestId, Renewal { ticket }: Renewal) -> Result<Told> {
        self.tell(self.gate.renew(&self.agent, id, &ticket).await??).await
    }

    /// Reports an outcome. With no `id`, it is that of the claim under the agent's own ticket.
    pub async fn report(
        &self,
        id: Option<RequestId>,
        Report { ticket, status, result }: Report,
    ) -> Result<Told> {
        let id = match id {
            Some(id) => Some(id),
            None => self.gate.claimed_under(&self.agent, &ticket).await??,
        };
        let id = id.ok_or_else(|| {
            Reason::NotFound.because("you have claimed nothing under that ticket")
        })?;
        let request = {
            let _turn = self.share.turn.lock().await;
            self.gate.report(&self.agent, &id, &ticket, status, result).await??
        };
        self.tell(request).await
    }

    pub(super) async fn withdraw(&self, id: &RequestId) -> Result<Told> {
        self.gate.own_request(&self.agent, id).await??;
        self.tell(self.gate.withdraw(&self.agent, id).await??).await
    }

    async fn tell_of(&self, Proposed { request, is_merged, .. }: Proposed) -> Result<Told> {
        let merged_into = is_merged.then(|| request.id.clone());
        Ok(Told { merged_into, ..self.tell(request).await? })
    }

    async fn tell(&self, request: Request) -> Result<Told> {
        let (gate, id, mut result) = (&self.gate, &request.id, None);
        *lock(&self.space) = None;
        if request.attempts > 0 {
            let bulk = {
                let _turn = self.share.turn.lock().await;
                gate.result_bulk(id).await??
            };
            if !bulk.is_small() {
                let space = self.share.make_room(gate, bulk).await;
                *lock(&self.space) = Some(space);
            }
            result = gate.result(id).await??;
        }
        Ok(Told {
            url: self.links.request(gate.store(), id).await,
            merged_into: None,
            result,
            request,
        })
    }
}

fn passed(tool: &str, observation: Option<Observation>) -> Result<Taken> {
    let why = match observation {
        None => return Ok(Taken::Passed(Passed::Passed { run_by_caller: true, result: None })),
        Some(Observation::Done(result)) => {
            return Ok(Taken::Passed(Passed::Passed { run_by_caller: false, result }));
        }
        Some(
            Observation::NoEffect(why) | Observation::NotSubmitted(why) | Observation::Unknown(why),
        ) => why,
        Some(_) => "it answered with an error".into(),
    };
    Err(Reason::ToolError.because(format!("{tool} gave no result: {why:.400}")).into())
}
