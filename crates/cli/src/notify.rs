//! Running the `notify` command, whose failure blocks nothing.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use pawl_config::command::Notices;
use pawl_gate::{Policy, Request, RequestId, Subject, text::visible_json};
use pawl_server::Links;
use pawl_store::Store;
use serde_json::json;
use tokio::{sync::Semaphore, task::JoinSet, time::timeout};

use crate::{
    out::{Line, Out, Tone},
    show,
};

/// An agent at its rate limit must not start a thousand programs at once.
const AT_ONCE: usize = 8;
const MAX_WAITING: usize = 1_000;
const MAX_WAITING_BYTES: usize = 32 << 20;
/// Of a notice's `text`.
const MAX_LINES: usize = 200;
/// How long a command that is about to exit waits for its notifications.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Notifier {
    tasks: Arc<Mutex<JoinSet<()>>>,
    running: Arc<Semaphore>,
    waiting_bytes: Arc<Semaphore>,
}

/// The request as `pawl show` has it.
fn text(request: &Request) -> String {
    let lines = show::request(request);
    let mut text = Vec::from_iter(lines.iter().take(MAX_LINES).map(Line::plain));
    if lines.len() > MAX_LINES {
        text.push(format!(
            "… {} more lines, which pawl show {} has",
            lines.len() - MAX_LINES,
            request.id
        ));
    }
    text.join("\n")
}

impl Notifier {
    pub fn new() -> Self {
        Self {
            tasks: Arc::default(),
            running: Arc::new(Semaphore::new(AT_ONCE)),
            waiting_bytes: Arc::new(Semaphore::new(MAX_WAITING_BYTES)),
        }
    }

    pub fn tell(&self, request: &Request, policy: &Policy, store: &Arc<dyn Store>) {
        let Some(notices) = policy.attachment::<Notices>() else { return };
        let subjects = [request.id.subject(), &Subject::Gate];
        let Some(program) = subjects.iter().find_map(|it| notices.programs.get(it)).cloned() else {
            return;
        };
        let id = request.id.clone();
        // As text, since parsed arguments can take eighty times the memory.
        let Ok(mut json) = serde_json::to_string(request) else { return };
        json.insert_str(1, &format!("\"text\":{},", json!(text(request))));
        let (running, store) = (self.running.clone(), store.clone());
        let warn = |id: &RequestId, why: String| {
            Out::new(false).aside(
                Line::toned(Tone::Wary, "warning: ")
                    .text(format!("nobody was notified of {id}: {why}")),
            )
        };
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.try_join_next().is_some() {}
        let bytes = self.waiting_bytes.clone().try_acquire_many_owned(json.len() as u32);
        if tasks.len() >= MAX_WAITING || bytes.is_err() {
            return warn(&id, "1,000 notifications, or 32 MiB of them, are waiting already".into());
        }
        tasks.spawn(async move {
            let _bytes = bytes;
            let _turn = running.acquire().await;
            if let Some(url) = Links::new(notices.public_url.as_deref()).request(&*store, &id).await
            {
                json.insert_str(1, &format!("\"url\":{},", json!(url)));
            }
            // A notifier may well print it on a terminal.
            let line = format!("{}\n", visible_json(&json));
            if let Err(cause) = program.tell(line.as_bytes()).await {
                warn(&id, cause.to_string());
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
