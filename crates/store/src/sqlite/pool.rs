//! Threads that take jobs from one queue.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// Dropping it waits until the jobs are done and each thread has dropped its worker.
pub(super) struct Pool<T> {
    queue: Arc<Queue<T>>,
    threads: Vec<JoinHandle<()>>,
}

struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
    linger: Duration,
}

struct State<T> {
    jobs: VecDeque<T>,
    /// A thread has nothing to do, and has not gone to sleep yet.
    lingering: bool,
    closed: bool,
}

impl<T> State<T> {
    fn is_idle(&self) -> bool {
        self.jobs.is_empty() && !self.closed
    }
}

impl<T: Send + 'static> Pool<T> {
    /// A thread that runs out of jobs looks for more for `linger` before it sleeps.
    pub fn new(linger: Duration) -> Self {
        let state = Mutex::new(State { jobs: VecDeque::new(), lingering: false, closed: false });
        Self {
            queue: Arc::new(Queue { state, changed: Condvar::new(), linger }),
            threads: Vec::new(),
        }
    }

    /// Adds a thread that hands `worker` whatever jobs are waiting, up to `batch` at a time.
    pub fn spawn(
        &mut self,
        name: &str,
        batch: usize,
        mut worker: impl FnMut(Vec<T>) + Send + 'static,
    ) -> io::Result<()> {
        let queue = Arc::clone(&self.queue);
        self.threads.push(thread::Builder::new().name(name.to_owned()).spawn(move || {
            while let Some(jobs) = queue.take(batch) {
                worker(jobs);
            }
        })?);
        Ok(())
    }

    /// Gives whether a thread was awake with nothing else to do.
    pub fn push(&self, job: T) -> bool {
        let mut state = self.queue.lock();
        let is_next = state.lingering && state.jobs.is_empty();
        state.jobs.push_back(job);
        drop(state);
        self.queue.changed.notify_one();
        is_next
    }

    /// Adds the job only if a thread is awake with nothing else to do, and otherwise gives it back.
    pub fn offer<J: Into<T>>(&self, job: J) -> Result<(), J> {
        let mut state = self.queue.lock();
        if !(state.lingering && state.jobs.is_empty()) {
            return Err(job);
        }
        state.jobs.push_back(job.into());
        Ok(())
    }
}

impl<T> Queue<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for jobs. Gives `None` once the queue is closed and empty.
    fn take(&self, most: usize) -> Option<Vec<T>> {
        let (mut state, since) = (self.lock(), Instant::now());
        while state.is_idle() && since.elapsed() < self.linger {
            state.lingering = true;
            drop(state);
            thread::yield_now();
            state = self.lock();
        }
        state.lingering = false;
        state = self
            .changed
            .wait_while(state, |state| state.is_idle())
            .unwrap_or_else(PoisonError::into_inner);
        let count = state.jobs.len().min(most);
        (count > 0).then(|| state.jobs.drain(..count).collect())
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        self.queue.lock().closed = true;
        self.queue.changed.notify_all();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
