//! Machines, each running one gate process at a time, which may stall, stop or die at any step.

use std::{
    future::pending,
    pin::pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use pawl_control::Cause;
use pawl_gate::{Asserted, Error, Gate};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{
    store::FaultyStore,
    world::{Fault, World},
};

/// The first machines also serve people. The others only dispatch.
pub const FRONTS: usize = 2;

/// Something that happens once, and that any number of tasks may wait for.
#[derive(Default)]
pub struct Latch(AtomicBool, Notify);

impl Latch {
    pub fn set(&self) {
        self.0.store(true, Relaxed);
        self.1.notify_waiters();
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub async fn wait(&self) {
        let set = pin!(self.1.notified());
        if !self.is_set() {
            set.await;
        }
    }
}

/// One life of a machine.
pub struct Process {
    pub world: Arc<World>,
    pub machine: usize,
    /// Unique in the trial, so an earlier life's claim is never taken for this one's.
    pub life: u64,
    pub shutdown: Latch,
    death: Latch,
    stalled_until: Mutex<Instant>,
}

impl Process {
    pub fn new(world: &Arc<World>, machine: usize) -> Arc<Self> {
        Arc::new(Self {
            world: world.clone(),
            machine,
            life: world.roll(0..=u64::MAX),
            shutdown: Latch::default(),
            death: Latch::default(),
            stalled_until: Mutex::new(Instant::now()),
        })
    }

    /// A point at which the process may die or stall, one time in `rarity` as often as the seed says.
    /// No task of a dead or stalled process gets past one.
    pub async fn step(&self, site: &str, rarity: u64) {
        self.halt().await;
        let Self { world, machine, .. } = self;
        if world.one_in(rarity) {
            if world.strikes(Fault::Death) {
                world.count("deaths", site);
                world.tell(format_args!("machine {machine} dies {site}"));
                self.end();
            } else if world.strikes(Fault::Stall) {
                let stall = world.span(world.lease_ms..=6 * world.lease_ms);
                world.tell(format_args!("machine {machine} stalls {site}, for {stall:?}"));
                *lock(&self.stalled_until) = Instant::now() + stall;
            }
        }
        self.halt().await;
    }

    async fn halt(&self) {
        loop {
            let until = *lock(&self.stalled_until);
            if self.death.is_set() {
                return pending().await;
            } else if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }

    fn end(&self) {
        self.death.set();
        self.world.state().ledger.died(self.life);
    }

    /// Runs `work` in this process, and drops it if the process dies.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.death.wait() => None,
            output = work => Some(output),
        }
    }

    pub async fn open(self: &Arc<Self>) -> Result<Result<Gate, Error>, Cause> {
        let (process, world) = (self.clone(), self.world.clone());
        let load = move || {
            let rules = process.world.state().ledger.rules().clone();
            rules.policy(&process)
        };
        let builder = Gate::builder(FaultyStore::new(self.clone()), load()?)
            .verifier(Asserted)
            .machine(format!("machine {}", self.machine))
            .lease(Duration::from_millis(world.lease_ms))
            .reload(load)
            .entropy(move || world.state().dice.u128(..).to_be_bytes());
        Ok(builder.open().await)
    }
}

type Running = (Arc<Process>, Gate);

pub struct Fleet {
    world: Arc<World>,
    running: Mutex<Vec<Option<Running>>>,
    retired: Latch,
}

impl Fleet {
    pub fn new(world: &Arc<World>) -> Self {
        let running = Mutex::new(vec![None; FRONTS + world.roll(1..=2) as usize]);
        Self { world: world.clone(), running, retired: Latch::default() }
    }

    pub fn machines(&self) -> usize {
        lock(&self.running).len()
    }

    /// The process of one of the first `machines`, if it has one.
    pub fn any(&self, machines: usize) -> Option<Running> {
        self.world.pick(&lock(&self.running)[..machines])
    }

    /// Keeps a process with a dispatcher running on `machine`, until the fleet retires.
    pub async fn supervise(&self, machine: usize) -> Result<(), Cause> {
        let world = &self.world;
        while !self.retired.is_set() {
            let process = Process::new(world, machine);
            if let Some(Ok(gate)) = process.run(process.open()).await.transpose()? {
                lock(&self.running)[machine] = Some((process.clone(), gate.clone()));
                let dispatcher = gate
                    .dispatcher()
                    .concurrency(world.pick(&[1, 2, 16]))
                    .poll(world.span(100..=400));
                let shutdown = async {
                    tokio::select! {
                        biased;
                        () = process.shutdown.wait() => {}
                        () = self.retired.wait() => {}
                    }
                };
                process.run(dispatcher.run(shutdown)).await;
                lock(&self.running)[machine] = None;
            }
            if !self.retired.is_set() {
                process.end();
                let longest = world.pick(&[100, 500, 3_000]);
                world.pause(10..=longest).await;
            }
        }
        Ok(())
    }

    pub fn retire(&self) {
        self.retired.set();
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
