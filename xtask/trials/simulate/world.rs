//! What all of one trial shares: its dice, its clock, its faults and what has happened so far.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    ops::RangeInclusive,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use fastrand::Rng;
use pawl_store::MemoryStore;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use super::{
    Bug,
    ledger::{Breach, Ledger},
    rules::PLACES,
};

/// How often each thing happened, by group and name.
pub type Tally = BTreeMap<&'static str, BTreeMap<String, u64>>;

const START_MS: i64 = 1_800_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    ReadFails,
    CommitRefused,
    CommitLost,
    CommitReplyLost,
    CommitLate,
    StoreOutage,
    Death,
    Stall,
    Shutdown,
    RequestNotSent,
    RequestRefused,
    RequestLost,
    RequestReplyLost,
    RequestLate,
    TargetSlow,
    TargetErrs,
    LookFails,
    Drift,
    Revert,
    Mend,
    ClockForward,
    ClockBack,
    PolicyChange,
    Freeze,
    Revocation,
    Cancellation,
    FalseAttestation,
    CallerVanishes,
    CallerLate,
    CallerLies,
    CallerRepeats,
}

impl Fault {
    /// Each fault, and at most how many of a thousand chances it takes.
    pub const ALL: [(Self, u32); 31] = [
        (Self::ReadFails, 30),
        (Self::CommitRefused, 80),
        (Self::CommitLost, 80),
        (Self::CommitReplyLost, 120),
        (Self::CommitLate, 80),
        (Self::StoreOutage, 150),
        (Self::Death, 100),
        (Self::Stall, 100),
        (Self::Shutdown, 100),
        (Self::RequestNotSent, 600),
        (Self::RequestRefused, 100),
        (Self::RequestLost, 300),
        (Self::RequestReplyLost, 300),
        (Self::RequestLate, 400),
        (Self::TargetSlow, 300),
        (Self::TargetErrs, 100),
        (Self::LookFails, 300),
        (Self::Drift, 100),
        (Self::Revert, 1_000),
        (Self::Mend, 1_000),
        (Self::ClockForward, 120),
        (Self::ClockBack, 120),
        (Self::PolicyChange, 300),
        (Self::Freeze, 150),
        (Self::Revocation, 150),
        (Self::Cancellation, 150),
        (Self::FalseAttestation, 600),
        (Self::CallerVanishes, 400),
        (Self::CallerLate, 600),
        (Self::CallerLies, 500),
        (Self::CallerRepeats, 600),
    ];
}

pub struct World {
    pub bug: Option<Bug>,
    pub store: MemoryStore,
    pub lease_ms: u64,
    pub timeout_ms: u64,
    /// The lock beside each target. Only fenced ones use it.
    pub fences: [tokio::sync::Mutex<()>; PLACES.len()],
    /// Commits and requests that are still on their way.
    pub stragglers: AtomicU64,
    pub broken: Notify,
    began: Instant,
    skew_ms: Arc<AtomicI64>,
    state: Mutex<State>,
}

pub struct State {
    pub dice: Rng,
    pub ledger: Ledger,
    pub tally: Tally,
    pub breach: Option<Breach>,
    /// Kept only if it will be read.
    pub story: Option<Vec<String>>,
    /// The faults that exist, and their rates.
    faults: BTreeMap<Fault, u32>,
}

impl World {
    pub fn new(seed: u64, bug: Option<Bug>, narrate: bool) -> Arc<Self> {
        let mut dice = Rng::with_seed(seed);
        // With every fault always on, some would hide the states that others need.
        let share = dice.u32(3..=9);
        let mut faults = BTreeMap::new();
        for (fault, most) in Fault::ALL {
            if dice.u32(..10) < share {
                faults.insert(fault, dice.u32(most / 4..=most));
            }
        }
        let (began, skew_ms) = (Instant::now(), Arc::<AtomicI64>::default());
        let skew = skew_ms.clone();
        Arc::new(Self {
            bug,
            store: MemoryStore::with_clock(move || time(began, &skew)),
            lease_ms: dice.u64(300..=1_500),
            timeout_ms: dice.u64(1_000..=10_000),
            fences: Default::default(),
            stragglers: AtomicU64::new(0),
            broken: Notify::new(),
            began,
            skew_ms,
            state: Mutex::new(State {
                dice,
                ledger: Ledger::default(),
                tally: Tally::new(),
                breach: None,
                story: narrate.then(Vec::new),
                faults,
            }),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The store's time.
    pub fn now_ms(&self) -> i64 {
        time(self.began, &self.skew_ms)
    }

    pub fn jump(&self, ms: i64) {
        self.skew_ms.fetch_add(ms, Relaxed);
        self.tell(format_args!("the clock jumps by {ms} ms"));
    }

    pub fn roll(&self, range: RangeInclusive<u64>) -> u64 {
        self.state().dice.u64(range)
    }

    pub fn one_in(&self, odds: u64) -> bool {
        self.roll(1..=odds) == 1
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.roll(0..=items.len() as u64 - 1) as usize].clone()
    }

    pub fn span(&self, ms: RangeInclusive<u64>) -> Duration {
        Duration::from_millis(self.roll(ms))
    }

    pub async fn pause(&self, ms: RangeInclusive<u64>) {
        sleep(self.span(ms)).await;
    }

    pub fn strikes(&self, fault: Fault) -> bool {
        let rate = self.state().faults.get(&fault).copied();
        let strikes = rate.is_some_and(|rate| self.roll(1..=1_000) <= rate.into());
        if strikes {
            self.count("faults", format_args!("{fault:?}"));
            self.tell(format_args!("fault: {fault:?}"));
        }
        strikes
    }

    pub fn stop_faults(&self) {
        self.state().faults.clear();
        self.tell(format_args!("faults stop"));
    }

    /// Has `arrival` happen up to a few leases from now, whatever becomes of its sender.
    pub fn delay(self: &Arc<Self>, arrival: impl Future<Output = ()> + Send + 'static) {
        let world = self.clone();
        world.stragglers.fetch_add(1, Relaxed);
        tokio::spawn(async move {
            let longest = world.pick(&[20, world.lease_ms, 5 * world.lease_ms]);
            world.pause(1..=longest).await;
            arrival.await;
            world.stragglers.fetch_sub(1, Relaxed);
        });
    }

    pub fn count(&self, group: &'static str, name: impl Display) {
        *self.state().tally.entry(group).or_default().entry(name.to_string()).or_default() += 1;
    }

    pub fn tell(&self, what: fmt::Arguments<'_>) {
        if let Some(story) = &mut self.state().story {
            story.push(format!("{:>7} ms  {what}", self.began.elapsed().as_millis()));
        }
    }

    /// Puts something before the ledger. The first breach ends the trial.
    pub fn judge(&self, check: impl FnOnce(&mut Ledger) -> Result<(), Breach>) {
        let mut state = self.state();
        if let Err(breach) = check(&mut state.ledger) {
            state.breach.get_or_insert(breach);
            self.broken.notify_one();
        }
    }
}

fn time(began: Instant, skew_ms: &AtomicI64) -> i64 {
    START_MS + began.elapsed().as_millis() as i64 + skew_ms.load(Relaxed)
}
