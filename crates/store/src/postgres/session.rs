//! The settings that statements run under, in a session of our own or in one that a pooler lends.
//!
//! A session of our own is set up once, and keeps its prepared statements. A pooler may give its
//! session to another client after any transaction, and does not say whether it will. So there
//! each transaction brings its own settings, and no statement has a name.

use std::sync::{
    LazyLock,
    atomic::{AtomicBool, Ordering},
};

use futures_util::future::join3;
use tokio_postgres::{
    Client, Config, Error, Row,
    error::{DbError, SqlState},
    types::{ToSql, Type},
};

use crate::{ErrorKind, StoreError};

/// A statement with no name is sent without asking the server for its types.
pub(super) type Param<'a> = (&'a (dyn ToSql + Sync), Type);

/// A statement timeout could end the wait for a synchronous standby, which the server then reports
/// as success. Plans are kept, so one made for an empty table must suit a full one.
const SETTINGS: [(&str, &str); 7] = [
    ("search_path", "pg_catalog, pg_temp"),
    ("statement_timeout", "0"),
    ("lock_timeout", "5s"),
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("jit", "off"),
];
const ISOLATION: &str = "read committed";

/// The name that the server was given at login. A pooler logs in by itself, and sets ours later.
const LOGIN_NAME: &str = "SELECT reset_val FROM pg_catalog.pg_settings
                          WHERE name OPERATOR(pg_catalog.=) 'application_name'";
/// The server keeps 63 bytes of a name, and the mark must be among them.
const NAME_BYTES: usize = 54;
/// No such setting exists. Asking for it is how an expression can fail with a known error.
const TIMEOUT_ALARM: &str = "pawl.statement_timeout_with_standby";

/// What is known of the sessions behind one pool of connections.
pub(super) struct Sessions {
    name: String,
    mark: String,
    /// Set by the first connection that meets a pooler, since its way suits the others too.
    shared: AtomicBool,
}

impl Sessions {
    /// Adds a random mark to the name that `config` logs in with.
    pub fn new(config: &mut Config) -> Result<Self, StoreError> {
        let random = getrandom::u32().map_err(|error| {
            let message = format!("the system gave no random bytes ({error}); try again");
            StoreError::new(ErrorKind::Unavailable, message)
        })?;
        let mark = format!("{random:08x}");
        let name = config.get_application_name().unwrap_or("pawl").to_owned();
        let kept = &name[..name.floor_char_boundary(NAME_BYTES)];
        config.application_name(format!("{kept} {mark}"));
        Ok(Self { name, mark, shared: AtomicBool::new(false) })
    }

    pub fn are_shared(&self) -> bool {
        self.shared.load(Ordering::SeqCst)
    }

    /// Sets up a new connection's session, but only if it proves to be ours alone.
    pub async fn adopt(&self, client: &Client) -> Result<(), Error> {
        let login = client.query_typed_one(LOGIN_NAME, &[]).await?;
        if !login.try_get::<_, &str>(0)?.ends_with(&self.mark) {
            self.shared.store(true, Ordering::SeqCst);
            return Ok(());
        }
        let own = [("default_transaction_isolation", ISOLATION), ("tcp_user_timeout", "10s")];
        let sql = format!(
            "SELECT {}, pg_catalog.set_config('application_name', $1, false)",
            setters(own.into_iter().chain(SETTINGS), false)
        );
        client.query_typed(&sql, &[(&self.name, Type::TEXT)]).await.map(drop)
    }
}

/// Statements that set up the transaction that they begin, and nothing after it.
static PRELUDE: LazyLock<String> = LazyLock::new(|| {
    format!("SET TRANSACTION ISOLATION LEVEL {ISOLATION}; SELECT {}", setters(SETTINGS, true))
});

/// `$1`, once the transaction is set up. A procedure cannot commit inside a transaction block, so
/// only its own arguments can run before it. By then it is too late to change the isolation level
/// or to stop the timeout's clock, so where either would matter the call fails instead.
static FIRST_ARGUMENT: LazyLock<String> = LazyLock::new(|| {
    let settings = [("transaction_isolation", ISOLATION)].into_iter().chain(SETTINGS);
    format!(
        "CASE WHEN pg_catalog.current_setting('statement_timeout') OPERATOR(pg_catalog.<>) '0'
              AND pg_catalog.current_setting('synchronous_standby_names') OPERATOR(pg_catalog.<>) ''
             THEN pg_catalog.current_setting('{TIMEOUT_ALARM}')::integer
         WHEN pg_catalog.concat({}) IS NOT NULL THEN $1 END",
        setters(settings, true)
    )
});

fn setters<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>, is_local: bool) -> String {
    let setter = |(name, value)| format!("pg_catalog.set_config('{name}', '{value}', {is_local})");
    Vec::from_iter(settings.into_iter().map(setter)).join(", ")
}

/// The first poll sends all three messages: one round trip, and no transaction left open by a
/// caller that goes away.
pub(super) async fn query_shared(
    client: &Client,
    sql: &str,
    params: &[Param<'_>],
) -> Result<Vec<Row>, Error> {
    let (begun, rows, ended) = join3(
        client.batch_execute(&format!("BEGIN; {}", *PRELUDE)),
        client.query_typed(sql, params),
        client.batch_execute("COMMIT"),
    )
    .await;
    begun?;
    let rows = rows?;
    ended.map(|()| rows)
}

pub(super) async fn call_shared(
    client: &Client,
    sql: &str,
    params: &[Param<'_>],
) -> Result<Vec<Row>, Error> {
    client.query_typed(&sql.replacen("$1", &FIRST_ARGUMENT, 1), params).await
}

/// One message is one transaction, in any session.
pub(super) async fn script(client: &Client, sql: &str) -> Result<(), Error> {
    client.batch_execute(&format!("{}; {sql}", *PRELUDE)).await
}

/// What to tell the operator, if a call failed on a setting that it could not change.
pub(super) fn unmet_need(refusal: &DbError) -> Option<String> {
    let (need, setting) = if *refusal.code() == SqlState::ACTIVE_SQL_TRANSACTION {
        ("READ COMMITTED as the default", "default_transaction_isolation = 'read committed'")
    } else if refusal.message().contains(TIMEOUT_ALARM) {
        ("no statement timeout while there is a synchronous standby", "statement_timeout = 0")
    } else {
        return None;
    };
    Some(format!(
        "behind a pooler, the PostgreSQL store needs {need}; connect directly, or run \
         ALTER ROLE ... SET {setting} and have the pooler reconnect"
    ))
}
