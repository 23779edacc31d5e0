//! Running the `notify` command, whose failure blocks nothing.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use pawl_gate::Request;
use pawl_targets::Program;
use tokio::{sync::Semaphore, task::JoinSet, time::timeout};

use crate::out::{Line, Out, Tone};

/// An agent at its rate limit must not start a thousand programs at once.
const AT_ONCE: usize = 8;
const MAX_WAITING: usize = 1_000;
/// How long a command that is about to exit waits for its notifications.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Notifier {
    tasks: Arc<Mutex<JoinSet<()>>>,
    running: Arc<Semaphore>,
}

impl Notifier {
    pub fn new() -> Self {
        Self { tasks: Arc::default(), running: Arc::new(Semaphore::new(AT_ONCE)) }
    }

    pub fn tell(&self, program: Program, request: &Request) {
        let (id, json, running) =
            (request.id.clone(), format!("{}\n", serde_json::json!(request)), self.running.clone());
        let warn = move |why: String| {
            Out::new(false).aside(
                Line::toned(Tone::Wary, "warning: ")
                    .text(format!("nobody was notified of {id}: {why}")),
            )
        };
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.try_join_next().is_some() {}
        if tasks.len() >= MAX_WAITING {
            return warn("too many notifications are waiting".into());
        }
        tasks.spawn(async move {
            let _turn = running.acquire().await;
            if let Err(cause) = program.tell(json.as_bytes()).await {
                warn(cause.to_string());
            }
        });
    }

    /// Whatever is still running after a short wait is left to run.
    pub async fn finish(&self) {
        let mut tasks =
            std::mem::take(&mut *self.tasks.lock().unwrap_or_else(PoisonError::into_inner));
        drop(timeout(PATIENCE, async { while tasks.join_next().await.is_some() {} }).await);
        tasks.detach_all();
    }
}
