//! The gate as a hook uses it: in this process, or through `--server`.

use std::{path::Path, time::Duration};

use pawl_config::Config;
use pawl_gate::{Agent, RequestId};
use pawl_server::{
    Links,
    plain::{Call, Called, Claim, Counter, Held, Report, Told},
};

use crate::{
    failure::{Failure, Result},
    home::Settle,
    remote::AgentsDoor,
    session::Session,
};

/// Below what proxies allow a silent answer.
const LONGEST_POLL: Duration = Duration::from_secs(25);

pub enum Way {
    Here(Box<(Counter, Session)>),
    Remote(AgentsDoor),
}

impl Way {
    /// A store that is missing may have been deleted to get rid of its policy, so none is made.
    pub async fn open(config: &Path, server: Option<String>, agent: &str) -> Result<Self> {
        if let Some(origin) = server {
            return Ok(Self::Remote(AgentsDoor::new(origin)?));
        }
        let session = Session::existing_for_use(Config::load(config)?, Settle::Never).await?;
        let session = session.ok_or_else(|| {
            Failure::Usage(
                "its store is missing or new; a person must run pawl apply-policy".into(),
            )
        })?;
        let (agent, links) = (Agent::unverified(agent), Links::new(session.config.public_url()));
        Ok(Self::Here(Box::new((Counter::new(&session.gate.brief(), &agent, &links), session))))
    }

    pub async fn call(&self, call: Call) -> Result<Called> {
        match self {
            Self::Here(it) => Ok(it.0.call(call).await?),
            Self::Remote(it) => it.post(&["calls"], &call).await,
        }
    }

    pub async fn wait(&self, id: &RequestId, patience: Duration) -> Result<Told> {
        match self {
            Self::Here(it) => Ok(it.0.request(id, patience).await?),
            Self::Remote(it) => {
                let query = [("wait_ms", patience.min(LONGEST_POLL).as_millis() as u64 + 1)];
                it.get(&["requests", &id.to_string()], &query).await
            }
        }
    }

    pub async fn claim(&self, id: &RequestId, claim: Claim) -> Result<Held> {
        match self {
            Self::Here(it) => Ok(it.0.claim(id, claim).await?),
            Self::Remote(it) => it.post(&["requests", &id.to_string(), "claim"], &claim).await,
        }
    }

    pub async fn report(&self, report: Report) -> Result<Told> {
        match self {
            Self::Here(it) => Ok(it.0.report(None, report).await?),
            Self::Remote(it) => it.post(&["outcomes"], &report).await,
        }
    }

    /// Gives notifications a moment to leave.
    pub async fn finish(&self) {
        if let Self::Here(it) = self {
            it.1.notifier.finish().await;
        }
    }
}
