//! Threads that take jobs from one queue.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

/// Dropping it waits until the jobs are done and each thread has dropped its worker.
pub(super) struct Pool<T> {
    queue: Arc<Queue<T>>,
    threads: Vec<JoinHandle<()>>,
}

struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    jobs: VecDeque<T>,
    closed: bool,
}

impl<T: Send + 'static> Pool<T> {
    pub fn new() -> Self {
        let state = Mutex::new(State { jobs: VecDeque::new(), closed: false });
        Self { queue: Arc::new(Queue { state, changed: Condvar::new() }), threads: Vec::new() }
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

    pub fn push(&self, job: T) {
        self.queue.lock().jobs.push_back(job);
        self.queue.changed.notify_one();
    }
}

impl<T> Queue<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for jobs. Gives `None` once the queue is closed and empty.
    fn take(&self, most: usize) -> Option<Vec<T>> {
        let idle = |state: &mut State<T>| state.jobs.is_empty() && !state.closed;
        let mut state =
            self.changed.wait_while(self.lock(), idle).unwrap_or_else(PoisonError::into_inner);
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
