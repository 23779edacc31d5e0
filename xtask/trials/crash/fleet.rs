//! Starts workers, and kills and freezes them. A signal's moment is drawn at random.

use std::{
    collections::BTreeSet,
    env, fs,
    io::Read,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{self, Child, Command, Stdio},
    sync::{
        Mutex, MutexGuard, PoisonError, RwLock,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    thread::sleep,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::{
    marks::{Mark, Marks},
    random, random_ms,
    worker::{LEASE, ORDERS, Orders, Site},
};

pub const MACHINES: [&str; 3] = ["gate-1", "gate-2", "gate-3"];

pub struct Fleet {
    site: Site,
    marks: Marks,
    program: PathBuf,
    kills: u32,
    /// The latest worker's number. They count from 1, and the first `kills` are to be killed.
    newest: AtomicU32,
    alive: Mutex<BTreeSet<u32>>,
    /// While this is held for writing, nobody is killed.
    truce: RwLock<()>,
    halted: AtomicBool,
}

/// A process that is killed when this is dropped.
pub struct Worker(Child);

impl Fleet {
    pub fn new(site: &Site, marks: &Marks, kills: u32) -> Result<Self> {
        // A copy, as the original may be rebuilt during the run.
        let program = site.folder.join("worker");
        fs::copy(env::current_exe()?, &program).context("cannot copy this program")?;
        Ok(Self {
            site: site.clone(),
            marks: marks.clone(),
            program,
            kills,
            newest: AtomicU32::new(0),
            alive: Mutex::default(),
            truce: RwLock::default(),
            halted: AtomicBool::new(false),
        })
    }

    pub fn newest(&self) -> u32 {
        self.newest.load(SeqCst)
    }

    /// Every worker with a lower number is dead.
    pub fn oldest_alive(&self) -> u32 {
        self.alive().first().copied().unwrap_or(0)
    }

    pub fn is_halted(&self) -> bool {
        self.halted.load(SeqCst)
    }

    pub fn halt(&self) {
        self.halted.store(true, SeqCst);
    }

    /// Kills nobody during `event`, so that the workers have to live through it.
    pub fn sparing<T>(&self, event: impl FnOnce() -> T) -> T {
        let _truce = self.truce.write();
        event()
    }

    /// Starts and kills one worker after another on `machine`, until the run has all its kills.
    pub fn torment(&self, machine: &str) -> Result<()> {
        while let Some(number) = self.enlist() {
            self.live_and_die(machine, number).inspect_err(|_| self.halt())?;
            self.marks.put(&Mark::Killed(number));
            self.alive().remove(&number);
        }
        Ok(())
    }

    /// A worker that only finishes what the others left.
    pub fn finisher(&self, machine: &str) -> Result<Worker> {
        self.start(machine, self.newest.fetch_add(1, SeqCst) + 1, false)
    }

    fn enlist(&self) -> Option<u32> {
        let mut alive = self.alive();
        (self.newest() < self.kills && !self.is_halted()).then(|| {
            let number = self.newest.fetch_add(1, SeqCst) + 1;
            alive.insert(number);
            number
        })
    }

    fn live_and_die(&self, machine: &str, number: u32) -> Result<()> {
        let (began, mut worker) = (Instant::now(), self.start(machine, number, true)?);
        if random(0..20) == 0 {
            sleep(random_ms(0..30));
            return worker.kill();
        }
        worker.await_line()?;
        // Where all is slow a life is longer too, or effects would spend all their attempts on kills.
        let life_ms = 200 + 3 * began.elapsed().as_millis().min(500) as u64;
        // Most get as far as their first effect, or on a slow machine few would ever send one.
        if random(0..4) > 0 {
            worker.await_line()?;
        }
        sleep(random_ms(0..life_ms));
        if random(0..10) == 0 {
            // No freeze waits on anything, so one that holds a lock of the store's always ends.
            worker.signal(Signal::STOP)?;
            self.marks.put(&Mark::Frozen(number));
            sleep(LEASE + random_ms(100..400));
            if random(0..4) > 0 {
                worker.signal(Signal::CONT)?;
                sleep(random_ms(0..350));
            }
        }
        drop(self.truce.read());
        worker.kill()
    }

    /// The worker dies with the calling thread.
    fn start(&self, machine: &str, number: u32, asks: bool) -> Result<Worker> {
        let (site, machine) = (self.site.clone(), machine.into());
        let orders =
            serde_json::to_string(&Orders { site, parent: process::id(), number, machine, asks })?;
        let mut command = Command::new(&self.program);
        command
            .args(["crash", "--worker"])
            .env(ORDERS, orders)
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        Ok(Worker(command.spawn().context("cannot start a worker")?))
    }

    fn alive(&self) -> MutexGuard<'_, BTreeSet<u32>> {
        self.alive.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Worker {
    fn await_line(&mut self) -> Result<()> {
        let stdout = self.0.stdout.as_mut().context("a worker has no output")?;
        stdout.read_exact(&mut [0]).context("a worker ended by itself")
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.0), signal)?)
    }

    /// Fails if the worker had already ended, as none should.
    pub fn kill(mut self) -> Result<()> {
        self.signal(Signal::KILL)?;
        let status = self.0.wait()?;
        ensure!(
            status.signal() == Some(Signal::KILL.as_raw()),
            "a worker ended by itself: {status}"
        );
        Ok(())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}
