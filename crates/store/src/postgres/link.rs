//! The pool of connections: one statement at a time, a bound on every wait, and what a failure means.

use std::{error::Error as _, iter, sync::Arc, time::Duration};

use deadpool_postgres::{
    Hook, HookError, Manager, ManagerConfig, Object, Pool, PoolError, RecyclingMethod, Runtime,
};
use tokio::time::timeout;
use tokio_postgres::{Error, Row, error::SqlState};

use super::{
    session::{self, Param, Sessions},
    url,
};
use crate::{CommitError, ErrorKind, StoreError};

const CONNECTIONS: usize = 16;
/// How long to wait for a new connection to be ready.
const OPENING: Duration = Duration::from_secs(10);
/// How long to wait for a free connection, and then for an answer.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) struct Link {
    pool: Pool,
    sessions: Arc<Sessions>,
}

pub(super) struct Failure {
    error: StoreError,
    /// Whether the statement may have committed, or may yet.
    in_doubt: bool,
}

impl Link {
    pub fn new(url: &str) -> Result<Self, StoreError> {
        let (mut config, tls) = url::parse(url)?;
        let sessions = Arc::new(Sessions::new(&mut config)?);
        let adopting = Arc::clone(&sessions);
        let adopt = Hook::async_fn(move |client, _| {
            let sessions = Arc::clone(&adopting);
            Box::pin(async move {
                let done = timeout(OPENING, sessions.adopt(client)).await;
                done.map_err(|_| HookError::message("no answer"))?.map_err(HookError::Backend)
            })
        });
        // This sends nothing between two uses. Cleaning a connection would undo its settings.
        let recycling = ManagerConfig { recycling_method: RecyclingMethod::Fast };
        let pool = Pool::builder(Manager::from_config(config, tls, recycling))
            .runtime(Runtime::Tokio1)
            .max_size(CONNECTIONS)
            .wait_timeout(Some(PATIENCE))
            .create_timeout(Some(OPENING))
            .post_create(adopt)
            .build()
            .map_err(|error| unavailable(&error.to_string()))?;
        Ok(Self { pool, sessions })
    }

    /// Runs one statement that only reads, in one round trip once it is prepared.
    pub async fn query(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>, Failure> {
        let client = self.client().await?;
        if !self.sessions.are_shared() {
            return self.prepared(client, sql, params).await;
        }
        let answer = timeout(PATIENCE, session::query_shared(&client, sql, params)).await.ok();
        self.judge(client, answer)
    }

    /// Calls a procedure that commits by itself, and takes the format as `$1`.
    pub async fn call(&self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>, Failure> {
        let client = self.client().await?;
        if !self.sessions.are_shared() {
            return self.prepared(client, sql, params).await;
        }
        let answer = timeout(PATIENCE, session::call_shared(&client, sql, params)).await.ok();
        self.judge(client, answer)
    }

    /// Runs several statements as one transaction.
    pub async fn script(&self, sql: &str) -> Result<(), Failure> {
        let client = self.client().await?;
        let answer = timeout(PATIENCE, session::script(&client, sql)).await.ok();
        self.judge(client, answer)
    }

    async fn prepared(
        &self,
        client: Object,
        sql: &str,
        params: &[Param<'_>],
    ) -> Result<Vec<Row>, Failure> {
        let (values, types): (Vec<_>, Vec<_>) = params.iter().cloned().unzip();
        let mut sent = false;
        let work = async {
            let statement = client.prepare_typed_cached(sql, &types).await?;
            sent = true;
            client.query(&statement, &values).await
        };
        let answer = timeout(PATIENCE, work).await.ok();
        self.judge(client, answer)
            .map_err(|failure| Failure { in_doubt: sent && failure.in_doubt, ..failure })
    }

    async fn client(&self) -> Result<Object, Failure> {
        self.pool.get().await.map_err(|error| {
            let error = match error {
                PoolError::Backend(error)
                | PoolError::PostCreateHook(HookError::Backend(error)) => explain(&error),
                other => unavailable(&other.to_string()),
            };
            Failure { error, in_doubt: false }
        })
    }

    fn judge<T>(&self, client: Object, answer: Option<Result<T, Error>>) -> Result<T, Failure> {
        // The driver asks whether a server takes writes only as it connects.
        let is_demoted = matches!(&answer, Some(Err(error))
            if error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION));
        let failure = match answer {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(error)) => {
                Failure { error: explain(&error), in_doubt: !error.code().is_some_and(rolled_back) }
            }
            None => Failure { error: unavailable("no answer in time"), in_doubt: true },
        };
        if failure.in_doubt || is_demoted {
            // The idle connections have probably met the same fate.
            drop(Object::take(client));
            drop(self.pool.retain(|_, _| false));
        }
        Err(failure)
    }
}

/// Whether this error can only come before the commit. A cancellation, a shutdown or a lack of
/// memory may also come after it.
fn rolled_back(state: &SqlState) -> bool {
    // Bad data, a constraint, a read-only server, a missing schema, a missing right or table, a
    // limit, a lock timeout, a deadlock, and a changed format.
    ["22", "23", "25", "3F", "42", "54", "55P03", "40P01", "PW001"]
        .iter()
        .any(|prefix| state.code().starts_with(prefix))
}

fn explain(error: &Error) -> StoreError {
    let Some(refusal) = error.as_db_error() else {
        let causes = iter::successors(error.source(), |&cause| cause.source());
        return unavailable(&causes.fold(error.to_string(), |all, next| format!("{all}: {next}")));
    };
    // The error's detail is left out, since it may quote a row.
    let (code, message) = (refusal.code().code(), refusal.message());
    if let Some(unmet) = session::unmet_need(refusal) {
        return StoreError::new(ErrorKind::Unavailable, unmet);
    }
    let (kind, advice) = match code {
        "PW001" => (ErrorKind::Format, "upgrade Pawl"),
        "3F000" | "42P01" | "42703" | "42883" | "23502" | "23505" | "XX001" | "XX002" => {
            (ErrorKind::Corrupt, "it is damaged or was altered, so restore it from a backup")
        }
        "28000" | "28P01" | "3D000" => {
            (ErrorKind::Unavailable, "check the URL's user, password and database")
        }
        "42501" => (ErrorKind::Unavailable, "give this role the schema \"pawl\""),
        "55P03" => (ErrorKind::Unavailable, "try again, or end the session that holds the lock"),
        _ => (ErrorKind::Unavailable, "check the server and try again"),
    };
    StoreError::new(kind, format!("the PostgreSQL store failed ({code}: {message}); {advice}"))
}

fn unavailable(cause: &str) -> StoreError {
    let message = format!("the PostgreSQL store failed ({cause}); check the URL and the server");
    StoreError::new(ErrorKind::Unavailable, message)
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<Failure> for CommitError {
    fn from(Failure { error, in_doubt }: Failure) -> Self {
        if in_doubt { Self::Unknown(error) } else { Self::NotWritten(error) }
    }
}
