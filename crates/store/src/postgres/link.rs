//! The pool of connections: one statement at a time, a bound on every wait, and what a failure means.

use std::{error::Error as _, iter, time::Duration};

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, Runtime};
use tokio::time::timeout;
use tokio_postgres::{Error, Row, error::SqlState, types::ToSql};

use super::url;
use crate::{CommitError, ErrorKind, StoreError};

const CONNECTIONS: usize = 16;
/// How long to wait for a new connection to be ready.
const OPENING: Duration = Duration::from_secs(10);
/// How long to wait for a free connection, and then for an answer.
const PATIENCE: Duration = Duration::from_secs(20);

/// A statement timeout could end the wait for a synchronous standby, which the server then reports
/// as success. Plans are kept, so one made for an empty table must suit a full one.
const SESSION: &str = "
    SET search_path = pg_catalog, pg_temp;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = 0;
    SET lock_timeout = '5s';
    SET tcp_user_timeout = '10s';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off";

#[derive(Clone)]
pub(super) struct Link(Pool);

pub(super) struct Failure {
    error: StoreError,
    /// Whether the statement may have committed, or may yet.
    in_doubt: bool,
}

impl Link {
    pub fn new(url: &str) -> Result<Self, StoreError> {
        let (config, tls) = url::parse(url)?;
        let configure = Hook::async_fn(|client, _| {
            Box::pin(async {
                let done = timeout(OPENING, client.batch_execute(SESSION)).await;
                done.map_err(|_| HookError::message("no answer"))?.map_err(HookError::Backend)
            })
        });
        Pool::builder(Manager::new(config, tls))
            .runtime(Runtime::Tokio1)
            .max_size(CONNECTIONS)
            .wait_timeout(Some(PATIENCE))
            .create_timeout(Some(OPENING))
            .post_create(configure)
            .build()
            .map(Self)
            .map_err(|error| unavailable(&error.to_string()))
    }

    /// Runs one statement as its own transaction, in one round trip once it is prepared.
    pub async fn query(
        &self,
        sql: &str,
        params: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>, Failure> {
        let client = self.client().await?;
        let mut sent = false;
        let work = async {
            let statement = client.prepare_cached(sql).await?;
            sent = true;
            client.query(&statement, params).await
        };
        let answer = timeout(PATIENCE, work).await.ok();
        self.judge(client, answer)
            .map_err(|failure| Failure { in_doubt: sent && failure.in_doubt, ..failure })
    }

    /// Runs several statements as one transaction.
    pub async fn script(&self, sql: &str) -> Result<(), Failure> {
        let client = self.client().await?;
        let answer = timeout(PATIENCE, client.batch_execute(sql)).await.ok();
        self.judge(client, answer)
    }

    async fn client(&self) -> Result<Object, Failure> {
        self.0.get().await.map_err(|error| {
            let error = match error {
                PoolError::Backend(error) => explain(&error),
                other => unavailable(&other.to_string()),
            };
            Failure { error, in_doubt: false }
        })
    }

    fn judge<T>(&self, client: Object, answer: Option<Result<T, Error>>) -> Result<T, Failure> {
        let failure = match answer {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(error)) => {
                Failure { error: explain(&error), in_doubt: !error.code().is_some_and(rolled_back) }
            }
            None => Failure { error: unavailable("no answer in time"), in_doubt: true },
        };
        if failure.in_doubt {
            // The idle connections have probably met the same fate.
            drop(Object::take(client));
            drop(self.0.retain(|_, _| false));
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
