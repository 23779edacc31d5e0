//! One face for a workbench wherever its state lives, so that every check runs everywhere.

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use pawl_control::{Adapter, Answer, Host, Snapshot, Workbench, op::Operation};
use pawl_gate::{DurableWorkbench, Error};
use pawl_receipts::{Chain, Receipt};
use pawl_store::{MemoryStore, SqliteStore, Store};
use tokio::runtime::Runtime;

/// Where a workbench keeps its state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// The in-process workbench
    InProcess,
    /// The durable workbench on the in-memory store
    Memory,
    /// The durable workbench on a temporary SQLite file
    Sqlite,
    /// The durable workbench on a new PostgreSQL database
    Postgres,
}

impl Backend {
    /// The backends that need no server.
    pub const LOCAL: [Self; 3] = [Self::InProcess, Self::Memory, Self::Sqlite];
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = clap::ValueEnum::to_possible_value(self).ok_or(fmt::Error)?;
        f.pad(name.get_name())
    }
}

/// A backend that is open. All of its sessions share one store, which goes when the site does.
#[derive(Debug)]
pub struct Site {
    store: Option<Arc<dyn Store>>,
    runtime: Arc<Runtime>,
    sessions: AtomicU64,
    /// The folder or server that holds the store.
    _home: Option<Box<dyn fmt::Debug + Send + Sync>>,
}

impl Site {
    /// Opens an empty site.
    pub fn open(backend: Backend) -> anyhow::Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let mut home: Option<Box<dyn fmt::Debug + Send + Sync>> = None;
        let store: Option<Arc<dyn Store>> = match backend {
            Backend::InProcess => None,
            Backend::Memory => Some(Arc::new(MemoryStore::new())),
            Backend::Sqlite => {
                let folder = tempfile::tempdir()?;
                let store = runtime.block_on(SqliteStore::open(folder.path().join("pawl.db")))?;
                home = Some(Box::new(folder));
                Some(Arc::new(store))
            }
            #[cfg(feature = "trials")]
            Backend::Postgres => {
                let server = crate::postgres::Server::shared()?;
                let url = server.fresh_database()?;
                home = Some(Box::new(server));
                Some(Arc::new(runtime.block_on(pawl_store::PostgresStore::connect(&url))?))
            }
            #[cfg(not(feature = "trials"))]
            Backend::Postgres => anyhow::bail!("this build lacks xtask's feature `trials`"),
        };
        Ok(Self { store, runtime: Arc::new(runtime), sessions: AtomicU64::new(0), _home: home })
    }

    /// A new, empty workbench with receipts and the adapter's session limits.
    pub fn session(&self, adapter: Adapter, host: Host) -> Result<Session, Error> {
        self.start(adapter, host, true)
    }

    /// A new, empty workbench with receipts, which takes any number of requests and changes.
    pub fn unlimited_session(&self, adapter: Adapter, host: Host) -> Result<Session, Error> {
        self.start(adapter, host, false)
    }

    fn start(&self, adapter: Adapter, host: Host, limited: bool) -> Result<Session, Error> {
        let Some(store) = &self.store else {
            let bench = Workbench::new(adapter, host).with_receipts();
            let bench = if limited { bench } else { bench.without_session_limits() };
            return Ok(Session::InProcess(Arc::new(Mutex::new(bench))));
        };
        let key = self.sessions.fetch_add(1, Ordering::Relaxed).to_string();
        let runtime = self.runtime.clone();
        Stored { store: store.clone(), key, runtime, limited }.open(adapter, host)
    }
}

/// Where a durable session lives.
#[derive(Debug, Clone)]
pub struct Stored {
    store: Arc<dyn Store>,
    key: String,
    runtime: Arc<Runtime>,
    limited: bool,
}

impl Stored {
    fn open(self, adapter: Adapter, host: Host) -> Result<Session, Error> {
        let bench = DurableWorkbench::new(self.store.clone(), &self.key, adapter, host)?;
        Ok(Session::Durable(if self.limited { bench.with_session_limits() } else { bench }, self))
    }
}

/// A workbench that threads can share, with blocking calls.
#[derive(Debug)]
pub enum Session {
    /// Its state is in this process.
    InProcess(Arc<Mutex<Workbench<Chain>>>),
    /// Its state is on a store.
    Durable(DurableWorkbench, Stored),
}

impl Session {
    /// Runs an operation, and commits it with its receipt.
    pub fn run<O: Operation>(&self, operation: O) -> Result<Answer<O::Output>, Error> {
        match self {
            Self::InProcess(bench) => Ok(lock(bench).run(operation)?),
            Self::Durable(bench, stored) => stored.runtime.block_on(bench.run(operation)),
        }
    }

    /// The whole state.
    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        match self {
            Self::InProcess(bench) => Ok(lock(bench).snapshot()?),
            Self::Durable(bench, stored) => stored.runtime.block_on(bench.snapshot()),
        }
    }

    /// The last `count` receipts (at most 10,000), oldest first.
    pub fn last_receipts(&self, count: usize) -> Result<Vec<Receipt>, Error> {
        match self {
            Self::InProcess(bench) => {
                let bench = lock(bench);
                let rows = bench.recorder().rows();
                Ok(rows[rows.len().saturating_sub(count)..].to_vec())
            }
            Self::Durable(bench, stored) => stored.runtime.block_on(async {
                bench
                    .receipts(bench.checkpoint().await?.count().saturating_sub(count as u64), count)
                    .await
            }),
        }
    }

    /// A second handle on the same state. On a store it shares no lock with this one, as if it were
    /// another process, and runs under `host`; in process it is the same workbench.
    pub fn twin(&self, host: Host) -> Result<Self, Error> {
        match self {
            Self::InProcess(bench) => Ok(Self::InProcess(bench.clone())),
            Self::Durable(bench, stored) => stored.clone().open(bench.adapter().clone(), host),
        }
    }

    /// Moves the state onto `adapter`, which is this handle's from then on unless that is refused.
    pub fn rebase(
        &mut self,
        adapter: Adapter,
        host: Host,
    ) -> Result<Answer<pawl_control::outcome::Rebased>, Error> {
        let next = match self {
            Self::InProcess(bench) => return Ok(lock(bench).rebase(adapter)?),
            Self::Durable(_, stored) => stored.clone().open(adapter, host)?,
        };
        let answer = next.run(pawl_control::op::Rebase)?;
        if answer.is_ok() {
            *self = next;
        }
        Ok(answer)
    }

    /// The in-process workbench, which alone has the prepare and commit forms.
    pub fn in_process(&self) -> Option<MutexGuard<'_, Workbench<Chain>>> {
        match self {
            Self::InProcess(bench) => Some(lock(bench)),
            Self::Durable(..) => None,
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
