//! One tool of an upstream, as an executor.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, Mutex, Weak},
};

use pawl_control::Cause;
use pawl_gate::{Claim, Effect, Executor, Observation, Room, Target, async_trait};
use pawl_protocol::{
    model::{PreviewAnswer, PreviewCall},
    step::Route,
};
use serde_json::Value;
use tokio::sync::{OnceCell, OwnedSemaphorePermit};

use super::{
    STARTUP, Session,
    address::Address,
    connection::Connection,
    fault::Fault,
    lock,
    result::{self, words},
    switchboard::Party,
};
use crate::{http::shown, wire::MARGIN};

/// One tool of an [`Upstream`](super::Upstream), as an executor. Its input schema is its interface, so
/// a change to that makes waiting requests stale.
#[derive(Clone)]
pub struct UpstreamTool {
    session: Session,
    name: String,
    /// The connection on which the interface was last read. No other may take the call.
    checked: Arc<Mutex<Weak<Connection>>>,
    /// What the result takes, until the gate has stored it and drops this attempt's executor.
    reply_room: Arc<Mutex<Room>>,
    /// For a session that serves one attempt only: its place among the few that may be open.
    fresh: Option<Arc<OnceCell<OwnedSemaphorePermit>>>,
    /// The number of the only connection that it may use, if it is bound to one.
    bound: Option<u64>,
}

impl UpstreamTool {
    pub(super) fn new(session: Session, name: String) -> Self {
        let (checked, reply_room) = Default::default();
        Self { session, name, checked, reply_room, fresh: None, bound: None }
    }

    async fn list(&self) -> Result<(Arc<Connection>, Arc<[Value]>), Cause> {
        if let Some(number) = self.bound {
            let connection = self.session.state.numbered(number).ok_or("its session is gone")?;
            return Ok(self.session.list_on(connection).await?);
        }
        if let Some(place) = &self.fresh {
            let places = self.session.upstream.sessions.fresh.clone();
            place.get_or_try_init(|| places.acquire_owned()).await?;
        }
        Ok(self.session.list().await?)
    }
}

#[async_trait]
impl Executor for UpstreamTool {
    fn target(&self) -> Target {
        let upstream = &self.session.upstream;
        let target = |at: String| {
            Target::new(format!("tool {} of {at:.1800}", self.name))
                .timeout(upstream.timeout.saturating_add(STARTUP + MARGIN))
        };
        match &upstream.address {
            Address::Command(program) => target(program.description()).local(),
            Address::Url(url, _) => target(shown(url)),
        }
        .settings(&upstream.settings())
    }

    fn ready(&self) -> Result<(), Cause> {
        Ok(self.session.upstream.address.ready()?)
    }

    fn session(&self, route: Route) -> Option<Arc<dyn Executor>> {
        let upstream = &self.session.upstream;
        let on = |session| Self::new(session, self.name.clone());
        let unused = || Session::new(upstream.clone(), Arc::default());
        Some(Arc::new(match route {
            Route::Bound(number) => {
                let session = upstream.session_numbered(number).unwrap_or_else(unused);
                Self { bound: Some(number), ..on(session) }
            }
            Route::Common if !upstream.is_stateful => on(upstream.common()),
            Route::Common | Route::Fresh => Self { fresh: Some(Arc::default()), ..on(unused()) },
        }))
    }

    fn is_session_gone(&self) -> bool {
        self.bound.is_some_and(|number| self.session.state.numbered(number).is_none())
    }

    async fn interface(&self) -> Result<Option<Value>, Cause> {
        let (connection, tools) = self.list().await?;
        *lock(&self.checked) = Arc::downgrade(&connection);
        // A tool that is gone has changed too.
        let tool = tools.iter().find(|tool| tool["name"] == *self.name);
        Ok(Some(tool.map(|tool| tool["inputSchema"].clone()).unwrap_or_default()))
    }

    async fn preview(&self, call: &PreviewCall) -> Result<PreviewAnswer, Cause> {
        let checked = lock(&self.checked).upgrade();
        let connection = match checked {
            Some(connection) => connection,
            None => self.list().await?.0,
        };
        let arguments = call.arguments.as_object().map(Cow::Borrowed).unwrap_or_default();
        let parcel = self.session.pack(&connection, &call.tool, arguments);
        let answer = self.session.send(&connection, &call.tool, parcel, Party::Gate).await;
        let (result, _room) = answer.map_err(|fault| fault.to_string())?;
        Ok(PreviewAnswer { text: result::text(&result), is_error: result["isError"] == true })
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        let checked = lock(&self.checked).upgrade();
        let Some(connection) = checked.filter(|connection| connection.is_usable()) else {
            return Observation::NotSubmitted("the upstream went away before the call".into());
        };
        let arguments = effect.arguments.as_object().map(Cow::Borrowed).unwrap_or_default();
        let parcel = self.session.pack(&connection, &self.name, arguments).of_effect();
        let party = Party::Effect(effect.id.clone());
        let result = match self.session.send(&connection, &self.name, parcel, party).await {
            Ok((result, room)) => {
                *lock(&self.reply_room) = room;
                result
            }
            Err(fault) if fault.is_lost_further_on() => {
                return Observation::Unknown(format!("the upstream says: {fault}"));
            }
            Err(fault @ Fault::Refused(_)) => words(&fault.to_string(), true),
            Err(fault @ Fault::Unkept { is_error: Some(is_error), .. }) => {
                words(&fault.to_string(), is_error)
            }
            Err(fault @ Fault::Unreached) => return Observation::NotSubmitted(fault.to_string()),
            // MCP has a server check the credentials before it reads the message.
            Err(fault @ Fault::Status(401 | 403)) => {
                return Observation::NoEffect(format!(
                    "{fault}: it refuses the gate's credentials"
                ));
            }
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
