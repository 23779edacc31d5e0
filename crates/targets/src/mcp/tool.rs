//! One tool of an upstream, as an executor.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use pawl_control::Cause;
use pawl_gate::{Claim, Effect, Executor, Observation, Room, Target, async_trait};
use serde_json::Value;
use tokio::sync::{OnceCell, OwnedSemaphorePermit};

use super::{
    STARTUP, Upstream,
    address::Address,
    connection::{Connection, Fault},
    words,
};
use crate::{http::shown, wire::MARGIN};

/// One tool of an [`Upstream`], as an executor. Its input schema is its interface, so a change to
/// that makes waiting requests stale.
#[derive(Clone)]
pub struct UpstreamTool {
    upstream: Upstream,
    name: String,
    /// The connection on which the interface was last read. No other may take the call.
    checked: Arc<Mutex<Weak<Connection>>>,
    /// What the result takes, until the gate has stored it and drops this attempt's executor.
    reply_room: Arc<Mutex<Room>>,
    /// For a session that serves one attempt only: its place among the few that may be open.
    fresh: Option<Arc<OnceCell<OwnedSemaphorePermit>>>,
}

impl UpstreamTool {
    pub(super) fn new(upstream: Upstream, name: String) -> Self {
        Self { upstream, name, checked: Arc::default(), reply_room: Arc::default(), fresh: None }
    }
}

#[async_trait]
impl Executor for UpstreamTool {
    fn target(&self) -> Target {
        let target = |at: String| {
            Target::new(format!("tool {} of {at:.1800}", self.name))
                .timeout(self.upstream.timeout.saturating_add(STARTUP + MARGIN))
        };
        match &self.upstream.address {
            Address::Command(program) => target(program.description()).local(),
            Address::Url(url, _) => target(shown(url)),
        }
        .settings(&self.upstream.address.settings())
    }

    fn ready(&self) -> Result<(), Cause> {
        self.upstream.ready()
    }

    fn session(&self, fresh: bool) -> Option<Arc<dyn Executor>> {
        let mut tool = Self::new(self.upstream.clone(), self.name.clone());
        if fresh {
            tool.upstream.slot = Arc::default();
            tool.fresh = Some(Arc::default());
        }
        Some(Arc::new(tool))
    }

    async fn interface(&self) -> Result<Option<Value>, Cause> {
        if let Some(place) = &self.fresh {
            place.get_or_try_init(|| self.upstream.fresh_sessions.clone().acquire_owned()).await?;
        }
        let (connection, tools) = self.upstream.list().await?;
        *self.checked.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&connection);
        // A tool that is gone has changed too.
        let tool = tools.iter().find(|tool| tool["name"] == *self.name);
        Ok(Some(tool.map(|tool| tool["inputSchema"].clone()).unwrap_or_default()))
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        let checked = self.checked.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
        let Some(connection) = checked.filter(|connection| connection.is_usable()) else {
            return Observation::NotSubmitted("the upstream went away before the call".into());
        };
        let arguments = effect.arguments.as_object().map(Cow::Borrowed).unwrap_or_default();
        let parcel = self.upstream.pack(&connection, &self.name, arguments).of_effect();
        let result = match self.upstream.send(&connection, &self.name, parcel).await {
            Ok((result, room)) => {
                *self.reply_room.lock().unwrap_or_else(PoisonError::into_inner) = room;
                result
            }
            Err(fault @ Fault::TooLarge { is_error: Some(is_error), .. }) => {
                words(&fault.to_string(), is_error)
            }
            Err(fault @ Fault::Unreached) => return Observation::NotSubmitted(fault.to_string()),
            Err(fault) => return Observation::Unknown(fault.to_string()),
        };
        match result["isError"] == true {
            true => Observation::Errored(result),
            false => Observation::Done(Some(result)),
        }
    }
}

impl fmt::Debug for UpstreamTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UpstreamTool").field("name", &self.name).finish_non_exhaustive()
    }
}
