//! Starts `pawl serve`, and kills it: mostly while a far end has one of its effects.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    net::SocketAddr,
    os::unix::process::ExitStatusExt,
    process::{Child, Stdio},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{
    PATIENCE, Run, SERVERS,
    ledger::{Ledger, Mark, ServerNumber},
    site::{Kind, SERVER_VARIABLE, Site},
};
use crate::crash::{random, random_ms};

const NAME: &str = "server-";

pub fn number_of(name: &str) -> Option<ServerNumber> {
    name.strip_prefix(NAME)?.parse().ok()
}

pub struct Servers {
    site: Site,
    kills: u32,
    /// The latest server's number. The first `kills` are to be killed.
    newest: AtomicU32,
    listening: Mutex<BTreeMap<ServerNumber, SocketAddr>>,
    staying: Mutex<Vec<Process>>,
}

/// It is killed when this is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

impl Servers {
    pub fn new(site: Site, kills: u32) -> Self {
        Self {
            site,
            kills,
            newest: AtomicU32::new(0),
            listening: Mutex::default(),
            staying: Mutex::default(),
        }
    }

    /// One of those that listen now.
    pub fn any(&self) -> Option<(ServerNumber, SocketAddr)> {
        let listening = lock(&self.listening);
        let pick = random(0..listening.len().max(1) as u64) as usize;
        listening.iter().nth(pick).map(|(number, address)| (*number, *address))
    }

    /// Starts the servers that finish what the others left.
    pub fn start_to_stay(&self) -> Result<()> {
        for _ in 0..SERVERS {
            let process = self.start(self.next_number())?;
            lock(&self.staying).push(process);
        }
        Ok(())
    }

    /// Asks those to stop, as a supervisor would.
    pub fn stop(&self) -> Result<()> {
        let staying = std::mem::take(&mut *lock(&self.staying));
        for mut process in staying {
            kill_process(Pid::from_child(&process.0), Signal::TERM)?;
            let began = Instant::now();
            while process.0.try_wait()?.is_none() {
                ensure!(began.elapsed() < PATIENCE, "a server did not stop when asked");
                sleep(Duration::from_millis(10));
            }
            let status = process.0.wait()?;
            ensure!(status.success(), "a server that was asked to stop ended with {status}");
        }
        Ok(())
    }

    fn next_number(&self) -> ServerNumber {
        self.newest.fetch_add(1, SeqCst) + 1
    }

    fn start(&self, number: ServerNumber) -> Result<Process> {
        let log = File::options().create(true).append(true).open(self.site.folder.join("log"))?;
        let mut command = self.site.pawl();
        command.args(["serve", "--listen", "127.0.0.1:0"]);
        command.env(SERVER_VARIABLE, format!("{NAME}{number}"));
        let mut process = Process(command.stdout(Stdio::piped()).stderr(log).spawn()?);

        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        let said: Value = serde_json::from_str(&line).unwrap_or_default();
        let address = said["url"].as_str().and_then(|url| url.strip_prefix("http://"));
        let address = address.with_context(|| format!("a server did not start: {line}"))?;
        lock(&self.listening).insert(number, address.parse()?);
        Ok(process)
    }
}

/// Starts and kills one server after another, until the run has all its kills.
pub fn torment(run: &Run) -> Result<()> {
    let servers = &run.servers;
    while !run.is_halted() {
        let number = servers.next_number();
        if number > servers.kills {
            break;
        }
        let mut process = servers.start(number)?;
        await_the_moment(&run.ledger, number);
        // First, since its port is anybody's once it is dead.
        lock(&servers.listening).remove(&number);
        process.0.kill()?;
        run.ledger.put(Mark::Killed(number));
        let status = process.0.wait()?;
        ensure!(
            status.signal() == Some(Signal::KILL.as_raw()),
            "a server ended by itself: {status}"
        );
    }
    Ok(())
}

/// One server in ten dies at any time. The rest die as they send, to each kind of target in turn.
fn await_the_moment(ledger: &Ledger, number: ServerNumber) {
    let sends_to = |mark: &Mark| match mark {
        Mark::Arrived { place, from, .. } if *from == Some(number) => Some(place.kind),
        Mark::Stirred { by } if *by == number => Some(Kind::File),
        _ => None,
    };
    let await_a_send = || ledger.sees(Duration::from_secs(5), |mark| sends_to(mark).is_some());
    // A life is measured in effects, or on a slow machine few would ever land.
    for _ in 0..random(0..6) {
        await_a_send();
    }
    if random(0..10) == 0 {
        return sleep(random_ms(0..300));
    }
    let aim = Kind::ALL[number as usize % Kind::ALL.len()];
    let is_on_aim = ledger.sees(Duration::from_secs(1), |mark| sends_to(mark) == Some(aim));
    if !is_on_aim {
        await_a_send();
    }
    // A file's write is over in moments. Of the others, some have their answer by then.
    sleep(if is_on_aim && aim == Kind::File { random_ms(0..2) } else { random_ms(0..20) });
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
