//! A process with a gate of its own, and the policy that all of them share.

use std::{
    env,
    future::pending,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use pawl_control::{Adapter, Assessment, Field, Risk};
use pawl_gate::{Approval, Asserted, Error, Gate, Limits, Policy, Scenario, Subject, Tool};
use pawl_store::{ErrorKind, PostgresStore, SqliteStore, Store};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::{
    allowances,
    marks::{Mark, Marked, Marks},
    people::{self, APPROVERS, MAX_VALUE},
    target::{FIELD, Kind, Ledger},
};

pub const LEASE: Duration = Duration::from_millis(250);

/// How long a store may be down, or locked by a frozen process, before the run gives up.
const OUTAGE: Duration = Duration::from_secs(60);

/// Where a run takes place.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub folder: PathBuf,
    /// A database's URL. Without one the store is a SQLite file in the folder.
    pub postgres: Option<String>,
}

/// The variable that holds a worker's [`Orders`]. A command line would show the database's password.
pub const ORDERS: &str = "PAWL_CRASH_ORDERS";

/// What a worker is started with.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub site: Site,
    pub parent: u32,
    pub number: u32,
    pub machine: String,
    /// Whether it also makes and decides requests.
    pub asks: bool,
}

impl Site {
    pub async fn open(&self, machine: &str, marks: &Marks) -> Result<Gate> {
        let (policy, began) = (self.policy(marks)?, Instant::now());
        loop {
            let opened = async {
                let store: Arc<dyn Store> = match &self.postgres {
                    Some(url) => Arc::new(PostgresStore::connect(url).await?),
                    None => Arc::new(SqliteStore::open(self.folder.join("pawl.db")).await?),
                };
                let gate = Gate::builder(Marked(store, marks.clone()), policy.clone());
                gate.verifier(Asserted).lease(LEASE).machine(machine).open().await
            };
            match opened.await {
                Err(error) if is_outage(&error) && began.elapsed() < OUTAGE => {
                    sleep(LEASE / 5).await
                }
                opened => return Ok(opened?),
            }
        }
    }

    fn policy(&self, marks: &Marks) -> Result<Policy> {
        let day = Duration::from_hours(24);
        let approval = Approval::new().quorum(Risk::High, 2).expires(day).grants(day, Risk::High);
        let limits = Limits::default().per_minute(1_000_000).open_requests(10_000);
        let mut policy =
            Policy::builder().approval(approval).limits(limits).budget(allowances::budget());
        for name in APPROVERS {
            policy = policy.approver(name, name);
        }
        for subject in Kind::ALL.into_iter().flat_map(Kind::subjects) {
            let ledger = Ledger::open(&self.folder, &subject, marks)?;
            policy = if let Subject::Scenario(name) = &subject {
                let field = Field::integer(FIELD, 0..=i64::try_from(MAX_VALUE)?, 0);
                let adapter = Adapter::builder(name)
                    .field(field.describe("Value", "Any number."))
                    .policy(|_| Assessment::allow(Risk::High, "It takes two approvers."))?;
                policy.scenario(Scenario::new(adapter).target(ledger))
            } else {
                policy.tool(Tool::new(subject.name(), Risk::High, ledger))
            };
        }
        Ok(policy.build()?)
    }
}

/// Whether a fault of this run explains the error. Any other one fails the run.
pub fn is_outage(error: &Error) -> bool {
    matches!(error, Error::Store(cause) | Error::Unsettled(cause) if cause.kind() == ErrorKind::Unavailable)
}

/// Works until it is killed, and prints a line when its gate is open and another when it is busy.
pub fn run() -> Result<()> {
    let orders: Orders = serde_json::from_str(&env::var(ORDERS).context(ORDERS)?)?;
    // This reaches even a frozen worker. The check covers a parent that died before the call.
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    ensure!(std::os::unix::process::parent_id() == orders.parent, "the run is over");

    let marks = Marks::open(&orders.site.folder, orders.number)?;
    super::runtime()?.block_on(async {
        let gate = orders.site.open(&orders.machine, &marks).await?;
        marks.put(&Mark::Ready(orders.number));
        io::stdout().write_all(b"\n")?;
        let dispatcher = gate.dispatcher().poll(Duration::from_millis(25));
        let announce = async {
            // A gate that sends nothing must fail the run, and not hang it.
            let _ = timeout(8 * LEASE, marks.first_send()).await;
            io::stdout().write_all(b"\n")?;
            pending().await
        };
        tokio::select! {
        failed = announce => failed,
                    () = dispatcher.run(pending()) => Ok(()),
                    failed = people::ask(&gate, &marks), if orders.asks => failed,
                    failed = people::ask(&gate, &marks), if orders.asks => failed,
                }
    })
}
